package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/summary"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Row is an entry in brief, as lists show it.
type Row struct {
	ID         string                    `json:"id"`
	Time       time.Time                 `json:"time"`
	Event      string                    `json:"event"`
	Server     string                    `json:"server,omitempty"`
	Tool       string                    `json:"tool,omitempty" jsonschema:"The tool, or the method of another request."`
	Action     telemetry.Action          `json:"action,omitempty"`
	Session    string                    `json:"session,omitempty"`
	User       string                    `json:"user,omitempty"`
	Machine    string                    `json:"machine,omitempty"`
	Outcome    telemetry.Outcome         `json:"outcome,omitempty"`
	DurationMS *float64                  `json:"duration_ms,omitempty"`
	Summary    string                    `json:"summary,omitempty" jsonschema:"The telling part of the arguments, or of another record."`
	Error      string                    `json:"error,omitempty" jsonschema:"Why it failed."`
	Note       string                    `json:"note,omitempty" jsonschema:"Why it has no outcome or is still open, or what another witness says."`
	Source     string                    `json:"source,omitempty" jsonschema:"transcript, if no hook or wrapper saw it."`
	Change     index.Change              `json:"change,omitempty"`
	Files      string                    `json:"files,omitempty" jsonschema:"The first of the files that it changed."`
	Rules      []string                  `json:"rules,omitempty" jsonschema:"The rules for findings that it matches."`
	Severity   telemetry.FindingSeverity `json:"severity,omitempty" jsonschema:"The highest among those."`
}

// Rows returns the page's entries in brief.
func (p *Page) Rows(q Query) []Row {
	rows := make([]Row, len(p.Entries))
	for i, e := range p.Entries {
		rows[i] = e.Row(q)
	}
	return rows
}

// Row returns an entry that q selected in brief.
func (e *Entry) Row(q Query) Row {
	row := Row{
		ID: e.ID(), Time: e.Time(), Event: e.Event(), Tool: e.name(), Machine: e.state.Machine, Outcome: e.Outcome(),
		Server: e.First().Get(telemetry.KeyServer), User: e.First().Get(telemetry.KeyUser), Summary: e.summary(), Action: e.Action(),
	}
	if e.paired() || e.caller.Day == "" { // only callers are grouped by the day
		row.Session = e.Session()
	}
	row.Rules = e.rules()
	row.Severity = telemetry.SeverityOf(row.Rules...)
	if ms, ok := e.duration(); ok {
		row.DurationMS = &ms
	}
	switch flags := e.state.Flags; {
	case row.Outcome.Failed() && flags.Has(index.Amended):
		row.Error = cmp.Or(e.state.Reason, "reported later")
	case row.Outcome.Failed():
		row.Error = e.failure()
	case flags.Has(index.Unconfirmed):
		row.Note = "no exit code was reported"
	case row.Outcome == telemetry.Waiting:
		row.Note = "has asked for approval"
		if client := agents.Find(e.caller.Client); client != nil && client.Hooks != nil && !client.Hooks.TellsApproval {
			row.Note += ", and its client does not report a yes"
		}
	}
	if told := e.End.Get(telemetry.KeyOutcome); e.state.Flags.Has(index.Amended) && told != string(telemetry.Unknown) && told != string(row.Outcome) {
		row.Note = "its client's transcript says " + told
	}
	if e.caller.Alias != "" {
		row.Note = strings.TrimSuffix("its client calls the server "+e.caller.Alias+"; "+row.Note, "; ")
	}
	if e.state.Flags.Has(index.Transcribed) {
		row.Source = telemetry.SourceTranscript
	}
	if q.Changed || q.Path != "" {
		row.Change, row.Files = e.KnownChange()
	}
	if q.Changed {
		row.Change = cmp.Or(row.Change, e.state.Change)
	}
	// These are views of the records, which a list of rows must not keep in memory.
	for _, text := range []*string{&row.ID, &row.Server, &row.Tool, &row.User, &row.Summary, &row.Error} {
		*text = strings.Clone(*text)
	}
	return row
}

// KnownChange returns the first of the files that the entry's records list as changed, if there are any.
func (e *Entry) KnownChange() (change index.Change, files string) {
	if e.state.Change == "" {
		return "", ""
	}
	if files = summary.Brief(strings.Join(e.changedFiles(), ", "), summary.Bytes); files == "" && e.state.Change != index.Changed {
		return "", ""
	}
	if e.HasUnnamedChanges() {
		return index.Changed + " while it ran", files
	}
	return e.state.Change, files
}

// HasUnnamedChanges reports whether a file changed while the call ran alone, and the call did not name it.
func (e *Entry) HasUnnamedChanges() bool {
	return slices.ContainsFunc(e.records(), func(r record.Record) bool { return r.Number(telemetry.KeyFilesUnnamed) > 0 })
}

func (e *Entry) duration() (ms float64, ok bool) {
	ms, err := strconv.ParseFloat(e.last().Raw(telemetry.KeyDuration), 64)
	return ms, err == nil
}

func (e *Entry) summary() string {
	if e.state.Flags.Has(index.Second) {
		return "(a second end of this call; the first says " + e.state.Subject + ")"
	}
	if !e.Start.Exists() {
		return "(the start record is gone)"
	}
	if e.Start.Erased() {
		return "(erased)"
	}
	if !e.paired() {
		return summary.Record(&e.Start)
	}
	if arguments := e.Start.Inline(telemetry.KeyArguments); arguments != "" {
		return summary.Arguments(arguments)
	}
	if uri := e.Start.Get(telemetry.KeyResourceURI); uri != "" {
		return summary.Brief(uri, summary.Bytes)
	}
	return summary.Arguments(e.Start.Inline(telemetry.KeyParams))
}

// failure is the gist of why an entry failed.
func (e *Entry) failure() string {
	if rule := e.Start.Get(telemetry.KeyRule); rule != "" && e.Outcome() == telemetry.Denied {
		return "rule " + rule
	}
	text := summary.Failure(e.last().Inline(telemetry.KeyErrorContent))
	if code := e.End.Raw(telemetry.KeyExitCode); code != "" && text == "" {
		text = "exit code " + code
	}
	return summary.Brief(cmp.Or(text, e.last().Get(telemetry.KeyReason), e.Get(telemetry.KeyReason), e.last().Get(telemetry.KeyErrorType)), summary.Bytes)
}

// changedFiles lists the paths that the entry's records name as changed.
func (e *Entry) changedFiles() (paths []string) {
	for _, r := range e.records() {
		listed := pathsIn(r.Inline(telemetry.KeyFilesChanged))
		count := int(r.Number(telemetry.KeyFilesChangedCount))
		if unlisted, _ := strconv.Atoi(skim.Member(r.Raw(telemetry.KeyFilesChanged), "unlisted")); unlisted > 0 {
			paths = append(paths, fmt.Sprintf("%d files, of which the trail lists %d", count, count-unlisted))
		} else if count > 3 || count > len(listed) {
			paths = append(paths, english.Plural(count, "file", ""))
		}
		paths = append(paths, listed...)
	}
	return paths
}

func pathsIn(changes string) (paths []string) {
	for kind, list := range skim.Members(changes) {
		if kind == index.Unsure {
			kind = "or someone else did"
		}
		for path := range skim.Elements(list) {
			paths = append(paths, strings.TrimSuffix(skim.Text(path)+" ("+kind+")", " ("+string(index.Changed)+")"))
		}
	}
	return paths
}
