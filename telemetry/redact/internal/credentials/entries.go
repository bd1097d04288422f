package credentials

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
)

// An entry is a value in a file, with its name if it has one.
type entry struct {
	name, value string
	section     string // of INI or TOML
	// loose says that the value is only a word near the name, and may be prose or code.
	loose bool
}

var syntax = sync.OnceValue(func() (s struct{ assignment, element, literal, pgpass, margin, fileName *regexp.Regexp }) {
	s.assignment = regexp.MustCompile(`^(?:- +)?(?:(?i:export|set|setenv|env|const|var|let|readonly|declare -x) +|\$env:)?` +
		`(?:define *\( *["']([\w.-]+)["'] *,|["']?\$?([A-Za-z_][\w.-]*(?:\[["']?[\w.-]*["']?\])*)["']?[ \t]*(?:=>|[:?]?=|:(?:[ \t]|$)))[ \t]*`)
	s.element = regexp.MustCompile(`<([\w:.-]+)[^<>]*>(?:<!\[CDATA\[)?([^<>]+?)(?:\]\]>)?</`)
	s.literal = regexp.MustCompile(`(?:["']?([\w.-]+)["']?[ \t]*(?:=>|=|:)[ \t]*)?(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')`)
	s.pgpass = regexp.MustCompile(`^[^:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:(.+)$`)
	s.margin = regexp.MustCompile(`(?m)^(?:[ \t]*(?:Line |L)?\d+(?:→|\t|[|:.] ?)|\+|-([^-]|-----))`)
	s.fileName = regexp.MustCompile(`^[^\s:=]*[./][^\s:=]*:`)
	return s
})

// plainText undoes the ways in which editors save a file. It returns nothing for one that is no text.
func plainText(data string) string {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if rest, ok := strings.CutPrefix(data, mark); ok {
			units := make([]uint16, len(rest)/2)
			for i := range units {
				units[i] = order.Uint16([]byte(rest[2*i : 2*i+2]))
			}
			data = string(utf16.Decode(units))
			break
		}
	}
	if strings.Contains(data, "\x00") {
		return ""
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(data, "\ufeff"), "\r\n", "\n"), "\r", "\n")
}

// readEntries reads any format that has its values in lines, and JSON.
func readEntries(text string) (entries []entry) {
	section := ""
	for inArmor := false; text != ""; {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		line = strings.TrimSpace(line)
		// The rules know private keys, and certificates are no secret.
		begins, ends := strings.LastIndex(line, "-----BEGIN "), strings.LastIndex(line, "-----END ")
		if wasArmor := inArmor; begins != ends || inArmor {
			inArmor = begins > ends || wasArmor && ends < 0 && !strings.Contains(strings.TrimRight(line, "="), "=")
			if begins > ends || wasArmor && (inArmor || ends >= 0) {
				continue
			}
		}
		if strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") && !chars.Quote.Any(line) {
			section = strings.Trim(line, "[]")
			continue
		}
		bare := strings.TrimLeft(line, "#;/ \t")
		isComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") || strings.HasPrefix(line, "//")
		if !isComment {
			bare = line
		}
		found := readLine(bare, &text, isComment)
		for i := range found { // people keep their former secrets in comments, among sentences
			found[i].loose = found[i].loose || isComment && strings.Contains(found[i].value, " ")
			found[i].section = section
		}
		entries = append(entries, found...)
	}
	return entries
}

