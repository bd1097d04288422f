package main_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const inFlight = 16

// flood makes calls with several in flight, all of which must succeed.
func flood(t testing.TB, w *wrapper, prefix string, calls int) {
	for n := range calls + inFlight {
		if n < calls {
			w.send(fmt.Sprint(prefix, "-", n), "echo", args{"n": n})
		}
		if n < inFlight {
			continue
		}
		if reply := w.reply(); !strings.Contains(reply, `"result"`) {
			t.Errorf("got %q", reply)
			return
		}
	}
}

// recorded counts the records of an event by request id.
func recorded(t *testing.T, trail, event string) map[string]int {
	counts := map[string]int{}
	for _, line := range events(trail, event) {
		var members struct {
			ID string `json:"jsonrpc.request.id"`
		}
		must(t, json.Unmarshal([]byte(line), &members))
		counts[members.ID]++
	}
	return counts
}

func TestManyWritersKeepOneChain(t *testing.T) {
	const writers = 16
	h, calls := newHome(t), scaled(250, 6250)
	var running sync.WaitGroup
	for i := range writers {
		w := h.wrap("--max-audit-log-bytes", "128KiB", "--stderr", "off")
		running.Go(func() {
			flood(t, w, fmt.Sprint(i), calls)
			if status := w.finish(); status != 0 {
				t.Errorf("status %d", status)
			}
		})
	}
	eventually(t, "records", func() bool { return h.trail() != "" })
	contains(t, h.run("verify"), "status 0") // while they write
	running.Wait()
	trail := h.trail()
	for _, event := range []string{"tool.call.start", "tool.call.end"} {
		if ids, records := len(recorded(t, trail, event)), len(events(trail, event)); ids != writers*calls || records != ids {
			t.Fatalf("%d %s records of %d calls", records, event, ids)
		}
	}
	lacks(t, trail, `"diagnostic"`, `"trail.gap"`)
	contains(t, h.run("verify"), "status 0")
}

func TestKillsLoseNoAnsweredOrExecutedCall(t *testing.T) {
	const killers = 4
	h := newHome(t)
	answered := make([][]string, killers)
	var running sync.WaitGroup
	for killer := range killers {
		random := rand.New(rand.NewPCG(1, uint64(killer)))
		running.Go(func() {
			for round := range scaled(8, 250) {
				w := h.wrap("--max-audit-log-bytes", "64KiB", "--stderr", "off")
				for n := 0; ; n++ {
					if n == 2*inFlight*(round%4) { // one in four dies as it starts
						time.AfterFunc(time.Duration(random.IntN(20_000))*time.Microsecond, func() { _ = w.Process.Kill() })
					}
					w.send(fmt.Sprint(killer, "-", round, "-", n), "echo", args{"text": strings.Repeat("x", n%40/39*17_000)})
					if n < inFlight {
						continue
					}
					var reply struct{ ID string }
					if json.Unmarshal([]byte(w.reply()), &reply) != nil {
						break
					}
					answered[killer] = append(answered[killer], reply.ID)
				}
				w.finish()
			}
		})
	}
	running.Wait()
	contains(t, h.run("verify"), "status 0")
	executed, err := os.ReadFile(filepath.Join(h.path, "executed"))
	must(t, err)
	trail := h.trail()
	started, ended := recorded(t, trail, "tool.call.start"), recorded(t, trail, "tool.call.end")
	for id := range strings.FieldsSeq(string(executed)) {
		if started[strings.Trim(id, `"`)] != 1 {
			t.Fatalf("call %s was executed and has no start record", id)
		}
	}
	total := 0
	for _, ids := range answered {
		for _, id := range ids {
			if total++; ended[id] != 1 {
				t.Fatalf("call %s was answered and has no end record", id)
			}
		}
	}
	if t.Logf("%d calls started, %d answered", len(started), total); total == 0 || len(started) == len(ended) {
		t.Fatal("no kill came in the middle of a call")
	}
}
