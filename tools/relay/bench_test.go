package relay

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry"
)

// BenchmarkCall is the call path without its pipes, for profiles. cmd/trailbench measures the whole.
func BenchmarkCall(b *testing.B) {
	const together = 16
	text := string(quote(strings.Repeat("\tif err := f.Close(); err != nil {\n", 6)))
	c := newRig(b, nil).newConversation(telemetry.Peer{Session: "0123456789abcdef", User: "ada", Transport: "pipe"}, true)
	discard := func([]frame) error { return nil }
	c.to = [2]sink{discard, discard}
	var lines [2][][]byte
	for id := range together {
		lines[client] = append(lines[client], []byte(callWith(strconv.Itoa(1000+id), "echo", `{"text":`+text+`}`)))
		lines[server] = append(lines[server], []byte(reply(strconv.Itoa(1000+id), `{"content":[{"type":"text","text":`+text+`}]}`)))
	}
	bursts := []*burst{c.newBurst(client), c.newBurst(server)}
	b.ReportAllocs()
	for calls := 0; calls < b.N; calls += together {
		for from, burst := range bursts {
			for _, line := range lines[from] {
				burst.line(line)
			}
			_ = burst.flush()
		}
	}
}
