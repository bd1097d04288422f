package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkOTLP reports the wrapper's own CPU time a call and its peak memory,
// without a collector and with one that has taken everything:
//
//	go test -run '^$' -bench OTLP -benchtime 100000x .
func BenchmarkOTLP(b *testing.B) {
	for _, protocol := range []string{"off", "http/protobuf", "grpc"} {
		b.Run(protocol, func(b *testing.B) {
			dir, flags := b.TempDir(), []string{}
			if protocol != "off" {
				flags = startCollector(b).flags(protocol)
			}
			w := startWrapper(b, dir, append(flags, "--stderr", "off")...)
			w.call(b, b.N)
			ticks := -1
			eventually(b, "the wrapper is idle", func() bool {
				time.Sleep(time.Second)
				before := ticks
				stat := strings.Fields(procFile(b, w, "stat"))
				ticks = atoi(b, stat[13]) + atoi(b, stat[14]) // user and system, in hundredths of a second
				return ticks == before
			})
			if output, _ := ship(b, dir); !strings.HasPrefix(output, "Nothing") {
				b.Fatal(output)
			}
			_, peak, _ := strings.Cut(procFile(b, w, "status"), "VmHWM:")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(ticks)*1e4/float64(b.N), "cpu-µs/call")
			b.ReportMetric(float64(atoi(b, strings.Fields(peak)[0]))*1024/1e6, "peak-MB")
		})
	}
}

func procFile(b *testing.B, w *wrapper, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", w.Process.Pid, name))
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

func atoi(b *testing.B, text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		b.Fatal(err)
	}
	return n
}
