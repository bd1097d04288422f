package stdio

import (
	"io"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// refusalTime is how long a client's requests are answered with the reason why there is
// no server. Answering only the first is not enough: a client whose server/discover
// fails goes on to initialize, and shows only that error.
const refusalTime = 2 * time.Second

// Refuse tells a client why tooltrail cannot serve it, since few clients show a
// server's stderr. It answers each request with the reason, for a short time.
func Refuse(in io.Reader, out io.Writer, reason string) {
	const limit = 1 << 20
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = jsonrpc.ReadLines(in, limit, refuser{&jsonrpc.LineWriter{Out: out}, relay.Interrupted(reason)}) // However it ends, the client is gone.
	}()
	select {
	case <-ended:
	case <-time.After(refusalTime):
	}
}

type refuser struct {
	out *jsonrpc.LineWriter
	why relay.Refusal
}

func (r refuser) Line(data []byte) { r.TooLarge(jsonrpc.Outline(data)) }

func (r refuser) TooLarge(outline jsonrpc.Frame) {
	for _, m := range outline.Messages {
		if m.IsRequest() && m.HasPlainID() {
			_ = r.out.WriteLines(r.why.Reply(m.ID)) // The client may be gone.
		}
	}
}

func (refuser) Flush() error { return nil }
