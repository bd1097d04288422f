package query

import (
	"cmp"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/query/when"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A matcher is a Query made ready to run. Many goroutines use it at once.
type matcher struct {
	Query
	since, until time.Time
	from, to     int64 // the same in microseconds, at their widest for an open end
	before       int64 // the position that a page's entries come before

	events *names.Filter // or nil, for calls
	// unjoined says that the events include a call's start or end, which no index has apart.
	unjoined bool
	names    []*names.Filter
	traces   names.Globs
	// keys, if set, is false for the ID and Trace of a row that cannot match.
	keys func(id uint64, trace uint32) bool
	// A test of a caller, a tool or a state runs once for all rows that share it.
	callerTests []func(*index.Caller) bool
	toolTests   []func(*string) bool
	stateTests  []func(*index.State) bool
	rowTests    []func(item) bool
	// sources is nil unless the query needs to know where secrets came from.
	sources *secretTracker
	// searched says, for each of the searches, which attributes it looks at.
	searches []text.Search
	searched []func(name string) bool

	fetchAll bool // all that are picked will be listed
	// summing says that rows which are not picked are looked at too, and
	// reachBack that this goes for those before the time range.
	summing, reachBack bool
	// seeksErrors says that it selects by the outcome error.
	seeksErrors bool

	unlisted      atomic.Bool // a record that is no call's would have matched
	passedCutList atomic.Bool // a call was passed over whose list of changed files is not whole
}

func newMatcher(q Query) (m *matcher, err error) {
	if err := q.checkSizes(); err != nil {
		return nil, err
	}
	m = &matcher{Query: q, from: math.MinInt64, to: math.MaxInt64, before: noCursor}
	m.since, m.until, err = when.Range(q.Since, q.Until, time.Now().In(cmp.Or(q.Zone, time.Local)))
	if err != nil {
		return nil, usageError(err.Error())
	}
	if !m.since.IsZero() {
		m.from = m.since.UnixMicro()
	}
	if !m.until.IsZero() {
		m.to = m.until.UnixMicro()
	}
	if q.Cwd != "" && !filepath.IsAbs(q.Cwd) {
		return nil, Usagef("the folder %q is not an absolute path", q.Cwd)
	}
	outcomes, err := parseOutcomes(q.Outcome)
	if err != nil {
		return nil, err
	}
	if q.Event != "" {
		m.events = m.newNameFilter("event", q.Event, append(names.NewGlobs(q.Event, ""), names.NewGlobs(q.Event, ".*")...))
		m.unjoined = m.events != nil && slices.ContainsFunc(index.CallEvents[:], m.events.Patterns.Match)
	}
	// What is looked for by content or by its fate may be in any request.
	m.records = q.records || q.Everything || q.Secret != nil || q.Finding != ""
	m.Requests = q.Requests || m.records || q.Grep+q.Trace+q.id != "" || slices.Contains(outcomes, telemetry.Denied)

	m.addIDs()
	m.addNames()
	m.seeksErrors = slices.Contains(outcomes, telemetry.Error)
	m.addFacts(outcomes)
	err = cmp.Or(m.addAddresses(), m.addFindings(), m.addActions())
	m.addPath()
	if q.Grep != "" && err == nil {
		err = m.addSearch(index.IsSearched, q.Grep)
	}
	if q.Secret != nil && err == nil {
		err = m.addSearch(func(string) bool { return true }, q.Secret...)
	}
	return m, err
}

func (m *matcher) addFacts(outcomes []telemetry.Outcome) {
	if outcomes != nil {
		m.stateTests = append(m.stateTests, func(s *index.State) bool { return slices.Contains(outcomes, s.Outcome) })
	}
	if m.Cwd != "" {
		m.callerTests = append(m.callerTests, func(c *index.Caller) bool { return ranIn(c, filepath.Clean(m.Cwd)) || ranIn(c, m.RealCwd) })
	}
	if m.Changed {
		m.stateTests = append(m.stateTests, func(s *index.State) bool { return s.Change != "" })
	}
}

func (m *matcher) addIDs() {
	if except := index.ParseID(m.Except); except != 0 {
		m.rowTests = append(m.rowTests, func(it item) bool { return it.ID != except })
	}
	m.traces = names.NewGlobs(m.Trace, "*")
	if m.id != "" {
		starts := startsWith(m.id, record.SpanIDLength)
		m.keys = func(id uint64, _ uint32) bool { return starts(id) }
	} else if trace := strings.ToLower(m.Trace); trace != "" && isHex(trace) {
		starts := startsWith(trace, index.TraceDigits)
		m.keys = func(_ uint64, trace uint32) bool { return starts(uint64(trace)) }
	}
}

func isHex(digits string) bool { return strings.Trim(digits, "0123456789abcdef") == "" }

// startsWith returns a test of numbers that have width hex digits.
func startsWith(digits string, width int) func(uint64) bool {
	digits = digits[:min(len(digits), width)]
	prefix, shift := index.ParseID(digits), 4*(width-len(digits))
	return func(number uint64) bool { return number>>shift == prefix }
}

// mayMatter returns a quick test that spares a query by id most of the work on
// the hot log, or nil for another query.
func (m *matcher) mayMatter() func(*record.Record) bool {
	switch trace := strings.ToLower(m.Trace); {
	case m.id != "":
		return func(r *record.Record) bool { return strings.HasPrefix(index.IDOf(r), m.id) }
	case m.keys != nil:
		return func(r *record.Record) bool { return strings.HasPrefix(r.TraceID(), trace) }
	}
	return nil
}

func (m *matcher) addNames() {
	caller := func(kind, typed string, field func(*index.Caller) string) {
		if filter := m.newNameFilter(kind, typed, names.NewGlobs(typed, "")); filter != nil {
			m.callerTests = append(m.callerTests, func(c *index.Caller) bool { return filter.Match(field(c)) })
		}
	}
	if id, exact := names.Unquote(m.Session); exact {
		m.callerTests = append(m.callerTests, func(c *index.Caller) bool { return c.SessionID() == id })
	} else if patterns := names.NewGlobs(m.Session, "*"); patterns != nil {
		m.callerTests = append(m.callerTests, func(c *index.Caller) bool {
			return patterns.Match(c.Conversation) || patterns.Match(c.Session) || patterns.Match(c.Day)
		})
	}
	caller("server", m.Server, func(c *index.Caller) string { return c.Server })
	caller("user", m.User, func(c *index.Caller) string { return c.User })
	caller("client", m.Client, func(c *index.Caller) string { return c.Client })
	if filter := m.newNameFilter("tool", m.Tool, names.NewGlobs(m.Tool, "")); filter != nil {
		m.toolTests = append(m.toolTests, func(tool *string) bool { return filter.Match(*tool) })
	}
	if filter := m.newNameFilter("machine", m.Machine, names.NewGlobs(m.Machine, "")); filter != nil {
		m.stateTests = append(m.stateTests, func(s *index.State) bool { return filter.Match(s.Machine) })
	}
}

// newNameFilter returns nil if there are no patterns.
func (m *matcher) newNameFilter(kind, typed string, patterns names.Globs) *names.Filter {
	if len(patterns) == 0 {
		return nil
	}
	filter := &names.Filter{Kind: kind, Typed: typed, Patterns: patterns}
	if m.Scope == nil { // it also sees names from outside a scope
		m.names = append(m.names, filter)
	}
	return filter
}

func (m *matcher) addAddresses() error {
	patterns := names.NewGlobs(m.Address, "")
	if patterns == nil {
		return nil
	}
	var ranges []netip.Prefix
	for _, text := range names.Alternatives(m.Address) {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix)
		} else if address, err := netip.ParseAddr(text); err == nil {
			patterns = append(patterns, glob.New(address.Unmap().String())) // as records spell it
		} else if !strings.Contains(text, "*") {
			return Usagef("%q is not an address: write 192.0.2.7, 192.0.2.0/24 or 192.0.*, without a port", text)
		}
	}
	m.callerTests = append(m.callerTests, func(c *index.Caller) bool {
		return patterns.Match(c.Address) || slices.ContainsFunc(ranges, func(p netip.Prefix) bool {
			address, _ := netip.ParseAddr(c.Address) // no range holds the zero address
			return p.Contains(address)
		})
	})
	return nil
}

