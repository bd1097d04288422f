package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/telemetry"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 7000, time.UTC)

// chained encodes a record of the span with the given number, or of none for 0.
func chained(event string, span byte, attrs ...attribute.KeyValue) ([]byte, Line) {
	var batch Batch
	batch.Add(&telemetry.Record{
		Time: noon, Event: event, Severity: log.SeverityWarn, Attributes: attrs,
		Span:   trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{9}, SpanID: trace.SpanID{span}}),
		Labels: []attribute.KeyValue{telemetry.KeyServer.String("files")},
	})
	text := NewChainer().Append(nil, &Genesis, &batch.Lines[0], telemetry.Full)
	return text[:len(text)-1], batch.Lines[0]
}

func parsed(t *testing.T, event string, span byte, attrs ...attribute.KeyValue) *Record {
	t.Helper()
	text, _ := chained(event, span, attrs...)
	r, ok := Parse(text)
	if !ok {
		t.Fatalf("cannot read %s", text)
	}
	return &r
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	r := parsed(t, "tool.call.start", 1, telemetry.KeyText.String("a\n\"b\""), telemetry.KeyArguments.String(`{"n":1.50}`), telemetry.KeyCount.Int(3))
	got := fmt.Sprintln(r.Seq, r.Time(), r.Event(), r.Severity(), r.TraceID(), r.SpanID(), len(r.Hash()), r.Number(telemetry.KeyCount), r.Get(telemetry.KeyText))
	if want := fmt.Sprintln(1, noon, "tool.call.start WARN", trace.TraceID{9}, trace.SpanID{1}, 64, 3, "a\n\"b\""); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := r.Content(), `,"tooltrail.server":"files","tooltrail.count":3,"gen_ai.tool.call.arguments":{"n":1.50},"tooltrail.text":`; !strings.HasPrefix(got, want) {
		t.Errorf("the attributes are not in the order of their levels: %s", got)
	}
	reduced, ok := Parse(r.Reduced(telemetry.Arguments))
	if names := maps.Collect(reduced.Attributes); !ok || reduced.Seq != 0 || len(names) != 3 || names["tooltrail.text"] != "" {
		t.Errorf("at level arguments it has %v", names)
	}
}

type store map[string]string

func (s store) Payload(sha256 string) (string, error) { return s[sha256], nil }

func TestALargeValueBecomesAPayload(t *testing.T) {
	value := `["` + strings.Repeat("x", MaxInline) + `"]`
	text, line := chained("x", 0, telemetry.KeyResult.String(value), telemetry.KeyArguments.String(`{"a.payload":{"sha256":"00"}}`))
	r, _ := Parse(text)
	r.Store = store{line.Payloads[0].SHA256: string(line.Payloads[0].Value)}
	if whole, err := r.Whole(telemetry.KeyResult); whole != value || err != nil || len(text) > 1000 {
		t.Errorf("a line of %d bytes gave %d back (%v)", len(text), len(whole), err)
	}
	var references []Reference
	for reference := range r.Payloads {
		references = append(references, reference)
	}
	if len(references) != 1 || references[0].Preview != r.Inline(telemetry.KeyResult) || !strings.HasPrefix(references[0].Preview, `["xxx`) {
		t.Errorf("the references are %v", references)
	}
}

func TestADamagedEnvelopeIsRefused(t *testing.T) {
	text, _ := chained("tool.call.start", 1)
	for from, to := range map[string]string{
		`"severity":"`: `"severity":[`, `"event":"`: `"event":`, `"time":"2`: `"time":"`, `"span_id":"0`: `"span_id":"`, `{"time"`: `["time"`,
	} {
		if _, ok := Parse([]byte(strings.Replace(string(text), from, to, 1))); ok {
			t.Errorf("a line with %s was accepted", to)
		}
	}
}

