package upstream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/upstream/login"
)

// maxErrorBody is the most of an error page that is recorded.
const maxErrorBody = 1 << 20

// HoldsMessages reports whether a response's body is JSON-RPC to pass on. With
// an error status it is so only if it answers a request.
func (e *Endpoint) HoldsMessages(response *http.Response, body []byte) bool {
	if mcphttp.MediaType(response.Header) != mcphttp.TypeJSON || len(body) == 0 || e.WantsCredential(response) {
		return false
	}
	if response.StatusCode/100 == 2 {
		return true
	}
	frame, err := jsonrpc.Scan(body)
	if err != nil {
		return false
	}
	m := &frame.Messages[0]
	return m.Flaw == "" && m.IsReply() && m.ID != nil && string(m.ID) != "null"
}

// WantsCredential reports whether the client is to be told that tooltrail lacks a good credential.
func (e *Endpoint) WantsCredential(response *http.Response) bool {
	return e.LoginAdvice != "" && login.IsChallenge(response)
}

// credentialAdvice says how to get the credential that a response asks for, or is "" if it asks for none.
func (e *Endpoint) credentialAdvice(response *http.Response) string {
	if !e.WantsCredential(response) {
		return ""
	}
	own := http.Header{}
	e.addCredentials(own)
	switch challenge := response.Header.Values("Www-Authenticate"); {
	case own.Get("Authorization") != "": // It wins over a login.
		return "; it refuses the credential that --header or the URL gives"
	case login.NamesMetadata(challenge):
		return "; " + e.LoginAdvice + " (or give a credential with --header)"
	case login.TakesOnlyTokens(challenge):
		return "; " + login.ErrOnlyTokens.Error()
	}
	// A server need not name its metadata, so a login may still work.
	return "; give a credential with --header, unless the server uses OAuth: " + e.LoginAdvice
}

// IsEventStream reports whether a response is a stream of events.
func IsEventStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && mcphttp.MediaType(response.Header) == mcphttp.TypeEvents
}

// Unreachable explains a request that got no response.
func (e *Endpoint) Unreachable(err error) (relay.Refusal, telemetry.Result) {
	if errors.Is(err, login.ErrRenewal) {
		why := relay.Interrupted("the request was not sent: " + login.ErrRenewal.Error())
		why.Advice = "; try again, and if that fails too, " + e.LoginAdvice
		return why, telemetry.Result{Outcome: telemetry.Interrupted, Content: jsonrpc.Quote(err.Error())}
	}
	if errors.Is(err, errRedirected) || errors.Is(err, errRedirectLoop) {
		return relay.Refusal{Code: relay.CodeBadReply, Reason: err.Error()}, telemetry.Result{Outcome: telemetry.Error}
	}
	// Any other error may quote what the server sent, which a reason must not.
	cause := "the connection failed"
	var network *net.OpError
	if errors.As(err, &network) {
		cause = network.Error()
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		cause = "its TLS certificate is not trusted"
	}
	return relay.Interrupted(fmt.Sprintf("the server at %s did not answer: %s", e.URL.Host, cause)),
		telemetry.Result{Outcome: telemetry.Interrupted, Content: jsonrpc.Quote(err.Error())}
}

// BadResponse explains a response that holds no reply. Its body goes only into the record.
func (e *Endpoint) BadResponse(response *http.Response, body []byte) (relay.Refusal, telemetry.Result) {
	status := response.StatusCode
	reason := fmt.Sprintf("the server at %s answered HTTP %d %s", e.URL.Host, status, http.StatusText(status))
	if mcphttp.MediaType(response.Header) == "text/html" {
		reason += " with a web page"
	} else {
		reason += " with no MCP reply"
	}
	advice := e.credentialAdvice(response)
	switch {
	case advice != "":
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		reason += "; check the credential, which --header or tooltrail login gives"
	case status == http.StatusOK || status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		reason += "; check that --url is its MCP endpoint"
	}
	result := telemetry.Result{Outcome: telemetry.Error, HTTPStatus: status}
	if 0 < len(body) && len(body) <= maxErrorBody {
		result.Content = jsonrpc.Quote(string(body))
	}
	return relay.Refusal{Code: relay.CodeBadReply, Reason: reason, Advice: advice}, result
}

// StreamEnded explains an event stream that ended without a reply.
var StreamEnded = relay.Interrupted("the server's stream ended before the reply")
