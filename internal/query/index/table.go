// Package index sums a segment of the trail up as a [Table], with one small row
// for each call and each other record. Every query selects from tables, so the
// hot log and the archives cannot give different answers.
//
// The hot log's tables are built when they are needed. An archive's is kept in a
// file beside it (file.go), which the trail's upkeep writes through [Indexer].
// A table holds nothing but what its own segment's records say.
package index

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

// What State.Event calls the rows that are made of a start and an end.
const (
	EventCall    = "tool.call"
	EventRequest = "request"
)

// A Table is the rows of one stretch of the trail, by their first record's seq.
type Table struct {
	Rows []Row
	// What many rows have in common is here once.
	Callers []Caller
	Tools   []string // names of tools, and the methods of other requests
	States  []State
	// Relayed has each wrapper's start record here that names a hook's call in an earlier table.
	Relayed []string
	Tally   Tally

	marks []Mark
}

// A Row is a call with those of its records that the table has, or another record.
type Row struct {
	// Seq is that of its first record, and EndSeq that of a call's end, or 0.
	Seq, EndSeq uint64
	// At is when it began, since 1970, and Took how long it lasted. Both are in microseconds.
	At, Took int64
	// ID is a call's span id, and for another record the start of its hash.
	ID uint64
	// Trace is the first TraceDigits of its trace's id.
	Trace uint32
	// These are places in the table's lists.
	Caller, Tool, State uint32

	firstMark, marks uint32
}

// TraceDigits is how many hex digits of a trace's id a Row has.
const TraceDigits = 6

// Time is when the row's call began, or its record was made.
func (r *Row) Time() time.Time { return time.UnixMicro(r.At).UTC() }

// A Caller is who called which server, and from where.
type Caller struct {
	Server, User, Client, Address, Transport, Writer string
	// Alias is what a client's hook calls the server, if its wrapper has another name.
	Alias string
	// Conversation is the agent's session, and Session the MCP session.
	Conversation, Session string
	// Day stands in for a session where there is none: it is one stateless
	// caller's UTC day on one listener, as a made-up id.
	Day string
	// Home is where the writer ran, and Directory where the call's command did.
	Home, Directory string
	// Workspace, and the flags Introduced and BuiltIn, are from the writer's record.
	Workspace string
	Flags     Flags
}

// SessionID names the session that the caller's calls belong to.
func (c *Caller) SessionID() string { return cmp.Or(c.Conversation, c.Session, c.Day) }

// A State is what kind of row it is, and how it went.
type State struct {
	Event   string
	Action  telemetry.Action
	Outcome telemetry.Outcome // empty for a call without its end
	Machine string
	Change  Change
	// These are kept only where a finding may quote them. Subject is a record's
	// tooltrail.change.
	Rule, Reason, Subject, Destination string
	Flags                              Flags
}

// Flags are the yes-or-no facts of a Caller or a State.
type Flags uint32

// The flags.
const (
	Introduced  Flags = 1 << iota // the writer's record was found
	BuiltIn                       // the writer serves the built-in tools
	Started                       // it is a call, and has its start
	Ended                         // it is a call, and has its end
	Timed                         // Took is known
	Relayed                       // it is a hook's record of a call that a wrapper recorded too
	Nested                        // it is a record within a call, which speaks for it
	Job                           // it is a record about a job
	WouldDeny                     // only a policy's observe mode let it run
	FromServer                    // the server asked the client
	Sends                         // it sent a secret to the network
	FilesCut                      // its list of changed files is not whole
	Withheld                      // its arguments were not recorded, so no rule could judge it
	Unconfirmed                   // it is a command of which its client told no exit code
	Transcribed                   // its first record is from a transcript
	Hearsay                       // it is a call whose outcome is from a transcript
	Amended                       // its outcome is from a later record than its end
	Confirmed                     // that later record is a hook's
	Waiting                       // it has no end, and its client has asked for approval
	Continues                     // it is the start of a turn that no prompt has caused
	Second                        // it is an end of a call that had one, whose outcome is in Subject; no table knows this
)

// Has reports whether any of the flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// Paired reports whether the row is a call or another request.
func (s *State) Paired() bool { return s.Flags.Has(Started | Ended) }

// Disputes reports whether the row is a second end that tells of another outcome than the first.
// A hook that is killed can leave one that says the same, or nothing.
func (s *State) Disputes() bool {
	return s.Flags.Has(Second) && s.Outcome != telemetry.Unknown && string(s.Outcome) != s.Subject
}

// A Change says what the trail knows about a row's effect on files.
type Change string

// The changes. A row that is known to have changed nothing has none.
const (
	Changed        Change = "changed"
	MayHaveChanged Change = "may have changed"
)

// A Mark is a fact that only some rows have, or that a row can have many of.
type Mark struct {
	Kind   MarkKind
	Text   string
	Number uint64
}

