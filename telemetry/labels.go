package telemetry

import (
	"context"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// MethodCallTool is the method whose requests are tool calls.
const MethodCallTool = "tools/call"

// Peer says who is calling. Client names and versions are the caller's own claim.
type Peer struct {
	Session       string
	User          string
	Client        string
	ClientVersion string
	Address       string
	Port          int
	Transport     string // "pipe" or "tcp"
	Protocol      string // the MCP revision
	// Auditor is not recorded. It tells the audit tools that this user may read all records.
	Auditor bool
}

// Labels are the attributes that all records with one peer and target share.
// They are masked once and do not change.
type Labels struct {
	Attributes []attribute.KeyValue
	// Encoded is the journal's cache of Attributes in its own form.
	Encoded atomic.Pointer[[]byte]

	subject  subject
	found    redact.Findings
	spanName string
	// For metrics, masked. The target is the tool or prompt.
	method, target, protocol string
}

// subject is what one set of labels is made from.
type subject struct {
	Peer
	method, name         string
	readOnly, fromServer bool
}

// maxCachedLabels bounds what callers who invent names can make the cache hold.
const maxCachedLabels = 2048

type labelCache struct {
	mu     sync.Mutex
	labels map[subject]*Labels
}

// labelsFor spares a run of calls to one tool the shared cache's lock and hashing.
func (b *Batch) labelsFor(s subject) *Labels {
	if b.labels == nil || b.labels.subject != s {
		b.labels = b.recorder.labelsFor(s)
	}
	return b.labels
}

func (r *Recorder) labelsFor(s subject) *Labels {
	cache := &r.labels
	cache.mu.Lock()
	labels := cache.labels[s]
	cache.mu.Unlock()
	if labels != nil {
		return labels
	}
	labels = r.newLabels(s)
	if len(s.method)+len(s.name)+len(s.Client)+len(s.ClientVersion)+len(s.Protocol)+len(s.Session) > maxMetadataBytes {
		return labels
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.labels == nil || len(cache.labels) >= maxCachedLabels {
		cache.labels = map[subject]*Labels{}
	}
	cache.labels[s] = labels
	return labels
}

func (r *Recorder) newLabels(s subject) *Labels {
	l := &Labels{subject: s}
	add := func(key attribute.Key, value string) string {
		if value != "" {
			value = r.name(value, &l.found)
			l.Attributes = append(l.Attributes, key.String(value))
		}
		return value
	}
	addIf := func(set bool, kv attribute.KeyValue) {
		if set {
			l.Attributes = append(l.Attributes, kv)
		}
	}
	add(KeyServer, r.config.Server)
	l.method = add(KeyMethod, s.method)
	switch s.method {
	case MethodCallTool:
		l.target = add(KeyTool, s.name)
	case "prompts/get":
		l.target = add(KeyPrompt, s.name)
	}
	addIf(s.readOnly, KeyReadOnly.Bool(true))
	addIf(s.fromServer, KeyFromServer.Bool(true))
	add(KeyWriter, r.config.Writer)
	add(KeySession, s.Session)
	add(KeyUser, s.User)
	add(KeyClient, s.Client)
	add(KeyClientVersion, s.ClientVersion)
	add(KeyAddress, s.Address)
	addIf(s.Port != 0, KeyPort.Int(s.Port))
	add(KeyTransport, s.Transport)
	l.protocol = add(KeyProtocol, s.Protocol)
	l.spanName = SpanName(l.method, l.target)
	return l
}

type labelsKey struct{}

// WithPeer returns a context whose events are recorded as peer's.
func (r *Recorder) WithPeer(ctx context.Context, peer Peer) context.Context {
	return context.WithValue(ctx, labelsKey{}, r.labelsFor(subject{Peer: peer}))
}

func (r *Recorder) labelsFrom(ctx context.Context) *Labels {
	if labels, ok := ctx.Value(labelsKey{}).(*Labels); ok {
		return labels
	}
	return r.labelsFor(subject{})
}
