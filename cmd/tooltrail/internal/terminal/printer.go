// Package terminal prints the trail for people. Models and servers wrote much of
// it, so all text passes through [Clean], and only this package's own colours
// reach the terminal as control sequences.
package terminal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// A Style is the parameter of an ANSI colour sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// A Cell is text in one style.
type Cell struct {
	Text  string
	Style Style
}

// A Printer writes to a terminal or a pipe. Only a terminal gets colours, and
// has table rows cut to its width.
type Printer struct {
	out    *bufio.Writer
	width  int // 0 for a pipe
	colour bool
}

// NewPrinter returns a Printer, which must be flushed.
func NewPrinter(w io.Writer) *Printer {
	return newPrinter(w, terminalWidth(w))
}

func newPrinter(w io.Writer, width int) *Printer {
	p := &Printer{out: bufio.NewWriterSize(w, 64<<10), width: width}
	// Windows' older console would show the sequences as text.
	p.colour = p.width > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return p
}

func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// Flush writes what is buffered, and returns the first error of any write.
func (p *Printer) Flush() error { return p.out.Flush() }

// Line prints cells one after the other.
func (p *Printer) Line(cells ...Cell) {
	for _, cell := range cells {
		p.write(Clean(cell.Text), cell.Style)
	}
	p.write("\n", Plain)
}

// Linef prints one plain line.
func (p *Printer) Linef(format string, args ...any) { p.Line(Cell{Text: fmt.Sprintf(format, args...)}) }

// JSON prints a line of JSON.
func (p *Printer) JSON(line []byte) error {
	_, err := p.out.Write(appendJSON(p.out.AvailableBuffer(), line))
	return err
}

// write prints text that has been cleaned already. Flush reports a failure.
func (p *Printer) write(text string, style Style) {
	if p.colour && style != Plain && text != "" {
		text = "\x1b[" + string(style) + "m" + text + "\x1b[0m"
	}
	_, _ = p.out.WriteString(text)
}

// A Table prints rows in columns, a batch at a time. Columns only ever widen.
type Table struct {
	printer *Printer
	header  []Cell
	right   []bool
	widths  []int
}

// maxPadding keeps one long name from pushing a column aside in all rows.
const maxPadding = 32

// Table starts a table. A title that ends in ">" is for a column of numbers.
func (p *Printer) Table(titles ...string) *Table {
	t := &Table{printer: p, widths: make([]int, len(titles))}
	for _, title := range titles {
		title, right := strings.CutSuffix(title, ">")
		t.header, t.right = append(t.header, Cell{title, Faint}), append(t.right, right)
	}
	return t
}

// Print prints rows, after the header if they are the first. Cells beyond the
// last column go on in it.
func (t *Table) Print(rows [][]Cell) {
	if t.header != nil && len(rows) > 0 {
		rows, t.header = append([][]Cell{t.header}, rows...), nil
	}
	for _, row := range rows {
		for i := range row {
			if row[i].Text = Clean(row[i].Text); i < len(t.widths) {
				t.widths[i] = max(t.widths[i], min(textWidth(row[i].Text), maxPadding))
			}
		}
	}
	for _, row := range rows {
		t.printRow(row)
	}
}

func (t *Table) printRow(row []Cell) {
	const gap, leastRoom = 2, 24
	p, last := t.printer, len(t.widths)-1
	var column, owed int // spaces are owed until text follows them
	room := 0
	for i, cell := range row {
		if i == last {
			room = max(p.width-column-owed, leastRoom)
		}
		if i >= last && p.width > 0 && cell.Text != "" {
			// Each of the last cells gets a fair share, and what those before it left.
			cell.Text = fit(cell.Text, max(room/(len(row)-i), room-gap-restWidth(row[i+1:])))
			room -= textWidth(cell.Text) + gap
		}
		width := textWidth(cell.Text)
		padding := 0
		if i <= last {
			padding = max(t.widths[i]-width, 0)
		}
		if i <= last && t.right[i] {
			owed, padding = owed+padding, 0
		}
		if cell.Text != "" {
			p.write(strings.Repeat(" ", owed), Plain)
			p.write(cell.Text, cell.Style)
			column, owed = column+owed+width, 0
		}
		if i < last {
			owed += padding + gap
		} else if cell.Text != "" {
			owed = gap
		}
	}
	p.write("\n", Plain)
}

func restWidth(cells []Cell) (columns int) {
	for _, cell := range cells {
		columns += textWidth(cell.Text)
	}
	return columns
}

// Progress returns what shows on a terminal how far long work has come, and
// what clears that again.
func Progress(w io.Writer, doing string) (show func(done, total int64), clear func()) {
	if terminalWidth(w) == 0 {
		return nil, func() {}
	}
	next, shown := time.Now().Add(200*time.Millisecond), 0
	clear = func() {
		if shown > 0 {
			fmt.Fprint(w, "\r", strings.Repeat(" ", shown), "\r")
		}
		shown = 0
	}
	return func(done, total int64) {
		if time.Now().After(next) {
			next = time.Now().Add(100 * time.Millisecond)
			clear()
			shown, _ = fmt.Fprintf(w, "%s: %d%% of %s", doing, done*100/max(total, 1), humanize.Bytes(uint64(total)))
		}
	}, clear
}
