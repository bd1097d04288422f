package filter

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/query/when"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxBytes bounds each filter but the text, since all of its alternatives are tried.
const maxBytes = 8 << 10

// A Place is what a filter's times and paths mean where they were typed.
type Place struct {
	// Zone is where times are read that name none. The default is this machine's.
	Zone *time.Location
	// RealCwd and RealPath are Cwd and Path without symbolic links, under which they may be recorded too.
	RealCwd, RealPath string
}

// Tests are a Filter made ready to run. Many goroutines may use them at once.
type Tests struct {
	Rows    Rows
	Columns Columns
	// From and To are zero for an open end.
	From, To time.Time
	// Events, if set, selects by event in place of Rows.
	Events *names.Filter
	Traces names.Globs
	// A test of a caller, a tool or a state needs to run only once for all rows that share it.
	Callers  []func(*index.Caller) bool
	Tools    []func(*string) bool
	States   []func(*index.State) bool
	Subjects []func(findings.Subject) bool
	// Outlines rule out whole tables, for the tests of a session and of a path.
	Outlines []func(*index.Outline) bool
	// Sources must be set before the tests run, if Columns asks for it.
	Sources *findings.Sources

	// BlindSpot says what these filters cannot find, so that an empty answer is not taken for an all-clear.
	BlindSpot string
	// Names are the tests that know which names they turned down.
	Names []*names.Filter
	// PassedCutList says that a call was turned down whose list of changed files is not whole.
	PassedCutList atomic.Bool

	filter Filter
	place  Place
}

// Compile returns the filter's tests. Its errors are all in what was typed.
func (f Filter) Compile(place Place) (*Tests, error) {
	for name, field := range f.fields() {
		if text := field.String(); len(text) > maxBytes && name != "grep" {
			return nil, fmt.Errorf("the filter that starts with %.32q is over %d bytes: use * in names, or ask in several parts", text, maxBytes)
		}
	}
	t := &Tests{Rows: Calls, filter: f, place: place}
	for _, step := range steps {
		if err := step(t); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Tests) byTime() (err error) {
	t.From, t.To, err = when.Range(t.filter.Since, t.filter.Until, time.Now().In(cmp.Or(t.place.Zone, time.Local)))
	return err
}

func (t *Tests) bySession() error {
	var matches func(*index.Caller) bool
	if id, exact := names.Unquote(t.filter.Session); exact {
		matches = func(c *index.Caller) bool { return c.SessionID() == id }
	} else if patterns := names.NewGlobs(t.filter.Session, "*"); patterns != nil {
		matches = func(c *index.Caller) bool {
			return patterns.Match(c.Conversation) || patterns.Match(c.Session) || patterns.Match(c.Day)
		}
	} else {
		return nil
	}
	t.Callers = append(t.Callers, matches)
	t.Outlines = append(t.Outlines, func(o *index.Outline) bool {
		return slices.ContainsFunc(o.Callers, func(c index.Caller) bool { return matches(&c) })
	})
	return nil
}

func (t *Tests) byNames() error {
	if server := t.name("server", t.filter.Server); server != nil {
		t.Callers = append(t.Callers, func(c *index.Caller) bool { return server.Match(c.Server) || c.Alias != "" && server.Match(c.Alias) })
	}
	if user := t.name("user", t.filter.User); user != nil {
		t.Callers = append(t.Callers, func(c *index.Caller) bool { return user.Match(c.User) })
		t.Columns |= Content
	}
	if client := t.name("client", t.filter.Client); client != nil {
		t.Callers = append(t.Callers, func(c *index.Caller) bool { return client.Match(c.Client) })
	}
	if tool := t.name("tool", t.filter.Tool); tool != nil {
		t.Tools = append(t.Tools, func(name *string) bool { return tool.Match(*name) })
	}
	if machine := t.name("machine", t.filter.Machine); machine != nil {
		t.States = append(t.States, func(s *index.State) bool { return machine.Match(s.Machine) })
		t.Columns |= Writer
	}
	return nil
}

// name returns nil if no name was typed.
func (t *Tests) name(kind, typed string) *names.Filter {
	patterns := names.NewGlobs(typed, "")
	if len(patterns) == 0 {
		return nil
	}
	filter := &names.Filter{Kind: kind, Typed: typed, Patterns: patterns}
	t.Names = append(t.Names, filter)
	return filter
}

func (t *Tests) byCwd() error {
	if t.filter.Cwd == "" {
		return nil
	}
	if !filepath.IsAbs(t.filter.Cwd) {
		return fmt.Errorf("the folder %q is not an absolute path", t.filter.Cwd)
	}
	ranIn := func(c *index.Caller, dir string) bool {
		return folders.IsUnder(c.Home, dir) || folders.IsUnder(c.Directory, dir)
	}
	t.Callers = append(t.Callers, func(c *index.Caller) bool { return ranIn(c, filepath.Clean(t.filter.Cwd)) || ranIn(c, t.place.RealCwd) })
	t.Columns |= Writer
	return nil
}

func (t *Tests) byAddress() error {
	patterns := names.NewGlobs(t.filter.Address, "")
	if patterns == nil {
		return nil
	}
	var ranges []netip.Prefix
	for _, text := range names.Alternatives(t.filter.Address) {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix)
		} else if address, err := netip.ParseAddr(text); err == nil {
			patterns = append(patterns, glob.New(address.Unmap().String())) // as records spell it
		} else if !strings.Contains(text, "*") {
			return fmt.Errorf("%q is not an address: write 192.0.2.7, 192.0.2.0/24 or 192.0.*, without a port", text)
		}
	}
	t.Callers = append(t.Callers, func(c *index.Caller) bool {
		return patterns.Match(c.Address) || slices.ContainsFunc(ranges, func(p netip.Prefix) bool {
			address, _ := netip.ParseAddr(c.Address) // no range holds the zero address
			return p.Contains(address)
		})
	})
	t.Columns |= Content
	return nil
}

