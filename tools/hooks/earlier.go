package hooks

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/telemetry"
)

// earlier is what the trail has of a session from before its file began, as of a session that is long over.
type earlier struct {
	memory
	// erased is the time of its newest record whose content was erased.
	erased time.Time
	read   time.Time
}

// readEarlier reads the calls and turns of one session, or for no id those of all, from a time on.
func readEarlier(dir, session string, from time.Time) (map[string]*earlier, error) {
	found, now := map[string]*earlier{}, time.Now()
	opened, err := query.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	q := query.Query{Filter: query.Filter{Since: from.Add(-promptSlack).UTC().Format(time.RFC3339)}, Rows: filter.Turns | filter.Relayed, Archives: true}
	if session != "" {
		q.Session = names.Exactly(session)
	}
	_, err = opened.Each(context.Background(), q, func(e *query.Entry) error {
		id := e.Get(telemetry.KeyConversation)
		// A hook's own record stands for a call that a wrapper recorded too.
		if id == "" || e.Get(telemetry.KeyHooked) != "" {
			return nil
		}
		if found[id] == nil {
			found[strings.Clone(id)] = &earlier{read: now}
		}
		found[id].add(e)
		return nil
	})
	return found, err
}

func (m *earlier) add(e *query.Entry) {
	get := func(key attribute.Key) string { return strings.Clone(e.Get(key)) }
	first := e.First()
	traceparent := "00-" + first.TraceID() + "-" + first.SpanID() + "-01"
	if (e.Start.Erased() || e.End.Erased()) && e.Time().After(m.erased) {
		m.erased = e.Time()
	}
	switch transcribed := e.Get(telemetry.KeySource) != ""; e.Event() {
	case telemetry.EventTurnStart, telemetry.EventTurnInput:
		if transcribed && e.Event() == telemetry.EventTurnInput {
			return // the ledger knows it
		}
		turn := telemetry.Turn{Agent: get(telemetry.KeyAgentName), ID: get(telemetry.KeyAgentID), Traceparent: traceparent, Started: e.Time()}
		prompted := e.Get(telemetry.KeyContinues) == ""
		m.Past = append(m.Past, &pastTurn{Turn: turn, At: turn.Started, Prompted: prompted, Transcribed: transcribed})
	case telemetry.EventTurnEnd, telemetry.EventTurnLate:
		for _, turn := range m.Past {
			if turn.Traceparent == traceparent {
				turn.Outcome = telemetry.Outcome(strings.Clone(string(e.Outcome())))
			}
		}
	case query.EventCall:
		c := &openCall{ID: get(telemetry.KeyCallID), Tool: get(telemetry.KeyTool), SpanID: strings.Clone(first.SpanID()), Started: e.Time()}
		if c.Unsure = e.Outcome() == telemetry.Unknown && e.End.Exists() && !e.End.Erased(); c.Unsure {
			c.Server, c.Action, c.Traceparent = get(telemetry.KeyServer), telemetry.Action(get(telemetry.KeyAction)), traceparent
		}
		m.Sighted = append(m.Sighted, c)
	}
}
