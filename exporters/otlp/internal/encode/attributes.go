package encode

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxNames bounds what another program's attributes and events can add to an encoder's memory.
const maxNames = 1024

// A key is an attribute's name, with what the encoder knows about it.
type key struct {
	name    attribute.Key
	spelled string // as in a line
	telemetry.KeyInfo
	// inSpan is the number of the last span that got this attribute.
	inSpan uint64
}

// An attr is one attribute of a record.
type attr struct {
	*key
	text    []byte // as in the line, from the comma before its name
	value   string // the JSON within text
	encoded []byte // as a KeyValue's content; empty until needed
	limit   int    // the value limit under which encoded was made
}

// attrs are a record's attributes, split once for all that is made of them.
type attrs []attr

func (list attrs) get(name attribute.Key) string {
	for i := range list {
		if list[i].name == name {
			return skim.Text(list[i].value)
		}
	}
	return ""
}

// split returns r's attributes, which are valid until it is given another record
// of the same event. Most are the same as in the one before, and are then
// neither parsed nor encoded again.
func (e *Encoder) split(r *record.Record) attrs {
	list := e.latest[r.Event()]
	if list == nil {
		list = new(attrs)
		remember(&e.latest, strings.Clone(r.Event()), list)
	}
	count := 0
	for rest := r.Content(); rest != ""; count++ {
		if count == len(*list) {
			*list = append(*list, attr{})
		}
		a := &(*list)[count]
		if !a.opens(rest) && !e.read(a, rest) || a.name == record.KeySalt {
			break
		}
		rest = rest[len(a.text):]
	}
	return (*list)[:count]
}

// opens reports whether text starts with this very attribute.
func (a *attr) opens(text string) bool {
	rest, found := strings.CutPrefix(text, skim.View(a.text))
	return found && a.key != nil && (rest == "" || rest[0] == ',')
}

// read parses the attribute at the start of text into a, and reports whether there is one.
func (e *Encoder) read(a *attr, text string) bool {
	name, value, next := skim.MemberAfter(text, 0)
	if value == "" {
		return false
	}
	if a.key == nil || a.spelled != name {
		a.key = e.keyOf(name)
	}
	a.text, a.encoded = append(a.text[:0], text[:next]...), a.encoded[:0]
	for !strings.HasSuffix(text[:next], value) { // skip white space after the value
		next--
	}
	a.value = skim.View(a.text[next-len(value) : next])
	return true
}

// keyOf returns the key for a name as a line spells it, with its JSON escapes.
func (e *Encoder) keyOf(spelled string) *key {
	k := e.keys[spelled]
	if k == nil {
		k = &key{name: attribute.Key(skim.Text(`"` + spelled + `"`)), spelled: strings.Clone(spelled)}
		k.KeyInfo = telemetry.Describe(k.name)
		remember(&e.keys, k.spelled, k)
	}
	return k
}

func remember[T any](names *map[string]T, name string, value T) {
	if *names == nil {
		*names = map[string]T{}
	}
	if len(*names) < maxNames {
		(*names)[name] = value
	}
}

// encode returns an attribute as the content of a KeyValue, with its strings cut
// to limit unless that is 0.
func (e *Encoder) encode(a *attr, limit int) []byte {
	if len(a.value) <= limit {
		limit = 0
	}
	if len(a.encoded) > 0 && a.limit == limit {
		return a.encoded
	}
	a.limit, e.values.limit = limit, limit
	out, value := begin(appendBytes(a.encoded[:0], fieldKey, string(a.name)), fieldValue)
	if a.name == telemetry.KeyDuration { // always a double, even for a whole number of milliseconds
		ms, _ := strconv.ParseFloat(a.value, 64)
		out = appendDouble(out, ms)
	} else {
		out = e.values.append(out, skim.ReadOnly(a.value))
	}
	a.encoded = end(out, value)
	return a.encoded
}
