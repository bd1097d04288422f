package present

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Fact is one thing that is known about an entry.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
	// Filter selects the entries that share it, if any can.
	Filter query.Filter `json:"filter,omitzero"`
}

// Facts says who made a call, what was decided and where it is in the trail.
func Facts(d *query.Detail) (facts []Fact) {
	add := func(label, value string, filter query.Filter) {
		if value = strings.TrimSpace(value); value != "" {
			facts = append(facts, Fact{label, value, filter})
		}
	}
	user, client, address := d.Get(telemetry.KeyUser), d.Get(telemetry.KeyClient), d.Get(telemetry.KeyAddress)
	session, machine := d.Session(), d.Get(telemetry.KeyMachine)
	add("User", user, query.Filter{User: names.Exactly(user)})
	add("Client", client+" "+d.Get(telemetry.KeyClientVersion), query.Filter{Client: names.Exactly(client)})
	add("Address", address, query.Filter{Address: address})
	add("Machine", machine, query.Filter{Machine: names.Exactly(machine)})
	add("Directory", d.Directory(), query.Filter{Cwd: d.Directory()})
	add("Decision", decision(d), query.Filter{})
	add("Session", session, query.Filter{Session: session})
	add("Trace", d.Trace(), query.Filter{Trace: d.Trace()})
	return facts
}

func decision(d *query.Detail) string {
	text := d.Get(telemetry.KeyDecision)
	if d.Get(telemetry.KeyPolicyHash) == "" && text == "allow" {
		return "" // there was no policy
	}
	if d.Get(telemetry.KeyWouldDeny) == "true" {
		text = "would deny"
	}
	if source := d.Get(telemetry.KeyRuleSource); source != "" {
		text += ", by " + cmp.Or(d.Get(telemetry.KeyRule), "default") + " at " + source
	}
	return text
}

// Particulars leaves out the attributes that a nested event merely repeats from its call.
func Particulars(attributes []query.Field, call *query.Entry) (own []query.Field) {
	for _, f := range attributes {
		switch f.Name {
		case "time", "event", "severity", "trace_id", "span_id", "seq", "hash", string(telemetry.KeyParentSpan):
		default:
			if call.Get(attribute.Key(f.Name)) != f.Text() {
				own = append(own, f)
			}
		}
	}
	return own
}

// Unrepeated leaves out the content that a call's Facts or its arguments already show.
func Unrepeated(content []query.Field, d *query.Detail) []query.Field {
	return slices.DeleteFunc(slices.Clone(content), func(f query.Field) bool {
		switch attribute.Key(f.Name) {
		case telemetry.KeyDirectory, telemetry.KeyFilesRoot:
			return f.Text() == d.Directory()
		case telemetry.KeyCommandLine:
			return strings.Contains(d.Get(telemetry.KeyArguments), f.Value)
		}
		return false
	})
}

// Remaining leaves out the attributes that an entry's heading and its Facts have
// already told, and those that only join its records. --json has them all.
func Remaining(attributes []query.Field) []query.Field {
	return slices.DeleteFunc(slices.Clone(attributes), func(f query.Field) bool {
		switch attribute.Key(f.Name) {
		case "time", "end.time", "severity", "trace_id", "span_id", "end.seq", "end.hash", telemetry.KeyWriter,
			telemetry.KeyServer, telemetry.KeyMethod, telemetry.KeyTool, telemetry.KeyOutcome, telemetry.KeyDuration,
			telemetry.KeyUser, telemetry.KeyClient, telemetry.KeyClientVersion, telemetry.KeyAddress, telemetry.KeyMachine,
			telemetry.KeyConversation, telemetry.KeyDecision, telemetry.KeyWouldDeny, telemetry.KeyRule, telemetry.KeyRuleSource:
			return true
		}
		return f.Name == "event" && (f.Text() == query.EventCall || f.Text() == query.EventRequest)
	})
}
