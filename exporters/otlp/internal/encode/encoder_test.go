package encode

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/otlptest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestValues(t *testing.T) {
	var many []string
	for i := range maxMembers + 1 {
		many = append(many, fmt.Sprintf(`"k%d":1`, i))
	}
	cases := map[string]any{
		`"a\n\"\u00e9"`: "a\n\"é", `-7`: int64(-7), `0.25`: 0.25, `0.30000000000000004`: 0.30000000000000004, `true`: true, `null`: nil,
		`{"a":[1,{"b":null}],"c":{}}`:          map[string]any{"a": []any{int64(1), map[string]any{"b": nil}}, "c": map[string]any{}},
		`["` + strings.Repeat("x", 300) + `"]`: []any{strings.Repeat("x", 300)},
	}
	for _, asText := range []string{
		`{"id":12345678901234567890}`, `[3.14159265358979323846]`, `[1e999]`, `{"a":1,"a":2}`, `{"":1}`, `{"a":`, `["\ud800"]`,
		"{" + strings.Join(many, ",") + "}", strings.Repeat("[", 100) + strings.Repeat("]", 100),
	} {
		cases[asText] = asText
	}
	var encoder valueEncoder
	for input, want := range cases {
		var value commonpb.AnyValue
		if err := proto.Unmarshal(encoder.append(nil, []byte(input)), &value); err != nil || !reflect.DeepEqual(otlptest.Value(&value), want) {
			t.Errorf("%s became %#v (%v), want %#v", input, otlptest.Value(&value), err, want)
		}
	}
}

// However a line is damaged, the request must decode, or it would take the batch with it.
func FuzzLine(f *testing.F) {
	const head = `{"time":"2027-01-01T10:00:00.123456Z","event":"tool.call.`
	const ids = `","severity":"INFO","trace_id":"0af7651916cd43dd8448eb211c80319c","span_id":"b7ad6b7169203331",`
	f.Add(head+`start`+ids+`"gen_ai.tool.call.arguments":{"a":["\\\"",1.5]},"seq":1}`, head+`end`+ids+`"error.type":"x","tooltrail.error.content":{"message":"m"}}`)
	f.Add(head+`start`+ids+`"a":"`+"\xff"+`"}`, head+`end`+ids+`"a":,"b"}`)
	f.Add(head+`start`+ids+`"a":"b"é}`, "")
	f.Fuzz(func(t *testing.T, first, second string) {
		e := &Encoder{Traced: true, Only: &Route{Level: telemetry.Full}, Spans: Batch{ValueLimit: 16}}
		for _, text := range []string{first, second, first} {
			e.Add([]byte(text))
		}
		e.Add([]byte(head + `start` + ids + `"gen_ai.tool.name":"the last one","seq":9}`))
		e.Abandon(e.Only)
		logs := bytes.Join(e.Logs.Request(e.Logs.Items), nil)
		if err := proto.Unmarshal(logs, new(logspb.LogsData)); err != nil || !bytes.Contains(logs, []byte("the last one")) {
			t.Errorf("got %q, %v", logs, err)
		}
		if err := proto.Unmarshal(bytes.Join(e.Spans.Request(e.Spans.Items), nil), new(tracepb.TracesData)); err != nil {
			t.Error(err)
		}
	})
}
