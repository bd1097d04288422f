package relay

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what clients and servers do: duplicates are judged by the
// scanner, and bad UTF-8 is only repaired in records.
var lenient = []jsontext.Options{json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}

// A walker goes through JSON without copying it. What it returns are slices of
// its input, so that offsetIn can place them. After an error it does nothing.
type walker struct {
	data    []byte
	buffer  bytes.Buffer
	decoder jsontext.Decoder
	err     error
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func walk(data []byte) *walker {
	w := walkers.Get().(*walker)
	w.data, w.buffer, w.err = data, *bytes.NewBuffer(data), nil
	w.decoder.Reset(&w.buffer, lenient...)
	return w
}

func (w *walker) done() {
	if len(w.data) <= readBytes { // or the pool would keep a large message alive
		walkers.Put(w)
	}
}

func (w *walker) offset() int { return int(w.decoder.InputOffset()) }

// value reads the next value whole.
func (w *walker) value() []byte {
	if w.err != nil {
		return nil
	}
	value, err := w.decoder.ReadValue()
	if w.err = err; err != nil {
		return nil
	}
	return w.data[w.offset()-len(value) : w.offset()]
}

// open enters the next value if it is of that kind, and returns where it starts.
func (w *walker) open(kind jsontext.Kind) (start int, ok bool) {
	if w.err != nil || w.decoder.PeekKind() != kind {
		return 0, false
	}
	_, w.err = w.decoder.ReadToken()
	return w.offset() - 1, w.err == nil
}

// more reports whether the open value has more in it, and otherwise leaves it.
func (w *walker) more(closer jsontext.Kind) bool {
	if w.err != nil {
		return false
	}
	if w.decoder.PeekKind() != closer {
		return true
	}
	_, w.err = w.decoder.ReadToken()
	return false
}

// object reads the next value and returns it. If it is an object, visit is
// called with each member's name, and must read that member's value.
func (w *walker) object(visit func(name []byte)) []byte {
	start, ok := w.open('{')
	if !ok {
		return w.value()
	}
	for w.more('}') {
		if name := w.value(); w.err == nil {
			visit(unquote(name))
		}
	}
	return w.data[start:w.offset()]
}

// member returns the value at a path of names, or nil.
func member(value []byte, path ...string) []byte {
	for _, want := range path {
		if len(value) == 0 {
			return nil
		}
		w := walk(value)
		value = nil
		w.object(func(name []byte) {
			if found := w.value(); string(name) == want {
				value = found
			}
		})
		w.done()
	}
	return value
}

// elements returns an array's elements, or nil.
func elements(array []byte) (values [][]byte) {
	w := walk(array)
	defer w.done()
	if _, ok := w.open('['); ok {
		for w.more(']') {
			values = append(values, w.value())
		}
	}
	return values
}

func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }
func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

// unquote returns the text of a JSON string, and nil for any other value.
func unquote(value []byte) []byte {
	if !isString(value) {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // a lone surrogate is replaced, as wanted
	return text
}

func text(value []byte) string { return string(unquote(value)) }

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, as wanted
	return quoted
}

func jsonArray(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

// An edit replaces a slice of a message, which may be empty.
type edit struct{ old, new []byte }

// offsetIn returns where part, a slice of data, starts.
func offsetIn(data, part []byte) int { return cap(data) - cap(part) }

// applyEdits appends data to out with edits made.
func applyEdits(out, data []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(offsetIn(data, a.old), offsetIn(data, b.old)) })
	size := len(data)
	for _, e := range edits {
		size += len(e.new)
	}
	out = slices.Grow(out, size)
	copied := 0
	for _, e := range edits {
		at := offsetIn(data, e.old)
		out = append(append(out, data[copied:at]...), e.new...)
		copied = at + len(e.old)
	}
	return append(out, data[copied:]...)
}

// addMember is the edit that adds a member, given as `"name":value`, at the end of an object.
func addMember(object, member []byte) edit {
	end := len(object) - 1
	if len(bytes.TrimSpace(object[1:end])) > 0 {
		member = append([]byte{','}, member...)
	}
	return edit{old: object[end:end], new: member}
}
