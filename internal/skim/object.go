package skim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An Object has the members of a JSON object, each as JSON. Its methods take
// several names for a member that has several spellings, and use the first with a value.
type Object []member

type member struct{ name, value string }

// ObjectOf is empty, but not nil, for any other text than an object.
func ObjectOf(text string) Object {
	members := make(Object, 0, 32) // on the stack
	for name, value := range Members(text) {
		members = append(members, member{name, value})
	}
	return append(Object{}, members...)
}

// find takes the last member of that name, as the parsers of other programs do.
func (o Object) find(name string) string {
	for _, m := range slices.Backward(o) {
		if m.name == name {
			return m.value
		}
	}
	return ""
}

// JSON returns a member's value. It is empty for null.
func (o Object) JSON(names ...string) string {
	for _, name := range names {
		if value := o.find(name); value != "" && value != "null" {
			return value
		}
	}
	return ""
}

// Has reports whether a member has a value.
func (o Object) Has(names ...string) bool { return o.JSON(names...) != "" }

// Is reports whether a member is true.
func (o Object) Is(names ...string) bool { return o.JSON(names...) == "true" }

// Text is [Text] of a member.
func (o Object) Text(names ...string) string { return Text(o.JSON(names...)) }

// Number is 0 for a member that is no number.
func (o Object) Number(names ...string) float64 {
	n, _ := strconv.ParseFloat(o.JSON(names...), 64)
	return n
}

// Object returns the members of a member.
func (o Object) Object(names ...string) Object { return ObjectOf(o.Embedded(names...)) }

// Embedded is JSON for a member that may hold an object's JSON in a string.
func (o Object) Embedded(names ...string) string {
	value := o.JSON(names...)
	if !strings.HasPrefix(value, `"{`) {
		return value
	}
	if text := Text(value); IsJSON(text) {
		return text
	}
	return value
}

// IsJSON is as lenient as the parsers of other programs are.
func IsJSON(text string) bool {
	return jsontext.Value(ReadOnly(text)).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, as wanted
	return View(quoted)
}
