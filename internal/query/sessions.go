package query

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/query/summary"
	"github.com/tooltrail/tooltrail/internal/query/usage"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Session is one run of an agent, or else one connection to a server. Its counts
// are of the calls that the query selects.
type Session struct {
	// ID is Conversation or MCP, whichever the session has.
	ID           string `json:"id"`
	Conversation string `json:"gen_ai.conversation.id,omitempty"`
	MCP          string `json:"mcp.session.id,omitempty"`
	Stateless    bool   `json:"stateless,omitzero" jsonschema:"Its id is made up, for one caller's UTC day on one listener."`

	Start   time.Time `json:"start"`
	End     time.Time `json:"end" jsonschema:"When the latest call or prompt that matches began."`
	Client  string    `json:"client,omitempty"`
	User    string    `json:"user,omitempty"`
	Project string    `json:"project,omitempty" jsonschema:"The folder that it began in."`
	Prompt  string    `json:"prompt,omitempty" jsonschema:"The start of its first prompt."`

	Calls    int `json:"calls"`
	Failures int `json:"failures"`
	Running  int `json:"running"`
	// FilesChanged counts distinct files, and FilesCut says that there may be more than records list.
	FilesChanged int  `json:"files_changed"`
	FilesCut     bool `json:"files_cut,omitzero"`
	Findings     int  `json:"findings" jsonschema:"How many of its calls have a finding."`
	High         int  `json:"high_findings" jsonschema:"How many of those have one of high severity."`

	// Usage is that of all its responses in the time range.
	Usage usage.Sum `json:"usage,omitzero"`

	// undecided has the secrets of each call that has a finding only if an older call returned one of them.
	undecided [][]findings.Sending
	files     map[uint64]struct{}
	// promptAt is the time of Prompt.
	promptAt int64
	// hooked says that Client and Project are the agent's own, and not a wrapper's.
	hooked bool
}

// A SessionList is the sessions that were last active.
type SessionList struct {
	Sessions []*Session // the latest first
	// Matches counts those past the limit too.
	Matches int
	Coverage
}

// Sessions lists up to limit of the sessions with a call or a prompt that the query
// selects, or all if that is 0. It covers the archives as [Trail.Report] does.
func (t *Trail) Sessions(ctx context.Context, q Query, limit int) (*SessionList, error) {
	if q.Event != "" {
		return nil, Usagef("sessions are found by their calls and prompts, so leave out the event filter")
	}
	q.Rows |= filter.Turns
	w, err := t.newSumWalk(ctx, q) // it reads before the time range too, since a session may have begun there
	if err != nil {
		return nil, err
	}
	g := sessionGatherer{matcher: w.matcher, limit: limit, seed: maphash.MakeSeed(), seen: map[uint64]*Session{}, usage: map[uint64]*usage.Sum{}}
	for b := range w.newestFirst {
		g.add(b)
	}
	if g.transcribed {
		slices.SortStableFunc(g.list, func(a, b *Session) int { return b.End.Compare(a.End) })
	}
	if limit > 0 {
		g.list = g.list[:min(len(g.list), limit)]
	}
	for _, s := range g.list {
		if sum := g.usage[maphash.String(g.seed, s.ID)]; sum != nil {
			s.Usage = *sum
		}
	}
	for i := 0; i < len(g.list) && !q.ownCallsOnly; i++ {
		g.list[i].decide(g.sources.Passed)
	}
	return &SessionList{Sessions: g.list, Matches: len(g.seen), Coverage: w.coverage(true, 0)}, ctx.Err()
}

// A sessionGatherer takes batches newest first.
type sessionGatherer struct {
	*matcher
	limit int
	seed  maphash.Seed
	seen  map[uint64]*Session // by the hash of the id; nil past the limit
	list  []*Session

	// live counts the sessions that were recorded as they happened. Those come in order,
	// and transcribed says that there are others.
	live        int
	transcribed bool
	pricer      usage.Pricer
	usage       map[uint64]*usage.Sum // by the hash of the session's id

	sources findings.Sources
}

// decide counts the calls that were sent a secret from another server.
func (s *Session) decide(passed func(findings.Sending) bool) {
	for _, sent := range s.undecided {
		if slices.ContainsFunc(sent, passed) {
			s.Findings++
		}
	}
	s.undecided = nil
}

func (g *sessionGatherer) add(b *batch) {
	hashes := make([]uint64, len(b.Callers))
	for i := range b.Callers {
		hashes[i] = maphash.String(g.seed, b.Callers[i].SessionID())
	}
	// Most rows follow one with the same caller, which spares looking its session up.
	var session *Session
	previous, known := -1, false
	for it, picked := range b.newestFirst {
		if !g.inScope(it) {
			continue
		}
		if g.follows(it) {
			g.sources.Add(it.withSecrets())
		}
		state := it.state()
		if sum, ok := it.price(&g.pricer, it.At >= g.from && it.At <= g.to); ok {
			if g.usage[hashes[it.Caller]] == nil {
				g.usage[hashes[it.Caller]] = new(usage.Sum)
			}
			g.usage[hashes[it.Caller]].Add(sum)
		}
		if state.Event == telemetry.EventUnrecorded { // this event is about a whole session
			picked = g.mayWant(it) && g.passesSubjects(it) && len(g.tests.States) == 0 && g.searches == nil
		} else if state.Event != EventCall && state.Event != telemetry.EventTurnStart {
			continue
		}
		changed := int(it.Caller) != previous
		if changed {
			session, known = g.seen[hashes[it.Caller]]
		}
		if !known && picked {
			session, known, changed = g.begin(it), true, true
			g.seen[hashes[it.Caller]] = session
		}
		previous = int(it.Caller)
		if session == nil {
			continue
		}
		session.reachBack(it, changed)
		if picked && it.isTranscribed() && it.Time().After(session.End) {
			session.End, g.transcribed = it.Time(), true
		}
		if picked && state.Event == EventCall {
			g.count(session, it)
		} else if picked && state.Event == telemetry.EventUnrecorded {
			session.Findings, session.High = session.Findings+1, session.High+1
		}
	}
}

