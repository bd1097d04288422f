package relay

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestNestingAndBatchLimits(t *testing.T) {
	_, client, server := converse(t)
	nested := func(depth int) string { // the message and its params are two levels
		return callWith("1", "t", strings.Repeat("[", depth-2)+strings.Repeat("]", depth-2))
	}
	client.say(nested(10_001))
	contains(t, client.hear(), `"id":1`, "10,000 deep")
	client.pass(server, nested(10_000))

	batch := func(size int) string { return "[" + strings.Repeat(marker+",", size-1) + marker + "]" }
	client.say(batch(maxBatch + 1))
	contains(t, client.hear(), "more than 10,000 messages")
	client.pass(server, batch(maxBatch))
}

func TestBodyLimitWithAndWithoutALength(t *testing.T) {
	r := newRig(t, endpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })))
	r.MaxMessageBytes = 1000
	url := r.listen()
	for size, want := range map[int]string{1000: "202 ", 1001: "413 "} {
		body := marker + strings.Repeat(" ", size-len(marker))
		contains(t, fetch(t, url, body), want)
		response, err := http.Post(url, typeJSON, io.MultiReader(strings.NewReader(body)))
		if err != nil {
			t.Fatal(err)
		}
		contains(t, strconv.Itoa(response.StatusCode)+" ", want)
		closeAll(response.Body)
	}
}

func TestArgumentsOnSeveralLinesMakeOneRecord(t *testing.T) {
	r := newRig(t, endpointFor(t, http.NotFoundHandler()))
	fetch(t, r.listen(), callWith("1", "t", "{\r\n\"a\":[\n1]\n}"))
	equal(t, r.await("tool.call.start", 1)[0]["gen_ai.tool.call.arguments"], `{"a":[1]}`)
}

// With -long the call is silent for 130 s.
func TestASilentCallIsNotCutOff(t *testing.T) {
	t.Parallel()
	played := newPlayed(t)
	inner := newRig(t, played)
	middle := newRig(t, endpointAt(inner.listen()))
	outer := newRig(t, endpointAt(middle.listen()))
	client := outer.connect()
	client.say(stateless("1", "tools/call", `"name":"t"`, ""))
	server := <-played.ends
	id := string(member([]byte(server.hear()), "id"))
	time.Sleep(time.Duration(scaled(100, 130_000)) * time.Millisecond)
	for _, r := range []*rig{inner, middle, outer} {
		r.await("tool.call.start", 1)
		r.await("tool.call.end", 0)
	}
	server.say(reply(id, "{}"))
	equal(t, client.hear(), reply("1", "{}"))
}
