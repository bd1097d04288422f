package clients

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Unwrapping restores a file byte for byte without any stored state, because
// wrapping leaves two hints in its spacing:
//
//	"args": [ "wrap", … ]           padded brackets: the entry had no args
//	"--", "npx" , "-y" , "notes"    padded commas: these words were one command string
//
// If a formatter erases a hint, unwrapping gives an entry that means the same.

// wordSeparator is one that nobody would type when adding an argument.
const wordSeparator = " , "

// A splice replaces text[start:end].
type splice struct {
	start, end int
	text       string
}

func (d *document) apply(splices []splice) string {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	at := 0
	for _, s := range splices {
		out.WriteString(d.text[at:s.start])
		out.WriteString(s.text)
		at = s.end
	}
	out.WriteString(d.text[at:])
	return out.String()
}

// wrap puts binary in front of the server's command. If tooltrail is there
// already but has moved, it corrects the path.
func (d *document) wrap(s Server, binary string) []splice {
	setCommand := splice{s.command.start, s.command.end, quote(binary)}
	if s.Audited {
		if program := s.Command[0]; s.direct && program != binary && filepath.IsAbs(program) && s.missing(program) {
			return []splice{setCommand}
		}
		return nil
	}
	name := `"--name", ` + quote(s.Name)
	if strings.HasPrefix(s.Name, "-") {
		name = quote("--name=" + s.Name)
	}
	command := d.source(s.command)
	if isCommandLine(s.command.text) {
		command = strings.Join(d.splitCommand(s.command), wordSeparator)
	}
	words := `"wrap", ` + name + `, "--", ` + command
	switch {
	case s.args == nil:
		at, key := d.newArgsKey(s.command)
		return []splice{setCommand, {at, at, key + "[ " + words + " ]"}}
	case len(s.args.items) == 0:
		return []splice{setCommand, {s.args.start + 1, s.args.start + 1, words}}
	}
	at := s.args.items[0].start
	return []splice{setCommand, {at, at, words + "," + d.spaceBefore(at)}}
}

// splitCommand returns the quoted words of a command line, or nil if it takes
// more than cutting at spaces to read it.
func (d *document) splitCommand(command *node) []string {
	words := strings.Split(command.text, " ")
	if d.source(command) != quote(command.text) || strings.ContainsAny(command.text, "\"'`\\$%&|;<>()*?~#\t\n") ||
		slices.Contains(words, "") || strings.Contains(words[0], "=") {
		return nil
	}
	for i, word := range words {
		words[i] = quote(word)
	}
	return words
}

// spaceBefore returns the white space that puts a new value in line with the one at at.
func (d *document) spaceBefore(at int) string {
	if space, ok := d.lineBreakBefore(at); ok {
		return space
	}
	return " "
}

// newArgsKey says where an args member goes after command, and how it begins.
func (d *document) newArgsKey(command *node) (at int, key string) {
	if !d.toml {
		return command.end, "," + d.spaceBefore(command.keyStart) + `"args": `
	}
	key = d.text[command.keyStart:command.nameStart] + "args = "
	if command.braced {
		return command.end, ", " + key
	}
	restOfLine, _, _ := strings.Cut(d.text[command.end:], "\n")
	lineBreak, ok := d.lineBreakBefore(command.keyStart)
	if !ok {
		lineBreak = "\n"
	}
	return command.end + len(strings.TrimSuffix(restOfLine, "\r")), lineBreak + key
}

// unwrap makes the wrapped command the server's own again.
func (d *document) unwrap(s Server) []splice {
	first := s.separator() // Command has the program before the items, so this item follows the "--"
	if first < 0 {
		return nil
	}
	items := s.args.items
	command, next := d.source(items[first]), first+1
	if d.text[items[first-1].end:items[first].start] == ", " {
		for ; next < len(items) && items[next].is(kindString) && d.text[items[next-1].end:items[next].start] == wordSeparator; next++ {
			command = quote(strings.Join(s.Command[first+1:next+2], " "))
		}
	}
	splices := []splice{{s.command.start, s.command.end, command}}

	at, key := d.newArgsKey(s.command)
	padded := s.args.start+2 == items[0].start && items[next-1].end+2 == s.args.end
	if next == len(items) && padded && strings.HasPrefix(d.text[at:], key+"[ ") && at+len(key) == s.args.start {
		return append(splices, splice{at, s.args.end, ""})
	}
	for i, item := range items[:next] {
		splices = append(splices, d.remove(item, i == len(items)-1)...)
	}
	return splices
}

// remove takes an item and its comma out of a list, and leaves any comments.
func (d *document) remove(item *node, last bool) []splice {
	splices := []splice{{item.start, item.end, ""}}
	if comma := d.skipBlank(item.end); d.text[comma] == ',' {
		end := comma + 1
		if !last {
			end = len(d.text) - len(strings.TrimLeft(d.text[end:], " \t\r\n"))
		}
		if strings.HasPrefix(d.text[item.end:], wordSeparator) {
			comma = item.end
		}
		splices = append(splices, splice{comma, end, ""})
	}
	return splices
}
