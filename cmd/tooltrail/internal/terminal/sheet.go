package terminal

import (
	"encoding/csv"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxCell is under the 32,767 characters that Excel keeps in a cell. A longer
// one spills into the rows below.
const maxCell = 32_000

const sheetTime = "2006-01-02T15:04:05.000000Z"

// sheetColumns are titles, each with the attributes that can fill it.
var sheetColumns = [...]struct {
	title string
	keys  []attribute.Key
}{
	{"duration_ms", []attribute.Key{telemetry.KeyDuration}},
	{"user", []attribute.Key{telemetry.KeyUser}},
	{"client", []attribute.Key{telemetry.KeyClient}},
	{"address", []attribute.Key{telemetry.KeyAddress}},
	{"session", []attribute.Key{telemetry.KeySession, telemetry.KeyConversation}},
	{"machine", []attribute.Key{telemetry.KeyMachine}},
	{"decision", []attribute.Key{telemetry.KeyDecision}},
	{"rule", []attribute.Key{telemetry.KeyRule}},
	{"trace_id", []attribute.Key{"trace_id"}},
	{"arguments", []attribute.Key{telemetry.KeyArguments, telemetry.KeyParams}},
	{"result", []attribute.Key{telemetry.KeyResult, telemetry.KeyRequestResult, telemetry.KeyErrorContent}},
	{"change", []attribute.Key{query.ChangeName}},
	{"files", []attribute.Key{telemetry.KeyFilesChanged}},
	{"text", []attribute.Key{telemetry.KeyText}},
}

// Fields appends an entry's fields, as [query.Entry.Fields] does.
type Fields func(*query.Entry, []query.Field) []query.Field

// A Sheet prints entries as CSV.
type Sheet struct {
	writer   *csv.Writer
	fieldsOf Fields
	fields   []query.Field
}

// NewSheet prints the header. The rows go out when p is flushed.
func NewSheet(p *Printer, fields Fields) *Sheet {
	s := &Sheet{writer: csv.NewWriter(p.out), fieldsOf: fields} // the writer takes p.out as its own buffer
	header := []string{"time", "id", "event", "server", "tool", "outcome", "summary", "error"}
	for _, column := range sheetColumns {
		header = append(header, column.title)
	}
	_ = s.writer.Write(header) // if this fails, so does the next write
	return s
}

// Add prints an entry's row.
func (s *Sheet) Add(e *query.Entry) error {
	row := e.Row(query.Query{})
	cells := []string{
		row.Time.UTC().Format(sheetTime), row.ID, row.Event, row.Server, row.Tool, string(row.Outcome), row.Summary, row.Error,
	}
	s.fields = s.fieldsOf(e, s.fields[:0])
	for _, column := range sheetColumns {
		cells = append(cells, s.valueOf(column.keys))
	}
	for i, cell := range cells {
		cells[i] = inertCell(cell)
	}
	return s.writer.Write(cells)
}

func (s *Sheet) valueOf(keys []attribute.Key) string {
	for _, key := range keys {
		for _, f := range s.fields {
			if f.Name == string(key) {
				return f.Text()
			}
		}
	}
	return ""
}

// SessionSheet prints sessions as CSV. Flush reports a failure.
func (p *Printer) SessionSheet(sessions []*query.Session) {
	writer := csv.NewWriter(p.out)
	_ = writer.Write([]string{"start", "end", "session", "user", "client", "project", "prompt", "calls", "failures", "files_changed", "files_cut", "findings"})
	for _, s := range sessions {
		var cells []string
		for _, value := range []any{
			s.Start.UTC().Format(sheetTime), s.End.UTC().Format(sheetTime), s.ID, s.User, s.Client, s.Project, s.Prompt,
			s.Calls, s.Failures, s.FilesChanged, s.FilesCut, s.Findings,
		} {
			cells = append(cells, inertCell(fmt.Sprint(value)))
		}
		_ = writer.Write(cells)
	}
}

// inertCell keeps a spreadsheet from running text as a formula. Where the
// list separator is a semicolon, what follows one starts a cell too.
func inertCell(text string) string {
	parts := strings.Split(telemetry.Cut(Clean(text), maxCell), ";")
	for i, part := range parts {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '"' }))
		if strings.ContainsRune("=+-@＝＋－＠", first) {
			parts[i] = "'" + part
		}
	}
	return telemetry.Cut(strings.Join(parts, ";"), maxCell) // cut again, since the quote marks made it longer
}
