package relay

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tooltrail/tooltrail/telemetry"
)

// observe gives the rig the SDK's own providers, and returns its spans and the series of its durations.
func (r *rig) observe() (spans *tracetest.SpanRecorder, series func() []attribute.Set) {
	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	var err error
	if r.Recorder, err = telemetry.NewRecorder(telemetry.Config{
		Logs:    sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewSimpleProcessor(r.Trail))),
		Traces:  sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		Metrics: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
	}); err != nil {
		r.t.Fatal(err)
	}
	return spans, func() (sets []attribute.Set) {
		var collected metricdata.ResourceMetrics
		equal(r.t, reader.Collect(r.t.Context(), &collected), nil)
		for _, m := range collected.ScopeMetrics[0].Metrics {
			if m.Name == "mcp.server.operation.duration" {
				for _, point := range m.Data.(metricdata.Histogram[float64]).DataPoints {
					sets = append(sets, point.Attributes)
				}
			}
		}
		return sets
	}
}

func verdictOf(set attribute.Set) string {
	outcome, _ := set.Value(telemetry.KeyOutcome)
	errorType, _ := set.Value(telemetry.KeyErrorType)
	return outcome.AsString() + "/" + errorType.AsString()
}

func TestRecordSpanAndMetricAgreeOnFiveOutcomes(t *testing.T) {
	r := newRig(t, endpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		switch w.Header().Set("Content-Type", typeJSON); text(member(body, "params", "name")) {
		case "works":
			fmt.Fprint(w, reply("1", `{}`))
		case "fails":
			fmt.Fprint(w, reply("1", `{"isError":true}`))
		case "errs":
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"broken"}}`)
		case "forbidden":
			w.WriteHeader(http.StatusForbidden)
		default:
			panic(http.ErrAbortHandler)
		}
	})))
	spans, series := r.observe()
	url := r.listen()
	for _, tool := range []string{"works", "fails", "errs", "forbidden", "crashes"} {
		fetch(t, url, call("1", tool))
	}
	var inRecords, inSpans, inSeries []string
	for _, end := range r.await("tool.call.end", 5) {
		inRecords = append(inRecords, end["tooltrail.outcome"]+"/"+end["error.type"])
	}
	for _, span := range spans.Ended() {
		inSpans = append(inSpans, verdictOf(attribute.NewSet(span.Attributes()...)))
	}
	for _, set := range series() {
		inSeries = append(inSeries, verdictOf(set))
	}
	for _, got := range [][]string{inRecords, inSpans, inSeries} {
		slices.Sort(got)
		equal(t, strings.Join(got, " "), "error/-32603 error/403 error/tool_error interrupted/-31004 ok/")
	}
}

func TestInventedNamesMakeNoEndlessSeries(t *testing.T) {
	names := scaled(1500, 10_000)
	var series func() []attribute.Set
	r, client, server := converse(t, func(r *rig) { _, series = r.observe() })
	for n := range names {
		id := strconv.Itoa(n)
		request := []string{call(id, "tool"+id), ask(id, "method"+id, "{}"), ask(id, methodRead, `{"uri":"file:///`+id+`"}`)}[n%3]
		for _, each := range []string{request, call(id, "other"+id)} {
			client.pass(server, each)
			server.pass(client, reply(id, "{}")) // a server that answers to anything is the hard case
		}
	}
	if count := len(series()); count < 100 || count > 1000 {
		t.Fatalf("%d series", count)
	}
	ends := r.records("tool.call.end")
	equal(t, ends[len(ends)-1]["gen_ai.tool.name"], "other"+strconv.Itoa(names-1))
}

func TestMethodsAndRevisionsInSeriesAreCapped(t *testing.T) {
	var series func() []attribute.Set
	_, client, server := converse(t, func(r *rig) { _, series = r.observe() })
	for n := range 100 {
		id := strconv.Itoa(n)
		client.pass(server, ask(id, "method"+id, `{"_meta":{"`+metaPrefix+`protocolVersion":"v`+id+`"}}`))
		server.pass(client, reply(id, "{}"))
	}
	for key, limit := range map[attribute.Key]int{"mcp.method.name": 64, "mcp.protocol.version": 16} {
		values := map[string]bool{}
		for _, set := range series() {
			if value, ok := set.Value(key); ok {
				values[value.AsString()] = true
			}
		}
		equal(t, fmt.Sprint(key, len(values), values["_OTHER"]), fmt.Sprint(key, limit+1, true))
	}
}

func TestEveryRequestAboutAResourceNamesIt(t *testing.T) {
	r, client, server := converse(t)
	for n, method := range []string{methodRead, "resources/subscribe", "resources/unsubscribe"} {
		client.pass(server, ask(strconv.Itoa(n), method, `{"uri":"file:///notes"}`))
		equal(t, r.await("request.start", n+1)[n]["mcp.resource.uri"], "file:///notes")
	}
}
