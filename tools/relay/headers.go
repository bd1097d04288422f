package relay

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	headerSession     = "Mcp-Session-Id"
	headerProtocol    = "Mcp-Protocol-Version"
	headerMethod      = "Mcp-Method"
	headerName        = "Mcp-Name"
	headerParamPrefix = "Mcp-Param-"
	headerLastEvent   = "Last-Event-Id"

	mirrorKeyword = "x-mcp-header"
	base64Open    = "=?base64?"
	base64Close   = "?="
	// maxMirrorDepth bounds how deep in a schema mirrorKeyword is looked for.
	maxMirrorDepth = 16
)

// A mirroredParam is an argument that the stateless transport repeats in a header.
type mirroredParam struct {
	header string
	path   []string
}

func findMirrored(schema []byte, path []string) (params []mirroredParam) {
	if name := text(member(schema, mirrorKeyword)); name != "" && len(path) > 0 {
		params = append(params, mirroredParam{http.CanonicalHeaderKey(headerParamPrefix + name), path})
	}
	properties := member(schema, "properties")
	if properties == nil || len(path) == maxMirrorDepth {
		return params
	}
	w := walk(properties)
	defer w.done()
	w.object(func(name []byte) {
		params = append(params, findMirrored(w.value(), append(slices.Clip(path), string(name)))...)
	})
	return params
}

// A mirror is a header that repeats part of a stateless request.
type mirror struct {
	header string
	value  []byte // raw JSON, or nil if the header must be absent
}

// mirrors lists the headers that a stateless request must have.
func (r *Relay) mirrors(m *message) []mirror {
	all := []mirror{{headerProtocol, m.protocol}, {headerMethod, m.method}}
	switch {
	case m.isCall():
		all = append(all, mirror{headerName, m.target()})
	case m.is("tasks/get") || m.is("tasks/update") || m.is("tasks/cancel"):
		all = append(all, mirror{headerName, member(m.params, "taskId")})
	}
	if tool := r.catalog.lookup(unquote(m.name)); tool != nil && m.is(telemetry.MethodCallTool) {
		for _, param := range tool.mirrored {
			value := member(m.arguments, param.path...)
			if value != nil && strings.IndexByte("{[n", value[0]) >= 0 {
				value = nil
			}
			all = append(all, mirror{param.header, value})
		}
	}
	return all
}

// encoded is the header's value: as text, and in base64 where that is not safe in a header.
func (m mirror) encoded() string {
	value := keyOf(m.value).text
	unsafe := strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' })
	if _, ambiguous := cutBase64(value); unsafe || ambiguous || value != strings.TrimSpace(value) {
		return base64Open + base64.StdEncoding.EncodeToString([]byte(value)) + base64Close
	}
	return value
}

func cutBase64(value string) (string, bool) {
	inner, opens := strings.CutPrefix(value, base64Open)
	inner, closes := strings.CutSuffix(inner, base64Close)
	return inner, opens && closes
}

func (m mirror) matches(header http.Header) bool {
	values := header.Values(m.header)
	if m.value == nil || len(values) != 1 {
		return m.value == nil && len(values) == 0
	}
	got := values[0]
	if inner, ok := cutBase64(got); ok {
		decoded, err := base64.StdEncoding.Strict().DecodeString(inner)
		if err != nil {
			return false
		}
		got = string(decoded)
	}
	if want := keyOf(m.value); !want.quoted {
		return keyOf([]byte(got)) == want // 42.0 is 42
	}
	return got == text(m.value)
}

// checkMirrors does for a stdio server what the stateless transport asks of a server.
func (r *Relay) checkMirrors(header http.Header, m *message) *refusal {
	if !m.isRequest() {
		return nil
	}
	if m.protocol == nil { // a stdio server would take it for an older revision's
		return &refusal{codeInvalidParams, "its _meta lacks " + metaPrefix + "protocolVersion"}
	}
	for _, mirror := range r.mirrors(m) {
		if !mirror.matches(header) {
			name := mirror.header
			if strings.HasPrefix(name, headerParamPrefix) {
				name = headerParamPrefix + "*"
			}
			return &refusal{codeHeaderMismatch, fmt.Sprintf("its %s header is missing or does not match its body", name)}
		}
	}
	return nil
}
