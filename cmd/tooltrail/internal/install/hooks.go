package install

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/hooks"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// chooseClients returns the clients that the targets name, or without targets those that are wanted.
func (s *Installer) chooseClients(wanted func(clients.HookClient) bool) []clients.HookClient {
	all, err := clients.HookClients()
	if err != nil {
		s.failures = append(s.failures, err)
	}
	return slices.DeleteFunc(all, func(client clients.HookClient) bool {
		named := slices.ContainsFunc(s.Targets, func(target string) bool { return client.IsNamedBy(target) })
		if named && client.HookFile(s.Managed) == "" {
			s.failures = append(s.failures, fmt.Errorf("%s has no administrator's file for hooks: run tooltrail install %s as each user", client.Title, client.ID))
		}
		return s.NoHooks || client.HookFile(s.Managed) == "" || !named && (len(s.Targets) > 0 || !wanted(client))
	})
}

// addHooks returns the clients that now have hooks, and the titles of those whose hooks have changed.
func (s *Installer) addHooks() (hooked []clients.HookClient, added []string) {
	// An administrator's account need not have the clients that its users have.
	for _, client := range s.chooseClients(func(c clients.HookClient) bool { return s.Managed || c.Found() }) {
		edit := func(file *clients.File) (*clients.HookChange, error) { return file.AddHooks(client) }
		covered := !s.Managed && client.Status(s.Trail).Managed
		if covered { // the user's hooks would run as well as the administrator's
			edit = (*clients.File).RemoveHooks
		}
		file := s.editHooks(client, edit)
		if file == nil {
			continue
		}
		s.editPins(client, "+", (*clients.File).Pin)
		hooked = append(hooked, client)
		if !covered && file.HooksChanged() {
			added = append(added, client.Title)
		}
	}
	return hooked, added
}

// removeHooks returns the clients that were meant, also those whose hooks are gone already.
func (s *Installer) removeHooks() []clients.HookClient {
	meant := s.chooseClients(func(client clients.HookClient) bool { return true })
	for _, client := range meant {
		if _, err := os.Stat(client.HookFile(s.Managed)); err == nil || len(s.Targets) > 0 {
			s.editPins(client, "-", (*clients.File).Unpin)
			s.editHooks(client, (*clients.File).RemoveHooks)
		}
	}
	return meant
}

// noteInstalled has the clients' transcripts read from now on, and says how many are from before.
func (s *Installer) noteInstalled(hooked []clients.HookClient) {
	past := 0
	for _, client := range hooked {
		if s.Managed || client.Transcripts == nil || client.Status(s.Trail).File == "" {
			continue
		}
		if err := hooks.NoteInstalled(s.Trail.Dir, client.ID, time.Now()); err != nil {
			s.failures = append(s.failures, err)
		}
		found, _ := hooks.Importable(s.Trail.Dir, client.Client, time.Time{}) // import reports a failure
		since := hooks.Installed(s.Trail.Dir, client.ID)
		past += len(slices.DeleteFunc(found, func(t agents.Transcript) bool { return t.Began().After(since) }))
	}
	if past > 0 {
		fmt.Fprintf(s.Out, "\nYour clients have kept %s of past sessions. To read them into the trail: tooltrail import\n", english.Plural(past, "transcript", ""))
	}
}

// editPins shows the changes to the settings that hold an administrator's hooks in place.
func (s *Installer) editPins(client clients.HookClient, sign string, edit func(*clients.File, clients.Pin) (bool, error)) {
	if !s.Managed {
		return
	}
	for _, pin := range client.Pins() {
		file := s.open(clients.Location{Client: client.Title, Path: pin.Path})
		if file == nil {
			continue
		}
		if changed, err := edit(file, pin); err != nil {
			s.failures = append(s.failures, err)
		} else if changed {
			s.showFile(file)
			fmt.Fprintf(s.Out, "  the setting that keeps projects from switching the hooks off\n    %s %s\n", sign, pin)
		}
	}
}

// editHooks shows the change to a client's hook file. It returns nil if that fails.
func (s *Installer) editHooks(client clients.HookClient, edit func(*clients.File) (*clients.HookChange, error)) *clients.File {
	file := s.open(clients.Location{Client: client.Title, Path: client.HookFile(s.Managed)})
	if file == nil {
		return nil
	}
	change, err := edit(file)
	if err != nil {
		s.failures = append(s.failures, err)
		return nil
	}
	if change != nil {
		title := "a plugin"
		if change.Events != nil {
			title = "hooks for " + strings.Join(change.Events, ", ")
		}
		s.showFile(file)
		s.showChange(inert(title), change.Before, change.After)
	}
	return file
}

func (s *Installer) announceHooks(titles []string) {
	if titles == nil {
		return
	}
	where := inert(s.Trail.Dir)
	if s.Managed && s.Trail.Usual {
		where = "each user's trail"
	}
	fmt.Fprintf(s.Out, `
The hooks of %s will record, in %s and with recognised secrets masked:
  - each command that the agent runs, each file that it reads or writes, and every other tool call, with its result;
  - your prompts, and from the client's transcript what the agent says and the tokens that it uses.
So that tooltrail restore can undo a call, they also keep encrypted copies of your projects' files there, which never
leave this machine. The setting max-file-history-bytes is their room: 2 GB, or 0 for none.
With --no-hooks, only the calls to MCP servers are recorded.
`, english.WordSeries(titles, "and"), where)
}

// warnOfPolicy tries an ordinary call of each main tool. A policy that was
// written for servers, such as one that denies by default, now covers these too.
func (s *Installer) warnOfPolicy(hooked []clients.HookClient) {
	for _, client := range hooked {
		var denied []string
		var decision policy.Decision
		for _, tool := range client.Tools.Samples {
			d := s.Policy.Decide(sampleRequest(client, tool, s.User))
			if asks := d.Ask && client.CanAsk(); !d.Allow && !asks {
				denied, decision = append(denied, tool.Name), d
			}
		}
		if denied != nil {
			fmt.Fprintf(s.Out, "\nWarning: the policy would deny %s its own %s, at %s (%s). To let them run, put a rule first with server: %s and effect: allow.\n",
				client.Title, english.WordSeries(denied, "and"), inert(decision.Source), decision.Reason, client.ID)
		}
	}
}

func sampleRequest(client clients.HookClient, tool agents.Sample, user string) policy.Request {
	request := &telemetry.Request{Peer: telemetry.Peer{User: user}, Name: tool.Name, Action: client.Tools.Action(tool.Name)}
	value := "README.md"
	if request.Action == telemetry.ActionShell {
		value = "ls"
	}
	request.Arguments = fmt.Appendf(nil, "{%q: %q}", tool.Argument, value)
	project, _ := os.Getwd() // any folder will do
	action.Describe(request, project)
	return policy.RequestFor(client.ID, request)
}

// listHookProblems says what is left to do before the hooks run, such as trusting them in Codex.
func (s *Installer) listHookProblems(hooked []clients.HookClient) {
	for _, client := range hooked {
		for _, problem := range client.Status(s.Trail).Problems {
			fmt.Fprintf(s.Out, "\nThe hooks of %s need one more step: %s.\n", client.Title, inert(problem))
		}
	}
}
