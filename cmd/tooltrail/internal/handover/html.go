package handover

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

//go:embed session.html
var layout string

// HTML writes one page that has no script, and loads nothing.
func (d *Document) HTML(w io.Writer) error {
	page, err := template.New("").Funcs(template.FuncMap{
		"line": terminal.Clean, "text": clean, "label": label, "prose": prose,
		"noFindings": func() string { return noFindings },
		"promptOf":   func(call string) int { return d.turnOf[call] },
		"place":      func(f *File) int { return slices.Index(d.Files, f) + 1 },
		"clock":      func(s story.Step) string { return s.Time.UTC().Format("15:04:05") },
		"tone":       func(mark string) string { return map[string]string{"+": "ins", "-": "del", "@": "hunk"}[mark] },
	}).Parse(layout)
	if err != nil {
		return err
	}
	return page.Execute(w, d)
}

func prose(text string) template.HTML {
	var out strings.Builder
	writeProse(&out, present.Markdown(text))
	return template.HTML(out.String()) //nolint:gosec // the tags are present's own, and each text is escaped
}

func writeProse(out *strings.Builder, pieces []present.Prose) {
	for _, p := range pieces {
		switch p.Tag {
		case "":
			out.WriteString(template.HTMLEscapeString(clean(p.Text)))
			continue
		case "hr":
			out.WriteString("<hr>")
			continue
		case "ol":
			fmt.Fprintf(out, `<ol start="%d">`, p.Start)
		default:
			fmt.Fprintf(out, "<%s>", p.Tag)
		}
		writeProse(out, p.Children)
		fmt.Fprintf(out, "</%s>", p.Tag)
	}
}
