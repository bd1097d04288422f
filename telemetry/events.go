package telemetry

import (
	"maps"
	"slices"

	"go.opentelemetry.io/otel/log"
)

// Event names.
const (
	EventCallStart    = "tool.call.start"
	EventCallEnd      = "tool.call.end"
	EventCallLate     = "tool.call.late"
	EventRequestStart = "request.start"
	EventRequestEnd   = "request.end"
	EventTaskEnd      = "task.end"
	EventTurnStart    = "turn.start"
	EventTurnEnd      = "turn.end"

	EventWriter         = "writer"
	EventListenStart    = "listen.start"
	EventSessionStart   = "session.start"
	EventSessionEnd     = "session.end"
	EventServerStart    = "server.start"
	EventServerExit     = "server.exit"
	EventServerStderr   = "server.stderr"
	EventToolsChanged   = "tools.changed"
	EventMessageInvalid = "message.invalid"
	EventRefusedFlood   = "refused.flood"
	EventReplyUnpaired  = "reply.unpaired"
	EventPolicyLoaded   = "policy.loaded"
	EventPolicyRejected = "policy.rejected"
	EventAuthSuccess    = "auth.success"
	EventUserRemoved    = "user.removed"
	EventAuthFailure    = "auth.failure"

	EventCommandStart       = "command.start"
	EventCommandEnd         = "command.end"
	EventFileWritten        = "file.written"
	EventJobStarted         = "job.started"
	EventJobEnded           = "job.ended"
	EventLinkCreated        = "link.created"
	EventLinkDownloaded     = "link.downloaded"
	EventLinkRevoked        = "link.revoked"
	EventLinkExpired        = "link.expired"
	EventWorkerInvited      = "worker.invited"
	EventWorkerRegistered   = "worker.registered"
	EventWorkerConnected    = "worker.connected"
	EventWorkerDisconnected = "worker.disconnected"
	EventWorkerRevoked      = "worker.revoked"

	EventTrailPruned    = "trail.pruned"
	EventPayloadsPruned = "trail.pruned.payloads"
	EventTrailSealed    = "trail.sealed"
	EventTrailErased    = "trail.erased"
	EventTrailRepaired  = "trail.repaired"
	EventTrailGap       = "trail.gap"
	EventDiagnostic     = "diagnostic"
)

// Severity is that of an event's records, unless a call's outcome raises it.
func Severity(event string) log.Severity {
	switch event {
	case EventCallLate, EventMessageInvalid, EventRefusedFlood, EventReplyUnpaired, EventPolicyRejected, EventAuthFailure,
		EventTrailRepaired, EventTrailGap, EventTrailErased, EventDiagnostic:
		return log.SeverityWarn
	}
	return log.SeverityInfo
}

// Outcome says how a call ended.
type Outcome string

// The outcomes. Running and Waiting are never written: readers give them to a call with no end
// record while its writer lives, Waiting if its client has asked for approval. Once the writer is
// gone, such a call reads as Unknown.
const (
	OK            Outcome = "ok"
	Error         Outcome = "error"
	Denied        Outcome = "denied"
	Declined      Outcome = "declined"
	Timeout       Outcome = "timeout"
	Cancelled     Outcome = "cancelled"
	Interrupted   Outcome = "interrupted"
	InputRequired Outcome = "input_required"
	Task          Outcome = "task"
	Unknown       Outcome = "unknown"
	Running       Outcome = "running"
	Waiting       Outcome = "waiting"
)

// Open reports whether the call is still to end.
func (o Outcome) Open() bool { return o == Running || o == Waiting }

// Failed reports whether the call ended without doing what was asked.
func (o Outcome) Failed() bool {
	return o == Error || o == Denied || o == Timeout || o == Interrupted
}

func (o Outcome) severity() log.Severity {
	if o.Failed() {
		return log.SeverityWarn
	}
	return log.SeverityInfo
}

// An Action says what kind of thing a tool does, whatever it is called.
type Action string

// The actions.
const (
	ActionShell  Action = "shell"
	ActionRead   Action = "read"
	ActionWrite  Action = "write"
	ActionSearch Action = "search"
	ActionFetch  Action = "fetch"
	ActionAgent  Action = "agent"
	ActionOther  Action = "other"
)

// Keys lists the names of all attributes, sorted.
func Keys() []string {
	var names []string
	for key := range maps.Keys(keys) {
		names = append(names, string(key))
	}
	slices.Sort(names)
	return names
}
