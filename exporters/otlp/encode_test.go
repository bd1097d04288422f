package otlp

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	someTrace  = "0af7651916cd43dd8448eb211c80319c"
	someParent = "b7ad6b7169203331"
	someLink   = "00f067aa0ba902b7"
)

func TestTracestateIsTheCallersTextAndSoNotMetadata(t *testing.T) {
	for level, want := range map[telemetry.Level]string{telemetry.Metadata: "", telemetry.Arguments: "vendor=a1"} {
		c := newCollector(t)
		config := c.config()
		config.Level = level
		w, request := newWriter(t, inTempDir(t), "files", config), toolCall(`{}`)
		request.Traceparent, request.Tracestate = "00-"+someTrace+"-"+someParent+"-01", "vendor=a1"
		w.end(w.begin(t.Context(), request), telemetry.Result{Outcome: telemetry.OK})
		w.exit()
		c.expect(t, 1)
		inRecord, _ := plain(c.events(telemetry.EventCallStart)[0].Attributes)["tooltrail.tracestate"].(string)
		if c.spans[0].TraceState != want || inRecord != want {
			t.Errorf("at %s the span has %q and the record %q", level, c.spans[0].TraceState, inRecord)
		}
	}
}

func TestSpanAndRecordsOfACall(t *testing.T) {
	for name, newOne := range map[string]func() *collector{"http": func() *collector { return newCollector(t) }, "grpc": func() *collector { return newGRPCCollector(t) }} {
		t.Run(name, func(t *testing.T) {
			c, file := newOne(), inTempDir(t)
			w := newWriter(t, file, "files", c.config())
			request := toolCall(`{}`)
			request.Traceparent = "00-" + someTrace + "-" + someParent + "-00" // unsampled
			ambient := telemetry.WithTraceparent(t.Context(), "00-"+someTrace+"-"+someLink+"-01", "")
			w.end(w.begin(ambient, request), telemetry.Result{Outcome: telemetry.Error})
			w.exit()

			c.expect(t, 1)
			span, start, end := c.spans[0], c.events(telemetry.EventCallStart)[0], c.events(telemetry.EventCallEnd)[0]
			got := fmt.Sprintf("%s %v %x %x %x %v", span.Name, span.Kind, span.TraceId, span.ParentSpanId, span.Links[0].SpanId, span.Status.Code)
			if want := "tools/call echo SPAN_KIND_SERVER " + someTrace + " " + someParent + " " + someLink + " STATUS_CODE_ERROR"; got != want {
				t.Errorf("the span is %s, want %s", got, want)
			}
			if span.StartTimeUnixNano != start.TimeUnixNano || span.EndTimeUnixNano != end.TimeUnixNano || end.SeverityNumber != logspb.SeverityNumber_SEVERITY_NUMBER_WARN {
				t.Errorf("the span %v does not match its records %v and %v", span, start, end)
			}
			if got := fmt.Sprint(span.Flags, span.Links[0].Flags, start.Flags, end.Flags, c.events(telemetry.EventWriter)[0].Flags); got != "1 1 1 1 0" {
				t.Errorf("the flags of the span, its link, its records and a record outside it are %s", got)
			}
			attrs := plain(span.Attributes)
			for key, want := range map[string]any{"gen_ai.operation.name": "execute_tool", "error.type": "tool_error", "jsonrpc.request.id": "7", "tooltrail.decision": "allow", "hash": nil} {
				if attrs[key] != want {
					t.Errorf("the span's %s is %v, want %v", key, attrs[key], want)
				}
			}
			onDisk, attrs := written(file.Dir, telemetry.EventCallEnd)[0], plain(end.Attributes)
			if attrs["log.record.uid"] != onDisk["hash"] || attrs["seq"] != int64(onDisk["seq"].(float64)) || attrs["salt"] != nil || hex.EncodeToString(end.SpanId) != onDisk["span_id"] {
				t.Errorf("the record is %v, and on disk %v", attrs, onDisk)
			}
			if !strings.Contains(c.resources[0], "service.name:files") {
				t.Errorf("the resource is %s", c.resources[0])
			}
			for _, name := range []string{"mcp.server.operation.duration", "tooltrail.calls", "tooltrail.delivery.lag", "tooltrail.trail.size", "tooltrail.records.dropped"} {
				if !strings.Contains(fmt.Sprint(c.metrics), `"`+name+`"`) {
					t.Errorf("no metric %s arrived", name)
				}
			}
		})
	}
}