// begin returns nil if the list is full.
func (g *sessionGatherer) begin(latest item) *Session {
	if latest.isTranscribed() {
		g.transcribed = true
	} else if g.live++; g.limit > 0 && g.live > g.limit {
		return nil
	}
	c := latest.caller()
	s := &Session{ID: strings.Clone(c.SessionID()), Stateless: c.Day != "", End: latest.Time(), User: strings.Clone(c.User)}
	if c.Conversation != "" {
		s.Conversation = s.ID
	} else {
		s.MCP = s.ID
	}
	g.list = append(g.list, s)
	return s
}

// reachBack updates the session from a row that was written before those seen so far.
// otherCaller says that the row's caller differs from the last one's.
func (s *Session) reachBack(it item, otherCaller bool) {
	if !s.Start.IsZero() && it.Time().After(s.Start) && s.Project != "" && s.Prompt != "" {
		return
	}
	if s.Start.IsZero() || it.Time().Before(s.Start) {
		s.Start = it.Time()
	}
	if c := it.caller(); otherCaller && (c.Session == "" || !s.hooked) {
		s.hooked = c.Session == "" && c.Conversation != ""
		keepText(&s.Client, c.Client)
		keepText(&s.Project, cmp.Or(c.Home, c.Directory))
		if s.hooked {
			keepText(&s.Project, c.Directory)
		}
	}
	if prompt := it.Mark(it.Row, index.Prompt).Text; prompt != "" && (s.Prompt == "" || it.At <= s.promptAt) {
		s.Prompt, s.promptAt = strings.Clone(summary.Brief(prompt, summary.Bytes)), it.At
	}
}

// keepText copies text unless it is empty, so that its table can go.
func keepText(to *string, text string) {
	if text != "" && text != *to {
		*to = strings.Clone(text)
	}
}

func (g *sessionGatherer) count(s *Session, it item) {
	state := it.state()
	s.Calls++
	if state.Outcome.Failed() {
		s.Failures++
	} else if state.Outcome.Open() {
		s.Running++
	}
	found := false
	for c := range it.subject().Concerns {
		found = true
		if c.Severity() == telemetry.High {
			s.High++
			break
		}
	}
	if found {
		s.Findings++
	} else if g.ownCallsOnly || g.follows(it) {
		if sent := it.subject().Sendings(); sent != nil {
			s.undecided = append(s.undecided, sent)
		}
	}
	unwatched := state.Change == index.MayHaveChanged
	changedPaths(state, it.marks(), func(path string) {
		unwatched = false
		if s.files == nil {
			s.files = map[uint64]struct{}{}
		}
		s.files[maphash.String(g.seed, path)] = struct{}{}
	})
	s.FilesChanged, s.FilesCut = len(s.files), s.FilesCut || unwatched || state.Flags.Has(index.FilesCut)
}

// FindSession returns the session whose id is id, or else starts with it. Of q it
// takes the scope and Progress. It reads only that session, so its Findings lack the
// secrets that came from other servers until it is given to [Trail.Report].
func (t *Trail) FindSession(ctx context.Context, q Query, id string) (*Session, error) {
	id = strings.TrimSpace(id)
	if id == "" {
		return nil, Usagef("give the id of a session, or its start")
	}
	find := func(session string) (*SessionList, error) {
		return t.Sessions(ctx, Query{Filter: Filter{Session: session}, Scope: q.Scope, Progress: q.Progress, ownCallsOnly: true}, 0)
	}
	list, err := find(id)
	if err == nil && list.Matches > 1 {
		if i := slices.IndexFunc(list.Sessions, func(s *Session) bool { return s.ID == id }); i >= 0 {
			return list.Sessions[i], nil
		}
	}
	switch {
	case err != nil:
		return nil, err
	case list.Matches == 0:
		return nil, &NotFoundError{ID: id, What: "session", Coverage: list.Coverage}
	case list.Matches > 1:
		var ids []string
		for _, s := range list.Sessions[:min(list.Matches, 5)] {
			ids = append(ids, s.ID)
		}
		return nil, Usagef("several sessions' ids start with %s, among them %s: give more of it", id, strings.Join(ids, ", "))
	}
	found := list.Sessions[0]
	if !strings.HasPrefix(strings.ToLower(found.ID), strings.ToLower(id)) { // it was found by one of its MCP sessions
		list, err = find(names.Exactly(found.ID))
		if err != nil {
			return nil, err
		}
		found = list.Sessions[0]
	}
	return found, nil
}
