package agents

import (
	"cmp"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// The names under which a transcript's entries are calls, although the model made none.
const (
	// ToolUserShell is a command that the user ran through the client, as with !.
	ToolUserShell = "user_shell"
	// ToolAttachment is a file that a prompt named, as with @.
	ToolAttachment = "attachment"
)

// A Reader makes events of the lines of one transcript file. A client's file says what each line means.
type Reader struct {
	client *Client
	path   string
	// These go into each event.
	session, directory, agentID, agentType, provider string
	at                                               time.Time

	events  []*Event
	skipped map[string]int
	// calls are those that have no result yet, or whose real one is still to come.
	calls map[string]*Call
	// response is the one whose parts are still coming. It is whole if the model is known to have finished it.
	response        *Event
	responseIsWhole bool
	// answer is the end of a turn, unless the next line says that the turn goes on.
	answer *Event
}

func (r *Reader) line(line string, take func(string)) {
	defer func() {
		if recover() != nil { // one line must not keep the others from being read
			r.skip("a line that tooltrail fails on")
		}
	}()
	if line != "" {
		take(line)
	}
}

// maxSkippedKinds bounds the kinds that a transcript can invent.
const maxSkippedKinds = 20

func (r *Reader) skip(what string) {
	if r.skipped[what] == 0 && len(r.skipped) >= maxSkippedKinds {
		what = "further kinds of line"
	}
	r.skipped[strings.Clone(what)]++
}

// skipUnless counts a kind of line that is not among those known to say nothing that is recorded.
func (r *Reader) skipUnless(known, kind string) {
	if kind == "" {
		r.skip("a line of no kind")
	} else if !glob.IsListed(known, kind) {
		r.skip("a line of the unknown kind " + telemetry.Cut(kind, 40))
	}
}

// object reads a line, and takes its time. It is nil for a line that is torn.
func (r *Reader) object(line string) skim.Object {
	if !strings.HasPrefix(line, "{") || !skim.IsJSON(line) {
		r.skip("a torn line")
		return nil
	}
	p := skim.ObjectOf(line)
	r.setTime(p.Text("timestamp"))
	return p
}

func (r *Reader) setTime(text string) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		r.at = at
	}
}

// keep copies text that outlasts its line, so that the line's buffer can go.
func keep(to *string, text string) {
	if text != "" && text != *to {
		*to = strings.Clone(text)
	}
}

func (r *Reader) newEvent(kind Kind, id string) *Event {
	return &Event{
		Client: r.client, Kind: kind, ID: id, Time: r.at, Provider: cmp.Or(r.provider, r.client.Provider),
		Session: r.session, Directory: r.directory, AgentID: r.agentID, AgentType: r.agentType,
	}
}

// emit adds an event. With its kind and time, the id tells it from all others, also in a fork's copy.
func (r *Reader) emit(kind Kind, id string) *Event {
	e := r.newEvent(kind, id)
	r.events = append(r.events, e)
	return e
}

func (r *Reader) prompt(id, text string) *Event {
	r.release()
	e := r.emit(TurnStart, id)
	e.Text = text
	return e
}

func (r *Reader) endTurn(id string, outcome telemetry.Outcome, text string) {
	r.release()
	e := r.emit(TurnEnd, id)
	e.Outcome, e.Text = outcome, text
}

func (r *Reader) compacted(id string) {
	r.release()
	r.emit(Compacted, id)
}

// respond returns the response with that id, to which its parts are added.
func (r *Reader) respond(id string) *Event {
	if r.response == nil || r.response.ID != id {
		r.release()
		r.response = r.newEvent(Responded, id)
	}
	return r.response
}

func (r *Reader) release() {
	if r.response != nil {
		r.events = append(r.events, r.response)
	}
	if r.answer != nil {
		r.events = append(r.events, r.answer)
	}
	r.response, r.answer, r.responseIsWhole = nil, nil, false
}

func (e *Event) say(text string) {
	if e.Text != "" && text != "" {
		text = "\n\n" + text
	}
	e.Text += text
}

// begin takes a call that the model has made.
func (r *Reader) begin(c Call) *Call {
	c.Started = r.at
	if c.Action == "" {
		c.Action = r.client.Tools.Action(c.Name)
	}
	r.emit(Before, c.ID).Calls = []Call{c}
	r.calls[c.ID] = &c
	return &c
}

// finish takes the result of a call. One that is unfinished can have another.
func (r *Reader) finish(id string, result Result) {
	c := r.calls[id]
	if c == nil {
		return
	}
	c.Late, c.Result = c.Outcome != "", result
	e := r.emit(After, id)
	if e.Calls = []Call{*c}; c.Late {
		e.ID += " late"
	}
	if !result.Unfinished {
		delete(r.calls, id)
	}
}

func (r *Reader) approve(id string) {
	if c := r.calls[id]; c != nil {
		r.emit(Approved, id).Calls = []Call{*c}
	}
}

// userShell takes a command that the user has run.
func (r *Reader) userShell(id, command string) {
	r.release()
	r.begin(Call{ID: id, Name: ToolUserShell, Action: telemetry.ActionShell, Arguments: `{"command":` + skim.Quote(command) + "}", Unhooked: true})
}

// attach takes a file that a prompt has named. The content is empty if the transcript lacks it.
func (r *Reader) attach(id, path, content string) {
	r.begin(Call{ID: id, Name: ToolAttachment, Action: telemetry.ActionRead, Arguments: `{"path":` + skim.Quote(path) + "}", Unhooked: true})
	r.finish(id, Result{Outcome: telemetry.OK, Content: content})
}

// between returns the text of the first element of that name.
func between(text, name string) string {
	_, rest, _ := strings.Cut(text, "<"+name+">")
	inner, _, _ := strings.Cut(rest, "</"+name+">")
	return inner
}

// textOf joins the texts of a message's parts. A string is its own text.
func textOf(content string) string {
	if !strings.HasPrefix(content, "[") {
		return skim.Text(content)
	}
	var texts []string
	for part := range skim.Elements(content) {
		if text := skim.Text(skim.Member(part, "text")); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// beyond returns what a total has more than some of its parts.
func beyond(total, parts telemetry.Usage) telemetry.Usage {
	return telemetry.Usage{
		Input: max(total.Input-parts.Input, 0), Output: max(total.Output-parts.Output, 0),
		CacheRead: max(total.CacheRead-parts.CacheRead, 0), CacheWrite: max(total.CacheWrite-parts.CacheWrite, 0),
	}
}

// maxTokens is far above any count, and keeps sums of invented ones from overflowing.
const maxTokens = 1e12

// tokens sums up the named members.
func tokens(p skim.Object, names ...string) (sum int64) {
	for _, name := range names {
		if n := p.Number(name); n > 0 && n < maxTokens {
			sum += int64(n)
		}
	}
	return sum
}