func (t *Tests) byOutcome() error {
	known := []telemetry.Outcome{
		telemetry.OK, telemetry.Error, telemetry.Denied, telemetry.Declined, telemetry.Timeout, telemetry.Cancelled, telemetry.Interrupted,
		telemetry.InputRequired, telemetry.Task, telemetry.Running, telemetry.Waiting, telemetry.Unknown,
	}
	var wanted []telemetry.Outcome
	for _, name := range names.Alternatives(t.filter.Outcome) {
		before := len(wanted)
		for _, outcome := range known {
			if name == string(outcome) || name == "failed" && outcome.Failed() {
				wanted = append(wanted, outcome)
			}
		}
		if len(wanted) == before {
			return fmt.Errorf("%q is not an outcome: use failed or one of %s", name, strings.Trim(fmt.Sprint(known), "[]"))
		}
	}
	if wanted != nil {
		t.States = append(t.States, func(s *index.State) bool { return slices.Contains(wanted, s.Outcome) })
		t.Rows |= LateFailures
	}
	if slices.Contains(wanted, telemetry.Denied) {
		t.Rows |= Requests
	}
	if slices.Contains(wanted, telemetry.Error) {
		t.Columns |= ExitCodes
	}
	return nil
}

// byTrace wants a hook's record beside the wrapper's, since it is a span of the trace.
func (t *Tests) byTrace() error {
	if t.Traces = names.NewGlobs(t.filter.Trace, "*"); t.Traces != nil {
		t.Rows |= Requests | Relayed
	}
	return nil
}

func (t *Tests) byAction() error {
	known := []telemetry.Action{
		telemetry.ActionShell, telemetry.ActionRead, telemetry.ActionWrite, telemetry.ActionSearch, telemetry.ActionFetch, telemetry.ActionAgent, telemetry.ActionOther,
	}
	wanted := names.Alternatives(t.filter.Action)
	for _, name := range wanted {
		if !slices.Contains(known, telemetry.Action(name)) {
			return fmt.Errorf("%.80q is not an action: use shell, read, write, search, fetch, agent or other", name)
		}
	}
	if wanted != nil {
		t.States = append(t.States, func(s *index.State) bool {
			return slices.Contains(wanted, string(s.Action)) || s.Action == "" && s.Event == index.EventCall && slices.Contains(wanted, string(telemetry.ActionOther))
		})
	}
	return nil
}

