package glob

import "strings"

// IsListed reports whether word is one of those in list, which white space divides.
func IsListed(list, word string) bool {
	if !strings.Contains(list, word) {
		return false
	}
	for listed := range strings.FieldsSeq(list) {
		if listed == word {
			return true
		}
	}
	return false
}
