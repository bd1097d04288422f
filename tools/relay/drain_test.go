package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// drain starts a drain, and returns a channel that is closed at its end.
func drain(t *testing.T, front *Front) <-chan struct{} {
	ctx, drained := context.WithCancel(t.Context())
	go func() { front.Drain(ctx); drained() }()
	eventually(t, "the drain to start", front.Draining)
	select {
	case <-ctx.Done():
		t.Fatal("the drain did not wait for the call")
	case <-time.After(5 * drainPoll):
	}
	return ctx.Done()
}

func TestADrainRefusesNewCallsAndCarriesWhatOthersNeed(t *testing.T) {
	played := newPlayed(t)
	var front *Front
	r := newRig(t, played)
	url := r.listen(func(f *Front) { front = f })
	id, server := openSession(t, url, played)
	listening := get(t, url, id, "")
	response := send(t, t.Context(), http.MethodPost, url, call("1", "t"), headerSession, id)
	first := nextEvent(t, response).id
	closeAll(response.Body)
	server.hear()

	drained := drain(t, front)
	contains(t, fetch(t, url, call("2", "t"), headerSession, id), "503 ", `"id":2`, shuttingDown)
	resumed := get(t, url, id, first)
	server.say(ask("9", "sampling/createMessage", "{}"))
	r.await("request.start", 2)
	contains(t, fetch(t, url, reply("9", "{}"), headerSession, id), "202 ")
	equal(t, server.hear(), reply("9", "{}"))
	equal(t, front.drained.Err(), nil)

	server.say(reply("1", "{}"))
	contains(t, whole(resumed), "sampling", reply("1", "{}"))
	<-drained
	equal(t, whole(listening), "200  <nil>")
}

func TestADrainWaitsForAProxiedCallThatWasResumed(t *testing.T) {
	finish := make(chan struct{})
	var front *Front
	url := newRig(t, pollingServer(t, func(w http.ResponseWriter, request *http.Request) {
		<-finish
		fmt.Fprintf(w, "data: %s\n\n", reply("1", "{}"))
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	})).listen(func(f *Front) { front = f })
	fetch(t, url, ask("0", "initialize", "{}"))
	fetch(t, url, call("1", "t"), headerSession, "s")
	drained := drain(t, front)
	resumed := get(t, url, "s", "first")
	close(finish)
	equal(t, whole(resumed), "200 data: "+reply("1", "{}")+"\n\n <nil>")
	<-drained
}

func TestADrainWaitsForAStatelessCall(t *testing.T) {
	played := newPlayed(t)
	var front *Front
	url := newRig(t, played).listen(func(f *Front) { front = f })
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go send(t, ctx, http.MethodPost, url, stateless("1", "tools/call", `"name":"t"`, ""), statelessHeader("tools/call", "t")...)
	(<-played.ends).hear()
	drained := drain(t, front)
	giveUp()
	<-drained
}

// abandonCall makes a call and cancels it, at a server that then keeps its stream open, as the TypeScript one does.
func abandonCall(t *testing.T, configure func(*Front)) (r *rig, stream *http.Response, released <-chan struct{}) {
	ended := make(chan struct{})
	r = newRig(t, endpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.Header().Set("Content-Type", typeEvents)
		w.Header().Set(headerSession, "s")
		if w.(http.Flusher).Flush(); strings.Contains(string(body), "tools/call") {
			<-request.Context().Done()
			close(ended)
		}
	})))
	url := r.listen(configure)
	fetch(t, url, ask("0", "initialize", "{}"))
	stream = send(t, t.Context(), http.MethodPost, url, call("1", "t"), headerSession, "s")
	fetch(t, url, notify(methodCancelled, `{"requestId":1}`), headerSession, "s")
	equal(t, r.outcomes(1), "1=cancelled")
	return r, stream, ended
}

func TestACancelledCallsStreamHoldsUpNoDrain(t *testing.T) {
	var front *Front
	_, stream, _ := abandonCall(t, func(f *Front) { front = f })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	front.Drain(ctx)
	equal(t, ctx.Err(), nil)
	equal(t, whole(stream), "200  <nil>")
}

func TestAStreamThatItsClientLeftKeepsNoSessionAlive(t *testing.T) {
	r, stream, released := abandonCall(t, func(f *Front) { f.SessionIdle = 500 * time.Millisecond })
	closeAll(stream.Body)
	contains(t, r.await("session.end", 1)[0]["tooltrail.reason"], "idle")
	<-released
}