func TestTheAssemblerJoinsRecordsOfAnyWriters(t *testing.T) {
	a := Assembler{KeepContext: true}
	by, under := telemetry.KeyWriter.String, func(span byte) attribute.KeyValue { return telemetry.KeyParentSpan.String(trace.SpanID{span}.String()) }
	var ended []string
	for _, r := range []*Record{
		parsed(t, telemetry.EventWriter, 0, by("a")),
		parsed(t, telemetry.EventCallStart, 1, by("a"), telemetry.KeyServer.String("files")),
		parsed(t, telemetry.EventCallStart, 2, by("b"), under(1), telemetry.KeyHooked.Bool(true)),
		parsed(t, telemetry.EventCommandStart, 3, by("b"), under(2)),
		parsed(t, telemetry.EventCommandEnd, 3, by("b")),
		parsed(t, telemetry.EventCallStart, 4, by("b"), under(2), telemetry.KeyArguments.String(`{"tooltrail.hooked":true}`)),
		parsed(t, telemetry.EventCallEnd, 2, by("b")),
		parsed(t, telemetry.EventCallEnd, 1, by("c")),
		parsed(t, telemetry.EventCallEnd, 5, by("c")),
	} {
		if call, _ := a.Add(r); call != nil && call.End.Exists() {
			ended = append(ended, fmt.Sprintf("%.2s %s-%s writer=%v within=%d relayed=%v", call.End.SpanID(),
				call.Start.Get(telemetry.KeyWriter), call.End.Get(telemetry.KeyWriter), call.Writer != nil, len(call.Within), call.Relayed))
		}
	}
	for call := range a.Open() {
		ended = append(ended, "open "+call.Start.SpanID()[:2])
	}
	want := `03 b-b writer=false within=0 relayed=false
02 b-b writer=false within=2 relayed=false
01 a-c writer=true within=0 relayed=true
05 -c writer=false within=0 relayed=false
open 04`
	if got := strings.Join(ended, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for span := range byte(2) {
		text, line := chained("tool.call.end", span, telemetry.KeyResult.String(`{"a":["\\\"",1.5]}`))
		f.Add(text)
		f.Add(line.AppendCopy(nil, telemetry.Metadata))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		text := strings.ToValidUTF8(string(line[:min(len(line), 1000)]), "?")
		written, _ := chained("x", 1, telemetry.KeyText.String(text))
		if r, ok := Parse(written); !ok || r.Get(telemetry.KeyText) != text {
			t.Errorf("%q was written as %q", text, written)
		}
		r, ok := Parse(line)
		if !ok {
			return
		}
		_, _ = r.Whole(telemetry.KeyResult)
		for range r.Payloads {
		}
		a := Assembler{KeepContext: true}
		a.Add(&r)
		if len(r.Stamp()) != len(TimeLayout) || len(r.SpanID())*2 != len(r.TraceID()) || (r.Seq == 0) != (r.Hash() == "") {
			t.Errorf("the envelope of %q was misread", line)
		}
		if reduced := r.Reduced(telemetry.Full); json.Valid(line) && !json.Valid(reduced) && r.Time().Year() > 1 && !strings.ContainsAny(r.TraceID()+r.SpanID(), `"\`) {
			t.Errorf("%q became %q", line, reduced)
		}
	})
}

// Whatever a line holds, erasing it changes neither its hash nor its facts, and leaves no content.
func FuzzErasing(f *testing.F) {
	line, _ := chained("x", 1, telemetry.KeyUser.String("ann"), telemetry.KeyText.String("LEAK"))
	r, _ := Parse(line)
	if erased := r.Erase(false); erased == nil || bytes.Contains(erased, []byte("LEAK")) {
		f.Fatalf("the sample became %q", erased)
	}
	f.Add(line, false)
	f.Add(r.Erase(false), true)
	f.Fuzz(func(t *testing.T, line []byte, who bool) {
		r, _ := Parse(line)
		if r.Seq == 0 || r.IsFormat1() || r.Erase(who) == nil {
			return
		}
		erased, chainer := r.Erase(who), NewChainer()
		before, _ := chainer.Hash(&Genesis, line)
		after, computed := chainer.Hash(&Genesis, erased)
		_, end := parseLink(erased)
		_, body := cutLast(erased[:end], sealMember)
		if p, _ := split(body); !computed || before != after || !p.content.erased || len(p.content.text) > 0 || who && len(p.who.text) > 0 {
			t.Errorf("%q became %q", line, erased)
		}
	})
}
