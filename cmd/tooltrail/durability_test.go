package main_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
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
					var reply struct {
						ID     string
						Result any
					}
					if json.Unmarshal([]byte(w.reply()), &reply) != nil {
						break
					}
					if reply.Result != nil { // on a very slow machine, the wait for the lock can refuse a call
						answered[killer] = append(answered[killer], reply.ID)
					}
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

func TestEvidenceFromTheCommandLine(t *testing.T) {
	const secret = "ghp_" + "abcdefghijklmnopqrstuvwxyzABCDEF0123"
	h := newHome(t)
	w := h.wrap("--stderr", "off")
	call := func(id, text string) {
		w.send(id, "echo", args{"text": text})
		contains(t, w.reply(), `"result"`)
	}
	withSecret := func(words ...string) string {
		cmd := h.command(words...)
		cmd.Stdin = strings.NewReader(secret)
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	call("1", "private "+secret)
	_, line, _ := strings.Cut(h.run("verify"), "tooltrail verify --head ")
	line, bad := strings.TrimSpace(line), strings.Repeat("0123", 4)
	contains(t, h.run("verify", "--head", line), "status 0", "All are sealed")
	contains(t, h.run("verify", "--head", bad, "--head", line), "status 1", bad)
	contains(t, h.run("verify", "--head", line, "--head", bad), "status 1", bad)
	contains(t, h.run("verify", "--head", ""), "status 2")
	if runtime.GOOS == "windows" {
		return // where open files are not removed
	}

	// Another wrapper makes the folder anew, with another key for fingerprints.
	must(t, os.RemoveAll(h.dir()))
	other := h.wrap("--stderr", "off")
	flood(t, other, "other", inFlight)
	call("2", "private "+secret)
	contains(t, h.run("verify", "--head", line), "status 1", "deleted or replaced", "this is not the trail")
	contains(t, h.run("report"), "The trail was deleted or replaced")
	if found := withSecret("log", "--secret"); strings.Count(found, "private") != 2 {
		t.Fatalf("got %s", found)
	}

	contains(t, h.run("erase", "--grep", "private"), "status 1", "nothing was erased")
	contains(t, withSecret("erase", "--secret", "--yes"), "Erased the content of 4 records", "collector")
	call("3", "afterwards")
	lacks(t, h.trail(), "private")
	contains(t, h.run("report"), "The content of 4 records was erased")
	if failures := h.run("verify"); strings.Count(failures, "FAILED") != 1 {
		t.Fatalf("only the deletion is to be found, got %s", failures)
	}
}
