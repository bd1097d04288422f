// Package jsondiff lists the values in which two JSON documents differ.
package jsondiff

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// A value is compared whole, and not member by member, where it lies too deep,
// has too long a path to repeat, or differs in too many places.
const maxDiffDepth, maxDiffPathBytes, maxDifferences = 32, 256, 1000

// A Difference is one value that differs.
// Before and After are JSON, and empty on the side that lacks the value.
type Difference struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Compare returns the differences between two JSON documents.
func Compare(before, after string) []Difference {
	return appendDifferences(nil, "", before, after, maxDiffDepth)
}

func appendDifferences(list []Difference, path, before, after string, depth int) []Difference {
	if before == after || before != "" && after != "" && before[0] == after[0] && skim.Text(before) == skim.Text(after) {
		return list
	}
	whole, first := Difference{Path: path, Before: before, After: after}, len(list)
	old, now := partsOf(before), partsOf(after)
	if len(old) == 0 || len(now) == 0 || before[0] != after[0] || depth == 0 || len(path) > maxDiffPathBytes {
		return append(list, whole)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(names)
	if path != "" {
		path += "."
	}
	for _, name := range slices.Compact(names) {
		list = appendDifferences(list, path+name, old[name], now[name], depth-1)
		if len(list)-first > maxDifferences {
			return append(list[:first], whole)
		}
	}
	return list
}

// partsOf returns an object's members by name, or an array's elements by index.
func partsOf(value string) map[string]string {
	parts := map[string]string{}
	for name, part := range skim.Members(value) {
		parts[skim.Text(`"`+name+`"`)] = part
	}
	for part := range skim.Elements(value) {
		parts[strconv.Itoa(len(parts))] = part
	}
	return parts
}
