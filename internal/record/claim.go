package record

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// longestWait is how long after its hook a call can reach the wrapper. It can wait for approval all night.
const longestWait = 16 * time.Hour

// HookedSpan returns the span id of the hook's record that a relayed call's start names as the same
// call, or "".
func HookedSpan(start *Record) string {
	if !isHooked(start) {
		return ""
	}
	return start.Get(telemetry.KeyParentSpan)
}

func isHooked(start *Record) bool {
	// This quick test looks only for the end of "tooltrail.hooked", since a search that starts with a
	// rare letter is much faster.
	return strings.Contains(start.text, `ked":true`) && start.Raw(telemetry.KeyHooked) == "true"
}

// StandsFor reports whether lists may show a wrapper's start record in place of a hook's.
// Anyone can append a record that claims this. So it must repeat what the hook's
// says of the call, and it never stands for a client's own tool, which no wrapper sees.
func StandsFor(wrapper, hook *Record) bool {
	same := func(of func(*Record) string) bool { return of(wrapper) == of(hook) }
	wait, findings := wrapper.Happened().Sub(hook.Time()), slices.Collect(skim.Elements(wrapper.Raw(telemetry.KeyFindings)))
	for finding := range skim.Elements(hook.Raw(telemetry.KeyFindings)) {
		if !slices.Contains(findings, finding) {
			return false
		}
	}
	return wrapper.Event() == telemetry.EventCallStart && HookedSpan(wrapper) == hook.SpanID() && isHooksMCPCall(hook) &&
		0 <= wait && wait <= longestWait && same(conversationOf) && same(argumentsOf) && isSameTool(wrapper, hook) && isSameServer(wrapper, hook)
}

func isHooksMCPCall(start *Record) bool {
	return start.Event() == telemetry.EventCallStart && !isHooked(start) && start.Raw(telemetry.KeyMethod) == "" &&
		start.Raw(telemetry.KeyServer) != start.Raw(telemetry.KeyClient)
}

func conversationOf(start *Record) string { return start.Get(telemetry.KeyConversation) }

// argumentsOf returns a call's arguments in a form that does not depend on how their JSON is spelled.
func argumentsOf(start *Record) string {
	arguments := jsontext.Value(start.Raw(telemetry.KeyArguments))
	_ = arguments.Canonicalize() // what is invalid stays as it is
	if text := string(arguments); text == "null" || text == "{}" {
		arguments = nil
	}
	return ParseReference(start.Raw(telemetry.KeyArguments+telemetry.PayloadSuffix)).SHA256 + " " + string(arguments)
}

// isSameTool allows for clients that respell a tool's name, and join its server's
// to it so that a hook cannot tell where the one ends.
func isSameTool(wrapper, hook *Record) bool {
	names := func(r *Record) []string {
		return []string{Letters(r.Get(telemetry.KeyTool)), Letters(r.Get(telemetry.KeyServer) + r.Get(telemetry.KeyTool))}
	}
	// This client shortens the server's part of the name, so only the end can be compared.
	if client := agents.Find(hook.Get(telemetry.KeyClient)); client != nil && client.MCP.ShortensServer {
		return names(wrapper)[0] != "" && strings.HasSuffix(names(hook)[0], names(wrapper)[0])
	}
	return slices.ContainsFunc(names(wrapper), func(name string) bool { return slices.Contains(names(hook), name) })
}

// isSameServer allows a wrapper to name its server differently, if its record has the hook's name
// as an alias for readers to find it by. Records of format 1 have no alias, and are let through.
func isSameServer(wrapper, hook *Record) bool {
	alias := Alias(hook.Get(telemetry.KeyClient), hook.Get(telemetry.KeyServer), hook.Get(telemetry.KeyTool), wrapper.Get(telemetry.KeyServer), wrapper.Get(telemetry.KeyTool))
	return alias == "" || alias == wrapper.Get(telemetry.KeyServerAlias) || wrapper.IsFormat1()
}

// Alias returns the server that a client's hook names for a call, if that is known and is not the wrapper's.
func Alias(client, hooksServer, hooksTool, server, tool string) string {
	c := agents.Find(client)
	if c != nil && c.MCP.ShortensServer || hooksServer == agents.UnnamedServer || Letters(hooksServer+hooksTool) == Letters(server+tool) || Letters(hooksServer) == Letters(server) {
		return ""
	}
	return hooksServer
}

// Letters drops what clients replace in a tool's name to suit their models.
func Letters(name string) string {
	return strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
