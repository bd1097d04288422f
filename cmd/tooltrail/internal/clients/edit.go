package clients

import (
	"cmp"
	"os/exec"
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

// wrapWords returns the arguments that come before the server's own command or URL.
func (s Server) wrapWords(setup Setup) []string {
	words := []string{"wrap", "--name", s.Name}
	if strings.HasPrefix(s.Name, "-") {
		words = []string{"wrap", "--name=" + s.Name}
	}
	return append(words, s.lackingFlags(setup)...)
}

// lackingFlags returns the flags that install gives an entry, less those that it has.
func (s Server) lackingFlags(setup Setup) (words []string) {
	own := s.ownVariables()
	if !slices.Contains(s.flags(), "--ignore-env") {
		words = append(words, "--ignore-env")
	}
	if !s.isIsolated() && len(own) > 0 {
		words = append(words, "--keep-env", strings.Join(own, ","))
	}
	for pair := range slices.Chunk(setup.Flags, 2) {
		if s.flagValues(pair[0]) == nil && !slices.Contains(own, "TOOLTRAIL_"+strings.ToUpper(pair[0][2:])) {
			words = append(words, pair...)
		}
	}
	if s.lacksHome(setup) {
		words = append(words, "--home", setup.Home)
	}
	return words
}

// upgrade brings an entry up to date that has tooltrail in front already.
func (d *document) upgrade(s Server, setup Setup) (splices []splice) {
	if s.isInstalled() && !s.isIsolated() {
		// items lacks the program, so word i is item i-1.
		for i, word := range s.flags() {
			if word == "--keep-env" || strings.HasPrefix(word, "--keep-env=") || i > 0 && s.Command[i-1] == "--keep-env" {
				splices = append(splices, d.remove(s.args.items[i-1], false)...)
			}
		}
	}
	if lacking := s.lackingFlags(setup); s.isInstalled() && lacking != nil {
		end := max(s.separator(), slices.Index(s.flags(), wasRemoteFlag))
		at := s.args.items[max(end, 2)-1].start
		splices = append(splices, splice{at, at, quoteAll(lacking) + ", "})
	}
	// Another copy of tooltrail may be too old for the new flags.
	program := s.Command[0]
	found, _ := exec.LookPath(program)
	if s.direct && program != setup.Binary && (filepath.IsAbs(program) && s.missing(program) || splices != nil && !sameFile(found, setup.Binary)) {
		splices = append(splices, splice{s.command.start, s.command.end, quote(setup.Binary)})
	}
	return splices
}

// wrap puts tooltrail in front of the server's command.
func (d *document) wrap(s Server, setup Setup) []splice {
	words := quoteAll(append(s.wrapWords(setup), "--")) + ", "
	if s.opencode {
		return []splice{{s.command.start, s.command.start, quote(setup.Binary) + ", " + words}}
	}
	if isCommandLine(s.command.text) {
		words += strings.Join(d.splitCommand(s.command), wordSeparator)
	} else {
		words += d.source(s.command)
	}
	setCommand := splice{s.command.start, s.command.end, quote(setup.Binary)}
	switch {
	case s.args == nil:
		at, key := d.newKey(s.command, "args")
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

// newKey says where a new member goes after command, and how it begins.
func (d *document) newKey(command *node, name string) (at int, key string) {
	if !d.toml {
		return command.end, "," + d.spaceBefore(command.keyStart) + quote(name) + ": "
	}
	key = d.text[command.keyStart:command.nameStart] + name + " = "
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
	if s.WasRemote() {
		return d.unwrapRemote(s)
	}
	first := s.separator() // Command has the program before the items, so this item follows the "--"
	if first < 0 {
		return nil
	}
	items := s.args.items
	if s.opencode {
		splices := d.remove(s.command, false)
		for _, item := range items[:first] {
			splices = append(splices, d.remove(item, false)...)
		}
		return splices
	}
	command, next := d.source(items[first]), first+1
	if d.text[items[first-1].end:items[first].start] == ", " {
		for ; next < len(items) && items[next].is(kindString) && d.text[items[next-1].end:items[next].start] == wordSeparator; next++ {
			command = quote(strings.Join(s.Command[first+1:next+2], " "))
		}
	}
	splices := []splice{{s.command.start, s.command.end, command}}

	at, key := d.newKey(s.command, "args")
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
	if comma := d.skipBlank(item.end); strings.HasPrefix(d.text[comma:], ",") {
		end := comma + 1
		if !last {
			end = len(d.text) - len(strings.TrimLeft(d.text[end:], blank))
		}
		if strings.HasPrefix(d.text[item.end:], wordSeparator) {
			comma = item.end
		}
		splices = append(splices, splice{comma, end, ""})
	}
	return splices
}
