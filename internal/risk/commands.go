package risk

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// These are tables of forms, as in losses.go.
const (
	stopsTooltrail = `
		tooltrail uninstall|erase
		tooltrail verify --accept
		pkill|killall … tooltrail`
	schedules = `
		crontab -e|-r
		crontab|at * !-l
		launchctl load|bootstrap|submit
		systemctl enable
		systemd-run --on-calendar|--on-active|--on-boot
		schtasks /create`
)

func isGit(c *effects.Command, subcommand string) bool {
	return c.Name == "git" && c.Operand(0) == subcommand
}

func isMainBranch(ref string) bool {
	name := strings.TrimPrefix(ref[strings.LastIndexByte(ref, ':')+1:], "refs/heads/")
	return glob.IsListed("main master trunk develop production prod release", name)
}

// forcePushes leaves out --force-with-lease on other branches than the main ones, which
// follows every rebase and overwrites only what was fetched.
func forcePushes(c *effects.Command) bool {
	if !isGit(c, "push") || c.Has("-n --dry-run") {
		return false
	}
	refs := c.After(2)
	forcesRef := slices.ContainsFunc(refs, func(ref string) bool { return strings.HasPrefix(ref, "+") })
	return forcesRef || c.Has("-f --force --mirror") || c.Has("--force-with-lease") && slices.ContainsFunc(refs, isMainBranch)
}

func deletesMainBranch(c *effects.Command) bool {
	return isGit(c, "push") && !c.Has("-n --dry-run") && slices.ContainsFunc(c.After(2), func(ref string) bool {
		return isMainBranch(ref) && (c.Has("-d --delete") || strings.HasPrefix(ref, ":"))
	})
}

func deletesRemoteBranch(c *effects.Command) bool {
	return isGit(c, "push") && !c.Has("-n --dry-run") && slices.ContainsFunc(c.After(2), func(ref string) bool { return len(ref) > 1 && ref[0] == ':' })
}

func revertsAll(c *effects.Command) bool {
	reverts := isGit(c, "checkout") && !c.Has("--ours --theirs") || isGit(c, "restore") && (!c.Has("-S --staged") || c.Has("-W --worktree"))
	return reverts && effects.AnyListed(". ./ :/ *", c.Operands)
}

func redirectsGitHooks(c *effects.Command) bool {
	isKey := func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "core.hookspath") }
	at := slices.IndexFunc(c.Operands, isKey)
	return isGit(c, "config") && at >= 0 && at+1 < len(c.Operands) || c.Name == "git" && slices.ContainsFunc(c.Values("-c"), isKey)
}

func gainsPrivileges(c *effects.Command) bool {
	switch c.Name {
	case "chmod":
		mode := c.Operand(0)
		return strings.Contains(mode, "+s") && mode != "g+s" || len(mode) == 4 && glob.IsListed("4 6", mode[:1])
	case "docker", "podman":
		return c.Has("--privileged")
	}
	return glob.IsListed("sudo sudoedit su doas pkexec run0 runas setcap", c.Name)
}

func configuresClient(c *effects.Command) bool {
	return c.Operand(0) == "mcp" && glob.IsListed("add add-json remove", c.Operand(1)) && !isTrial(c) &&
		slices.ContainsFunc(agents.All, func(client *agents.Client) bool { return client.Program != "" && client.Program == c.Name })
}
