package index

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Builder makes a Table of lines that come in order. The zero Builder is ready to use.
type Builder struct {
	// Store holds the records' payloads.
	Store record.PayloadStore
	// Unjoined gives each record a row, a call's start and end too.
	Unjoined bool
	// Brief leaves out the marks that take time to find, and that only findings
	// and paths need.
	Brief bool
	// Only, if set, leaves out the records that it refuses.
	Only func(*record.Record) bool

	// search, if set, is given all text that a search looks at.
	search               func([]byte)
	starts, ends, others labelReader

	table   Table
	calls   record.Assembler
	current record.Record
	callers map[Caller]uint32
	tools   map[string]uint32
	states  map[State]uint32
	writers map[*record.Record]Caller
	// strays are records within calls that started before the table, by trace.
	strays map[string][]stray
	// unsure has the place of each call that a later record can amend, by its id.
	unsure map[uint64]int
}

type stray struct {
	record.Record
	row int
}

// Add takes the next line.
func (b *Builder) Add(line []byte) {
	r := &b.current
	*r, _ = record.Parse(line)
	if r.Seq == 0 {
		if len(line) > 0 {
			b.table.Tally.Damaged++
		}
		return
	}
	r.Store = b.Store
	b.table.Tally.Add(Tally{First: r.Seq, Last: r.Seq, Records: 1})
	isWriter := r.Event() == telemetry.EventWriter
	if b.Only != nil && !isWriter && !b.Only(r) {
		return
	}
	var call, outer *record.Call
	b.calls.KeepContext = true
	if !b.Unjoined || isWriter {
		call, outer = b.calls.Add(r)
	}
	switch {
	case call == nil || !IsCall(r):
		b.AddRecord(r, b.calls.Writer(r), outer != nil)
		if outer == nil && !b.Unjoined {
			b.noteStray(r)
		}
	case !call.End.Exists():
		if hook := record.HookedSpan(r); hook != "" && b.calls.Find(hook) == nil {
			b.table.Relayed = append(b.table.Relayed, strings.Clone(r.Text()))
		}
	default:
		if !call.Start.Exists() {
			b.adoptStrays(call)
		}
		b.AddCall(call)
	}
}

// IsCall reports whether r is one of two records that make one row. Those of
// commands and turns have a row each.
func IsCall(r *record.Record) bool {
	return r.SpanID() != "" && slices.Contains(CallEvents[:], r.Event())
}

// CallEvents are the events of the records that have no row of their own.
var CallEvents = [...]string{telemetry.EventCallStart, telemetry.EventCallEnd, telemetry.EventRequestStart, telemetry.EventRequestEnd}

// ParseID reads hex digits. It returns 0 for anything else.
func ParseID(digits string) uint64 {
	id, _ := strconv.ParseUint(digits, 16, 64)
	return id
}

// FormatID writes a Row's ID as records do.
func FormatID(id uint64) string { return fmt.Sprintf("%016x", id) }

// IDOf returns the id under which a record is shown: its call's, or its own.
func IDOf(r *record.Record) string {
	if IsCall(r) {
		return r.SpanID()
	}
	return r.Hash()[:record.SpanIDLength]
}

func (b *Builder) noteStray(r *record.Record) {
	switch r.Event() {
	case telemetry.EventCommandStart, telemetry.EventCommandEnd, telemetry.EventFileWritten:
		if r.Raw(telemetry.KeyJob) != "" { // a job outlasts its call
			return
		}
		if b.strays == nil {
			b.strays = map[string][]stray{}
		}
		kept := r.Clone()
		b.strays[kept.TraceID()] = append(b.strays[kept.TraceID()], stray{kept, len(b.table.Rows) - 1})
	}
}

// adoptStrays gives an end without its start the records that were made within
// its call. A command's end names no call, and goes to the next end of its trace.
func (b *Builder) adoptStrays(call *record.Call) {
	trace := call.End.TraceID()
	if b.strays[trace] == nil {
		return
	}
	b.strays[strings.Clone(trace)] = slices.DeleteFunc(b.strays[trace], func(s stray) bool {
		own := s.SpanID() == call.End.SpanID() || s.Get(telemetry.KeyParentSpan) == call.End.SpanID() ||
			s.Event() == telemetry.EventCommandEnd && s.Get(telemetry.KeyWriter) == call.End.Get(telemetry.KeyWriter)
		if own {
			call.Within = append(call.Within, s.Record)
			row := &b.table.Rows[s.row]
			state := b.table.States[row.State]
			state.Flags |= Nested
			row.State = b.stateOf(&state)
		}
		return own
	})
}

