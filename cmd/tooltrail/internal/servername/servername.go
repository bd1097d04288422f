// Package servername finds a name for a server that was given none.
package servername

import (
	"slices"
	"strings"
)

// Words that come before a server's own name on its command line.
var (
	launchers = []string{
		"npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "node", "tsx", "uv", "uvx", "pipx", "python", "py",
		"docker", "podman", "go", "java", "dotnet", "env", "sh", "bash", "cmd", "run", "exec", "dlx", "tool", "c",
	}
	flagsWithValues = []string{
		"-e", "--env", "--env-file", "-v", "--volume", "--mount", "-p", "--name", "--network", "-w", "-u", "--user",
		"--from", "--with", "--python", "--directory", "--project", "--package", "-r", "--require", "-c",
	}
	// flagsBeforeNames take no value, or take the server itself.
	flagsBeforeNames = []string{
		"--", "-y", "--yes", "-q", "--quiet", "--silent", "-i", "--interactive", "-it", "--rm", "--init", "-m", "-jar", "-A", "--allow-all", "--bun",
	}
	// genericNames say less than the folder that they are in.
	genericNames = []string{"index", "main", "server", "cli", "app", "dist", "build", "src", "bin", "lib", ".", ".."}
)

// FromCommand returns the name of the package or program that a command starts.
func FromCommand(command []string) string {
	return programName(command[max(nameAt(command), 0)])
}

// Certain is FromCommand for a name that is sent elsewhere. It is empty if the command has
// only launchers, or if the word may be the value of a flag, and so a credential.
func Certain(command []string) string {
	if len(command) > 1 && command[1] == "-u" && strings.HasPrefix(programName(command[0]), "py") { // Python's -u takes no value, unlike docker's
		command = command[2:]
	}
	at := nameAt(command)
	if at < 0 {
		return ""
	}
	if at > 0 {
		if flag := command[at-1]; strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && !slices.Contains(flagsBeforeNames, flag) {
			return ""
		}
	}
	return programName(command[at])
}

// nameAt returns -1 if no word names the server.
func nameAt(command []string) int {
	for i, arg := range command {
		if strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") || i > 0 && slices.Contains(flagsWithValues, command[i-1]) {
			continue
		}
		if name := programName(arg); name != "" && !slices.Contains(launchers, strings.TrimRight(name, "0123456789.")) {
			return i
		}
	}
	return -1
}

func programName(arg string) (name string) {
	for _, part := range slices.Backward(strings.FieldsFunc(arg, func(c rune) bool { return c == '/' || c == '\\' })) {
		if version := strings.IndexAny(part[1:], "@:"); version >= 0 {
			part = part[:version+1]
		}
		for _, extension := range []string{".js", ".mjs", ".cjs", ".ts", ".py", ".jar", ".dll", ".exe", ".cmd", ".bat", ".sh"} {
			part = strings.TrimSuffix(part, extension)
		}
		if name == "" || !slices.Contains(genericNames, part) {
			name = part
		}
		if !slices.Contains(genericNames, name) {
			break
		}
	}
	return name
}
