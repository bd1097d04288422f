package relay

import (
	"net/http"

	"github.com/tooltrail/tooltrail/telemetry"
)

// explain says why the exchange with the server broke off.
func (p *passThrough) explain(err error) (status int, _ refusal, _ telemetry.Result) {
	switch {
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

// failOpen ends the requests that still lack a reply, and returns their errors.
func (p *passThrough) failOpen(why refusal, result telemetry.Result) []frame {
	replies := p.c.fail(p.requests, why, result)
	if timedOut := p.timedOut.Load(); timedOut != nil {
		replies = append(replies, *timedOut...)
	}
	return replies
}

// answerInstead gives the client tooltrail's error as the whole response.
func (p *passThrough) answerInstead(status int, why refusal, result telemetry.Result) {
	var replies [][]byte
	for _, f := range p.failOpen(why, result) {
		replies = append(replies, f.data)
	}
	if p.timedOut.Load() != nil {
		status = http.StatusOK
	}
	switch {
	case len(p.requests) == 0 && p.r.Method == http.MethodPost:
		p.reject(status, why)
	case len(replies) == 0:
		p.refuse(status, why)
	case p.isBatch:
		p.writeJSON(status, jsonArray(replies))
	default:
		p.writeJSON(status, replies[0])
	}
}

// timeOut ends the exchange with the errors of calls that passed --timeout.
func (p *passThrough) timeOut(replies []frame, cancellation frame) {
	p.timedOut.Store(&replies)
	p.abort()
	if !p.isStateless() {
		p.tell(cancellation.data)
	}
}
