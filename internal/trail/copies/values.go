package copies

import (
	"hash/maphash"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
)

// Stores spell a record's names and nested values each in their own way. So both
// sides are flattened alike, to plain values under plain names.
type values map[string]string

const (
	// ambiguous stands for two values whose names have become one.
	ambiguous = "\x00"
	// cutMark ends a value that delivery has shortened.
	cutMark  = "…"
	maxDepth = 32
	maxName  = 1024
	// maxValues is more than a record's line has room for.
	maxValues = 4 * record.MaxInline
)

func plainName(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	}), "_")
}

// valuesOf flattens the JSON objects that make up one record.
func valuesOf(parts ...string) values {
	v := values{}
	for _, part := range parts {
		v.add("", part, 0)
	}
	return v
}

// hasRoom bounds the memory that one entry of an export can take. What lies beyond is not compared.
func (v values) hasRoom(name string, depth int) bool {
	return depth <= maxDepth && len(name) <= maxName && len(v) < maxValues
}

func (v values) add(name, value string, depth int) {
	switch {
	case value == "" || value == "null" || !v.hasRoom(name, depth):
	case value[0] == '{':
		for key, member := range skim.Members(value) {
			v.add(name+"."+skim.Text(`"`+key+`"`), member, depth+1)
		}
	case value[0] == '[':
		v.addItems(name, value, depth, v.add)
	default:
		text := skim.Text(value)
		if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") { // stores keep some structures as JSON text
			if nested, ok := asJSON(text); ok {
				v.add(name, nested, depth+1)
				return
			}
		}
		v.set(plainName(name), text)
	}
}

func (v values) addItems(name, array string, depth int, add func(name, item string, depth int)) {
	i := 0
	for item := range skim.Elements(array) {
		add(name+"."+strconv.Itoa(i), item, depth+1)
		i++
	}
}

func (v values) set(name, text string) {
	if known, ok := v[name]; ok && known != text {
		text = ambiguous
	}
	v[name] = text
}

// A digest stands for one of the copy's values, so that a large export fits in memory.
type digest struct {
	name, value uint64
	// cutAt is the length of a value that may have been cut, without its mark. It is -1 for any other.
	cutAt int32
}

var seed = maphash.MakeSeed()

// hashOf is the same for the spellings of one number.
func hashOf(text string) uint64 {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		text = strconv.FormatFloat(number, 'g', -1, 64)
	}
	return maphash.String(seed, text)
}

func (v values) digests() []digest {
	digests := make([]digest, 0, len(v))
	for name, text := range v {
		d := digest{name: maphash.String(seed, name), cutAt: -1}
		if start, cut := strings.CutSuffix(text, cutMark); cut {
			text, d.cutAt = start, int32(len(start))
		}
		d.value = hashOf(text)
		if text != ambiguous && text != "" {
			digests = append(digests, d)
		}
	}
	return digests
}

// differences names the values that both sides have, and that differ.
func (v values) differences(digests []digest) (names []string) {
	byName := make(map[uint64]digest, len(digests))
	for _, d := range digests {
		byName[d.name] = d
	}
	for name, text := range v {
		d, both := byName[maphash.String(seed, name)]
		if !both || text == ambiguous {
			continue
		}
		if d.cutAt >= 0 && int(d.cutAt) <= len(text) {
			text = text[:d.cutAt]
		}
		if hashOf(text) != d.value {
			names = append(names, name)
		}
	}
	return names
}
