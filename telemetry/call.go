package telemetry

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// CodeUnrecorded is the JSON-RPC error code for a request that is refused
// because its start record could not be written.
const CodeUnrecorded = -31002

// Request is a tool call or another request that is about to run. Its byte
// slices must be valid JSON or empty.
type Request struct {
	Peer Peer
	// Server is the server that is called, if that is not the Recorder's own.
	Server string
	// Method is the MCP method. It is empty for a call that an agent client's
	// hooks report.
	Method     string
	Name       string // the tool's or prompt's name, or the resource's URI
	ID         string // the JSON-RPC id; empty for a call sent as a notification
	CallID     string // the agent client's own id for the call
	FromServer bool   // the server asks the client

	Arguments      []byte // a tool call's arguments, or any other request's params
	InputResponses []byte // a tool call's answers to an input_required result
	Task           string // the task that the request concerns

	// Traceparent and Tracestate are from params._meta. They name the parent span, and a span in the
	// context becomes a link. Without them, the context's span is the parent.
	Traceparent, Tracestate string

	Listed   bool // the server has listed this tool
	ReadOnly bool // and marked it read-only
	Local    bool // the server runs in this process: see Recorder.Enter

	// What a tool call does, in the same terms for every tool, if that is known.
	Action    Action
	Paths     []string // the files and folders that it names, absolute and cleaned
	Command   string   // the command line that it gives to a shell
	Directory string   // where it runs, and where relative paths start
	Project   string   // the folder that the agent was started in, if Directory lies in that
	// Findings names the request's findings. See [Recorder.Judge].
	Findings []string
	judged   bool

	// Credential is that of this very request, which may differ from its session's first.
	Credential Credential
	Decision   Decision
	// Approved says that a hook had the client ask about this very call, which the client then made.
	Approved bool
	// Attributes are added to the start record, masked.
	Attributes []attribute.KeyValue
}

// IsToolCall reports whether the request calls a tool, over MCP or within an agent client.
func (req *Request) IsToolCall() bool {
	return req.Method == MethodCallTool || req.Method == "" && req.Name != ""
}

// Decision says whether a request may go on, and why.
type Decision struct {
	Deny      bool
	Ask       bool // it goes on only if the client's user agrees
	WouldDeny bool // a policy that only observes would have denied it
	// All of these are metadata, so none may quote the request.
	Reason, Rule, Source, PolicyHash string
}

// Result is how a request ended. Content must be valid JSON or empty.
type Result struct {
	Outcome    Outcome
	Content    []byte // the result, or the JSON-RPC error object
	Code       int64  // the JSON-RPC error code, or 0
	HTTPStatus int    // the server's HTTP status, if that was the failure
	Reason     string // tooltrail's own words, if tooltrail ended the call
	Task       string // the task that the result starts or concerns
	// Took is how long the call ran, if that is known better than by its records' times.
	Took time.Duration
	// Attributes are added to the end record, masked.
	Attributes []attribute.KeyValue
}

// A Call is a request that has started.
type Call struct {
	recorder *Recorder
	ctx      context.Context // holds the call's span
	labels   *labels
	id       string
	callID   string
	task     string
	listed   bool
	started  time.Time
	local    *localCall
	sources  Sources // nil for a call that shows no file

	directory string
	findings  callFindings

	parentUnsampled bool
}

// Start begins a request's span and adds its start record.
func (b *Batch) Start(ctx context.Context, req *Request) *Call {
	c := b.newCall(req, b.now())
	b.learn(c, nil)
	if req.namesResource() {
		b.addMasked(KeyResourceURI.String(req.Name))
	}
	b.addIDs(c)
	if id := req.Credential.ClientID; id != "" {
		b.addMasked(KeyOAuthClient.String(id))
	}
	b.addDecision(req.Decision)
	event := EventRequestStart
	if c.isTool() {
		event = EventCallStart
		b.addToolCall(req)
	} else if c.keepsContent() {
		b.addContent(KeyParams, req.Arguments, req.Task)
	}
	b.addTask(req.Task)
	b.addMasked(req.Attributes...)
	b.addStartFindings(c, req)
	if req.Decision.Deny {
		b.abridge()
	}

	parent := WithTraceparent(ctx, req.Traceparent, req.Tracestate)
	from := trace.SpanContextFromContext(parent)
	var links []trace.Link
	if ambient := trace.SpanContextFromContext(ctx); ambient.IsValid() && ambient.SpanID() != from.SpanID() {
		b.add(KeyLink.String(Traceparent(ctx)))
		links = []trace.Link{{SpanContext: ambient}}
	}
	c.parentUnsampled = from.IsValid() && !from.IsSampled()
	c.ctx = b.startSpan(parent, c.labels, event, c.started, links...)
	if req.Local {
		c.local = new(localCall)
		b.recorder.local.Store(c.spanID(), c)
	}
	b.meters().countActive(c, 1)
	return c
}

// Resume returns a call that another process has started, so that this one can end it. From req it
// takes who called what, the files concerned and the Findings. traceparent and started are what
// [Call.Traceparent] and [Call.Started] returned in that process.
func (b *Batch) Resume(req *Request, traceparent string, started time.Time) *Call {
	c := b.newCall(req, started)
	c.ctx = WithTraceparent(context.Background(), traceparent, "")
	c.findings.add(req.Findings...)
	b.meters().countActive(c, 1)
	return c
}

