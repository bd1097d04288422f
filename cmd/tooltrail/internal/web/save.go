package web

import (
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

// saveStall is how long a browser may leave a file's next part unread.
const saveStall = 30 * time.Second

// A content writes a file, and returns the notes on what it lacks.
type content func(file io.Writer) (notes []string, err error)

// A saver finds what a visit asks to save, or refuses it before anything is sent.
type saver func(*visit) (content, error)

// serveSaved answers with a form that holds a file and then its notes. What a file lacks
// is only known once it is written, and a form that breaks off cannot pass for a whole one.
func (p *Page) serveSaved(save saver) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := p.begin(r, p.saveTurns)
		if err != nil {
			refuse(w, err)
			return
		}
		defer v.end()
		write, err := save(v)
		if err != nil {
			refuse(w, err)
			return
		}
		control := http.NewResponseController(w)
		defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // only a recorder in a test has no deadline
		form := multipart.NewWriter(steadyWriter{w, control})
		w.Header().Set("Content-Type", form.FormDataContentType())
		file, err := form.CreateFormFile("file", "file")
		if err != nil {
			return // the visitor has left
		}
		notes, err := write(file)
		if err != nil {
			_ = form.WriteField("error", err.Error())
		}
		for _, note := range notes {
			_ = form.WriteField("note", note)
		}
		_ = form.Close() // after any failed write, the browser finds the form incomplete
	}
}

// A steadyWriter gives up on a browser that has stopped reading, which would keep its turn for ever.
type steadyWriter struct {
	io.Writer
	control *http.ResponseController
}

func (w steadyWriter) Write(data []byte) (int, error) {
	_ = w.control.SetWriteDeadline(time.Now().Add(saveStall))
	return w.Writer.Write(data)
}

// saveEntries writes what tooltrail export would, and with turns=true also prompts, what the agent said and other requests.
func saveEntries(v *visit) (content, error) {
	return func(file io.Writer) ([]string, error) { return writeEntries(v, file) }, v.query.Check()
}

func writeEntries(v *visit, file io.Writer) ([]string, error) {
	q, out := v.query, terminal.NewPrinter(file)
	q.Archives = true
	if v.FormValue("turns") == "true" {
		q.Rows = story.Query(q, new(query.Session)).Rows
	}
	fields := func(e *query.Entry, to []query.Field) []query.Field {
		if q.Changed {
			return e.AppendChange(e.WholeFields(to))
		}
		return e.WholeFields(to)
	}
	write := func(e *query.Entry) error { return out.JSON(query.AppendObject(nil, fields(e, nil))) }
	if v.FormValue("format") == "csv" {
		write = terminal.NewSheet(out, fields).Add
	}
	coverage, err := v.trail.Each(v.Context(), q, write)
	if err != nil {
		return nil, fmt.Errorf("read the trail: %w", err)
	}
	return coverage.Notes(q, false), out.Flush()
}

// saveEntry writes what tooltrail show --json would.
func saveEntry(v *visit) (content, error) {
	d, err := v.trail.Show(v.Context(), v.query, v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return func(file io.Writer) ([]string, error) {
		_, err := file.Write(d.JSON())
		return d.Coverage().Notes(query.Query{}, false), err
	}, nil
}

// saveSessions writes the list of sessions, oldest first.
func saveSessions(v *visit) (content, error) {
	q := v.query
	q.Archives = true
	list, err := findSessions(v, q, 0)
	if err != nil {
		return nil, err
	}
	slices.Reverse(list.Sessions)
	return func(file io.Writer) ([]string, error) {
		out := terminal.NewPrinter(file)
		if v.FormValue("format") == "csv" {
			out.SessionSheet(list.Sessions)
		} else {
			for _, session := range list.Sessions {
				line, _ := json.Marshal(session, jsontext.AllowInvalidUTF8(true)) // it holds only plain values
				_ = out.JSON(line)                                                // Flush reports a failure
			}
		}
		return list.Notes(q, false), out.Flush()
	}, nil
}
