package transport

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// maxRetryAfter bounds how long a collector can ask to be left alone.
const maxRetryAfter = time.Hour

// A Verdict is what a failure says about the data. No verdict alone is a reason to
// give data up, since proxies and broken collectors use every status.
type Verdict int

const (
	// Unavailable says nothing of the data: an outage, a wrong address or a wrong credential.
	Unavailable Verdict = iota
	// TimedOut is the same, but a smaller request may get through.
	TimedOut
	// TooLarge asks for the data in parts.
	TooLarge
	// Refused may be about something in the data, or may be the answer to everything.
	Refused
	// Unserved may mean that nothing there takes this signal.
	Unserved
)

// A Failure is a request that the collector did not accept.
type Failure struct {
	Verdict Verdict
	// Summary is in tooltrail's own words, and so is metadata.
	Summary string
	// Text is the collector's explanation, which may quote records.
	Text string
	// After is how long the collector wants to be left alone.
	After time.Duration

	status int // of HTTP, or 0
}

func (f *Failure) Error() string { return f.Summary }

// A Receipt is a collector's acceptance, which may leave out some of the items.
type Receipt struct {
	Rejected int
	Text     string
}

// An answer gives the meaning of the status codes from first to last.
type answer struct {
	first, last int
	verdict     Verdict
	advice      string
}

const checkCredential = ": check the credential in the OTLP headers"

// In these tables the first row that fits counts, and a code with none is Unavailable.
var (
	httpAnswers = []answer{
		{300, 399, Unavailable, ": redirects are not followed, so set the final address"},
		{http.StatusUnauthorized, http.StatusPaymentRequired, Unavailable, checkCredential},
		{http.StatusForbidden, http.StatusForbidden, Refused, checkCredential}, // a firewall may also refuse a record's content
		{http.StatusNotFound, http.StatusMethodNotAllowed, Unserved, ""},
		{http.StatusProxyAuthRequired, http.StatusProxyAuthRequired, Unavailable, ": check the proxy's credential"},
		{http.StatusRequestTimeout, http.StatusRequestTimeout, TimedOut, ""},
		{http.StatusRequestEntityTooLarge, http.StatusRequestEntityTooLarge, TooLarge, ""},
		{http.StatusTooManyRequests, http.StatusTooManyRequests, Unavailable, ""},
		{400, http.StatusInternalServerError, Refused, ""},
		{http.StatusNotImplemented, http.StatusNotImplemented, Unserved, ""},
	}
	grpcAnswers = []answer{
		{grpcUnknown, grpcInvalidArgument, Refused, ""},
		{grpcDeadlineExceeded, grpcDeadlineExceeded, TimedOut, ""},
		{grpcNotFound, grpcAlreadyExists, Refused, ""},
		{grpcPermissionDenied, grpcPermissionDenied, Refused, checkCredential},
		{grpcFailedPrecondition, grpcFailedPrecondition, Refused, ""},
		{grpcUnimplemented, grpcUnimplemented, Unserved, ""},
		{grpcInternal, grpcInternal, Refused, ""},
		{grpcUnauthenticated, grpcUnauthenticated, Unavailable, checkCredential},
	}
)

func lookUp(answers []answer, code int) answer {
	for _, a := range answers {
		if a.first <= code && code <= a.last {
			return a
		}
	}
	return answer{verdict: Unavailable}
}

// saysTooLarge reads the text of an answer whose status has several meanings.
func saysTooLarge(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"too large", "larger than max", "exceeds maximum size"},
		func(phrase string) bool { return strings.Contains(text, phrase) })
}