func (t *Tests) byChange() error {
	if t.filter.Changed {
		t.States = append(t.States, func(s *index.State) bool { return s.Change != "" })
		t.Rows, t.Columns = t.Rows|Records, t.Columns|Writer
		t.BlindSpot = "A change outside the project or in an ignored folder is seen only if the call names it."
	}
	return nil
}

// byText leaves the search itself to the query, since it is of records and not of tables.
func (t *Tests) byText() error {
	if t.filter.Grep != "" {
		t.Rows, t.Columns = t.Rows|Requests, t.Columns|Content
	}
	return nil
}

func (t *Tests) byEvent() error {
	if t.Events = t.name("event", t.filter.Event); t.Events == nil {
		return nil
	}
	t.Events.Patterns = append(t.Events.Patterns, names.NewGlobs(t.filter.Event, ".*")...)
	if slices.ContainsFunc(index.CallEvents[:], t.Events.Patterns.Match) {
		t.Columns |= Halves
	}
	return nil
}

func (t *Tests) byFinding() error {
	wanted := names.Alternatives(t.filter.Finding)
	if wanted == nil {
		return nil
	}
	for _, name := range wanted {
		if err := findings.CheckName(name); err != nil {
			return err
		}
	}
	t.Rows, t.Columns = t.Rows|Distinct, t.Columns|Marks|Content
	passings := slices.ContainsFunc(wanted, findings.Concern{Kind: findings.Secret, Rule: telemetry.FindingSecretPassed}.HasName)
	if passings {
		t.Columns |= Sources
	}
	t.Subjects = append(t.Subjects, func(it findings.Subject) bool {
		for c := range it.Concerns {
			if slices.ContainsFunc(wanted, c.HasName) {
				return true
			}
		}
		return passings && slices.ContainsFunc(it.Sendings(), t.Sources.Passed)
	})
	return nil
}

func (t *Tests) byPath() error {
	if t.filter.Path == "" {
		return nil
	}
	matches := func(mark index.Mark) bool {
		// A folder that was made or removed can stand for all that is in it.
		holds := mark.Kind == index.ChangedPath && (folders.IsUnder(t.filter.Path, mark.Text) || folders.IsUnder(t.place.RealPath, mark.Text))
		return holds || mark.Kind.IsPath() && t.filter.MatchesPath(mark.Text, t.place)
	}
	t.Outlines = append(t.Outlines, func(o *index.Outline) bool {
		// The answer tells of the calls whose paths are not all known.
		return o.Flags.Has(index.FilesCut|index.Withheld) || o.Flags.Has(index.Unconfirmed) && t.Columns.Has(ExitCodes) ||
			slices.ContainsFunc(o.Paths, func(path string) bool { return matches(index.Mark{Kind: index.ChangedPath, Text: path}) })
	})
	t.Subjects = append(t.Subjects, func(it findings.Subject) bool {
		if slices.ContainsFunc(it.Marks, matches) {
			return true
		}
		if it.State.Flags.Has(index.FilesCut) {
			t.PassedCutList.Store(true)
		}
		return false
	})
	t.Rows, t.Columns = t.Rows|Records, t.Columns|Marks|Content
	t.BlindSpot = cmp.Or(t.BlindSpot, "What a program reads by itself is not recorded.")
	return nil
}

// MatchesPath reports whether a recorded path is the filter's Path, or lies in it.
func (f *Filter) MatchesPath(recorded string, place Place) bool {
	return pathMatches(recorded, f.Path) || place.RealPath != "" && pathMatches(recorded, place.RealPath)
}

// pathMatches lets a relative path, on either side, start in any folder.
func pathMatches(recorded, wanted string) bool {
	const separator = string(filepath.Separator)
	wanted = filepath.Clean(wanted)
	switch {
	case !filepath.IsAbs(wanted):
		return strings.Contains(separator+recorded+separator, separator+wanted+separator)
	case !filepath.IsAbs(recorded):
		return strings.HasSuffix(wanted, separator+recorded)
	}
	return folders.IsUnder(recorded, wanted)
}

func (t *Tests) onlyCalls() error {
	if t.filter.Calls {
		t.States = append(t.States, func(s *index.State) bool { return s.Event == index.EventCall })
		t.Rows = Calls
	}
	return nil
}
