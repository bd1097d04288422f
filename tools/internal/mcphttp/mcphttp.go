// Package mcphttp is what both ends of MCP's Streamable HTTP transport have in
// common: its headers, and server-sent events.
package mcphttp

import (
	"mime"
	"net/http"
	"strings"
)

// The transport's headers and media types.
const (
	HeaderSession   = "Mcp-Session-Id"
	HeaderProtocol  = "Mcp-Protocol-Version"
	HeaderMethod    = "Mcp-Method"
	HeaderName      = "Mcp-Name"
	HeaderLastEvent = "Last-Event-Id"

	TypeJSON   = "application/json"
	TypeEvents = "text/event-stream"
)

// OldTransport is the hint for a client that may speak the transport before this one.
const OldTransport = "the HTTP+SSE transport of 2024-11-05 is not supported"

// MediaType is a body's Content-Type without its parameters. It is empty if the
// body is compressed or not in UTF-8, since the other side would then read
// other messages in it than tooltrail does.
func MediaType(header http.Header) string {
	value := header.Get("Content-Type")
	if encoding := header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return ""
	}
	if value == TypeJSON || value == TypeEvents {
		return value
	}
	media, params, _ := mime.ParseMediaType(value) // A malformed one gives no media type.
	if charset := params["charset"]; charset != "" && !strings.EqualFold(charset, "utf-8") && media != "text/html" {
		return ""
	}
	return media
}
