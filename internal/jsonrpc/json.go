package jsonrpc

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient accepts the JSON that clients and servers accept. Scan judges
// duplicate names itself, and invalid UTF-8 is repaired only in records.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A walker goes through JSON without copying it. It returns slices of its
// input, so that an Edit can name them. After an error it does nothing.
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
	w.decoder.Reset(&w.buffer, Lenient)
	return w
}

func (w *walker) done() {
	if len(w.data) <= bufferSize { // The pool must not keep a large message alive.
		walkers.Put(w)
	}
}

func (w *walker) offset() int { return int(w.decoder.InputOffset()) }

// value reads the next value whole.
func (w *walker) value() []byte {
	if w.err != nil {
		return nil
	}
	var value []byte
	value, w.err = w.decoder.ReadValue()
	if w.err != nil {
		return nil
	}
	return w.data[w.offset()-len(value) : w.offset()]
}

// open enters the next value if it is of that kind, and reports whether it did.
func (w *walker) open(kind jsontext.Kind) bool {
	if w.err != nil || w.decoder.PeekKind() != kind {
		return false
	}
	_, w.err = w.decoder.ReadToken()
	return w.err == nil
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
	if !w.open('{') {
		return w.value()
	}
	start := w.offset() - 1
	for w.more('}') {
		if name := w.value(); w.err == nil {
			visit(Unquote(name))
		}
	}
	return w.data[start:w.offset()]
}

// Members yields the names and values of an object, and nothing for any other value.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if len(object) == 0 {
			return
		}
		w := walk(object)
		defer w.done()
		for isObject := w.open('{'); isObject && w.more('}'); {
			name, value := w.value(), w.value()
			if w.err != nil || !yield(Unquote(name), value) {
				return
			}
		}
	}
}

// Member returns the value at a path of names, or nil. Of duplicates, the last counts.
func Member(value []byte, path ...string) []byte {
	for _, want := range path {
		var found []byte
		for name, member := range Members(value) {
			if string(name) == want {
				found = member
			}
		}
		value = found
	}
	return value
}

// Elements returns an array's elements, or nil.
func Elements(array []byte) (values [][]byte) {
	w := walk(array)
	defer w.done()
	for isArray := w.open('['); isArray && w.more(']'); {
		values = append(values, w.value())
	}
	return values
}

// IsString reports whether a value is a string.
func IsString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// IsObject reports whether a value is an object.
func IsObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

// Unquote returns the text of a JSON string, and nil for any other value.
func Unquote(value []byte) []byte {
	if !IsString(value) {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // The only error is a lone surrogate, which is replaced.
	return text
}

// Text returns the string at a path of names, or "" if there is none.
func Text(value []byte, path ...string) string { return string(Unquote(Member(value, path...))) }

// Quote returns text as a JSON string.
func Quote[T ~string | ~[]byte](text T) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // The only error is invalid UTF-8, which is replaced.
	return quoted
}

// Array joins values into a JSON array.
func Array(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

// An Edit replaces one part of a message and leaves all other bytes as they are.
type Edit struct{ old, new []byte }

// Replace is the edit that puts value in the place of old, a slice of the message.
func Replace(old, value []byte) Edit { return Edit{old, value} }

// Set is the edit that gives an object's member that value, and adds the member if need be.
func Set(object []byte, name string, value []byte) Edit {
	if old := Member(object, name); old != nil {
		return Edit{old, value}
	}
	return Add(object, name, value)
}

// Add is the edit that adds a member at the end of an object.
func Add(object []byte, name string, value []byte) Edit {
	end := len(object) - 1
	var comma []byte
	if len(bytes.TrimSpace(object[1:end])) > 0 {
		comma = []byte(",")
	}
	return Edit{object[end:end], slices.Concat(comma, Quote(name), []byte(":"), value)}
}

// Apply returns a copy of data with the edits made.
func Apply(data []byte, edits ...Edit) []byte {
	// A slice of data shares its end of capacity with data, so the difference in capacity is its offset.
	offset := func(e Edit) int { return cap(data) - cap(e.old) }
	slices.SortFunc(edits, func(a, b Edit) int { return cmp.Compare(offset(a), offset(b)) })
	parts, copied := make([][]byte, 0, 2*len(edits)+1), 0
	for _, e := range edits {
		parts = append(parts, data[copied:offset(e)], e.new)
		copied = offset(e) + len(e.old)
	}
	return bytes.Join(append(parts, data[copied:]), nil)
}
