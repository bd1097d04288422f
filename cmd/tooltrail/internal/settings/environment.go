package settings

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/internal/environ"
)

// otherVariables are further names under which a setting is read.
var otherVariables = map[string]string{
	"max-audit-log-bytes":     "LOCAL_SHELL_MCP_MAX_AUDIT_LOG_BYTES",
	"max-audit-archive-bytes": "LOCAL_SHELL_MCP_MAX_AUDIT_ARCHIVE_BYTES",
}

// IsVariable reports whether an environment variable can change what tooltrail does.
func IsVariable(name string) bool {
	name = strings.ToUpper(name) // Windows ignores the case
	return strings.HasPrefix(name, "TOOLTRAIL_") || strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "LOCAL_SHELL_MCP_MAX_AUDIT_")
}

// IsNetworkVariable reports whether a variable changes how a collector is reached, or who can pass for it.
func IsNetworkVariable(name string) bool {
	names := []string{"HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "GODEBUG", "HOSTALIASES", "LOCALDOMAIN", "RES_OPTIONS"}
	return slices.Contains(names, strings.ToUpper(name))
}

// SetVariables lists the variables that have a value and are of a kind, such as [IsVariable].
func SetVariables(kind func(name string) bool) (names []string) {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value != "" && kind(name) {
			names = append(names, name)
		}
	}
	return names
}

func variableFor(flag string) string {
	return "TOOLTRAIL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func lookupVariable(flag string) (value, name string) {
	for _, name := range []string{variableFor(flag), otherVariables[flag]} {
		if value := os.Getenv(name); value != "" {
			return value, name
		}
	}
	return "", ""
}

// ignoreEnvironment applies --ignore-env, --keep-env and --home. A hook always
// ignores the settings there, which the project that the agent works on can set.
func ignoreEnvironment(ctx *kong.Context) {
	ignore, _ := flagValue(ctx, "ignore-env").(bool)
	keep, _ := flagValue(ctx, "keep-env").([]string)
	home, _ := flagValue(ctx, "home").(string)
	if command := ctx.Selected(); ignore || command != nil && command.Name == "hook" {
		environ.Hide(func(name string) bool {
			return (IsVariable(name) || IsNetworkVariable(name) || name == "USER") && !slices.Contains(keep, name)
		})
	}
	if ignore || home != "" {
		useHome(home)
	}
}

// useHome gives this process that home folder, while the programs that it starts
// keep the inherited one. A folder that is not there comes from another machine's
// files, and the account's takes its place.
func useHome(home string) {
	if _, err := os.Stat(home); err != nil {
		home = Account().HomeDir
	}
	if _, err := os.Stat(home); err != nil {
		return
	}
	variable := "HOME"
	if runtime.GOOS == "windows" {
		variable = "USERPROFILE"
	}
	environ.Hide(func(name string) bool { return strings.EqualFold(name, variable) })
	_ = os.Setenv(variable, home) // the name and the value are valid
}

// flagValue returns what the command line gives a flag, or nil.
func flagValue(ctx *kong.Context, name string) any {
	for _, step := range ctx.Path {
		if step.Flag != nil && step.Flag.Name == name {
			return ctx.FlagValue(step.Flag)
		}
	}
	return nil
}
