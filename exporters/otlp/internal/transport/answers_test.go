package transport

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

func encoded(t *testing.T, message proto.Message) string {
	data, err := proto.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestHTTPStatuses(t *testing.T) {
	for want, statuses := range map[Verdict][]int{
		Unavailable: {301, 307, 401, 402, 407, 429, 502, 503, 504, 505, 507, 511, 520, 522, 524, 599},
		TimedOut:    {408},
		TooLarge:    {413},
		Refused:     {400, 403, 406, 409, 415, 422, 451, 500},
		Unserved:    {404, 405, 501},
	} {
		for _, code := range statuses {
			// A proxy can answer a gRPC request in the same way.
			for _, read := range []func(*http.Response, []byte) (Receipt, *Failure){readHTTP, readGRPC} {
				if _, failure := read(&http.Response{StatusCode: code}, nil); failure == nil || failure.Verdict != want {
					t.Errorf("status %d gives %#v, want the verdict %d", code, failure, want)
				}
			}
		}
	}
	if _, failure := readHTTP(&http.Response{StatusCode: http.StatusBadRequest}, []byte("http: request body too large")); failure.Verdict != TooLarge {
		t.Errorf("the Collector's answer to a large request gives %#v", failure)
	}
}

func TestARefusalsDetailsAreNotDecoded(t *testing.T) {
	body := []byte(encoded(t, status.New(codes.InvalidArgument, "too old").Proto()) + strings.Repeat("\x1a\x00", 100_000))
	response := &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{"Content-Type": {protobufType}}}
	allocations := testing.AllocsPerRun(1, func() {
		if _, failure := readHTTP(response, body); failure.Text != "too old" {
			t.Errorf("got %.40q", failure.Text)
		}
		retryDelay(base64.StdEncoding.EncodeToString(body))
	})
	if allocations > 1000 {
		t.Errorf("%v allocations", allocations)
	}
}

func readStatus(code codes.Code, header http.Header) *Failure {
	header.Set("Grpc-Status", strconv.Itoa(int(code)))
	_, failure := readGRPC(&http.Response{StatusCode: http.StatusOK, Trailer: header}, nil)
	return failure
}

func TestGRPCStatuses(t *testing.T) {
	for want, statuses := range map[Verdict][]codes.Code{
		Unavailable: {codes.Canceled, codes.ResourceExhausted, codes.Aborted, codes.OutOfRange, codes.Unavailable, codes.DataLoss, codes.Unauthenticated, 99},
		TimedOut:    {codes.DeadlineExceeded},
		Refused:     {codes.Unknown, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied, codes.FailedPrecondition, codes.Internal},
		Unserved:    {codes.Unimplemented},
	} {
		for _, code := range statuses {
			if failure := readStatus(code, http.Header{}); failure == nil || failure.Verdict != want {
				t.Errorf("%v gives %#v, want the verdict %d", code, failure, want)
			}
		}
	}
	if failure := readStatus(codes.OK, http.Header{}); failure != nil {
		t.Error(failure)
	}
	if _, failure := readGRPC(&http.Response{StatusCode: http.StatusOK}, nil); failure == nil {
		t.Error("an answer without a gRPC status is an acceptance")
	}
}

func TestExhaustionIsTooLargeUnlessItAsksForAPause(t *testing.T) {
	header := http.Header{"Grpc-Message": {"received message larger than max"}}
	if failure := readStatus(codes.ResourceExhausted, header); failure.Verdict != TooLarge {
		t.Errorf("the failure is %#v", failure)
	}
	paused, _ := status.New(codes.ResourceExhausted, "").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)})
	header.Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString([]byte(encoded(t, paused.Proto()))))
	if failure := readStatus(codes.ResourceExhausted, header); failure.Verdict != Unavailable || failure.After != time.Second {
		t.Errorf("the failure is %#v", failure)
	}
}

func TestOnlyAnExportResponseIsAnAcceptance(t *testing.T) {
	partial := encoded(t, &collogs.ExportLogsServiceResponse{PartialSuccess: &collogs.ExportLogsPartialSuccess{RejectedLogRecords: 3, ErrorMessage: "old"}})
	request := encoded(t, &collogs.ExportLogsServiceRequest{ResourceLogs: []*logspb.ResourceLogs{{SchemaUrl: "echoed"}}})
	const whole, some, none = "{0 }", "{3 old}", "not a collector"
	for name, test := range map[string]struct {
		status            int
		contentType, body string
		want              string
	}{
		"the Collector":        {200, protobufType, "\n\x00", whole},
		"Prometheus":           {200, "", "", whole},
		"Loki":                 {204, "", "", whole},
		"a queueing gateway":   {202, "application/json", "", whole},
		"protobuf's JSON":      {200, "application/json", `{}`, whole},
		"the Collector's JSON": {200, "application/json; charset=utf-8", `{"partialSuccess":{}}` + "\n", whole},
		"a later field":        {200, protobufType, "\x10\x01", whole},
		"partial":              {200, protobufType, partial, some},
		"partial, unlabelled":  {200, "application/octet-stream", partial, some},
		"partial, not UTF-8":   {200, protobufType, strings.Replace(partial, "old", "ol\xc3", 1), "{3 }"},
		"partial, in JSON":     {200, "application/json", `{"partialSuccess":{"rejectedLogRecords":"3","errorMessage":"old"}}`, some},
		"partial, by its name": {200, "application/json", `{"partial_success":{"rejected_spans":3,"error_message":"old"}}`, some},

		"an error in JSON":       {200, "application/json", `{"error":"unauthorized"}`, none},
		"mislabelled JSON":       {200, protobufType, `{"error":"unauthorized"}`, none},
		"other JSON":             {200, "application/json", `[]`, none},
		"null":                   {200, "application/json", `null`, none},
		"a development server":   {200, "text/plain", "Hello, world", none},
		"text that is protobuf":  {200, "text/plain", "hi", none},
		"OK":                     {201, "", "OK", none},
		"an echo":                {200, "application/octet-stream", request, none},
		"a page":                 {200, "text/html; charset=utf-8", "<html>", none},
		"an empty page":          {200, "TEXT/HTML", "", none},
		"a response that is cut": {200, protobufType, partial[:4], none},
	} {
		receipt, failure := readHTTP(&http.Response{StatusCode: test.status, Header: http.Header{"Content-Type": {test.contentType}}}, []byte(test.body))
		got := fmt.Sprint(receipt)
		if failure != nil && failure.Verdict == Unavailable {
			got = failure.Summary
		}
		if !strings.Contains(got, test.want) || (failure != nil) != (test.want == none) {
			t.Errorf("%s gives %s, want %s", name, got, test.want)
		}
	}
}

func TestProbeKnowsLokisAnswerToNothing(t *testing.T) {
	for code, takes := range map[int]bool{204: true, 422: true, 400: false, 404: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
		address, _ := url.Parse(server.URL)
		client := &Client{Signal: "logs", URL: address, Timeout: time.Minute}
		if failure := client.Probe(t.Context()); (failure == nil) != takes {
			t.Errorf("status %d gives %v", code, failure)
		}
		server.Close()
	}
}
