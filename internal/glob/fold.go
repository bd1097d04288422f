package glob

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Fold gives one spelling to all strings that encoding/json takes for the same
// key. That is wider than ASCII case: the Kelvin sign is a k, the long s an s.
func Fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			// SimpleFold climbs through the equivalent runes, then wraps to the least.
			for unicode.SimpleFold(r) > r {
				r = unicode.SimpleFold(r)
			}
			r = unicode.SimpleFold(r)
		}
		return unicode.ToLower(r)
	}, s)
}