// readLine takes from rest the further lines of a quoted value.
func readLine(line string, rest *string, isComment bool) []entry {
	s := syntax()
	m := s.assignment.FindStringSubmatch(line)
	switch {
	case line == "":
		return nil
	// A random line with nothing but = after its name is base64, not an assignment.
	case m != nil && (strings.Trim(line[len(m[0]):], "=") != "" || !judge.IsRandom(line)):
		if isComment {
			rest = new("")
		}
		return readValue(m[1]+m[2], line[len(m[0]):], rest)
	case line[0] == '<':
		entries := readLiterals("", line)
		for _, m := range s.element.FindAllStringSubmatch(line, -1) {
			entries = append(entries, entry{name: m[1], value: strings.TrimSpace(m[2])})
		}
		return entries
	case s.pgpass.MatchString(line):
		password := s.pgpass.FindStringSubmatch(line)[1]
		return []entry{{name: "password", value: password}, {name: "password", value: strings.ReplaceAll(password, `\:`, ":")}}
	case chars.Quote.Any(line):
		return readLiterals("", line)
	}
	var entries []entry
	previous := ""
	first, _, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
	isNetrc := !isComment && slices.Contains([]string{"machine", "default", "login", "password"}, first)
	for word := range strings.FieldsSeq(line) {
		name, value, paired := strings.Cut(word, "=")
		if !paired || strings.Trim(value, "=") == "" {
			name, value = previous, word
		}
		if user, password, ok := strings.Cut(value, ":"); ok && chars.Dotted.With("@").All(user) && !judge.IsLocation(value) {
			value = password
		}
		entries, previous = append(entries, entry{name: name, value: strings.TrimSuffix(value, ","), loose: !isNetrc || name != "password"}), word
	}
	return entries
}

func readValue(name, value string, rest *string) []entry {
	for _, quote := range []string{`"""`, `'''`, `"`, `'`, "`"} {
		body, opens := strings.CutPrefix(value, quote)
		if !opens {
			continue
		}
		if end := closing(body, quote); end >= 0 {
			return append(readLiterals("", body[end+len(quote):]), quoted(name, body[:end])...)
		}
		// A quote that was never closed must not swallow the entries after it.
		if end := closing(*rest, quote); end >= 0 && (len(quote) > 1 || !strings.Contains(strings.ReplaceAll((*rest)[:end], "=\n", ""), "=")) {
			body, *rest = body+"\n"+(*rest)[:end], (*rest)[end+len(quote):]
			return append(readEntries(body), entry{name: name, value: strings.TrimSpace(body)})
		}
		return []entry{{name: name, value: body}}
	}
	isList := strings.HasPrefix(value, `["`) || strings.HasPrefix(value, "['")
	if i := strings.IndexAny(value, "([{"); isList || i >= 0 && chars.Quote.Any(value[i:]) && !judge.LooksLikeSecret(value) {
		if value[i] != '[' || i > 0 { // only a list's strings have its name
			name = ""
		}
		return readLiterals(name, value)
	}
	for _, comment := range []string{" #", "\t#", " ;"} {
		value, _, _ = strings.Cut(value, comment)
	}
	return []entry{{name: name, value: strings.TrimSpace(strings.TrimSuffix(value, ","))}}
}

// closing returns where a string ends that was opened before text, or -1.
func closing(text, quote string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && strings.Contains(text[min(i+2, len(text)):], quote) {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			return i
		}
	}
	return -1
}

// quoted gives a string as it is written, and as a program that reads it would print it.
func quoted(name, body string) []entry {
	entries := []entry{{name: name, value: strings.TrimSpace(body)}}
	if read := strings.NewReplacer(`\'`, `'`, `\$`, `$`).Replace(body); read != body {
		entries = append(entries, entry{name: name, value: read})
	}
	return entries
}

// readLiterals finds the strings in a line of code, XML or JSON. Those without a name of their own get this one.
func readLiterals(name, line string) (entries []entry) {
	for _, m := range syntax().literal.FindAllStringSubmatch(line, -1) {
		e := entry{name: m[1], value: strings.TrimSpace(m[2] + m[3])}
		if e.name == "" {
			e.name, e.loose = name, name == ""
		}
		entries = append(entries, e)
	}
	return entries
}

// readJSON appends the entries in a valid JSON value. The elements of a list get the list's name.
func readJSON(name, value string, entries []entry, depth int) []entry {
	const maxDepth = 32
	switch {
	case depth > maxDepth:
	case value[0] == '{':
		for member, inner := range skim.Members(value) {
			entries = readJSON(member, inner, entries, depth+1)
		}
	case value[0] == '[':
		for inner := range skim.Elements(value) {
			entries = readJSON(name, inner, entries, depth+1)
		}
	case value[0] == '"':
		entries = append(entries, entry{name: name, value: strings.TrimSpace(skim.Text(value))})
	}
	return entries
}
