//go:build unix

package builtin

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// recordingToFile is a fixture that records as the command does by default.
func recordingToFile(b *testing.B) *fixture {
	f := &fixture{t: b, workspace: b.TempDir(), dir: b.TempDir()}
	pipeline := must(exporters.Open(exporters.Config{File: trail.Config{Dir: f.dir}}))
	recorder := must(telemetry.NewRecorder(pipeline.Connect(telemetry.Config{Server: "tooltrail"})))
	f.Server = must(New(&relay.Relay{Gate: gate.Gate{Recorder: recorder}, Trail: pipeline.Trail(), History: history.New(pipeline.Trail().Dir, history.DefaultRoom)}, Config{Workspace: f.workspace}))
	b.Cleanup(func() { f.Close(); _ = pipeline.Close() })
	return f
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTool times calls one after another, through the relay and into the
// file. Its CPU time leaves out that of the commands.
func BenchmarkTool(b *testing.B) {
	const line = "a line of ordinary text, forty-eight bytes long\n"
	small, large := strings.Repeat(line, 1<<10/len(line)), strings.Repeat(line, 1<<20/len(line))
	for _, test := range [][3]string{
		{"job_list", "empty", `{}`},
		{"file_read", "1KiB", `{"path":"small"}`},
		{"file_read", "1MiB", `{"path":"large","limit":2000000}`},
		{"file_write", "1KiB", fmt.Sprintf(`{"path":"small","content":%q}`, small)},
		{"file_write", "1MiB", fmt.Sprintf(`{"path":"large","content":%q}`, large)},
		{"file_list", "2", `{}`},
		{"file_list", "500", `{"path":"many"}`},
		{"run_shell", "true", `{"command":"true"}`},
		{"run_shell", "100MB", `{"command":"yes | head -c 100000000"}`},
		{"job_tail", "100lines", `{"id":"JOB"}`},
		{"job_tail", "64KiB", `{"id":"JOB","offset":0}`},
		{"link_create", "1KiB", `{"path":"small","ttl_s":0.001}`},
		{"link_create", "1MiB", `{"path":"large","ttl_s":0.001}`},
		{"audit_tail", "20", `{}`},
		{"job_list", "worker", `{"machine":"builder"}`},
		{"file_read", "worker1MiB", `{"machine":"builder","path":"large","limit":2000000}`},
	} {
		b.Run(test[0]+"/"+test[1], func(b *testing.B) {
			f := recordingToFile(b).listen()
			c, place := f.connect("ada"), f
			if strings.Contains(test[2], "machine") {
				place = recordingToFile(b)
				place.work(f, f.invite("builder", time.Minute))
				eventually(b, "it is connected", func() bool { return strings.Contains(c.call("worker_list", nil).text("workers"), `"connected"`) })
			}
			place.write("small", small)
			place.write("large", large)
			for i := 0; i < 500 && test[1] == "500"; i++ {
				f.write(fmt.Sprint("many/", i), "")
			}
			job := c.call("job_start", object{"command": "seq 200000"}).text("id")
			c.call("job_tail", object{"id": job, "wait_s": 20})
			timeCalls(b, connectRaw(b, f.relay), toolCall("1", test[0], strings.Replace(test[2], "JOB", job, 1)))
		})
	}
}

func timeCalls(b *testing.B, c rawClient, call string) {
	if reply := c.ask(call); strings.Contains(reply, `"isError":true`) || !strings.Contains(reply, `"structuredContent"`) {
		b.Fatalf("%.300s", reply)
	}
	before := cpuTime()
	for b.Loop() {
		c.ask(call)
	}
	b.ReportMetric(float64((cpuTime()-before).Microseconds())/float64(b.N), "cpu-µs/op")
}

// BenchmarkRegister is the work that the first tools/list or call waits for.
func BenchmarkRegister(b *testing.B) {
	f := recordingToFile(b).listen()
	for b.Loop() {
		f.register()
	}
}

func BenchmarkListTools(b *testing.B) {
	c := connectRaw(b, recordingToFile(b).listen().relay)
	for b.Loop() {
		c.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	}
}
