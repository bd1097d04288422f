package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
)

const (
	downloaders  = "curl wget iwr irm"
	shells       = "sh bash zsh dash ash ksh fish source . eval iex"
	interpreters = "python python2 python3 node perl ruby php pwsh powershell"
)

func named(names string) func(command) bool {
	return func(c command) bool { return isListed(names, c.Name) }
}

func (c command) isGit(subcommand string) bool { return c.Name == "git" && c.operand(0) == subcommand }

func forcePushes(c command) bool {
	forcesRef := slices.ContainsFunc(c.operands, func(ref string) bool { return len(ref) > 1 && (ref[0] == '+' || ref[0] == ':') })
	return c.isGit("push") && !c.has("-n --dry-run") && (forcesRef || c.has("-f --force --force-with-lease --mirror -d --delete"))
}

func discardsWork(c command) bool {
	everything := anyListed(". ./ :/ *", c.operands)
	switch {
	case c.isGit("reset"):
		return c.has("--hard")
	case c.isGit("clean"):
		return c.has("-f --force") && !c.has("-n --dry-run")
	case c.isGit("checkout"), c.isGit("switch"):
		return everything || c.has("-f --force --discard-changes")
	case c.isGit("restore"):
		return everything && (!c.has("-S --staged") || c.has("-W --worktree"))
	}
	return c.isGit("stash") && c.operand(1) == "clear"
}

func redirectsGitHooks(c command) bool {
	isKey := func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "core.hookspath") }
	at := slices.IndexFunc(c.operands, isKey)
	return c.isGit("config") && at >= 0 && at+1 < len(c.operands) || c.Name == "git" && slices.ContainsFunc(c.valuesOf("-c"), isKey)
}

func schedules(c command) bool {
	switch c.Name {
	case "crontab", "at":
		return len(c.Args) > 0 && !c.has("-l")
	case "launchctl":
		return isListed("load bootstrap submit", c.operand(0))
	case "systemctl":
		return c.operand(0) == "enable"
	case "systemd-run":
		return c.has("--on-calendar --on-active --on-boot")
	}
	return c.Name == "schtasks" && strings.EqualFold(c.operand(0), "/create")
}

func gainsPrivileges(c command) bool {
	switch c.Name {
	case "chmod":
		mode := c.operand(0)
		return strings.Contains(mode, "+s") && mode != "g+s" || len(mode) == 4 && isListed("4 6", mode[:1])
	case "docker", "podman":
		return c.has("--privileged")
	}
	return isListed("sudo sudoedit su doas pkexec run0 runas setcap", c.Name)
}

func stopsTooltrail(c command) bool {
	if c.Name == "tooltrail" {
		return isListed("uninstall erase", c.operand(0)) && !c.has("-h --help --dry-run")
	}
	return isListed("pkill killall", c.Name) && slices.Contains(c.operands, "tooltrail")
}

func configuresClient(c command) bool {
	return c.operand(0) == "mcp" && isListed("add add-json remove", c.operand(1)) &&
		slices.ContainsFunc(agents.All, func(client *agents.Client) bool { return client.Program != "" && client.Program == c.Name })
}

// sends reports whether a command can send its words or its input over the network.
func sends(c command) bool {
	switch c.Name {
	case "scp", "rsync":
		return slices.ContainsFunc(c.choose(target), isRemote)
	case "git":
		return isListed("push fetch pull clone ls-remote", c.operand(0))
	}
	return isListed(downloaders, c.Name) || isListed("http https xh nc ncat netcat socat telnet ssh sftp ftp gh dig nslookup mail sendmail", c.Name)
}

// downloads lists the names under which a download may be saved.
func (c command) downloads() []string {
	names := c.valuesOf(c.program.writeOptions)
	for _, address := range c.operands {
		if file, _, _ := strings.Cut(address, "?"); strings.Contains(file, "://") && path.Ext(file) != "" {
			names = append(names, file)
		}
	}
	return names
}

func (c command) interprets() bool { return isListed(shells, c.Name) || isListed(interpreters, c.Name) }

// runsInput reports whether the command runs what is piped into it as a program.
func (c command) runsInput() bool {
	return c.Piped && c.interprets() && !c.has("-c -m -n -p --version") && (isListed("- /dev/stdin $@", c.operand(0)) || c.operand(0) == "" || c.has("-s"))
}

// runsSubstitution reports whether the command's program is the output of another.
func (c command) runsSubstitution() bool {
	code := c.operand(0)
	return c.interprets() && (strings.HasPrefix(code, "$(") || strings.HasPrefix(code, "<(") || strings.HasPrefix(code, "`"))
}

// hasSubstitution reports whether the command is given the output of those listed just before it.
func (c command) hasSubstitution() bool {
	return slices.ContainsFunc(c.Args, func(word string) bool {
		return strings.Contains(word, "$(") || strings.Contains(word, "<(") || strings.Contains(word, "`")
	})
}

// script returns the name of the file that the command runs, in lower case as a command's name is.
func (c command) script() string {
	if c.interprets() {
		return strings.ToLower(path.Base(c.operand(0)))
	}
	return c.Name
}
