package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

var soakTime = flag.Duration("soak", 0, "run the soak test for this long; it mounts a small disk, and so needs root")

// A soak is hooks and wrappers of every pairing on one small disk, under mixed load and faults.
type soak struct {
	t         *testing.T
	ctx       context.Context
	dir, home string
	flags     []string

	full     atomic.Int64 // odd while the disk is full
	ids      atomic.Int64
	mu       sync.Mutex
	answered map[string]bool // by "server id": whether its end must have been recorded
	refused  atomic.Int64
	erased   []string // sessions

	// These are what the sessions that work on files have done.
	responses, declined     []int64
	restores, exactRestores int
}

// hadRoomSince takes an earlier value of full.
func (s *soak) hadRoomSince(disk int64) bool { return disk%2 == 0 && disk == s.full.Load() }

func (s *soak) noteAnswer(server string, id int64, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered[fmt.Sprint(server, " ", id)] = ended
}

func (s *soak) wrap(name string, args ...string) []string {
	return slices.Concat([]string{"wrap", "--name", name, "--stderr", "off", "--timeout", "2s"}, s.flags, args)
}

// call makes one call of a random size and outcome, and reports whether it was answered.
func (s *soak) call(server string, random *rand.Rand, exchange func(tool, request string) string) bool {
	id, tool, size := s.ids.Add(1), "echo", 100
	switch n := random.IntN(1000); {
	case n < 2:
		size = 1 << 20
	case n < 30:
		size = 20_000
	case n < 32:
		tool = "hang"
	case n < 60:
		tool = []string{"missing", "forbidden"}[n%2]
	}
	disk := s.full.Load()
	reply := exchange(tool, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"text":"%d %s"},"_meta":`+
		`{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`+"\n", id, tool, id, strings.Repeat("word ", size/5)))
	time.Sleep(60 * time.Millisecond)
	hadRoom := s.hadRoomSince(disk)
	switch {
	case !strings.Contains(reply, fmt.Sprintf(`"id":%d,`, id)):
		if reply != "" {
			s.t.Logf("%s gave %.300q", server, reply)
		}
		return false
	case strings.Contains(reply, "-31004") && strings.Contains(reply, "no space left"): // a wrapper could not start
		return false
	case hadRoom && tool == "echo" && !strings.Contains(reply, "word"):
		s.t.Errorf("%s answered %.300s", server, reply)
	case strings.Contains(reply, "-31002") || !hadRoom && !strings.Contains(reply, `"result"`):
		s.refused.Add(1)
	default:
		s.noteAnswer(server, id, hadRoom)
	}
	return true
}

// overStdio calls through a wrapper, which it kills and replaces every lifetime, if that is set.
func (s *soak) overStdio(name string, lifetime time.Duration, pids chan<- int, server ...string) {
	random := rand.New(rand.NewPCG(1, uint64(len(name))))
	for s.ctx.Err() == nil {
		cmd := tooltrail(s.t, s.wrap(name, server...)...)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		wrapper, replies := start(s.t, cmd), bufio.NewReader(out)
		if lifetime == 0 {
			pids <- cmd.Process.Pid
		} else {
			time.AfterFunc(time.Duration(random.Int64N(int64(lifetime))), wrapper.kill)
		}
		for s.ctx.Err() == nil && s.call(name, random, func(_, request string) string {
			_, _ = io.WriteString(in, request) // then there is no reply
			reply, _ := replies.ReadString('\n')
			return reply
		}) {
		}
		if _, err := in.Close(), wrapper.wait(); lifetime == 0 && (err != nil || s.ctx.Err() == nil) {
			s.t.Errorf("%s ended with %v", name, err)
			return
		}
	}
}

func (s *soak) overHTTP(name, url string, seed uint64) {
	for random := rand.New(rand.NewPCG(2, seed)); s.ctx.Err() == nil; {
		if !s.call(name, random, func(tool, body string) string {
			request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
			request.Header = http.Header{
				"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
				"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool},
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			reply, _ := io.ReadAll(response.Body)
			return string(reply)
		}) {
			s.t.Errorf("%s did not answer", name)
			return
		}
	}
}

// churnSessions opens sessions, each with a process of its own, and closes them.
func (s *soak) churnSessions(url string) {
	for ; s.ctx.Err() == nil; time.Sleep(time.Second) {
		client := mcp.NewClient(&mcp.Implementation{Name: "soak"}, nil)
		session, err := client.Connect(s.ctx, &mcp.StreamableClientTransport{Endpoint: url}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
		if err == nil { // it fails while the disk is full
			_, _ = session.CallTool(s.ctx, &mcp.CallToolParams{Name: "echo"})
			_ = session.Close()
		}
	}
}

func (s *soak) fillDisk(during time.Duration) {
	s.full.Add(1)
	ballast, err := os.Create(filepath.Join(filepath.Dir(s.dir), "ballast"))
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	time.Sleep(during)
	// A process that is just being started has the file open too, so removing it may not free it.
	_, _, _ = ballast.Truncate(0), ballast.Close(), os.Remove(ballast.Name())
	time.Sleep(200 * time.Millisecond)
	s.full.Add(1)
}

// usage sums the processes' own memory in MB, their descriptors and their children.
func usage(pids []int) (sum [3]int) {
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "RssAnon:")
		var kilobytes int
		_, _ = fmt.Sscan(rest, &kilobytes)
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		sum[0], sum[1] = sum[0]+kilobytes/1000, sum[1]+len(descriptors)
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			sum[2] += len(strings.Fields(string(children)))
		}
	}
	return sum
}

func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("give -soak 20m to run it")
	}
	disk, collector, server := t.TempDir(), startCollector(t), build(t, "server")
	if err := syscall.Mount("soak", disk, "tmpfs", 0, "size=400m"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(policy, []byte("default: allow\nrules: [{name: closed, tool: forbidden, effect: deny}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	build(t, "../../cmd/tooltrail")
	ctx, cancel := context.WithTimeout(t.Context(), *soakTime)
	defer cancel()
	s := &soak{t: t, ctx: ctx, dir: filepath.Join(disk, "trail"), home: t.TempDir(), answered: map[string]bool{}}
	s.flags = append(collector.flags("http/protobuf"), "--dir", s.dir, "--max-audit-log-bytes", "4MB", "--max-audit-archive-bytes", "48MB", "--policy", policy)

	var listeners []*process
	listen := func(name string, args ...string) string {
		address := freeAddress(t)
		listeners = append(listeners, start(t, tooltrail(t, s.wrap(name, append([]string{"--listen", address, "--auth", "none", "--session-idle", "20s"}, args...)...)...)))
		waitForListener(t, address)
		return "http://" + address + "/mcp"
	}
	inner := listen("http-stdio", "--", server)
	outer := listen("http-http", "--url", inner)
	var load sync.WaitGroup
	steady := make(chan int, 1)
	load.Go(func() { s.overStdio("steady", 0, steady, "--", server) })
	load.Go(func() { s.overStdio("killed", 10*time.Second, nil, "--", server) })
	load.Go(func() { s.overStdio("killed-remote", 10*time.Second, nil, "--url", inner) })
	load.Go(func() { s.overHTTP("http-stdio", inner, 1) })
	load.Go(func() { s.overHTTP("http-http", outer, 2) })
	load.Go(func() { s.churnSessions(outer) })
	ended := make(chan string, 1)
	load.Go(func() {
		var sessions sync.WaitGroup
		sessions.Go(func() { s.hookSessions(ended) })
		sessions.Go(func() { s.workSessions(ended) })
		sessions.Wait()
		close(ended)
	})
	load.Go(func() { s.eraseSessions(ended) })
	load.Go(s.readAlong)
	t.Cleanup(s.killHelper)

	pids := []int{<-steady, listeners[0].Process.Pid, listeners[1].Process.Pid}
	var samples [][3]int
	const rounds, pauses = 10, 6
	for pause := *soakTime / (rounds*pauses + 3); len(samples) < rounds && ctx.Err() == nil; {
		time.Sleep(pause)
		collector.stop(t)
		time.Sleep(pause)
		collector.start(t)
		time.Sleep(pause)
		s.killHelper()
		s.fillDisk(pause / 4)
		time.Sleep(2 * pause)
		samples = append(samples, usage(pids))
		var space syscall.Statfs_t
		if err := syscall.Statfs(disk, &space); err != nil || space.Bavail < space.Blocks/4 {
			t.Errorf("without the ballast, only %d of %d blocks are free: %v", space.Bavail, space.Blocks, err)
		}
	}
	load.Wait()
	for _, listener := range slices.Backward(listeners) {
		if _, err := listener.Process.Signal(syscall.SIGTERM), listener.wait(); err != nil {
			t.Errorf("a listener ended with %v", err)
		}
	}
	t.Logf("MB, descriptors and children of the three steady wrappers, over time: %v", samples)
	for i, slack := range []int{25, 15, 4} {
		if early, late := max(samples[1][i], samples[2][i]), min(samples[len(samples)-2][i], samples[len(samples)-1][i]); late > early+slack {
			t.Errorf("figure %d grew from %d to %d", i, early, late)
		}
	}
	s.killHelper()
	catchUp := tooltrail(t, "sessions", "--dir", s.dir) // which reads what the helper had left of the transcripts
	catchUp.Env = append(catchUp.Env, "HOME="+s.home)
	if status, output := runUntil(catchUp, time.Minute); status != 0 {
		t.Errorf("sessions ended with %d: %s", status, output)
	}
	mustShip(t, s.dir, collector.flags("http/protobuf")...)
	collector.stop(t)
	s.check(collector)
	s.checkErasures()
	s.checkIndexes()
}

func (s *soak) check(collector *collector) {
	output, err := tooltrail(s.t, "verify", "--dir", s.dir).CombinedOutput()
	if s.t.Logf("%s", output); err != nil {
		s.t.Error(err)
	}
	if !strings.Contains(string(output), "Note: payloads between") {
		s.t.Error("no payloads were pruned")
	}
	inTrail, atCollector := map[string]bool{}, map[string]bool{}
	responses, declined := map[int64]map[uint64]bool{}, map[string]bool{}
	noteWork := func(event, call, outcome string, tokens int64, seq uint64) {
		if declined[call] = declined[call] || outcome == "declined"; event == "model.response" {
			if responses[tokens] == nil {
				responses[tokens] = map[uint64]bool{}
			}
			responses[tokens][seq] = true
		}
	}
	follower := trail.Follow(s.dir, 0)
	defer follower.Close()
	for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
		var record struct {
			Event   string
			Server  string `json:"tooltrail.server"`
			ID      string `json:"jsonrpc.request.id"`
			CallID  string `json:"gen_ai.tool.call.id"`
			Outcome string `json:"tooltrail.outcome"`
			Tokens  int64  `json:"gen_ai.usage.output_tokens"`
			Seq     uint64
		}
		_ = json.Unmarshal(line, &record) // a call that is unreadable is reported as missing
		inTrail[record.Event+" "+record.Server+" "+cmp.Or(record.ID, record.CallID)] = true
		noteWork(record.Event, record.CallID, record.Outcome, record.Tokens, record.Seq)
	}
	callOf := func(attrs []*commonpb.KeyValue) string {
		return textAttr(attrs, "tooltrail.server") + " " + cmp.Or(textAttr(attrs, "jsonrpc.request.id"), textAttr(attrs, "gen_ai.tool.call.id"))
	}
	pruned := layout.Pruned(s.dir)
	collector.eachRecord(s.t, func(r *logspb.LogRecord) {
		name := r.EventName + " " + callOf(r.Attributes)
		atCollector[name] = true
		numbers := map[string]int64{}
		for _, attr := range r.Attributes {
			numbers[attr.Key] = attr.Value.GetIntValue()
		}
		if seq := uint64(numbers["seq"]); layout.Covering(pruned, seq, seq) != nil {
			inTrail[name] = true
			noteWork(r.EventName, textAttr(r.Attributes, "gen_ai.tool.call.id"), textAttr(r.Attributes, "tooltrail.outcome"), numbers["gen_ai.usage.output_tokens"], seq)
		}
	})
	collector.eachSpan(s.t, func(_ *tracepb.ResourceSpans, span *tracepb.Span) {
		atCollector["span "+callOf(span.Attributes)] = true
	})
	s.checkWork(responses, declined)
	missing, endsLost := 0, 0
	for call, hadRoom := range s.answered {
		start, end := "tool.call.start "+call, "tool.call.end "+call
		if !inTrail[end] {
			endsLost++
		}
		if !inTrail[start] || !inTrail[end] && hadRoom || !atCollector[start] || atCollector[end] != inTrail[end] || !atCollector["span "+call] {
			if missing++; missing < 10 {
				s.t.Errorf("%s: in the trail %v %v, at the collector %v %v %v", call, inTrail[start], inTrail[end], atCollector[start], atCollector[end], atCollector["span "+call])
			}
		}
	}
	s.t.Logf("%d calls answered, of which %d are incomplete; %d lost their end record to a full disk or a killed hook; %d refused", len(s.answered), missing, endsLost, s.refused.Load())
	if s.refused.Load() == 0 {
		s.t.Error("the full disk refused no call")
	}
}
