// Package install edits clients' config files on a user's behalf: it shows each change, asks, and keeps a backup.
package install

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/hooks"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// An Installer is one run of install or uninstall. A file that fails does not
// hold up the others.
type Installer struct {
	// Targets are the names of clients and the paths of files. None means every client found.
	Targets     []string
	Yes, DryRun bool
	NoHooks     bool
	// Managed edits the hooks in the administrator's files, and nothing else.
	Managed bool

	Setup clients.Setup
	// Trail is where hooks are to record.
	Trail clients.Trail
	// Backups is the folder for the old content of files.
	Backups string
	// Masker has the user's own rules. Without it, the usual ones apply.
	Masker *redact.Masker
	// Policy, which may be nil, is tried on the clients' own tools as User.
	Policy *policy.Policy
	User   string

	In  io.Reader
	Out io.Writer

	files, changed []*clients.File
	failures       []error
}

// Install puts tooltrail into the clients' config files.
func (s *Installer) Install() error {
	if err := s.editServers((*clients.File).Wrap); err != nil {
		return err
	}
	hooked, added := s.addHooks()
	s.announceHooks(added)
	s.warnOfPolicy(hooked)
	if err := s.commit("There is nothing to wrap, and no hook to add."); err != nil {
		return err
	}
	if !s.DryRun {
		s.listHookProblems(hooked)
		s.noteInstalled(hooked)
	}
	if s.Policy == nil && !s.Managed && !s.DryRun && (added != nil || s.changed != nil) {
		fmt.Fprintln(s.Out, "\ntooltrail records calls, and stops none. To have serious ones stopped first, such as a force-push, run tooltrail policy init.")
	}
	if !s.Managed && (s.files != nil || s.failures == nil) {
		s.listUnaudited(hooked)
	}
	return errors.Join(s.failures...)
}

// Uninstall undoes Install.
func (s *Installer) Uninstall() error {
	if err := s.editServers((*clients.File).Unwrap); err != nil {
		return err
	}
	unhooked := s.removeHooks()
	for _, file := range s.files {
		for _, server := range file.Servers {
			if server.WasRemote() && !s.Managed {
				s.failures = append(s.failures, fmt.Errorf("%s in %s stays wrapped, as it has gained variables or lost its URL: make it a remote entry by hand", server.Label(), file.Path))
			}
		}
	}
	if err := s.commit("There is nothing to unwrap, and no hook to remove."); err != nil {
		return err
	}
	for _, client := range unhooked {
		if !s.DryRun && !s.Managed && client.Status(s.Trail).File == "" {
			s.failures = append(s.failures, hooks.NoteUninstalled(s.Trail.Dir, client.ID))
		}
	}
	return errors.Join(s.failures...)
}

func (s *Installer) editServers(edit func(*clients.File) ([]clients.Change, error)) error {
	if s.Managed {
		return nil
	}
	locations, err := clients.Find(s.Targets...)
	for _, at := range locations {
		file := s.open(at)
		if file == nil {
			continue
		}
		changes, err := edit(file)
		if err != nil {
			s.failures = append(s.failures, err)
		} else if len(changes) > 0 {
			s.showFile(file)
		}
		for _, change := range changes {
			s.showChange(strings.TrimSuffix(inert(change.Server)+": "+inert(change.Reason), ": "), change.Before, change.After)
		}
	}
	return err
}

// open reads a file once, as some have both servers and hooks. It returns nil for one that fails.
func (s *Installer) open(at clients.Location) *clients.File {
	if i := slices.IndexFunc(s.files, func(f *clients.File) bool { return f.Is(at.Path) }); i >= 0 {
		return s.files[i]
	}
	file, err := clients.LoadOrNew(at, s.Setup)
	if err == nil && at.Client == "" {
		err = file.CheckFormat()
	}
	if err == nil {
		s.files = append(s.files, file)
		return file
	}
	if !slices.ContainsFunc(s.failures, func(earlier error) bool { return earlier.Error() == err.Error() }) {
		s.failures = append(s.failures, err)
	}
	return nil
}

