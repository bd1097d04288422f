package telemetry

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/trace"
)

// CodeUnrecorded is the JSON-RPC error code for a request that is refused
// because its start record could not be written.
const CodeUnrecorded = -31002

// Request is a JSON-RPC request about to be passed on. Its byte slices must be
// valid JSON or empty, and are not kept unless larger than BorrowAbove.
type Request struct {
	Peer       Peer
	Method     string
	Name       string // the tool's or prompt's name, or the resource's URI
	ID         string // empty for a call sent as a notification
	FromServer bool   // the server asks the client

	Arguments      []byte // a tool call's arguments, or any other request's params
	InputResponses []byte // a tool call's answers to an input_required result
	Task           string // the task that the request concerns

	// Traceparent and Tracestate are from params._meta. They name the parent,
	// and a span in the context becomes a link. Without them, it is the parent.
	Traceparent, Tracestate string

	Listed   bool // the server has listed this tool
	ReadOnly bool // and marked it read-only
	Local    bool // the server runs in this process: see Recorder.Enter

	Decision Decision
}

// Decision says whether a request may go on, and why.
type Decision struct {
	Deny      bool
	WouldDeny bool // a policy that only observes would have denied it
	// All of these are metadata, so none may quote the request.
	Reason, Rule, Source, PolicyHash string
}

// Result is how a request ended. Content is treated as Request's slices are.
type Result struct {
	Outcome    Outcome
	Content    []byte // the result, or the JSON-RPC error object
	Code       int64  // the JSON-RPC error code, or 0
	HTTPStatus int    // the server's HTTP status, if that was the failure
	Reason     string // tooltrail's own words, if tooltrail ended the call
	Task       string // the task that the result starts or concerns
}

// A Call is a request that has started.
type Call struct {
	recorder *Recorder
	ctx      context.Context // holds span
	span     trace.Span
	labels   *Labels
	id       string
	task     string
	listed   bool
	started  time.Time
	local    *localCall

	parentUnsampled bool
}

// Start begins a request's span and adds its start record.
func (b *Batch) Start(ctx context.Context, req *Request) *Call {
	r := b.recorder
	about := subject{Peer: req.Peer, method: req.Method, name: req.Name, readOnly: req.ReadOnly, fromServer: req.FromServer}
	if strings.HasPrefix(req.Method, "resources/") && req.Name != "" {
		about.name = ""
		b.addMasked([]attribute.KeyValue{KeyResourceURI.String(req.Name)})
	}
	c := &Call{recorder: r, labels: b.labelsFor(about), task: req.Task, listed: req.Listed, started: time.Now()}
	c.id = r.name(req.ID, &b.found)
	b.addIfSet(KeyRequestID, c.id)
	b.addDecision(req.Decision)
	event := EventRequestStart
	if c.isTool() {
		event = EventCallStart
		b.add(KeyArgumentsSize.Int(len(req.Arguments)))
		b.addContent(KeyArguments, req.Arguments, "")
		b.addContent(KeyInputResponses, req.InputResponses, "")
	} else if c.keepsContent() {
		b.addContent(KeyParams, req.Arguments, req.Task)
	}
	b.addTask(req.Task)
	b.startCallSpan(ctx, c, req)
	if req.Local {
		c.local = new(localCall)
		r.local.Store(c.span.SpanContext().SpanID(), c)
	}
	r.metrics.callStarted(c)
	b.emit(c.ctx, c.labels, event, log.SeverityInfo, c.started)
	return c
}

func (b *Batch) addDecision(d Decision) {
	if d.Deny {
		b.add(KeyDecision.String("deny"))
	} else {
		b.add(KeyDecision.String("allow"))
	}
	if d == (Decision{}) {
		return
	}
	if d.WouldDeny {
		b.add(KeyWouldDeny.Bool(true))
	}
	b.addIfSet(KeyReason, d.Reason)
	b.addIfSet(KeyRule, d.Rule)
	b.addIfSet(KeyRuleSource, d.Source)
	b.addIfSet(KeyPolicyHash, d.PolicyHash)
}

func (b *Batch) addTask(id string) {
	if id != "" {
		b.add(KeyTask.String(b.recorder.config.Masker.Fingerprint(id)))
	}
}

// End adds a call's end record and ends its span. Call it once.
func (b *Batch) End(c *Call, result *Result) {
	event := EventRequestEnd
	if c.isTool() {
		event = EventCallEnd
	}
	if c.local != nil {
		result = c.local.amend(b, *result)
		b.recorder.local.Delete(c.span.SpanContext().SpanID())
	}
	now := time.Now()
	errorType := b.addResult(c, result, now)
	b.endSpan(c.span, errorType, now)
	b.recorder.metrics.callEnded(c, result, errorType, now.Sub(c.started))
	b.emit(c.ctx, c.labels, event, resultSeverity(result.Outcome), now)
}

