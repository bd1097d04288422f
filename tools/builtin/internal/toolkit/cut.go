package toolkit

import (
	"bytes"
	"unicode/utf8"
)

// Text that is cut in pieces is cut between lines where it can be, and else
// between characters. Half of a secret would not be recognised, and so not masked.

// TrimEnd moves a cut at the end of text back to such a boundary. It removes less than
// half of the text.
func TrimEnd(text []byte) []byte {
	if i := bytes.LastIndexByte(text, '\n'); i >= len(text)/2 {
		return text[:i+1]
	}
	for i := len(text) - 1; i > 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// TrimStart moves a cut at the start of text on to such a boundary. It removes less
// than half of the text.
func TrimStart(text []byte) []byte {
	if i := bytes.IndexByte(text[:len(text)/2], '\n'); i >= 0 {
		return text[i+1:]
	}
	for i := range min(len(text), utf8.UTFMax) {
		if utf8.RuneStart(text[i]) {
			return text[i:]
		}
	}
	return text
}