// needsContext reports whether rows must have what their writer's record says.
func (m *matcher) needsContext() bool {
	return m.Scope != nil || m.Cwd != "" || m.Changed || m.Machine != "" || m.needsMarks()
}

// needsMarks reports whether rows must have their secrets, paths and findings.
func (m *matcher) needsMarks() bool { return m.summing || m.InFull || m.Finding+m.Path != "" }

// listsRelayed reports whether a hook's record of a call is wanted beside the
// wrapper's, which is the call. It is a span of its trace.
func (m *matcher) listsRelayed() bool {
	return m.Everything || m.id+m.Trace != "" && !m.summing && !m.Calls
}

// lists reports whether the query is for entries of a kind.
func (m *matcher) lists(s *index.State) bool {
	switch {
	case m.Calls && s.Event != EventCall:
		return false
	case m.events != nil && s.Paired(): // neither is wanted, or it would not be joined, but the filter learns of them
		return m.events.Match(s.Event+".start") || m.events.Match(s.Event+".end")
	case m.events != nil:
		return m.events.Match(s.Event)
	case s.Flags.Has(index.Relayed):
		return m.listsRelayed()
	case s.Paired():
		return m.Requests || s.Event == EventCall
	case m.Turns && (s.Event == telemetry.EventTurnStart || s.Event == telemetry.EventTurnEnd):
		return true
	case s.Flags.Has(index.Nested): // its call speaks for it
		return m.records
	}
	return m.records || m.Changed || m.Path != "" || m.Outcome != "" && failedLater(s)
}

