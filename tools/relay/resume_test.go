package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func nextEvent(t *testing.T, response *http.Response) *event {
	t.Helper()
	e, err := newEventReader(response.Body, 1<<30).next()
	if err != nil {
		t.Fatal(response.Status, err)
	}
	return e
}

// get opens a session's stream, from after the event last if that is given.
func get(t *testing.T, url, session, last string) *http.Response {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return send(t, ctx, http.MethodGet, url, "", headerSession, session, headerLastEvent, last)
}

func whole(response *http.Response) string {
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body), " ", err)
}

// pollingServer has one session. It ends a call's stream after the first event, and leaves GETs to resumed.
func pollingServer(t *testing.T, resumed http.HandlerFunc) *Endpoint {
	return endpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.Header().Set("Content-Type", typeEvents)
		w.Header().Set(headerSession, "s")
		switch {
		case request.Method == http.MethodGet:
			w.(http.Flusher).Flush()
			resumed(w, request)
		case strings.Contains(string(body), methodInitialize):
			fmt.Fprintf(w, "data: %s\n\n", reply("0", "{}"))
		case strings.Contains(string(body), "tools/call"):
			fmt.Fprint(w, "id: first\nretry: 1\ndata: \n\n")
		}
	}))
}

// The TypeScript client resumes any stream that ends without a result, for as long as it gets a 200.
func TestAStreamThatIsOverTellsItsClientToStop(t *testing.T) {
	played := newPlayed(t)
	url := newRig(t, played).listen()
	id, server := openSession(t, url, played)
	response := send(t, t.Context(), http.MethodPost, url, call("1", "t"), headerSession, id)
	first := nextEvent(t, response).id
	closeAll(response.Body)
	server.hear()

	resumed := get(t, url, id, first)
	equal(t, nextEvent(t, resumed).id, first) // without an id, it would next take the session's own stream
	fetch(t, url, notify(methodCancelled, `{"requestId":1}`), headerSession, id)
	whole(resumed)
	equal(t, get(t, url, id, first).StatusCode, http.StatusNoContent)
}

func TestALargeReplyThatBrokeOffIsSentAgain(t *testing.T) {
	played := newPlayed(t)
	var front *Front
	url := newRig(t, played).listen(func(f *Front) { front = f })
	id, server := openSession(t, url, played)
	response := send(t, t.Context(), http.MethodPost, url, call("1", "t"), headerSession, id)
	first := nextEvent(t, response).id
	server.hear()
	large := reply("1", `"`+strings.Repeat("x", 12<<20)+`"`) // more than sockets hold
	server.say(large)
	_, _ = io.CopyN(io.Discard, response.Body, 1000)
	closeAll(response.Body)
	eventually(t, "the POST to end", front.isIdle)
	contains(t, whole(get(t, url, id, first)), large)
}

func TestAServersRequestAvoidsAStreamThatWasLeft(t *testing.T) {
	played := newPlayed(t)
	var front *Front
	url := newRig(t, played).listen(func(f *Front) { front = f })
	id, server := openSession(t, url, played)
	listening := get(t, url, id, "")
	closeAll(send(t, t.Context(), http.MethodPost, url, call("1", "t"), headerSession, id).Body)
	server.hear()
	eventually(t, "the POST to end", func() bool {
		front.mu.Lock()
		defer front.mu.Unlock()
		return len(front.exchanges) == 1 // the GET
	})
	server.say(ask("1", "roots/list", "{}"))
	contains(t, string(nextEvent(t, listening).data), "roots/list")
}

func TestATimeoutReachesTheStreamThatResumesItsCall(t *testing.T) {
	r := newRig(t, pollingServer(t, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
	r.Timeout = 100 * time.Millisecond
	url := r.listen()
	fetch(t, url, ask("0", "initialize", "{}"))
	fetch(t, url, call("1", "t"), headerSession, "s")
	contains(t, whole(get(t, url, "s", "first")), `data: {"jsonrpc":"2.0","id":1`, strconv.Itoa(CodeTimeout))

	fetch(t, url, call("2", "t"), headerSession, "s")
	equal(t, r.outcomes(2), "1=timeout 2=timeout") // this time, before the client is back
	contains(t, whole(get(t, url, "s", "first")), `data: {"jsonrpc":"2.0","id":2`, strconv.Itoa(CodeTimeout))
}

func TestASilentCallIsResumedForAsLongAsTheServerAgrees(t *testing.T) {
	var polls atomic.Int64
	released := make(chan struct{})
	r := newRig(t, pollingServer(t, func(w http.ResponseWriter, request *http.Request) {
		if polls.Add(1) == 3*maxResumes {
			fmt.Fprintf(w, "data: %s\n\n", reply("1", "{}"))
			w.(http.Flusher).Flush()
			<-request.Context().Done() // as the TypeScript server leaves a replayed stream open
			close(released)
		}
	}))
	client := r.connect()
	client.say(call("1", "t"))
	equal(t, client.hear(), reply("1", "{}"))
	select {
	case <-released:
	case <-time.After(patience):
		t.Fatal("the stream was kept after its reply")
	}
}