// A MarkKind says what a Mark's Text and Number are.
type MarkKind uint8

// The kinds of marks.
const (
	Within        MarkKind = iota // the seq of a record made within the call
	Kept                          // the line and the seq of a record whose call was open at the table's end
	Sent                          // the kind and the fingerprint of a secret in the arguments
	Returned                      // the same for one in the result
	NamedPath                     // a path that the call names
	ChangedPath                   // a path that it changed
	ReadPath                      // a file that its command names for reading
	WrittenPath                   // the same for writing or deleting
	MentionedPath                 // the same for any other use
	Risk                          // a finding that it has by itself; see Mark.Hit
	SentOut                       // the kind and the fingerprint of a secret that it sent to the network
	Count                         // how many things the record stands for
	Prompt                        // the start of a prompt
	Differences                   // how a tool's definition changed, as JSON
	Tokens                        // what a response took; see Mark.Usage
	Amends                        // the id of the call, in an earlier table, whose outcome the record tells
)

// IsPath reports whether marks of the kind have a path as their Text.
func (k MarkKind) IsPath() bool { return k >= NamedPath && k <= MentionedPath }

// Marks returns a row's marks.
func (t *Table) Marks(r *Row) []Mark { return t.marks[r.firstMark : r.firstMark+r.marks] }

// Mark returns a row's first mark of a kind, or the zero Mark.
func (t *Table) Mark(r *Row, kind MarkKind) Mark {
	for _, mark := range t.Marks(r) {
		if mark.Kind == kind {
			return mark
		}
	}
	return Mark{}
}

// Extract returns a table of one row, which lets the others go.
func (t *Table) Extract(r *Row) *Table {
	row := *r
	row.Caller, row.Tool, row.State, row.firstMark = 0, 0, 0, 0
	return &Table{
		Rows: []Row{row}, Callers: []Caller{t.Callers[r.Caller]}, Tools: []string{t.Tools[r.Tool]},
		States: []State{t.States[r.State]}, marks: slices.Clone(t.Marks(r)),
	}
}

// SetState gives a row a state of its own.
func (t *Table) SetState(r *Row, state State) {
	r.State = uint32(len(t.States))
	t.States = append(t.States, state)
}

// Join completes an open call with its end, which is the one row of a later
// table. The call's EndSeq stays 0, and its Within marks stay its own.
func (t *Table) Join(r *Row, later *Table) {
	end := &later.Rows[0]
	state, ended := t.States[r.State], later.States[end.State]
	state.Outcome, state.Machine, state.Flags = ended.Outcome, ended.Machine, state.Flags|ended.Flags&^Transcribed
	if ended.Outcome == telemetry.Unknown {
		state.Reason = ended.Reason
	} else {
		state.Reason = cmp.Or(state.Reason, ended.Reason)
	}
	if state.Change != Changed {
		state.Change = ended.Change
	}
	t.SetState(r, state)
	own := t.Marks(r)
	r.Took, r.firstMark = end.Took, uint32(len(t.marks))
	t.marks = append(t.marks, own...)
	for _, mark := range later.Marks(end) {
		if mark.Kind != Within {
			t.marks = append(t.marks, mark)
		}
	}
	r.marks = uint32(len(t.marks)) - r.firstMark
}

// A Tally counts the lines that were read, to tell what is lacking among them.
type Tally struct {
	First, Last      uint64 // seq, or 0 before any record
	Records, Damaged int64
	// Past is the time of the oldest row that came from a transcript, or 0.
	Past int64
}

// Add adds another stretch's lines.
func (t *Tally) Add(other Tally) {
	t.First, t.Last = min(cmp.Or(t.First, other.First), cmp.Or(other.First, t.First)), max(t.Last, other.Last)
	t.Records += other.Records
	t.Past = min(cmp.Or(t.Past, other.Past), cmp.Or(other.Past, t.Past))
	t.Damaged += other.Damaged
}

// texts lists the strings that a file holds of a Caller, in their order.
func (c *Caller) texts() []*string {
	return []*string{
		&c.Server, &c.Alias, &c.User, &c.Client, &c.Address, &c.Transport, &c.Writer, &c.Conversation, &c.Session, &c.Day, &c.Home, &c.Directory, &c.Workspace,
	}
}

// texts lists the strings that a file holds of a State, in their order.
func (s *State) texts() []*string {
	return []*string{
		&s.Event, (*string)(&s.Action), (*string)(&s.Outcome), &s.Machine, (*string)(&s.Change), &s.Rule, &s.Reason, &s.Subject, &s.Destination,
	}
}

// detach copies strings that are views of a line.
func detach(texts []*string) {
	for _, text := range texts {
		*text = strings.Clone(*text)
	}
}