func (b *Batch) newCall(req *Request, started time.Time) *Call {
	r := b.recorder
	about := subject{Peer: req.Peer, server: req.Server, method: req.Method, name: req.Name, action: req.Action, isTool: req.IsToolCall(), readOnly: req.ReadOnly, fromServer: req.FromServer}
	if req.namesResource() {
		about.name = "" // a URI is content, and labels are metadata
	}
	c := &Call{
		recorder: r, labels: b.labelsFor(about), task: req.Task, listed: req.Listed, started: started, directory: req.Directory,
		id: r.name(req.ID, &b.found), callID: r.name(req.CallID, &b.found),
	}
	if r.config.Provenance != nil {
		c.sources = r.config.Provenance.OfCall(req)
	}
	return c
}

func (req *Request) namesResource() bool {
	return strings.HasPrefix(req.Method, "resources/") && req.Name != ""
}

func (b *Batch) addIDs(c *Call) {
	b.addIfSet(KeyRequestID, c.id)
	b.addIfSet(KeyCallID, c.callID)
}

func (b *Batch) addToolCall(req *Request) {
	b.add(KeyArgumentsSize.Int(len(req.Arguments)))
	b.addContent(KeyArguments, req.Arguments, "")
	b.addContent(KeyInputResponses, req.InputResponses, "")
	if len(req.Paths) > 0 {
		b.addMasked(KeyPaths.StringSlice(req.Paths))
	}
	if req.Command != "" {
		b.addMasked(KeyCommandLine.String(req.Command))
	}
}

func (b *Batch) addDecision(d Decision) {
	switch {
	case d.Deny:
		b.add(KeyDecision.String("deny"))
	case d.Ask:
		b.add(KeyDecision.String("ask"))
	default:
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
	if c.local != nil {
		result = c.local.amend(b, *result)
	}
	took := b.end(c, result)
	b.meters().callEnded(c, result, took)
}

func (b *Batch) end(c *Call, result *Result) (took time.Duration) {
	event := EventRequestEnd
	if c.isTool() {
		event = EventCallEnd
	}
	if c.local != nil {
		b.recorder.local.Delete(c.spanID())
	}
	now := b.now()
	took = cmp.Or(result.Took, max(now.Sub(c.started), 0))
	b.addResult(c, result, took)
	b.endSpan(c.ctx, c.labels, event, result.Outcome, now)
	return took
}

// After records what became of a call that has already ended: event is
// EventCallLate or EventTaskEnd.
func (b *Batch) After(c *Call, event string, result *Result) {
	now := b.now()
	b.addResult(c, result, max(now.Sub(c.started), 0))
	b.emit(c.ctx, c.labels, event, max(Severity(event), result.Outcome.severity()), now)
}

// Abandon ends a call that is refused because committing its start record
// failed with err. The journal gets an end record only if it has that start.
func (c *Call) Abandon(err error) {
	r := c.recorder
	r.meters.countRefused()
	refusal := &Result{Outcome: Denied, Code: CodeUnrecorded, Reason: "the request was not run: " + err.Error()}
	if errors.Is(err, ErrNotSynced) {
		b := r.NewBatch()
		b.End(c, refusal)
		_ = b.Commit() // the journal counts and reports a failure
		return
	}
	withoutJournal := &Batch{recorder: r, secrets: r.newScope()}
	withoutJournal.end(c, refusal)
	r.meters.countActive(c, -1)
}

func (b *Batch) addResult(c *Call, result *Result, took time.Duration) {
	b.learn(c, result.Content)
	b.addIDs(c)
	b.add(KeyOutcome.String(string(result.Outcome)), Duration(took), KeyResultSize.Int(len(result.Content)))
	b.addIfSet(KeyErrorType, c.errorType(result))
	if result.Code != 0 {
		b.add(KeyStatusCode.String(strconv.FormatInt(result.Code, 10)))
	}
	if result.HTTPStatus != 0 {
		b.add(KeyHTTPStatus.Int(result.HTTPStatus))
	}
	if result.Reason != "" {
		b.addMasked(KeyReason.String(result.Reason))
	}
	task := cmp.Or(result.Task, c.task)
	b.addTask(task)
	b.addMasked(result.Attributes...)
	switch {
	case result.Outcome.Failed():
		b.addContent(KeyErrorContent, result.Content, task)
	case !c.keepsContent():
	case c.isTool():
		b.addContent(KeyResult, result.Content, task)
	default:
		b.addContent(KeyRequestResult, result.Content, task)
	}
	b.addEndFindings(c, result)
}

// Duration is the attribute for how long something took.
func Duration(d time.Duration) attribute.KeyValue {
	return KeyDuration.Float64(float64(d.Microseconds()) / 1000)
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

func (c *Call) isTool() bool { return c.labels.subject.isTool }

// keepsContent is false for listings, which are large and the same each time.
func (c *Call) keepsContent() bool {
	return !strings.HasSuffix(c.labels.subject.method, "/list") && (c.local == nil || !c.local.withheld.Load())
}

// ID is the call's id, which is its span's.
func (c *Call) ID() string { return c.spanID().String() }

func (c *Call) spanID() trace.SpanID { return trace.SpanContextFromContext(c.ctx).SpanID() }

// Started is the time of the call's start record.
func (c *Call) Started() time.Time { return c.started }

// Peer says who made the call.
func (c *Call) Peer() Peer { return c.labels.subject.Peer }
