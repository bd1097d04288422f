package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

// A Server is one entry of a config file.
type Server struct {
	Name    string
	Project string // the folder that the entry is limited to, if any
	// Command is the program and its arguments, as written. They can hold secrets.
	Command  []string
	Audited  bool // tooltrail is in front
	Disabled bool
	// Obstacle says why the entry cannot be wrapped, and what to do about it.
	Obstacle string

	// harm says what wrapping has broken, so that the entry should be unwrapped.
	harm string
	// pinnedBy is a file that allows the wrapped command only as it stands.
	pinnedBy string
	// otherHome is set if the wrapper has another home folder than this process.
	otherHome bool

	direct               bool // the program is tooltrail itself, with no launcher
	opencode             bool // command is a list, of which args stands for all but the first item
	url, urlKey          string
	entry, command, args *node
}

// Label names the server within its file.
func (s Server) Label() string {
	if s.Project == "" {
		return s.Name
	}
	return s.Name + " (in " + s.Project + ")"
}

// serverKeys are those under which clients list their servers.
var serverKeys = []string{"mcpServers", "servers", "context_servers", "mcp_servers"}

// servers lists the entries under every key that some client uses, so a file
// need not say whose it is.
func (d *document) servers(setup Setup) []Server {
	var list []Server
	mcp := d.root.get("mcp")
	add := func(table *node, project string) {
		for _, name := range table.names() {
			if entry := table.get(name); entry.is(kindTable) && (table != mcp || entry.get("type").is(kindString)) {
				list = append(list, d.server(name, project, entry, setup))
			}
		}
	}
	for _, key := range serverKeys {
		add(d.root.get(key), "")
	}
	add(mcp, "")                       // opencode
	add(mcp.get("servers"), "")        // VS Code's settings.json
	projects := d.root.get("projects") // Claude Code's local scope
	for _, dir := range projects.names() {
		add(projects.get(dir).get("mcpServers"), dir)
	}
	return list
}

func (d *document) server(name, project string, entry *node, setup Setup) Server {
	s := Server{Name: name, Project: project, entry: entry, command: entry.get("command"), args: entry.get("args")}
	s.Disabled = entry.get("disabled").String() == "true" || entry.get("enabled").String() == "false"
	s.opencode = !d.toml && (s.command.is(kindList) && s.args == nil || d.root.get("mcp").get(name) == entry)
	if s.command.is(kindTable) { // Zed's older form
		s.command, s.args = s.command.get("path"), s.command.get("args")
	} else if words := s.command.children(); s.opencode && len(words) > 0 {
		s.command, s.args = words[0], &node{kind: kindList, items: words[1:]}
	}
	for _, key := range urlKeys {
		if url := entry.get(key); url.is(kindString) && s.url == "" && entry.get("type").String() != "stdio" {
			s.url, s.urlKey = url.text, key
		}
	}
	switch {
	case s.url != "":
		s.Obstacle = d.remoteObstacle(s)
		if s.Obstacle == "" && !setup.Remote {
			s.Obstacle = "the client connects to this remote server itself, so only its hooks see the calls: tooltrail install --remote wraps it"
		}
	case s.command == nil:
		s.Obstacle = "it has no command, as when an extension supplies the server"
	case !s.command.is(kindString) || strings.TrimSpace(s.command.text) == "" || s.args != nil && !s.args.is(kindList):
		s.Obstacle = `its command must be a string, and its args a list of strings`
	default:
		s.inspectCommand(d, setup.Binary)
		s.otherHome = s.isInstalled() && s.isIsolated() && s.lacksHome(setup)
	}
	return s
}

func (s *Server) inspectCommand(d *document, self string) {
	program := s.command.text
	s.Command = append([]string{program}, s.args.texts()...)
	s.direct = (program == self || isTooltrail(program)) && (slices.Contains(s.Command, "wrap") || slices.Contains(s.Command, "serve"))
	s.Audited = s.direct || launchesTooltrail(strings.Fields(strings.Join(s.Command, " ")))
	switch environment := s.entry.get("environment_id").String(); {
	case s.Audited && s.entry.get("dev").get("debug") != nil && s.separator() >= 0:
		s.harm = "wrapping keeps VS Code from debugging it"
	case s.Audited && environment != "" && environment != "local" && program == self && s.separator() >= 0:
		s.harm = "it runs on a remote host, and wrapping gave it a path on this one"
	case s.Audited:
	case s.entry.get("dev").get("debug") != nil:
		s.Obstacle = "VS Code can debug it only under its own command: remove dev.debug when you no longer need that"
	case s.entry.get("remote").String() == "true" || environment != "" && environment != "local":
		s.Obstacle = "it runs on a remote host: install tooltrail there, and wrap the command by hand"
	case s.entry.get("sandboxEnabled").String() == "true":
		s.Obstacle = "the client's sandbox would keep tooltrail from its folder: allow writes there, and wrap the command by hand"
	case !s.opencode && isCommandLine(program) && d.splitCommand(s.command) == nil:
		s.Obstacle = "its command is a whole command line: put the program in command and the rest in args"
	}
}

// flags returns tooltrail's own arguments in a wrapped entry.
func (s Server) flags() []string {
	if !s.direct {
		return nil
	}
	if end := slices.Index(s.Command, "--"); end >= 0 {
		return s.Command[:end]
	}
	return s.Command
}