func TestClientSpans(t *testing.T) {
	c := newCollector(t)
	w := newWriter(t, inTempDir(t), "shell", c.config())
	call := w.begin(t.Context(), telemetry.Request{Method: "elicitation/create", FromServer: true})
	_, command, _ := w.recorder.StartCommand(call.Context(t.Context()), "make")
	command.End(telemetry.OK, telemetry.KeyExitCode.Int(0))
	w.end(call, fine)
	w.exit()
	run, asked := c.spans[0], c.spans[1]
	if run.Name != "make" || asked.Name != "elicitation/create" || run.Kind != tracepb.Span_SPAN_KIND_CLIENT || asked.Kind != run.Kind || string(run.ParentSpanId) != string(asked.SpanId) {
		t.Errorf("the spans are %v and %v", run, asked)
	}
}

func TestSessionMetricNamesOnlyARevisionThatWasAnswered(t *testing.T) {
	c := newCollector(t)
	w := newWriter(t, inTempDir(t), "files", c.config())
	w.call(1, `{}`)
	batch := w.recorder.NewBatch()
	for _, revision := range []string{"2025-11-25", "invented"} {
		batch.EndSession(telemetry.Peer{Protocol: revision}, time.Second, "it ended")
	}
	must(0, batch.Commit())
	w.exit()
	at := slices.IndexFunc(c.metrics, func(m *metricspb.Metric) bool { return m.Name == "mcp.server.session.duration" })
	if got := c.metrics[at].String(); !strings.Contains(got, "2025-11-25") || strings.Contains(got, "invented") {
		t.Error(got)
	}
}

func TestLevels(t *testing.T) {
	for level, want := range map[telemetry.Level]string{telemetry.Metadata: "", telemetry.Arguments: "the argument,", telemetry.Full: "the argument,the result,the failure,"} {
		for _, file := range []trail.Config{inTempDir(t), {}} {
			c, secret := newCollector(t), redact.NewToken()
			config := c.config()
			config.Level = level
			w := newWriter(t, file, "files", config)
			w.call(1, `{"text":"the argument `+secret+`"}`)
			w.end(w.begin(t.Context(), toolCall(`{}`)), telemetry.Result{Outcome: telemetry.Error, Code: -32603, Content: []byte(`{"code":-32603,"message":"the failure"}`)})
			w.exit()
			c.expect(t, 2)
			for _, all := range []string{fmt.Sprint(c.records), fmt.Sprint(c.spans)} {
				var got string
				for _, text := range []string{"the argument", "the result", "the failure", secret} {
					if strings.Contains(all, text) {
						got += text + ","
					}
				}
				if got != want {
					t.Errorf("at %v in %q the collector sees %q, want %q", level, file.Dir, got, want)
				}
			}
		}
	}
}

func TestSamplingSparesRecords(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	c := newCollector(t)
	w := newWriter(t, inTempDir(t), "files", c.config())
	w.call(3, `{}`)
	w.begin(t.Context(), toolCall(`{}`))
	w.exit()
	if ends := len(c.events(telemetry.EventCallEnd)); len(c.spans) != 0 || ends != 3 {
		t.Errorf("got %d spans and %d ends", len(c.spans), ends)
	}
	for _, record := range c.records {
		if record.Flags != 0 {
			t.Errorf("a %s says that it is sampled", record.EventName)
		}
	}
}

// BenchmarkEncode is one call: two lines become two log records and a span.
func BenchmarkEncode(b *testing.B) {
	file := inTempDir(b)
	w := newWriter(b, file, "files", Config{})
	for i := range 500 {
		request := toolCall(`{"text":"hello"}`)
		request.ID = fmt.Sprint(i)
		w.end(w.begin(context.Background(), request), fine)
	}
	var lines [][]byte
	follower := trail.Follow(file.Dir, 1)
	defer follower.Close()
	for text, _ := follower.Next(); text != nil; text, _ = follower.Next() {
		lines = append(lines, []byte(string(text)))
	}
	e := &encode.Encoder{Traced: true, Only: &encode.Route{Level: telemetry.Metadata}}
	for i := 0; b.Loop(); i = (i + 2) % len(lines) {
		e.Add(lines[i])
		e.Add(lines[i+1])
		if e.Logs.Size()+e.Spans.Size() >= encode.BatchBytes {
			for _, batch := range []*encode.Batch{&e.Logs, &e.Spans} {
				batch.Request(batch.Items)
				batch.Restart(0) // otherwise the same lines would count as delivered
			}
		}
	}
}
