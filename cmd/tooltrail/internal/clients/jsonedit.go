package clients

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Removing what was added restores a JSON file byte for byte without any stored
// state. An object or list that removal would leave empty goes too, unless it
// was there before. Adding marks such a one with a space before its first line
// break. If a formatter erases the mark, what is left means the same.

func (d *document) lineBreak() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// indentAt returns the indentation of the line that has the offset at.
func (d *document) indentAt(at int) string {
	line := d.text[strings.LastIndexByte(d.text[:at], '\n')+1 : at]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indentStep returns what the file indents each level by.
func (d *document) indentStep() string {
	step := ""
	if d.root != nil && len(d.root.items) > 0 {
		step = d.indentAt(d.root.items[0].keyStart)
	}
	return cmp.Or(step, "  ")
}

// layOut spreads a value over lines, for a place with that indentation.
func (d *document) layOut(value, indent string) string {
	text := jsontext.Value(value)
	_ = text.Indent(jsontext.WithIndentPrefix(indent), jsontext.WithIndent(d.indentStep())) // the value is valid JSON
	return strings.ReplaceAll(string(text), "\n", d.lineBreak())
}

// add appends a value to a list, or with a key to an object, in the layout of its neighbours.
func (d *document) add(container *node, key, value string) splice {
	if key != "" {
		key = quote(key) + ": "
	}
	if len(container.items) == 0 {
		outer := d.indentAt(container.start)
		inner := outer + d.indentStep()
		at := container.start + 1
		return splice{at, at, " " + d.lineBreak() + inner + key + d.layOut(value, inner) + d.lineBreak() + outer}
	}
	last := container.items[len(container.items)-1]
	if _, ownLine := d.lineBreakBefore(last.keyStart); ownLine {
		value = d.layOut(value, d.indentAt(last.keyStart))
	}
	return splice{last.end, last.end, "," + d.spaceBefore(last.keyStart) + key + value}
}

// outlives reports whether a container is to stay when its child is removed.
func (d *document) outlives(container, child *node) bool {
	around := d.text[container.start+1:child.keyStart] + d.text[child.end:container.end-1]
	return len(container.items) > 1 || d.wasEmpty(container) || strings.Trim(around, blank+",") != ""
}

func (d *document) wasEmpty(container *node) bool {
	return strings.HasPrefix(d.text[container.start+1:], " "+d.lineBreak())
}

// cut undoes add, and leaves any comments.
func (d *document) cut(container, child *node) []splice {
	before := len(strings.TrimRight(d.text[:child.keyStart], blank))
	at := slices.Index(container.items, child)
	if at > 0 {
		comma := d.skipBlank(container.items[at-1].end)
		if before == comma+1 {
			return []splice{{comma, child.end, ""}}
		}
		return []splice{{comma, comma + 1, ""}, {child.keyStart, child.end, ""}}
	}
	closing := d.lineBreak() + d.indentAt(container.start)
	if len(container.items) == 1 && before == container.start+1 && strings.HasPrefix(d.text[child.end:], closing) && d.text[d.skipBlank(child.end)] != ',' {
		return []splice{{before, child.end + len(closing), ""}}
	}
	return d.remove(&node{start: child.keyStart, end: child.end}, len(container.items) == 1)
}
