package relay

import (
	"context"
	"net/http"
	"testing"
)

func TestDrainKeepsStreamsWhileACallIsInFlight(t *testing.T) {
	waiting := make(chan string, 2)
	var front *Front
	url := newRig(t, sdkLocal(sdkServer(waiting))).listen(func(f *Front) { front = f })
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait","arguments":{},"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"` + firstStateless + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go send(t, ctx, http.MethodPost, url, call, statelessHeader("tools/call", "wait")...)
	<-waiting

	if front.Drain(); front.draining.Err() != nil {
		t.Error("streams ended while a call was in flight")
	}
	giveUp()
	<-front.draining.Done()
}