// failedLater reports whether a record tells that a job or a task failed, whose
// call had ended well.
func failedLater(s *index.State) bool {
	return (s.Event == telemetry.EventTaskEnd || s.Event == telemetry.EventCommandEnd && s.Flags.Has(index.Job)) && s.Outcome.Failed()
}

// A verdict is what the tests have made of a caller, a tool or a state.
type verdict uint8

const (
	untested verdict = iota
	passed
	failed
	unlisted // it is of a kind that the query is not for
)

// judge returns the verdict on the value at a place, and finds it if there is none yet.
func judge(verdicts *[]verdict, place uint32, find func() verdict) verdict {
	if lacking := int(place) + 1 - len(*verdicts); lacking > 0 {
		*verdicts = append(*verdicts, make([]verdict, lacking)...)
	}
	if (*verdicts)[place] == untested {
		(*verdicts)[place] = find()
	}
	return (*verdicts)[place]
}

func test[T any](value *T, tests []func(*T) bool) verdict {
	for _, passes := range tests {
		if !passes(value) {
			return failed
		}
	}
	return passed
}

func (m *matcher) inScope(it item) bool { return m.Scope == nil || m.Scope.holds(it.caller()) }

// mayWant applies the tests that either record of a call decides.
func (m *matcher) mayWant(it item) bool {
	if it.At < m.from || it.At > m.to || m.keys != nil && !m.keys(it.ID, it.Trace) || it.position() >= m.before && it.EndSeq != it.Seq {
		return false
	}
	judgeCaller := func() verdict {
		if !m.inScope(it) { // first, so that nothing is learnt from how long the rest takes
			return failed
		}
		return test(it.caller(), m.callerTests)
	}
	return judge(&it.callers, it.Caller, judgeCaller) == passed &&
		(m.toolTests == nil || judge(&it.tools, it.Tool, func() verdict { return test(&it.Tools[it.Tool], m.toolTests) }) == passed)
}

func (m *matcher) judgeState(it item) verdict {
	return judge(&it.states, it.State, func() verdict {
		if !m.lists(it.state()) {
			return unlisted
		}
		return test(it.state(), m.stateTests)
	})
}

// hints reports whether a row of another kind would be worth a note if it had the text.
func (m *matcher) hints(it item) bool {
	state := it.state()
	return m.Grep != "" && m.events == nil && !m.Calls && !m.Turns && !state.Paired() && (!m.Changed || !state.Flags.Has(index.Nested)) &&
		test(state, m.stateTests) == passed && !m.unlisted.Load()
}

// matchesLabels applies all tests that need no record.
func (m *matcher) matchesLabels(it item) bool {
	state := m.judgeState(it)
	if state == unlisted && !m.hints(it) || !m.mayWant(it) || state == failed {
		return false
	}
	for _, passes := range m.rowTests {
		if !passes(it) {
			return false
		}
	}
	return true
}

// wants reports whether an item is in the answer, if its trace is.
func (m *matcher) wants(it item) bool {
	if !m.matchesLabels(it) || m.searches != nil && !m.satisfies(it) {
		return false
	}
	if m.searches != nil && m.judgeState(it) == unlisted {
		m.unlisted.Store(true)
		return false
	}
	return true
}

// ranIn reports whether a caller's server or command ran in or under dir.
func ranIn(c *index.Caller, dir string) bool {
	return index.IsUnder(c.Home, dir) || index.IsUnder(c.Directory, dir)
}