// Table adds the calls that are still open, and returns the table. The Builder
// must not be used again.
func (b *Builder) Table() *Table {
	open := slices.SortedFunc(b.calls.Open(), func(a, b *record.Call) int { return cmp.Compare(a.Start.Seq, b.Start.Seq) })
	for _, call := range open {
		if IsCall(&call.Start) {
			b.AddCall(call)
		}
	}
	slices.SortStableFunc(b.table.Rows, func(a, b Row) int { return cmp.Compare(a.Seq, b.Seq) })
	return &b.table
}

func (b *Builder) addRow(row Row, first *record.Record, l *labels, writer *record.Record, state *State) {
	row.Seq, row.ID = first.Seq, ParseID(IDOf(first))
	if l[timeField] != "" {
		state.Flags |= Transcribed
		b.table.Tally.Add(Tally{Past: row.At})
	}
	if state.Unsure() {
		if b.unsure == nil {
			b.unsure = map[uint64]int{}
		}
		b.unsure[row.ID] = len(b.table.Rows)
	}
	if trace := first.TraceID(); trace != "" {
		row.Trace = uint32(ParseID(trace[:TraceDigits]))
	}
	row.Caller, row.Tool, row.State = b.callerOf(l, first, writer), b.toolOf(cmp.Or(l.text(toolField), l.text(methodField))), b.stateOf(state)
	row.marks = uint32(len(b.table.marks)) - row.firstMark
	b.table.Rows = append(b.table.Rows, row)
}

func (b *Builder) mark(kind MarkKind, text string, number uint64) {
	b.table.marks = append(b.table.marks, Mark{kind, strings.Clone(text), number})
}

func (b *Builder) callerOf(l *labels, first, writer *record.Record) uint32 {
	key, own := l.caller(), b.describeWriter(writer)
	key.Home, key.Workspace, key.Flags = own.Home, own.Workspace, own.Flags
	if key.Session+key.Conversation == "" {
		key.Day, _, _ = strings.Cut(first.Stamp(), "T")
	}
	if i, known := b.callers[key]; known {
		return i
	}
	caller := key
	detach(caller.texts())
	place(&b.callers, caller, len(b.table.Callers))
	if caller.Day != "" {
		sum := sha256.Sum256([]byte(strings.Join([]string{caller.Day, caller.Writer, caller.User, caller.Client, caller.Address}, "\x00")))
		caller.Day = hex.EncodeToString(sum[:record.SpanIDLength/2])
	}
	b.table.Callers = append(b.table.Callers, caller)
	return uint32(len(b.table.Callers) - 1)
}

// describeWriter returns the part of a Caller that a writer's record gives.
func (b *Builder) describeWriter(writer *record.Record) Caller {
	own, known := b.writers[writer]
	if known || writer == nil {
		return own
	}
	own = Caller{Home: writer.Get(telemetry.KeyDirectory), Workspace: writer.Get(telemetry.KeyWorkspace), Flags: Introduced}
	if writer.Get(telemetry.KeyBuiltIn) == "true" {
		own.Flags |= BuiltIn
	}
	if b.writers == nil {
		b.writers = map[*record.Record]Caller{}
	}
	b.writers[writer] = own
	return own
}

func (b *Builder) toolOf(name string) uint32 {
	if i, known := b.tools[name]; known {
		return i
	}
	name = strings.Clone(name)
	b.table.Tools = append(b.table.Tools, name)
	return place(&b.tools, name, len(b.table.Tools)-1)
}

func (b *Builder) stateOf(state *State) uint32 {
	if i, known := b.states[*state]; known {
		return i
	}
	own := *state
	detach(own.texts())
	b.table.States = append(b.table.States, own)
	return place(&b.states, own, len(b.table.States)-1)
}

// place notes where in its list a value is.
func place[K comparable](places *map[K]uint32, value K, at int) uint32 {
	if *places == nil {
		*places = map[K]uint32{}
	}
	(*places)[value] = uint32(at)
	return uint32(at)
}
