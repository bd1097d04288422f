package rules

import (
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules/formats"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
)

// A stream's next line is searched together with the lines since a rule took an
// interest, up to these limits. That covers a name above its value, and a table.
const (
	maxContextLines = 8
	maxContextBytes = 2 << 10
)

// A Stream is a text that comes line by line. The zero value is ready to use.
type Stream struct {
	context string // earlier lines, each with its line feed
	idle    int    // lines since a rule took an interest or found a secret
	key     formats.KeyLines
}

// NextLine searches the next line.
func (l *Stream) NextLine(set *Set, line string) scan.Result {
	s := set.newSearch(line)
	defer s.release()
	s.run()
	if l.key.IsOpen() {
		l.context = ""
	} else {
		l.searchInContext(s)
	}
	l.key.Next(&s.Scan)
	return s.Result
}

// searchInContext adds the secrets on the line of s that only earlier lines reveal.
func (l *Stream) searchInContext(s *search) {
	if len(s.Text) > maxContextBytes {
		l.context = ""
		return
	}
	l.idle++
	if l.context != "" {
		both := s.set.newSearch(l.context + s.Text)
		defer both.release()
		both.runBuiltIn()
		for _, sp := range both.Spans {
			if offset := len(l.context); sp.End > offset && sp.Anchor < offset {
				start := max(sp.Start-offset, s.Skip(0, chars.Blank))
				s.MaskBy(region{Start: start, End: sp.End - offset}, both.KindOf(sp), sp.Source)
				l.idle = 0
			}
		}
	}
	full := len(l.context)+len(s.Text) > maxContextBytes
	switch {
	case full && l.idle == 0: // more secrets like this one may follow, so keep the context that revealed it
	case s.Noticed && full:
		l.context, l.idle = s.Text+"\n", 0
	case s.Noticed:
		l.context, l.idle = l.context+s.Text+"\n", 0
	case full || l.idle > maxContextLines:
		l.context = ""
	case l.context != "":
		l.context += s.Text + "\n"
	}
}
