package transport

import (
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	colmetrics "go.opentelemetry.io/proto/slim/otlp/collector/metrics/v1"
	"google.golang.org/protobuf/proto"
)

const protobufType = "application/x-protobuf"

func readHTTP(response *http.Response, body []byte) (Receipt, *Failure) {
	code := response.StatusCode
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // a malformed type counts as none
	if code/100 == 2 {
		return readSuccess(mediaType, body)
	}
	if mediaType == protobufType {
		for message := range statusField(body, statusMessage) {
			body = message
		}
	}
	meaning := lookUp(httpAnswers, code)
	failure := &Failure{
		Verdict: meaning.verdict, Summary: "HTTP status " + strconv.Itoa(code) + meaning.advice,
		Text: string(body), After: retryAfter(response.Header.Get("Retry-After")), status: code,
	}
	if failure.Verdict == Refused && saysTooLarge(failure.Text) { // the OpenTelemetry Collector says so with status 400
		failure.Verdict = TooLarge
	}
	return Receipt{}, failure
}

// readSuccess treats a body as an acceptance only if it is an export response.
// The Collector sends that as protobuf. Loki, Prometheus and VictoriaLogs send
// nothing, which is the same in protobuf, and some services send it as JSON.
func readSuccess(mediaType string, body []byte) (Receipt, *Failure) {
	if mediaType == "text/html" { // a login page, or a captive portal
		return Receipt{}, &Failure{Summary: "a web page, so it is not a collector"}
	}
	receipt, ok := readResponse(body, strings.HasSuffix(mediaType, "protobuf"))
	if !ok {
		receipt, ok = readJSONResponse(body)
	}
	if !ok {
		return Receipt{}, &Failure{Summary: "something that is not OTLP, so it is not a collector, or wants a credential"}
	}
	return receipt, nil
}

// readResponse decodes any signal's response with the type for metrics, since all
// three are alike. Short text is often valid protobuf, so unknown fields are
// accepted only if the body is labelled as protobuf.
func readResponse(body []byte, labelled bool) (_ Receipt, ok bool) {
	var response colmetrics.ExportMetricsServiceResponse
	err := proto.Unmarshal(body, &response)
	partial := response.GetPartialSuccess()
	receipt := Receipt{Rejected: int(min(uint64(partial.GetRejectedDataPoints()), 1<<30)), Text: partial.GetErrorMessage()}
	// A collector may have cut its message within a character. The count comes before
	// the message, so it has been decoded all the same.
	if err != nil {
		return receipt, labelled && receipt.Rejected > 0
	}
	return receipt, labelled || len(response.ProtoReflect().GetUnknown())+len(partial.ProtoReflect().GetUnknown()) == 0
}

// readJSONResponse refuses members that it does not know, since an error
// message or any other object would otherwise pass for an empty response.
func readJSONResponse(body []byte) (_ Receipt, ok bool) {
	var response *struct {
		PartialSuccess struct {
			// Protobuf's JSON has a 64-bit number as a number or as a string.
			Records jsontext.Value `json:"rejectedLogRecords"`
			Spans   jsontext.Value `json:"rejectedSpans"`
			Points  jsontext.Value `json:"rejectedDataPoints"`
			Message string         `json:"errorMessage"`
		} `json:"partialSuccess"`
	}
	err := json.Unmarshal(body, &response, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))
	if err != nil || response == nil {
		return Receipt{}, false
	}
	partial := response.PartialSuccess
	receipt := Receipt{Text: partial.Message}
	for _, value := range []jsontext.Value{partial.Records, partial.Spans, partial.Points} {
		count, _ := strconv.ParseUint(strings.Trim(string(value), `"`), 10, 28) // 0 if it is missing
		receipt.Rejected += int(count)
	}
	return receipt, true
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
