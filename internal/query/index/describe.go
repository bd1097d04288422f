package index

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/jsondiff"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// MarkerPrefix opens what stands in a record for a masked secret.
const MarkerPrefix = "[REDACTED:"

// promptBytes is how much of a prompt a list of sessions can show.
const promptBytes = 200

func flagIf(condition bool, flag Flags) Flags {
	if condition {
		return flag
	}
	return 0
}

// AddCall adds the row of a call that is already joined, with its Writer and Within.
func (b *Builder) AddCall(call *record.Call) {
	var start, end labels
	b.starts.read(&call.Start, &start, b.search)
	b.ends.read(&call.End, &end, b.search)
	first, l := call.First(), &start
	if !call.Start.Exists() {
		l = &end
	}
	row := Row{EndSeq: call.End.Seq, At: l.happened(first), firstMark: uint32(len(b.table.marks))}
	state := State{Event: EventRequest, Action: telemetry.Action(l.text(actionField)), Outcome: telemetry.Outcome(end.text(outcomeField)), Machine: end.text(machineField)}
	if strings.HasPrefix(first.Event(), EventCall) {
		state.Event = EventCall
	}
	state.Flags = flagIf(call.Start.Exists(), Started) | flagIf(call.End.Exists(), Ended) | flagIf(call.Relayed, Relayed) |
		flagIf(start.is(wouldDenyField), WouldDeny) | flagIf(l.is(fromServerField), FromServer)
	state.Flags |= flagIf(end[timeField] != "" && start[timeField] == "", Hearsay)
	end.took(&row, &state)
	if !call.Start.Exists() {
		row.At -= row.Took
	}
	writer := b.describeWriter(call.Writer)
	if !call.End.Exists() && writer.Flags.Has(BuiltIn) {
		state.Machine = machineAskedFor(&call.Start)
	}
	explain(call, &state)
	state.Change = changeBy(call, l, &end, &state, writer.Flags.Has(BuiltIn))
	for i := range call.Within {
		b.mark(Within, "", call.Within[i].Seq)
		l[directoryField] = cmp.Or(call.Within[i].Raw(telemetry.KeyDirectory), l[directoryField])
	}
	if !call.End.Exists() {
		b.keep(call)
	}
	if !b.Brief {
		b.markSecrets(Sent, &call.Start, start[secretsField])
		b.markSecrets(Returned, &call.End, end[secretsField])
		if start[pathsField] != "" || start[largePathsField] != "" {
			b.markNamedPaths(&call.Start)
		}
		if end[filesField] != "" {
			state.Flags |= b.markChangedPaths(&call.End, writer.Home)
		}
		for i := range call.Within {
			state.Flags |= b.markChangedPaths(&call.Within[i], writer.Home)
		}
		if state.Event == EventCall && start[argumentsField] == "" && start[largeArgumentsField] == "" {
			state.Flags |= flagIf(call.Start.Number(telemetry.KeyArgumentsSize) > 0 && !call.Start.Erased(), Withheld)
		}
		state.Flags |= b.markRisks(call, l, &end, writer.Home, row.firstMark)
	}
	b.addRow(row, first, l, call.Writer, &state)
}

// keep copies the records of an open call, so that the call can be listed for as
// long as it runs without opening an archive.
func (b *Builder) keep(call *record.Call) {
	b.mark(Kept, call.Start.Text(), call.Start.Seq)
	for i := range call.Within {
		b.mark(Kept, call.Within[i].Text(), call.Within[i].Seq)
	}
}

// explain notes why a call was refused, or has no sure outcome.
func explain(call *record.Call, state *State) {
	// Earlier releases gave such a command the outcome ok.
	if (state.Outcome == telemetry.OK || state.Outcome == telemetry.Unknown) && state.Action == telemetry.ActionShell {
		state.Flags |= flagIf(call.End.Get(telemetry.KeyReason) == agents.NoExitCode, Unconfirmed)
	}
	if !call.End.Exists() {
		state.Flags |= flagIf(!call.Approved && (call.Asked || call.Start.Get(telemetry.KeyDecision) == "ask"), Waiting)
	}
	switch {
	case state.Outcome == telemetry.Unknown:
		state.Reason = call.End.Get(telemetry.KeyReason)
	case state.Outcome == telemetry.Denied || state.Flags.Has(WouldDeny) || !call.End.Exists():
		state.Rule = call.Start.Get(telemetry.KeyRule)
		state.Reason = cmp.Or(call.Start.Get(telemetry.KeyReason), call.End.Get(telemetry.KeyReason))
	}
}

// machineAskedFor takes a built-in tool at its argument's word. Only its end says
// where it really ran.
func machineAskedFor(start *record.Record) string {
	arguments, _ := start.Whole(telemetry.KeyArguments) // the Store tells of a failure
	if name := skim.Member(arguments, "machine"); name != "null" {
		return skim.Text(name)
	}
	return ""
}