// flagValues returns the value of each use of a flag.
func (s Server) flagValues(flag string) (values []string) {
	flags := s.flags()
	for i, word := range flags {
		if value, joined := strings.CutPrefix(word, flag+"="); joined {
			values = append(values, value)
		} else if word == flag && i+1 < len(flags) {
			values = append(values, flags[i+1])
		}
	}
	return values
}

// isInstalled reports whether the entry has a form that install writes.
func (s Server) isInstalled() bool { return s.separator() >= 0 || s.WasRemote() }

// WasRemote reports whether install made the entry from a remote one.
func (s Server) WasRemote() bool { return s.flagValues(wasRemoteFlag) != nil }

// ownVariables lists the settings that the entry itself puts into the environment.
func (s Server) ownVariables() []string {
	names := slices.Concat(s.entry.get("env").names(), s.entry.get("environment").names(), s.entry.get("command").get("env").names(), s.entry.get("env_vars").texts())
	names = slices.DeleteFunc(names, func(name string) bool { return !settings.IsVariable(name) && !settings.IsNetworkVariable(name) })
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// lacksHome reports whether the wrapper would use another trail and config file than its user does.
func (s Server) lacksHome(setup Setup) bool { return setup.Home != "" && s.flagValues("--home") == nil }

// isIsolated reports whether the entry takes settings from its own variables, and from no others.
func (s Server) isIsolated() bool {
	kept := strings.FieldsFunc(strings.Join(s.flagValues("--keep-env"), ","), func(r rune) bool { return r == ',' })
	slices.Sort(kept)
	return slices.Contains(s.flags(), "--ignore-env") && slices.Equal(kept, s.ownVariables())
}

func isTooltrail(program string) bool {
	return strings.HasPrefix(strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:]), "tooltrail")
}

// launchesTooltrail sees it behind a launcher, as in "env A=1 tooltrail wrap".
func launchesTooltrail(words []string) bool {
	for i := 1; i < len(words); i++ {
		if isTooltrail(words[i-1]) && (words[i] == "wrap" || words[i] == "serve") {
			return true
		}
	}
	return false
}

// isCommandLine tells "npx -y notes", which Cursor splits and Zed gives to a
// shell, from a path that has a space in it.
func isCommandLine(command string) bool {
	first, _, spaced := strings.Cut(command, " ")
	return spaced && !runnable(command) && (!strings.ContainsAny(first, `/\`) || strings.ContainsAny(first, `"'`) || runnable(first))
}

func runnable(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// separator returns the index in Command of the "--" that is followed by a
// wrapped command, or -1.
func (s Server) separator() int {
	i := slices.Index(s.Command, "--")
	if !s.direct || i < 2 || s.Command[1] != "wrap" || i+1 == len(s.Command) || !s.args.items[i].is(kindString) {
		return -1
	}
	return i
}

// Problems lists what is wrong with the entry, each with its remedy: it is not
// audited though it could be, or a program is missing. path is its file's.
func (s Server) Problems(path string) []string {
	if s.Disabled || s.Obstacle != "" || s.Command == nil {
		return nil
	}
	var problems []string
	if s.harm != "" {
		return []string{fmt.Sprintf("%s: run tooltrail install %q, which unwraps it", s.harm, path)}
	}
	program := s.Command[0]
	if !s.Audited {
		problems = append(problems, fmt.Sprintf("it is not wrapped: run tooltrail install %q", path))
	} else if s.direct && s.missing(program) {
		problems = append(problems, fmt.Sprintf("%s is gone: run tooltrail install %q again", program, path))
	}
	if s.isInstalled() && !s.isIsolated() {
		problems = append(problems, s.isolationProblem(path))
	}
	if s.otherHome {
		problems = append(problems, fmt.Sprintf("it uses the trail and the config file in the account's home folder, which is not this shell's: run tooltrail install %q again", path))
	}
	if i := s.separator(); i >= 0 {
		program = s.Command[i+1]
	} else if s.Audited {
		return problems
	}
	if isCommandLine(program) {
		program, _, _ = strings.Cut(program, " ")
	}
	if s.missing(program) {
		problems = append(problems, fmt.Sprintf("%s cannot be found: install it, or give its absolute path", program))
	}
	return problems
}

func (s Server) isolationProblem(path string) string {
	problem := "its --keep-env does not list the settings in its own env"
	if !slices.Contains(s.flags(), "--ignore-env") {
		problem = "a project's variables can switch its recording off"
	}
	if s.pinnedBy != "" {
		return problem + ": add --ignore-env and --keep-env to it, and to its command in " + s.pinnedBy
	}
	return fmt.Sprintf("%s: run tooltrail install %q again", problem, path)
}

// FollowsEnvironment reports whether an entry that was written by hand lets a project's variables change its settings.
func (s Server) FollowsEnvironment() bool {
	return s.Audited && !s.isInstalled() && !strings.Contains(strings.Join(s.Command, " "), "--ignore-env")
}

// missing is false where only the client can tell: for a placeholder, or a path
// relative to its working directory.
func (s Server) missing(program string) bool {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(program, "~/") {
		program = home + program[1:]
	}
	searchPath := s.entry.get("env").get("PATH").String()
	switch {
	case strings.ContainsAny(program, "$%") || runnable(program):
		return false
	case strings.ContainsAny(program, `/\`):
		return filepath.IsAbs(program)
	}
	return !slices.ContainsFunc(filepath.SplitList(searchPath), func(dir string) bool {
		return strings.ContainsAny(dir, "$%") || runnable(filepath.Join(dir, program))
	})
}
