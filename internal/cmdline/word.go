package cmdline

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is one word of a command, with its quotes removed.
type word struct {
	text string
	// computedTo is the offset in text up to which something is only known at run time.
	computedTo int
	// splits is set if the word may become any number of words, with any ending.
	splits bool
	// process is set for <(command).
	process bool
}

func texts(words []word) []string {
	list := make([]string, len(words))
	for i, w := range words {
		list[i] = w.text
	}
	return list
}

// programName is the base name of the program that the word names, if that is known.
func (w word) programName() string {
	start := strings.LastIndexAny(w.text, `/\`) + 1
	if w.computedTo > start {
		return ""
	}
	return ProgramName(w.text[start:])
}

// ProgramName returns the name that a Command has if it runs the file of that
// name. Windows ignores the case of its programs' names.
func ProgramName(file string) string {
	lower := strings.ToLower(file)
	if extension := path.Ext(lower); extension == ".exe" || extension == ".cmd" {
		return strings.TrimSuffix(lower, extension)
	}
	return file
}

func textOf(node syntax.Node, source string) string {
	end := min(int(node.End().Offset()), len(source))
	return source[min(int(node.Pos().Offset()), end):end]
}

// A wordBuilder joins the parts of a word.
type wordBuilder struct {
	word
	reader  *reader
	out     strings.Builder
	bracket bool // an unquoted [ has come
}

func (b *wordBuilder) addComputed(text string, splits bool) {
	b.out.WriteString(text)
	b.computedTo, b.splits = b.out.Len(), b.splits || splits
}

func (r *reader) unquote(w *syntax.Word, source string) word {
	b := wordBuilder{reader: r}
	for _, part := range w.Parts {
		b.addPart(part, source, false)
	}
	b.text = b.out.String()
	// In $HOME/bin/tool the variable is taken for a folder, as it nearly always is.
	b.splits = b.splits && b.programName() == "" || hasBraceList(w)
	if b.computedTo > 0 { // an expansion's source is copied again at each level of nesting
		r.spend(len(b.text))
	}
	return b.word
}

func hasBraceList(w *syntax.Word) bool {
	split := &syntax.Word{Parts: slices.Clone(w.Parts)}
	return syntax.SplitBraces(split) && hasBraces(split)
}

func (b *wordBuilder) addPart(part syntax.WordPart, source string, quoted bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		if quoted {
			b.out.WriteString(unescape(part.Value, "$`\"\\"))
		} else {
			b.addUnquoted(part.Value)
		}
	case *syntax.SglQuoted:
		if part.Dollar {
			b.addEscaped(part.Value)
		} else {
			b.out.WriteString(part.Value)
		}
	case *syntax.DblQuoted:
		for _, inner := range part.Parts {
			b.addPart(inner, source, true)
		}
	case *syntax.ProcSubst:
		b.process = true
		b.addComputed(textOf(part, source), false)
	default:
		if value, known := b.reader.variables.valueOf(part, source); known && b.reader.spend(len(value.text)) {
			b.addValue(value, quoted)
			return
		}
		text := textOf(part, source)
		_, isParameter := part.(*syntax.ParamExp)
		b.addComputed(text, !quoted || isParameter && strings.Contains(text, "@")) // "$@" splits in spite of its quotes
	}
}

func (b *wordBuilder) addValue(value word, quoted bool) {
	if !quoted && strings.ContainsAny(value.text, " \t\n*?[") {
		b.addComputed(value.text, true)
		return
	}
	if value.computedTo > 0 {
		b.addComputed(value.text[:value.computedTo], !quoted)
	}
	b.out.WriteString(value.text[value.computedTo:])
}

func (b *wordBuilder) addUnquoted(text string) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			b.out.WriteByte(text[i])
		case c == '*' || c == '?' || c == ']' && b.bracket: // a pattern of file names
			b.addComputed(text[i:i+1], false)
		default:
			b.bracket = b.bracket || c == '['
			b.out.WriteByte(c)
		}
	}
}

// addEscaped adds the text of $'…'. Go's escapes are the common ones of bash.
func (b *wordBuilder) addEscaped(text string) {
	for text != "" {
		char, multibyte, rest, err := strconv.UnquoteChar(text, '\'')
		if err != nil || char == 0 {
			b.addComputed(text, false)
			return
		}
		if multibyte {
			b.out.WriteRune(char)
		} else {
			b.out.WriteByte(byte(char))
		}
		text = rest
	}
}

// unescape removes each backslash that comes before one of the special characters.
func unescape(text, special string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// hereDocument returns the text that a here-document gives its command.
func (r *reader) hereDocument(redirect *syntax.Redirect, source string) string {
	if redirect.Hdoc == nil {
		return ""
	}
	isVerbatim := strings.ContainsAny(textOf(redirect.Word, source), `'"\`)
	var out strings.Builder
	for _, part := range redirect.Hdoc.Parts {
		switch literal, isLiteral := part.(*syntax.Lit); {
		case !isLiteral:
			text := textOf(part, source)
			r.spend(len(text))
			out.WriteString(text)
		case isVerbatim:
			out.WriteString(literal.Value)
		default:
			out.WriteString(unescape(literal.Value, "$`\\"))
		}
	}
	return out.String()
}
