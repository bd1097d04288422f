package hooks

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sort"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/telemetry"
)

// earlier is what the trail has of a session from before its file began, as of a session that is long over.
// That can be thousands of turns and calls, so both lists are in the order in which they started.
type earlier struct {
	memory
	// erased is the time of its newest record whose content was erased.
	erased time.Time
	read   time.Time
	// turns are by their traceparent. A prompt that has joined a turn has that too.
	turns map[string][]*pastTurn
	// told has the records that came from its transcript. The ledger knows them too, but it can be lost.
	told map[toldRecord]bool
}

// A toldRecord tells one record of a session from the others, also once its content is erased.
type toldRecord struct {
	event         string
	at            int64
	input, output int64
}

// has reports whether a transcript's entry has been recorded as that event.
func (m *earlier) has(event string, e *agents.Event) bool {
	return m.told[toldRecord{event, e.Time.UnixMilli(), e.Usage.Input, e.Usage.Output}]
}

// readEarlier reads the calls and turns of a session in the trail as it is now.
func readEarlier(dir, session string) (*earlier, error) {
	now := time.Now()
	opened, err := query.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return &earlier{read: now}, nil
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	return earlierIn(opened, session, now)
}

// earlierIn reads what a trail already has of a session. at is when the trail was opened.
func earlierIn(opened *query.Trail, session string, at time.Time) (*earlier, error) {
	m := &earlier{read: at, turns: map[string][]*pastTurn{}, told: map[toldRecord]bool{}}
	q := query.Query{Filter: query.Filter{Session: names.Exactly(session)}, Rows: filter.Records | filter.Relayed, Archives: true}
	_, err := opened.Each(context.Background(), q, func(e *query.Entry) error {
		// A hook's own record stands for a call that a wrapper recorded too.
		if e.Get(telemetry.KeyConversation) != "" && e.Get(telemetry.KeyHooked) == "" {
			m.add(e)
		}
		return nil
	})
	slices.SortStableFunc(m.Past, func(a, b *pastTurn) int { return a.Started.Compare(b.Started) })
	slices.SortStableFunc(m.Sighted, func(a, b *openCall) int { return a.Started.Compare(b.Started) })
	return m, err
}

// turnsUpTo returns those that had started by a time.
func (m *earlier) turnsUpTo(at time.Time) []*pastTurn {
	return m.Past[:sort.Search(len(m.Past), func(i int) bool { return m.Past[i].Started.After(at) })]
}

// turnsBetween returns those that started after one time, and by another.
func (m *earlier) turnsBetween(from, to time.Time) []*pastTurn {
	turns := m.turnsUpTo(to)
	return turns[min(len(m.turnsUpTo(from)), len(turns)):]
}

// callsUpTo returns those that had started by a time.
func (m *earlier) callsUpTo(at time.Time) []*openCall {
	return m.Sighted[:sort.Search(len(m.Sighted), func(i int) bool { return m.Sighted[i].Started.After(at) })]
}

func (m *earlier) add(e *query.Entry) {
	get := func(key attribute.Key) string { return strings.Clone(e.Get(key)) }
	first := e.First()
	traceparent := "00-" + first.TraceID() + "-" + first.SpanID() + "-01"
	if (e.Start.Erased() || e.End.Erased()) && e.Time().After(m.erased) {
		m.erased = e.Time()
	}
	transcribed := e.Get(telemetry.KeySource) != ""
	if transcribed {
		m.told[toldRecord{strings.Clone(e.Event()), e.Time().UnixMilli(), int64(first.Number(telemetry.KeyInputTokens)), int64(first.Number(telemetry.KeyOutputTokens))}] = true
	}
	switch e.Event() {
	case telemetry.EventTurnStart, telemetry.EventTurnInput:
		if transcribed && e.Event() == telemetry.EventTurnInput {
			return // it is in told
		}
		turn := telemetry.Turn{Agent: get(telemetry.KeyAgentName), ID: get(telemetry.KeyAgentID), Traceparent: traceparent, Started: e.Time()}
		prompted := e.Get(telemetry.KeyContinues) == ""
		m.Past = append(m.Past, &pastTurn{Turn: turn, At: turn.Started, Prompted: prompted, Transcribed: transcribed})
		m.turns[traceparent] = append(m.turns[traceparent], m.Past[len(m.Past)-1])
	case telemetry.EventTurnEnd, telemetry.EventTurnLate:
		for _, turn := range m.turns[traceparent] {
			turn.Outcome = telemetry.Outcome(strings.Clone(string(e.Outcome())))
		}
	case query.EventCall:
		c := &openCall{ID: get(telemetry.KeyCallID), Tool: get(telemetry.KeyTool), SpanID: strings.Clone(first.SpanID()), Started: e.Time()}
		if c.Unsure = e.Outcome() == telemetry.Unknown && e.End.Exists() && !e.End.Erased(); c.Unsure {
			c.Server, c.Action, c.Traceparent = get(telemetry.KeyServer), telemetry.Action(get(telemetry.KeyAction)), traceparent
		}
		m.Sighted = append(m.Sighted, c)
	}
}
