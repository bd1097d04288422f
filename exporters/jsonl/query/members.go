package query

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions here only find where JSON values end, which is several times
// faster than validating them. Damaged text gives fewer members, never a panic.

// members yields the names, as they are spelled, and the values of an object's members.
func members(object string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if !strings.HasPrefix(object, "{") {
			return
		}
		for i := 0; ; {
			name, value, next := memberAfter(object, i)
			if i = next; value == "" || !yield(name, value) {
				return
			}
		}
	}
}

// member returns the value of the first member called name, or "".
func member(object, name string) string {
	for n, value := range members(object) {
		if n == name {
			return value
		}
	}
	return ""
}

// elements yields an array's values.
func elements(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !strings.HasPrefix(array, "[") {
			return
		}
		for i := 0; i < len(array) && array[i] != ']'; {
			start := skipSpace(array, i+1)
			end := valueEnd(array, start)
			if end == start || !yield(array[start:end]) {
				return
			}
			i = skipSpace(array, end)
		}
	}
}

// memberAfter reads the member that follows the brace or comma at text[i], and
// returns where the next such separator is. The value is empty if there is none.
func memberAfter(text string, i int) (name, value string, next int) {
	open := skipSpace(text, i+1)
	if open >= len(text) || text[open] != '"' {
		return "", "", i
	}
	closed := stringEnd(text, open)
	colon := skipSpace(text, closed)
	if colon >= len(text) || text[colon] != ':' {
		return "", "", i
	}
	start := skipSpace(text, colon+1)
	end := valueEnd(text, start)
	return text[open+1 : closed-1], text[start:end], skipSpace(text, end)
}

func skipSpace(text string, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}

// stringEnd returns the offset after the string that opens at text[open].
func stringEnd(text string, open int) int {
	for i := open + 1; ; {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		quote := i + n
		escapes := quote
		for text[escapes-1] == '\\' {
			escapes--
		}
		if i = quote + 1; (quote-escapes)%2 == 0 {
			return i
		}
	}
}

func valueEnd(text string, i int) int {
	for depth := 0; i < len(text); {
		switch text[i] {
		case '"':
			if i = stringEnd(text, i); depth == 0 {
				return i
			}
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',', ' ', '\t', '\n', '\r':
			if depth == 0 {
				return i
			}
		}
		i++
	}
	return i
}

// plain returns the text of a JSON string, and any other value as it is written.
func plain(value string) string {
	if len(value) < 2 || value[0] != '"' {
		return value
	}
	if !strings.Contains(value, `\`) {
		return strings.TrimSuffix(value[1:], `"`)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // of a string cut short, as much as there is
	return view(text)
}

// view returns b as a string without copying. b must not change while the string is in use.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// readOnly returns text as bytes without copying.
func readOnly(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
