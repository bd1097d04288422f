package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

type installFlags struct {
	Targets []string `arg:"" optional:"" name:"client|file" help:"claude-desktop, claude-code, cursor, vscode, codex, gemini, windsurf, zed, or a config file (default: every client found)."`
	Yes     bool     `short:"y" help:"Do not ask."`
	DryRun  bool     `help:"Show the change and stop."`
}

type installCommand struct{ installFlags }

func (*installCommand) Help() string {
	return `Puts tooltrail in front of each stdio server, under the server's own name. Nothing else in a file
changes, and a backup is kept. A project's files, which teammates share, are changed only when named.

Examples:

	tooltrail install
	tooltrail install cursor codex --yes
	tooltrail install .mcp.json --dry-run`
}

func (c *installCommand) Run(g *globals) error {
	s, err := c.newInstaller(g)
	if err != nil {
		return err
	}
	if isFromGoRun(s.binary) {
		return errors.New("this binary is a temporary one from go run, which clients would not find later: use go install")
	}
	err = s.install()
	if g.dirIsPassing() {
		remark("", fmt.Sprintf("Clients start servers without this shell's flags and variables. For them to record in %s, set dir in ~/.tooltrail/config.yaml.", g.Dir))
	}
	return err
}

type uninstallCommand struct{ installFlags }

func (*uninstallCommand) Help() string {
	return `Takes tooltrail out of each wrapped command, and keeps all other edits. The trail stays.

Examples:

	tooltrail uninstall
	tooltrail uninstall .mcp.json --yes`
}

func (c *uninstallCommand) Run(g *globals) error {
	s, err := c.newInstaller(g)
	if err != nil {
		return err
	}
	return s.uninstall()
}

// An installer is one run of install or uninstall. A file that fails does not
// hold up the others.
type installer struct {
	installFlags
	in              io.Reader
	out             io.Writer
	binary, backups string

	files    []*clients.File
	failures []error
}

func (f installFlags) newInstaller(g *globals) (*installer, error) {
	dir, err := g.dir()
	if err != nil {
		return nil, err
	}
	binary, err := ownPath()
	return &installer{installFlags: f, in: os.Stdin, out: os.Stdout, binary: binary, backups: filepath.Join(dir, "backups")}, err
}

// isFromGoRun knows the folders in which go run keeps a binary: a temporary
// one, or an entry of the build cache, which is named by a hash.
func isFromGoRun(binary string) bool {
	folder := filepath.Base(filepath.Dir(binary))
	return strings.Contains(binary, string(filepath.Separator)+"go-build") || len(folder) == 66 && strings.HasSuffix(folder, "-d")
}

// ownPath prefers the path that the binary was started by. Package managers keep
// that one, while its target changes with each version.
func ownPath() (string, error) {
	target, err := os.Executable()
	if err != nil {
		return "", err
	}
	if started, err := exec.LookPath(os.Args[0]); err == nil {
		a, errA := os.Stat(started)
		b, errB := os.Stat(target)
		if errA == nil && errB == nil && os.SameFile(a, b) {
			return filepath.Abs(started)
		}
	}
	return target, nil
}

func (s *installer) install() error {
	if err := s.edit((*clients.File).Wrap, "There is nothing to wrap."); err != nil {
		return err
	}
	s.listUnaudited()
	return errors.Join(s.failures...)
}

func (s *installer) uninstall() error {
	if err := s.edit((*clients.File).Unwrap, "There is nothing to unwrap."); err != nil {
		return err
	}
	return errors.Join(s.failures...)
}

func (s *installer) edit(change func(*clients.File) ([]clients.Change, error), nothing string) error {
	locations, err := clients.Find(s.Targets...)
	if err != nil {
		return usageError{err}
	}
	var changed []*clients.File
	for _, at := range locations {
		var changes []clients.Change
		file, err := clients.Load(at, s.binary)
		if err == nil {
			changes, err = change(file)
		}
		if err != nil {
			s.failures = append(s.failures, err)
			continue
		}
		if s.files = append(s.files, file); len(changes) > 0 {
			changed = append(changed, file)
			s.show(at, changes)
		}
	}
	switch {
	case len(locations) == 0:
		fmt.Fprintln(s.out, "No client's config file was found. If you have one, give its path.")
	case len(changed) == 0:
		fmt.Fprintln(s.out, nothing)
	case s.DryRun:
		fmt.Fprintln(s.out, "Nothing was changed: this is a dry run.")
	case !s.Yes && !s.confirm():
		return errors.Join(append(s.failures, errors.New("nothing was changed: answer y, or pass --yes"))...)
	default:
		s.save(changed)
	}
	return nil
}

func (s *installer) show(at clients.Location, changes []clients.Change) {
	masker, _ := redact.New(redact.Config{}) // only a pattern can make it fail
	line := func(command []string) string {
		words := masker.Args(command, nil)
		for i, word := range words {
			if word == "" || strings.Contains(word, " ") || inert(word) != word {
				words[i] = strconv.Quote(word)
			}
		}
		return strings.Join(words, " ")
	}
	fmt.Fprintln(s.out, inert(at.String()))
	for _, c := range changes {
		fmt.Fprintf(s.out, "  %s\n    - %s\n    + %s\n", inert(c.Server), line(c.Before), line(c.After))
	}
	fmt.Fprintln(s.out)
}

// inert quotes text that could move a terminal's cursor: a project's config is somebody else's work.
func inert(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func (s *installer) confirm() bool {
	fmt.Fprint(s.out, "Make these changes? [y/N] ")
	answer, err := bufio.NewReader(s.in).ReadString('\n')
	if err != nil {
		fmt.Fprintln(s.out)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (s *installer) save(files []*clients.File) {
	saved := false
	for _, file := range files {
		backup, err := file.Save(s.backups)
		if err != nil {
			s.failures = append(s.failures, err)
			continue
		}
		saved = true
		fmt.Fprintf(s.out, "Changed %s; its backup is %s\n", inert(file.Path), inert(backup))
	}
	if saved {
		fmt.Fprintln(s.out, "Restart the clients for this to take effect.")
	}
}

func (s *installer) listUnaudited() {
	fmt.Fprintln(s.out, "\nStill not audited:")
	var handled []clients.Location
	for _, file := range s.files {
		handled = append(handled, file.Location)
		for _, server := range file.Servers {
			if server.Obstacle != "" && !server.Disabled {
				fmt.Fprintf(s.out, "  - %s in %s: %s\n", inert(server.Label()), inert(file.Path), server.Obstacle)
			}
		}
	}
	for _, at := range clients.ProjectFiles(".", handled) {
		file, err := clients.Load(at, s.binary)
		if err != nil || slices.ContainsFunc(file.Servers, func(server clients.Server) bool { return !server.Audited && !server.Disabled }) {
			fmt.Fprintf(s.out, "  - this project's %s, which teammates may share: to change it, run tooltrail install %[1]s\n", at.Path)
		}
	}
	fmt.Fprintln(s.out, "  -", clients.Unseen)
}
