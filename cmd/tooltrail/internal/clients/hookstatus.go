package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/tools/hooks"
)

// A Trail is a folder that hooks may record in.
type Trail struct {
	Dir string
	// Usual is set if a hook with no flags records there.
	Usual bool
}

// A HookStatus says whether a client reports its own tool calls to a trail.
type HookStatus struct {
	// File has the hooks. It is empty if none are set.
	File    string
	Managed bool
	// Problems say why hooks that are set do not work, each with its remedy.
	Problems []string
	// Caveat says, of hooks that have been seen to run, when they would not.
	Caveat string
	// Elsewhere is set if the hooks record in another trail.
	Elsewhere bool
	// LastFired is zero if no hook of the client has reported to the trail.
	LastFired time.Time
}

// Works reports whether the client's own tool calls reach the trail.
func (s HookStatus) Works() bool { return s.File != "" && len(s.Problems) == 0 && !s.Elsewhere }

// Unrecorded names the clients on this machine that have no working hooks for a trail.
func Unrecorded(trail Trail) (titles []string) {
	all, _ := HookClients() // without a home there are no clients
	for _, client := range all {
		if client.Found() && !client.Status(trail).Works() {
			titles = append(titles, client.Title)
		}
	}
	return titles
}

// UnrecordedNotes says in a sentence what Unrecorded finds, if anything. It
// belongs beside an answer that could be taken for an all-clear.
func UnrecordedNotes(trail Trail) []string {
	titles := Unrecorded(trail)
	if titles == nil {
		return nil
	}
	return []string{fmt.Sprintf("The shell, edits and other built-in tools of %s are not being recorded here: tooltrail doctor says why.", english.WordSeries(titles, "and"))}
}

// Status examines the client's files, and those of the project in the working directory.
func (c HookClient) Status(trail Trail) HookStatus {
	s := HookStatus{LastFired: hooks.LastFired(trail.Dir, c.ID)}
	misfired := hooks.LastMisfired(trail.Dir, c.format().Client)
	own, managed := hooksIn(c.edition.Hooks), hooksIn(c.edition.ManagedHooks)
	hooks, again := own, "run tooltrail install "+c.ID
	switch {
	case managed != nil:
		s.File, s.Managed, hooks, again = c.HookFile(true), true, managed, again+" --managed"
	case own != nil:
		s.File = c.HookFile(false)
	default:
		return s
	}
	problem := func(format string, args ...any) { s.Problems = append(s.Problems, fmt.Sprintf(format, args...)) }
	if at := slices.IndexFunc(hooks, hook.isGone); at >= 0 {
		problem("%s is gone: %s", hooks[at].binary(), again)
	}
	if written, err := os.Stat(s.File); err == nil && misfired.After(s.LastFired) && misfired.After(written.ModTime()) {
		problem("the last one that ran was given no event, so it recorded no call: %s", again)
	}
	if lacking := c.format().eventsWithout(hooks); lacking != nil {
		problem("there is no hook for all of %s: remove any matcher, if or async from it, and %s", strings.Join(lacking, ", "), again)
	}
	for _, off := range c.switches {
		if off.Value == agents.HookName && hooks[0].path != nil {
			off.Value = hooks[0].handler().get("name").String()
		}
		pinned := off.PinnedIn != "" && pinOf(off).holds()
		if s.Managed && off.PinnedIn != "" && !pinned {
			problem("any project can switch them off, since %s lacks %s: %s", pinOf(off).Path, pinOf(off), again)
		}
		if file := setIn(off); file != "" && !pinned && (!s.Managed || !off.SparesManaged) {
			problem("they are switched off by %s in %s: remove that", strings.Join(off.Key, "."), filepath.Clean(file))
		}
	}
	if c.Hooks.Trust != nil && !s.Managed {
		problems, caveat := c.Hooks.Trust(s.File, positions(hooks), s.LastFired)
		s.Problems, s.Caveat = append(s.Problems, problems...), caveat
	}
	s.Elsewhere = !trail.isFor(hooks[0].command, s.LastFired)
	return s
}

// JobFlags returns the flags by which a trail's hooks name a job in CI, so that a session that ran without them can too.
func JobFlags(trail Trail) []string {
	all, _ := HookClients() // without a home there are no clients
	for _, c := range all {
		for _, h := range slices.Concat(hooksIn(c.edition.ManagedHooks), hooksIn(c.edition.Hooks)) {
			flags := slices.DeleteFunc(slices.Clone(h.command), func(word string) bool {
				return !strings.HasPrefix(word, "--job=") && !strings.HasPrefix(word, "--traceparent=")
			})
			if len(flags) > 0 && trail.isFor(h.command, time.Time{}) {
				return flags
			}
		}
	}
	return nil
}

// binary is the tooltrail that a hook needs, also if it starts the quick program beside that.
func (h hook) binary() string { return strings.TrimSuffix(h.command[0], quickSuffix) }

// isGone reports whether a hook can find no program to run.
func (h hook) isGone() bool {
	if !filepath.IsAbs(h.binary()) || runnable(h.binary()) {
		return false
	}
	_, err := exec.LookPath("tooltrail")
	searchesPath := h.path == nil || strings.Contains(h.handler().get("command").String()+h.handler().get("bash").String(), "command -v tooltrail")
	return err != nil || !searchesPath
}

// isFor reports whether a hook with that command records in the trail.
func (t Trail) isFor(command []string, lastFired time.Time) bool {
	if at := slices.Index(command, "--dir"); at >= 0 && at+1 < len(command) && filepath.IsAbs(command[at+1]) {
		return filepath.Clean(command[at+1]) == filepath.Clean(t.Dir) || sameFile(command[at+1], t.Dir)
	}
	sameHome := !slices.Contains(command, "--ignore-env") || settings.OtherHome() == ""
	return t.Usual && sameHome || !lastFired.IsZero() || slices.Contains(command, "--config")
}

// hooksIn returns tooltrail's hooks in a file. A plugin counts as one.
func hooksIn(path string) []hook {
	doc, err := readDocument(path)
	switch {
	case err != nil:
		return nil
	case !doc.script:
		return doc.hooks()
	case len(doc.pluginCommand()) > 0:
		return []hook{{command: doc.pluginCommand()}}
	}
	return nil
}

// eventsWithout lists the events that have no hook, or one for only some calls, or one that the client does not wait for.
func (h hookFormat) eventsWithout(hooks []hook) (events []string) {
	for _, event := range h.Events() {
		covers := func(found hook) bool {
			handler := found.handler()
			weakened := handler.get("if") != nil || handler.get("async").String() == "true" || handler.get("asyncRewake").String() == "true"
			return found.event == event && !weakened && slices.Contains([]string{"", "*", ".*"}, found.path[3].get("matcher").String())
		}
		if !slices.ContainsFunc(hooks, covers) {
			events = append(events, event)
		}
	}
	return events
}

// setIn returns a file in which the switch is set, if there is one.
func setIn(s agents.Switch) string {
	for _, file := range glob.Expand(s.Files...) {
		if value := peek(file).at(s.Key); value.String() == s.Value || slices.Contains(value.texts(), s.Value) {
			return file
		}
	}
	return ""
}

// positions describes the hooks that are in groups.
func positions(hooks []hook) (found []agents.InstalledHook) {
	for _, h := range hooks {
		if len(h.path) == 6 {
			found = append(found, agents.InstalledHook{
				Event: h.event, Command: h.handler().get("command").String(), Timeout: h.handler().get("timeout").String(),
				Group: slices.Index(h.path[2].items, h.path[3]), Position: slices.Index(h.path[4].items, h.handler()),
			})
		}
	}
	return found
}
