package query

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/record"
)

// A matcher is a Query made ready to run. Many goroutines use it at once.
type matcher struct {
	Query // with all the Rows and Columns that it needs
	tests *filter.Tests
	// from and to are the time range in microseconds, at their widest for an open end.
	from, to int64
	before   int64 // the position that a page's entries come before
	// keys, if set, is false for the ID and Trace of a row that cannot match.
	keys func(id uint64, trace uint32) bool
	// followed, if set, has the fingerprints of the only secrets that can bear on the answer.
	followed map[uint64]bool
	// repeated, if set, is the same for any query; see repeatedSecrets.
	repeated map[uint32]bool
	// searched says, for each of the searches, which attributes it looks at.
	searches []text.Search
	searched []func(name string) bool

	unlisted atomic.Bool // a record that is no call's would have matched
}

func newMatcher(q Query) (*matcher, error) {
	tests, err := q.Compile(q.Place)
	if err != nil {
		return nil, usageError(err.Error())
	}
	m := &matcher{Query: q, tests: tests, from: math.MinInt64, to: math.MaxInt64, before: noCursor}
	m.Rows, m.Columns = q.Rows|tests.Rows, q.Columns|tests.Columns
	if !tests.From.IsZero() {
		m.from = tests.From.UnixMicro()
	}
	if !tests.To.IsZero() {
		m.to = tests.To.UnixMicro()
	}
	if q.Scope != nil {
		m.Columns |= filter.Writer
	}
	m.addIDs()
	if q.Grep != "" {
		err = m.addSearch(index.IsSearched, q.Grep)
	}
	if q.Secret != nil && err == nil {
		m.Rows, m.Columns = m.Rows|filter.Distinct, m.Columns|filter.Content
		err = m.addSearch(func(string) bool { return true }, q.Secret...)
	}
	return m, err
}

// newSumMatcher is for a query that counts its rows, and so must have each call once.
func newSumMatcher(q Query) (*matcher, error) {
	q.Columns |= filter.Marks | filter.Unpicked
	m, err := newMatcher(q)
	if err == nil {
		m.Rows &^= filter.Relayed
	}
	return m, err
}

func (m *matcher) addIDs() {
	if except := index.ParseID(m.Except); except != 0 {
		m.tests.Subjects = slices.Insert(m.tests.Subjects, 0, func(it findings.Subject) bool { return it.Row.ID != except })
	}
	if m.id != "" {
		start, shift := index.ParseID(m.id), 4*(record.SpanIDLength-len(m.id))
		m.keys = func(id uint64, _ uint32) bool { return id>>shift == start }
	} else if traces := names.Alternatives(m.Trace); traces != nil && isHex(strings.Join(traces, "")) {
		m.keys = traceTest(traces)
	}
}

// traceTest returns a test for the traces whose ids start with these prefixes. It compares as many
// digits as the shortest has.
func traceTest(traces []string) func(id uint64, trace uint32) bool {
	digits, starts := index.TraceDigits, []uint32{}
	for _, trace := range traces {
		digits = min(digits, len(trace))
	}
	for _, trace := range traces {
		starts = append(starts, uint32(index.ParseID(trace[:digits])))
	}
	slices.Sort(starts)
	return func(_ uint64, trace uint32) bool {
		_, found := slices.BinarySearch(starts, trace>>(4*(index.TraceDigits-digits)))
		return found
	}
}

func isHex(digits string) bool { return strings.Trim(digits, "0123456789abcdef") == "" }

// mayMatter returns a quick test that spares a query by id most of the work on
// the hot log, or nil for another query.
func (m *matcher) mayMatter() func(*record.Record) bool {
	switch {
	case m.id != "":
		return func(r *record.Record) bool {
			return strings.HasPrefix(index.IDOf(r), m.id) || strings.HasPrefix(r.SpanID(), m.id)
		}
	case m.keys != nil:
		return func(r *record.Record) bool { return m.tests.Traces.Match(r.TraceID()) }
	}
	return nil
}

// needsWriter reports whether rows must have what their writer's record says. Marks rest on it too.
func (m *matcher) needsWriter() bool {
	return m.Columns.Has(filter.Writer | filter.Marks | filter.Findings)
}

// lists reports whether the query is for entries of a kind.
func (m *matcher) lists(s *index.State) bool {
	switch events := m.tests.Events; {
	case events == nil:
		return m.Rows.Has(filter.RowsOf(s))
	case s.Paired():
		// The filter accepts neither name, or the records would not be joined. It sees
		// them so that it can suggest them in place of a misspelt one.
		return events.Match(s.Event+".start") || events.Match(s.Event+".end")
	default:
		return events.Match(s.Event)
	}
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
	if it.At < m.from || it.At > m.to || m.keys != nil && !m.keys(it.ID, it.Trace) || it.position() >= m.before && it.EndSeq != it.Seq && !it.isTranscribed() {
		return false
	}
	judgeCaller := func() verdict {
		if !m.inScope(it) { // first, so that nothing is learnt from how long the rest takes
			return failed
		}
		return test(it.caller(), m.tests.Callers)
	}
	return judge(&it.callers, it.Caller, judgeCaller) == passed &&
		(m.tests.Tools == nil || judge(&it.tools, it.Tool, func() verdict { return test(&it.Tools[it.Tool], m.tests.Tools) }) == passed)
}

func (m *matcher) judgeState(it item) verdict {
	return judge(&it.states, it.State, func() verdict {
		if !m.lists(it.state()) {
			return unlisted
		}
		return test(it.state(), m.tests.States)
	})
}

// hints reports whether a row of another kind would be worth a note if it had the text.
func (m *matcher) hints(it item) bool {
	state := it.state()
	return m.Grep != "" && m.tests.Events == nil && !m.Rows.Has(filter.Turns) && !state.Paired() && (!m.Changed || !state.Flags.Has(index.Nested)) &&
		test(state, m.tests.States) == passed && !m.unlisted.Load()
}

// matchesLabels applies all tests that need no record.
func (m *matcher) matchesLabels(it item) bool {
	state := m.judgeState(it)
	if state == unlisted && !m.hints(it) || !m.mayWant(it) || state == failed {
		return false
	}
	return m.passesSubjects(it)
}

func (m *matcher) passesSubjects(it item) bool {
	for _, passes := range m.tests.Subjects {
		if !passes(it.subject()) {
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