// After records what became of a call that has already ended: event is
// EventCallLate or EventTaskEnd.
func (b *Batch) After(c *Call, event string, result *Result) {
	now := time.Now()
	b.addResult(c, result, now)
	b.emit(c.ctx, c.labels, event, max(Severity(event), resultSeverity(result.Outcome)), now)
}

// Abandon ends a call that is refused because committing its start record
// failed with err. It gets an end record only if that start is in the trail.
func (c *Call) Abandon(err error) {
	r := c.recorder
	r.metrics.countRefused()
	if errors.Is(err, ErrNotSynced) {
		b := r.NewBatch()
		b.End(c, &Result{Outcome: Denied, Code: CodeUnrecorded, Reason: "the request was not run: " + err.Error()})
		_ = b.Commit() // the journal counts and reports a failure
		return
	}
	r.local.Delete(c.span.SpanContext().SpanID())
	r.metrics.callAbandoned(c)
	c.span.End()
}

func (b *Batch) addResult(c *Call, result *Result, now time.Time) (errorType string) {
	b.addIfSet(KeyRequestID, c.id)
	b.add(KeyOutcome.String(string(result.Outcome)), Duration(now.Sub(c.started)), KeyResultSize.Int(len(result.Content)))
	errorType = c.errorType(result)
	b.addIfSet(KeyErrorType, errorType)
	if result.Code != 0 {
		b.add(KeyStatusCode.String(strconv.FormatInt(result.Code, 10)))
	}
	if result.HTTPStatus != 0 {
		b.add(KeyHTTPStatus.Int(result.HTTPStatus))
	}
	if result.Reason != "" {
		b.addMasked([]attribute.KeyValue{KeyReason.String(result.Reason)})
	}
	task := cmp.Or(result.Task, c.task)
	b.addTask(task)
	switch {
	case result.Outcome.Failed():
		b.addContent(KeyErrorContent, result.Content, task)
	case !c.keepsContent():
	case c.isTool():
		b.addContent(KeyResult, result.Content, task)
	default:
		b.addContent(KeyRequestResult, result.Content, task)
	}
	return errorType
}

// Duration is the attribute for how long something took.
func Duration(d time.Duration) attribute.KeyValue {
	return KeyDuration.Float64(float64(d.Microseconds()) / 1000)
}

func resultSeverity(outcome Outcome) log.Severity {
	if outcome.Failed() {
		return log.SeverityWarn
	}
	return log.SeverityInfo
}

// errorType follows the MCP semantic conventions: it is set exactly when the
// span's status is an error.
func (c *Call) errorType(result *Result) string {
	switch {
	case !result.Outcome.Failed():
		return ""
	case result.Code != 0:
		if callersFault(result.Code) && !c.labels.subject.fromServer {
			return ""
		}
		return strconv.FormatInt(result.Code, 10)
	case result.HTTPStatus != 0:
		return strconv.Itoa(result.HTTPStatus)
	case result.Outcome == Error:
		return "tool_error"
	}
	return string(result.Outcome)
}

// callersFault lists the codes that a SERVER span does not count as errors.
func callersFault(code int64) bool {
	return code == -32700 || code == -32600 || code == -32601 || code == -32602 || code == -32002
}

func (c *Call) isTool() bool { return c.labels.subject.method == MethodCallTool }

// keepsContent is false for listings, which are large and the same each time.
func (c *Call) keepsContent() bool {
	return !strings.HasSuffix(c.labels.subject.method, "/list") && (c.local == nil || !c.local.withheld.Load())
}

// ID is the call's id, which is its span's.
func (c *Call) ID() string { return c.span.SpanContext().SpanID().String() }

// Peer says who made the call.
func (c *Call) Peer() Peer { return c.labels.subject.Peer }

// Traceparent names the call's span in W3C form. Where no spans are exported
// the caller's sampling stands, or the server would be told to drop its own.
func (c *Call) Traceparent() string { return c.traceparentOf(c.ctx) }

func (c *Call) traceparentOf(ctx context.Context) string {
	if c.recorder.config.Traces != nil || c.parentUnsampled {
		return Traceparent(ctx)
	}
	return Traceparent(trace.ContextWithSpanContext(ctx, trace.SpanContextFromContext(ctx).WithTraceFlags(trace.FlagsSampled)))
}
