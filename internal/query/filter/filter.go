// Package filter says what can be asked of the trail. A filter is a field of
// [Filter], and a method that turns it into tests of a table's rows (tests.go).
// The commands' flags, the audit tools' schemas and the page's parameters are
// all made from that field.
package filter

import (
	"iter"
	"reflect"
	"strings"
)

// A Filter is what people and models ask for, as they type it. Its zero value
// selects all tool calls, and each field that is set narrows that down.
//
// Names are globs, in which * stands for any text, and case does not matter.
// Several, separated by commas, match what any of them does. A name in double
// quotes stands for exactly itself.
//
// A field's jsonschema tag is also the help of its flag. Its type tag tells the
// command line that repeats give alternatives, or that ~ is the home folder.
type Filter struct {
	Since   string `json:"since,omitempty" placeholder:"TIME" jsonschema:"From this time: 2h, 3d, yesterday, monday, 14:30, 2027-01-31 or an RFC 3339 time."`
	Until   string `json:"until,omitempty" placeholder:"TIME" jsonschema:"Up to this time. A day is included whole."`
	Server  string `json:"server,omitempty" type:"alternatives" placeholder:"NAME" jsonschema:"This server. In names, * is any text, case is ignored, and commas give alternatives."`
	Tool    string `json:"tool,omitempty" type:"alternatives" placeholder:"NAME" jsonschema:"This tool."`
	User    string `json:"user,omitempty" type:"alternatives" placeholder:"NAME" jsonschema:"This user."`
	Client  string `json:"client,omitempty" type:"alternatives" placeholder:"NAME" jsonschema:"This client."`
	Session string `json:"session,omitempty" type:"alternatives" placeholder:"ID" jsonschema:"This session; the start of its id will do."`
	Cwd     string `json:"cwd,omitempty" type:"home" placeholder:"DIR" jsonschema:"Servers and commands that ran in or under this folder."`
	Address string `json:"address,omitempty" type:"alternatives" placeholder:"IP" jsonschema:"Callers at this address, or in this CIDR range."`
	Outcome string `json:"outcome,omitempty" type:"alternatives" placeholder:"OUTCOME" jsonschema:"ok, error, denied, declined, timeout, cancelled, interrupted, input_required, task, running, unknown, or failed for error, denied, timeout and interrupted."`
	Trace   string `json:"trace,omitempty" type:"alternatives" placeholder:"ID" jsonschema:"This trace; the start of its id will do."`
	Machine string `json:"machine,omitempty" type:"alternatives" placeholder:"NAME" jsonschema:"Calls that ran on this remote worker; '*' for any."`
	Action  string `json:"action,omitempty" type:"alternatives" placeholder:"ACTION" jsonschema:"What the tool does, whatever it is called: shell, read, write, search, fetch, agent or other."`
	Path    string `json:"path,omitempty" type:"home" placeholder:"PATH" jsonschema:"Calls that read, wrote or changed this file or something in this folder. A path such as .env matches in any folder."`
	Changed bool   `json:"changed,omitempty" jsonschema:"Calls that changed files, or may have."`
	Grep    string `json:"grep,omitempty" placeholder:"TEXT" jsonschema:"This text in arguments, results or errors. It is no pattern, case is ignored, and masked secrets are not found."`
	Event   string `json:"event,omitempty" type:"alternatives" placeholder:"NAME" jsonschema:"Records of this event in place of calls: auth.failure, link for all link events, '*' for all."`
	Finding string `json:"finding,omitempty" type:"alternatives" placeholder:"KIND" jsonschema:"Calls with a finding of this severity, kind or rule, such as high, secret, denial or force-push; '*' for any."`
	Calls   bool   `json:"calls,omitempty" kong:"-" jsonschema:"Only tool calls, where other filters would add requests or records."`
}

// steps turn the filters into tests, in this order.
var steps = []func(*Tests) error{
	(*Tests).byTime, (*Tests).bySession, (*Tests).byNames, (*Tests).byCwd, (*Tests).byAddress, (*Tests).byOutcome, (*Tests).byTrace,
	(*Tests).byAction, (*Tests).byChange, (*Tests).byText, (*Tests).byEvent, (*Tests).byFinding,
	(*Tests).byPath,    // after the other tests, since it notes the calls that pass them all
	(*Tests).onlyCalls, // after all that add kinds of row
}

// Parse makes a Filter of the texts that get returns for its fields' JSON names.
func Parse(get func(name string) string) (f Filter) {
	for name, field := range f.fields() {
		if field.Kind() == reflect.Bool {
			field.SetBool(get(name) == "true")
		} else {
			field.SetString(get(name))
		}
	}
	return f
}

func (f *Filter) fields() iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range reflect.ValueOf(f).Elem().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !yield(name, value) {
				return
			}
		}
	}
}