// AddRecord adds the row of a record by itself. The writer may be nil.
func (b *Builder) AddRecord(r, writer *record.Record, nested bool) {
	var l labels
	b.others.read(r, &l, b.search)
	row := Row{At: l.happened(r), firstMark: uint32(len(b.table.marks))}
	state := State{
		Event: r.Event(), Action: telemetry.Action(l.text(actionField)), Outcome: telemetry.Outcome(l.text(outcomeField)), Machine: l.text(machineField),
		Flags: flagIf(nested, Nested) | flagIf(l.is(fromServerField), FromServer),
	}
	l.took(&row, &state)
	if l[filesField] != "" || r.Event() == telemetry.EventCommandEnd {
		state.Change = changeIn(r)
		state.Flags |= flagIf(r.Raw(telemetry.KeyJob) != "", Job)
	}
	switch r.Event() {
	case telemetry.EventModelResponse, telemetry.EventModelTotals:
		l[toolField], state.Subject = l[modelField], r.Get(telemetry.KeyProvider)
		b.markTokens(r)
	case telemetry.EventCallLate:
		state.Flags |= flagIf(l[timeField] != "", Transcribed)
		b.describeLate(r, &state)
	case telemetry.EventTurnStart:
		state.Flags |= flagIf(r.Raw(telemetry.KeyContinues) != "", Continues)
	case telemetry.EventAuthFailure, telemetry.EventTrailGap, telemetry.EventTrailRepaired, telemetry.EventToolsChanged:
		state.Reason, state.Subject, state.Destination = r.Get(telemetry.KeyReason), r.Get(telemetry.KeyChange), r.Get(telemetry.KeyDestination)
		b.mark(Count, "", uint64(max(r.Number(telemetry.KeyCount), 0)))
	}
	if !b.Brief {
		b.markRecord(r, &l)
		if l[filesField] != "" && !nested {
			state.Flags |= b.markChangedPaths(r, b.describeWriter(writer).Home)
		}
	}
	b.addRow(row, r, &l, writer, &state)
}

func (b *Builder) markRecord(r *record.Record, l *labels) {
	for name := range skim.Elements(l[findingsField]) {
		b.mark(Risk, skim.Text(name)+" "+cmp.Or(lostIn(r), r.Get(telemetry.KeyReason)), 0)
	}
	switch r.Event() {
	case telemetry.EventCallLate, telemetry.EventTaskEnd:
		b.markSecrets(Returned, r, l[secretsField])
	case telemetry.EventTurnStart:
		if r.Raw(telemetry.KeyAgentID) == "" && r.Raw(telemetry.KeyContinues) == "" { // a subagent's task is no prompt
			b.mark(Prompt, telemetry.Cut(skim.Text(r.Inline(telemetry.KeyText)), promptBytes), 0)
		}
	case telemetry.EventToolsChanged:
		if differences := DifferencesIn(r); differences != nil {
			text, _ := json.Marshal(differences, jsontext.AllowInvalidUTF8(true)) // strings always marshal
			b.mark(Differences, skim.View(text), 0)
		}
	}
}

// DifferencesIn compares the two definitions in a tools.changed record. It
// returns nil if they were not recorded.
func DifferencesIn(r *record.Record) []jsondiff.Difference {
	before, _ := r.Whole(telemetry.KeyPreviousDefinition) // the Store tells of a failure
	if before == "" {
		return nil
	}
	after, _ := r.Whole(telemetry.KeyDefinition)
	if after == "" {
		return nil
	}
	return jsondiff.Compare(before, after)
}

// markSecrets takes the record's list of what was masked.
func (b *Builder) markSecrets(kind MarkKind, r *record.Record, list string) {
	if list == "" {
		return
	}
	seen := map[string]bool{}
	add := func(secret string) bool {
		name, fingerprint, ok := strings.Cut(secret, ":")
		if ok && !seen[fingerprint] && ParseID(fingerprint) != 0 {
			seen[fingerprint] = true
			b.mark(kind, name, ParseID(fingerprint))
		}
		return ok
	}
	whole := true
	for item := range skim.Elements(list) {
		whole = add(skim.Text(item)) && whole
	}
	if whole {
		return
	}
	// The list was cut short, but the content has every marker.
	for name, value := range r.Attributes {
		if base, large := strings.CutSuffix(name, telemetry.PayloadSuffix); large {
			value, _ = r.Whole(attribute.Key(base)) // the Store tells of a failure
		}
		_, rest, _ := strings.Cut(value, MarkerPrefix)
		for marker := range strings.SplitSeq(rest, MarkerPrefix) {
			if secret, _, closed := strings.Cut(marker, "]"); closed {
				add(secret)
			}
		}
	}
}
