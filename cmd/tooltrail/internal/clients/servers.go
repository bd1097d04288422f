package clients

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

	direct               bool // the program is tooltrail itself, with no launcher
	entry, command, args *node
}

// Label names the server within its file.
func (s Server) Label() string {
	if s.Project == "" {
		return s.Name
	}
	return s.Name + " (in " + s.Project + ")"
}

// servers lists the entries under every key that some client uses, so a file
// need not say whose it is. self is the path of the running binary.
func (d *document) servers(self string) []Server {
	var list []Server
	add := func(table *node, project string) {
		for _, name := range table.names() {
			if entry := table.get(name); entry.is(kindTable) {
				list = append(list, d.server(name, project, entry, self))
			}
		}
	}
	for _, key := range []string{"mcpServers", "servers", "context_servers", "mcp_servers"} {
		add(d.root.get(key), "")
	}
	add(d.root.get("mcp").get("servers"), "") // VS Code's settings.json
	projects := d.root.get("projects")        // Claude Code's local scope
	for _, dir := range projects.names() {
		add(projects.get(dir).get("mcpServers"), dir)
	}
	return list
}

func (d *document) server(name, project string, entry *node, self string) Server {
	s := Server{Name: name, Project: project, entry: entry, command: entry.get("command"), args: entry.get("args")}
	s.Disabled = entry.get("disabled").String() == "true" || entry.get("enabled").String() == "false"
	if s.command.is(kindTable) { // Zed's older form
		s.command, s.args = s.command.get("path"), s.command.get("args")
	}
	url := cmp.Or(entry.get("url").String(), entry.get("httpUrl").String(), entry.get("serverUrl").String())
	switch {
	case url != "" && url != "null" && entry.get("type").String() != "stdio":
		s.Obstacle = "the client connects and logs in to this remote server itself; if a header is all it needs, make it a command: tooltrail wrap --url URL"
	case s.command == nil:
		s.Obstacle = "it has no command, as when an extension supplies the server"
	case !s.command.is(kindString) || strings.TrimSpace(s.command.text) == "" || s.args != nil && !s.args.is(kindList):
		s.Obstacle = `its command must be a string, and its args a list of strings`
	default:
		s.inspectCommand(d, self)
	}
	return s
}

func (s *Server) inspectCommand(d *document, self string) {
	program := s.command.text
	s.Command = []string{program}
	if s.args != nil {
		for _, item := range s.args.items {
			s.Command = append(s.Command, item.text)
		}
	}
	s.direct = (program == self || isTooltrail(program)) && (slices.Contains(s.Command, "wrap") || slices.Contains(s.Command, "serve"))
	s.Audited = s.direct || launchesTooltrail(strings.Fields(strings.Join(s.Command, " ")))
	switch {
	case s.Audited:
	case s.entry.get("remote").String() == "true":
		s.Obstacle = "it runs on a remote host: install tooltrail there, and wrap the command by hand"
	case s.entry.get("sandboxEnabled").String() == "true":
		s.Obstacle = "the client's sandbox would keep tooltrail from its folder: allow writes there, and wrap the command by hand"
	case isCommandLine(program) && d.splitCommand(s.command) == nil:
		s.Obstacle = "its command is a whole command line: put the program in command and the rest in args"
	}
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
	if s.Disabled || s.Obstacle != "" {
		return nil
	}
	var problems []string
	program := s.Command[0]
	if !s.Audited {
		problems = append(problems, fmt.Sprintf("it is not wrapped: run tooltrail install %q", path))
	} else if s.direct && s.missing(program) {
		problems = append(problems, fmt.Sprintf("%s is gone: run tooltrail install %q again", program, path))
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
