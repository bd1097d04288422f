package listener_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	. "github.com/tooltrail/tooltrail/tools/internal/relaytest"
	"github.com/tooltrail/tooltrail/tools/listener"
	"github.com/tooltrail/tooltrail/tools/relay"
)

func nextEvent(t *testing.T, response *http.Response) *mcphttp.Event {
	t.Helper()
	e, err := mcphttp.NewEventReader(response.Body, 1<<30).Next()
	if err != nil {
		t.Fatal(response.Status, err)
	}
	return e
}

// get opens a session's stream, from after the event last if that is given.
func get(t *testing.T, url, session, last string) *http.Response {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return Send(t, ctx, http.MethodGet, url, "", mcphttp.HeaderSession, session, mcphttp.HeaderLastEvent, last)
}

// The TypeScript client resumes any stream that ends without a result, for as long as it gets a 200.
func TestAStreamThatIsOverTellsItsClientToStop(t *testing.T) {
	played := NewPlayed(t)
	url := NewRig(t, played).Listen()
	id, server := openSession(t, url, played)
	response := Send(t, t.Context(), http.MethodPost, url, Call("1", "t"), mcphttp.HeaderSession, id)
	first := nextEvent(t, response).ID
	CloseAll(response.Body)
	server.Hear()

	resumed := get(t, url, id, first)
	Equal(t, nextEvent(t, resumed).ID, first) // without an id, it would next take the session's own stream
	Fetch(t, url, Notify(jsonrpc.MethodCancelled, `{"requestId":1}`), mcphttp.HeaderSession, id)
	Whole(resumed)
	Equal(t, get(t, url, id, first).StatusCode, http.StatusNoContent)
}

func TestALargeReplyThatBrokeOffIsSentAgain(t *testing.T) {
	played := NewPlayed(t)
	var front *listener.Handler
	url := NewRig(t, played).Listen(func(f *listener.Handler) { front = f })
	id, server := openSession(t, url, played)
	response := Send(t, t.Context(), http.MethodPost, url, Call("1", "t"), mcphttp.HeaderSession, id)
	first := nextEvent(t, response).ID
	server.Hear()
	large := Reply("1", `"`+strings.Repeat("x", 12<<20)+`"`) // more than sockets hold
	server.Say(large)
	_, _ = io.CopyN(io.Discard, response.Body, 1000)
	CloseAll(response.Body)
	Eventually(t, "the POST to end", front.IsIdle)
	Contains(t, Whole(get(t, url, id, first)), large)
}

// Without a reset, nothing fails a write that is waiting for room in the socket.
func TestAReplyEndsWhenItsClientHangsUpWithoutAReset(t *testing.T) {
	played := NewPlayed(t)
	var front *listener.Handler
	url := NewRig(t, played).Listen(func(f *listener.Handler) { front = f })
	id, server := openSession(t, url, played)
	var socket net.Conn
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { socket = c.Conn }})
	response := Send(t, ctx, http.MethodPost, url, Call("1", "t"), mcphttp.HeaderSession, id)
	defer CloseAll(response.Body)
	server.Hear()
	server.Say(Reply("1", `"`+strings.Repeat("x", 12<<20)+`"`))
	_, _ = io.CopyN(io.Discard, response.Body, 1000)
	Equal(t, socket.(*net.TCPConn).CloseWrite(), nil)
	Eventually(t, "the POST to end", front.IsIdle)
}

func TestAServersRequestAvoidsAStreamThatWasLeft(t *testing.T) {
	played := NewPlayed(t)
	var front *listener.Handler
	url := NewRig(t, played).Listen(func(f *listener.Handler) { front = f })
	id, server := openSession(t, url, played)
	listening := get(t, url, id, "")
	CloseAll(Send(t, t.Context(), http.MethodPost, url, Call("1", "t"), mcphttp.HeaderSession, id).Body)
	server.Hear()
	Eventually(t, "the POST to end", func() bool {
		return front.Exchanges() == 1 // the GET
	})
	server.Say(Ask("1", "roots/list", "{}"))
	Contains(t, string(nextEvent(t, listening).Data), "roots/list")
}

func TestATimeoutReachesTheStreamThatResumesItsCall(t *testing.T) {
	r := NewRig(t, PollingServer(t, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
	r.Timeout = 100 * time.Millisecond
	url := r.Listen()
	Fetch(t, url, Ask("0", "initialize", "{}"))
	Fetch(t, url, Call("1", "t"), mcphttp.HeaderSession, "s")
	Contains(t, Whole(get(t, url, "s", "first")), `data: {"jsonrpc":"2.0","id":1`, strconv.Itoa(relay.CodeTimeout))

	Fetch(t, url, Call("2", "t"), mcphttp.HeaderSession, "s")
	Equal(t, r.Outcomes(2), "1=timeout 2=timeout") // this time, before the client is back
	Contains(t, Whole(get(t, url, "s", "first")), `data: {"jsonrpc":"2.0","id":2`, strconv.Itoa(relay.CodeTimeout))
}
