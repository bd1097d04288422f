package story

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A telling is an entry's step, with the ids that say which turn it belongs to.
type telling struct {
	Step
	trace, span, agentID string
	continues            bool
}

func tellingOf(e *query.Entry, project string) *telling {
	t := &telling{Step: Step{Kind: KindCall, Row: e.Row(query.Query{})}, continues: e.Get(telemetry.KeyContinues) != ""}
	t.trace, t.span, t.agentID = strings.Clone(e.Trace()), strings.Clone(e.First().SpanID()), strings.Clone(e.Get(telemetry.KeyAgentID))
	switch event := e.Event(); {
	case event == telemetry.EventTurnStart && t.agentID != "":
		t.setWords(KindSubagent, e)
	case event == telemetry.EventTurnStart && t.continues:
		t.setWords(KindNotice, e)
	case event == telemetry.EventTurnStart || event == telemetry.EventTurnInput:
		t.setWords(KindPrompt, e)
	case event == telemetry.EventTurnEnd || event == telemetry.EventTurnLate:
		if t.setWords(KindAnswer, e); t.Outcome == telemetry.Unknown {
			t.Note = strings.Clone(e.Get(telemetry.KeyReason))
		}
	case event == telemetry.EventModelResponse:
		t.setWords(KindRemark, e)
	case event == telemetry.EventCompacted:
		t.setWords(KindCompaction, e)
	case event == telemetry.EventSessionStart && e.Get(telemetry.KeyReason) == agents.Resumed:
		t.setWords(KindResume, e)
	default:
		for _, f := range e.Findings() {
			if f.Rule == telemetry.FindingOutsideWrite && f.Detail != "" { // the step need not say where
				f.Title += ": " + f.Detail
			}
			t.Findings = append(t.Findings, f.Title)
		}
		t.Change, t.Files = e.KnownChange()
		t.LeftAlike = e.FilesLeftAlike()
		if root := cmp.Or(e.End.Get(telemetry.KeyFilesRoot), e.Start.Get(telemetry.KeyFilesRoot)); t.Files != "" && root != "" && !folders.IsUnder(project, root) {
			t.Files += " in " + root // as in another worktree, whose files have the same names
		}
	}
	return t
}

func (s *Step) setWords(kind string, e *query.Entry) {
	text, _ := e.Whole(telemetry.KeyText) // the story's Coverage tells of a failure
	if text = skim.Text(text); kind == KindNotice {
		text = agents.GistOfNotice(text)
	}
	s.Kind, s.Agent, s.Text, s.Cut, s.Summary = kind, strings.Clone(e.Get(telemetry.KeyAgentName)), strings.Clone(telemetry.Cut(text, maxText)), len(text) > maxText, ""
}

// order is the time by which steps are sorted. A remark comes before the calls that
// it announces, also within the millisecond to which a transcript is exact.
func (t *telling) order() time.Time {
	if t.Kind == KindRemark {
		return t.Time.Add(-time.Nanosecond)
	}
	return t.Time
}

// end is when the step was over. The record of a turn's end is made then, and has all of the turn's duration.
func (t *telling) end() time.Time {
	if t.Kind != KindCall || t.DurationMS == nil {
		return t.Time
	}
	return t.Time.Add(time.Duration(*t.DurationMS * float64(time.Millisecond)))
}

// isUpkeep reports whether it is a request by which a client gets to know a server.
func (t *telling) isUpkeep() bool {
	return t.Event == query.EventRequest && !t.Outcome.Failed() &&
		(strings.HasSuffix(t.Tool, "/list") || slices.Contains([]string{"initialize", "server/discover", "logging/setLevel", "subscriptions/listen"}, t.Tool))
}

// A teller finds the turn that each entry belongs to.
type teller struct {
	top turn
	// turns are by span id, by trace id for the agent's own, and by subagent's id.
	turns, byTrace, byAgent map[string]*turn
	current                 *turn // the agent's own, until it ends
	latest                  *turn // the same, also after that
}

type turn struct {
	depth int // of its parts
	parts []*part
}

// A part is a step, and the turn that it starts, if it does.
type part struct {
	*telling
	starts *turn
}

func (t *turn) flatten(steps []Step) []Step {
	for i, p := range t.parts {
		// The last remark is the answer, which has a step of its own.
		if p.Kind == KindRemark && i+1 < len(t.parts) && t.parts[i+1].Kind == KindAnswer && strings.HasSuffix(strings.TrimSpace(t.parts[i+1].Text), strings.TrimSpace(p.Text)) {
			continue
		}
		steps = append(steps, p.Step)
		if p.starts != nil {
			steps = p.starts.flatten(steps)
		}
	}
	return steps
}

// open makes the turn that an entry starts, if it does.
func (t *teller) open(s *telling) {
	if t.turns == nil {
		t.turns, t.byTrace, t.byAgent = map[string]*turn{}, map[string]*turn{}, map[string]*turn{}
	}
	switch own := t.byTrace[s.trace]; {
	case s.Event != telemetry.EventTurnStart:
	case s.Kind == KindSubagent:
		t.turns[s.span] = &turn{depth: cmp.Or(own, &t.top).depth + 1}
		t.byAgent[s.agentID] = cmp.Or(t.byAgent[s.agentID], t.turns[s.span])
	case s.continues && own != nil:
		t.turns[s.span] = own
	default:
		t.turns[s.span] = &turn{depth: 1}
		t.byTrace[s.trace] = t.turns[s.span]
	}
}

// place sets the step's depth, and returns the turn that it is in. That is nil for an entry that has nothing to tell.
func (t *teller) place(s *telling) *turn {
	// A wrapper that no hook has told of a call knows only the session.
	within, own := cmp.Or(t.byTrace[s.trace], t.current, &t.top), t.turns[s.span]
	switch {
	case s.Kind == KindResume:
		within = &t.top
	case s.Event == telemetry.EventSessionStart:
		return nil
	case s.Kind == KindSubagent:
		t.byAgent[s.agentID] = own
	case s.Event == telemetry.EventTurnStart:
		if t.current, t.latest = own, own; !s.continues || own.parts == nil {
			within = &t.top
		}
	case s.Kind == KindAnswer:
		if within = cmp.Or(own, within); within == t.current {
			t.current = nil
		}
	case s.Tool == agents.ToolUserShell && within == &t.top:
		// It is no part of a turn, but the model may answer it, and that goes on in the latest.
		return cmp.Or(t.latest, within)
	default:
		within = cmp.Or(t.byAgent[s.agentID], within)
	}
	if s.Depth = within.depth; s.isUpkeep() || s.Text == "" && (s.Kind == KindRemark || s.Kind == KindNotice && within != &t.top) {
		return nil
	}
	return within
}

func (t *teller) add(s *telling) {
	within := t.place(s)
	if within == nil {
		return
	}
	if s.Event == telemetry.EventTurnLate { // it takes the place of an end that said nothing
		within.parts = slices.DeleteFunc(within.parts, func(p *part) bool { return p.span == s.span && p.Kind == KindAnswer })
	} else if s.Kind == KindAnswer && slices.ContainsFunc(within.parts, func(p *part) bool { return p.span == s.span && p.Event == telemetry.EventTurnLate }) {
		return
	}
	added := &part{telling: s}
	if own := t.turns[s.span]; s.Event == telemetry.EventTurnStart && own != within {
		added.starts = own
	}
	within.parts = append(within.parts, added)
}