// showFile starts the list of a file's changes, and marks it to be saved.
func (s *Installer) showFile(file *clients.File) {
	if len(s.changed) > 0 {
		fmt.Fprintln(s.Out)
	}
	if !slices.Contains(s.changed, file) {
		s.changed = append(s.changed, file)
	}
	fmt.Fprintln(s.Out, inert(file.String()))
}

func (s *Installer) showChange(title string, before, after []string) {
	fmt.Fprintln(s.Out, "  "+title)
	if before != nil {
		fmt.Fprintln(s.Out, "    -", s.commandLine(before))
	}
	if after != nil {
		fmt.Fprintln(s.Out, "    +", s.commandLine(after))
	}
}

func (s *Installer) masker() *redact.Masker {
	if s.Masker == nil {
		s.Masker, _ = redact.New(redact.Config{}) // only a pattern can make it fail
	}
	return s.Masker
}

func (s *Installer) commandLine(command []string) string {
	words := s.masker().Args(command, nil)
	for i, word := range words {
		if word == "" || strings.Contains(word, " ") || inert(word) != word {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// inert quotes text that could move a terminal's cursor: a project's config is somebody else's work.
func inert(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// commit asks, and saves the files that have changed.
func (s *Installer) commit(nothing string) error {
	switch {
	case len(s.files) == 0 && len(s.failures) > 0:
	case len(s.files) == 0:
		fmt.Fprintln(s.Out, "No client's config file was found. If you have one, give its path.")
	case len(s.changed) == 0:
		fmt.Fprintln(s.Out, nothing)
	case s.DryRun:
		fmt.Fprintln(s.Out, "\nNothing was changed: this is a dry run.")
	case !s.Yes && !terminal.Confirm(s.In, s.Out, "\nMake these changes?"):
		return errors.Join(append(s.failures, errors.New("nothing was changed: answer y, or pass --yes"))...)
	default:
		s.save()
	}
	return nil
}

func (s *Installer) save() {
	fmt.Fprintln(s.Out)
	saved := false
	for _, file := range s.changed {
		backup, err := file.Save(s.Backups, s.masker())
		switch {
		case err != nil:
			s.failures = append(s.failures, err)
			continue
		case backup == "":
			fmt.Fprintf(s.Out, "Made %s\n", inert(file.Path))
		case file.Removed():
			fmt.Fprintf(s.Out, "Removed %s; its backup is %s\n", inert(file.Path), inert(backup))
		default:
			fmt.Fprintf(s.Out, "Changed %s; its backup is %s\n", inert(file.Path), inert(backup))
		}
		saved = true
	}
	if saved {
		fmt.Fprintln(s.Out, "Backups have their secrets masked. Restart the clients for this to take effect.")
	}
}

func (s *Installer) listUnaudited(hooked []clients.HookClient) {
	fmt.Fprintln(s.Out, "\nStill not audited:")
	var handled []clients.Location
	for _, file := range s.files {
		handled = append(handled, file.Location)
		for _, server := range file.Servers {
			if server.Obstacle != "" && !server.Disabled {
				fmt.Fprintf(s.Out, "  - %s in %s: %s\n", inert(server.Label()), inert(file.Path), server.Obstacle)
			}
		}
	}
	for _, at := range clients.ProjectFiles(".", handled) {
		file, err := clients.Load(at, s.Setup)
		if err != nil || slices.ContainsFunc(file.Servers, func(server clients.Server) bool { return !server.Audited && !server.Disabled }) {
			fmt.Fprintf(s.Out, "  - this project's %s, which teammates may share: to change it, run tooltrail install %[1]s\n", at.Path)
		}
	}
	all, _ := clients.HookClients() // Find has reported a failure
	for _, client := range all {
		isHooked := slices.ContainsFunc(hooked, func(other clients.HookClient) bool { return other.ID == client.ID })
		if client.Found() && !isHooked && !client.Status(s.Trail).Works() {
			fmt.Fprintf(s.Out, "  - the built-in tools of %s: to record them, run tooltrail install %s\n", client.Title, client.ID)
		}
	}
	fmt.Fprintln(s.Out, "  -", clients.Unseen())
}
