package relay

import (
	"net/http"

	"github.com/tooltrail/tooltrail/telemetry"
)

// explain says why the exchange with the server broke off.
func (p *passThrough) explain(err error) (status int, _ refusal, _ telemetry.Result) {
	switch {
	case p.timedOut():
		return http.StatusOK, p.Relay.tookTooLong(), telemetry.Result{Outcome: telemetry.Timeout}
	case p.lifetime().Err() != nil:
		return http.StatusServiceUnavailable, refusal{CodeInterrupted, shuttingDown}, telemetry.Result{Outcome: telemetry.Interrupted}
	case p.ctx.Err() != nil && p.isStateless():
		return http.StatusOK, disconnected, telemetry.Result{Outcome: telemetry.Cancelled}
	case err == nil:
		return http.StatusOK, streamEnded, telemetry.Result{Outcome: telemetry.Interrupted}
	}
	why, result := p.endpoint.unreachable(err)
	return http.StatusBadGateway, why, result
}

// failOpen ends the requests that still lack a reply, and returns all errors that the client is owed.
func (p *passThrough) failOpen(why refusal, result telemetry.Result) []frame {
	p.c.fail(p.requests, why, result)
	if p.timedOut() {
		return p.c.owed(p.deadline.requests)
	}
	return p.c.owed(p.requests)
}

// answerInstead gives the client tooltrail's error as the whole response.
func (p *passThrough) answerInstead(status int, why refusal, result telemetry.Result) {
	var replies [][]byte
	for _, f := range p.failOpen(why, result) {
		replies = append(replies, f.data)
	}
	switch {
	case len(p.requests) == 0 && p.r.Method == http.MethodPost:
		p.reject(status, why)
	case len(replies) == 0:
		p.refuse(status, why)
	case p.r.Method == http.MethodGet:
		p.startEvents()
		for _, reply := range replies {
			_ = writeMessage(p.w, reply) // the client may be gone
		}
	case p.isBatch:
		p.writeJSON(status, jsonArray(replies))
	default:
		p.writeJSON(status, replies[0])
	}
}
