package telemetry

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// MethodCallTool is the method whose requests are tool calls.
const MethodCallTool = "tools/call"

// Peer says who is calling. Client names and versions are the caller's own claim.
type Peer struct {
	Session       string // the MCP session
	Conversation  string // the agent client's own id for its session
	Repository    string // the name of the repository that the agent works in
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

// labels are the attributes that all records with one peer and target share.
// They are masked once and do not change.
type labels struct {
	attrs   []attribute.KeyValue
	subject subject
	found   redact.Findings
	// For metrics, masked. The target is the tool or prompt.
	method, target, protocol, client string
}

// subject is what one set of labels is made from.
type subject struct {
	Peer
	server, method, name         string
	action                       Action
	isTool, readOnly, fromServer bool
}

// maxCachedLabels bounds what callers who invent names can make the cache hold.
const maxCachedLabels = 2048

type labelCache struct {
	mu     sync.Mutex
	labels map[subject]*labels
}

// labelsFor reuses the batch's last labels, so that a run of calls to one tool skips
// the shared cache's lock and hashing.
func (b *Batch) labelsFor(s subject) *labels {
	if b.lastLabels == nil || b.lastLabels.subject != s {
		b.lastLabels = b.recorder.labelsFor(s)
	}
	return b.lastLabels
}

func (r *Recorder) labelsFor(s subject) *labels {
	cache := &r.labels
	cache.mu.Lock()
	l := cache.labels[s]
	cache.mu.Unlock()
	if l != nil {
		return l
	}
	// A name can be a view of a whole message or file, which the cache must not keep alive.
	s.server, s.name, s.Conversation = strings.Clone(s.server), strings.Clone(s.name), strings.Clone(s.Conversation)
	l = r.newLabels(s)
	if len(s.method)+len(s.name)+len(s.Client)+len(s.ClientVersion)+len(s.Protocol)+len(s.Session)+len(s.Conversation) > maxMetadataBytes {
		return l
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.labels == nil || len(cache.labels) >= maxCachedLabels {
		cache.labels = map[subject]*labels{}
	}
	cache.labels[s] = l
	return l
}

func (r *Recorder) newLabels(s subject) *labels {
	l := &labels{subject: s}
	add := func(key attribute.Key, value string) string {
		if value != "" {
			value = r.name(value, &l.found)
			l.attrs = append(l.attrs, key.String(value))
		}
		return value
	}
	addIf := func(set bool, kv attribute.KeyValue) {
		if set {
			l.attrs = append(l.attrs, kv)
		}
	}
	add(KeyServer, cmp.Or(s.server, r.config.Server))
	l.method = add(KeyMethod, s.method)
	if s.isTool {
		l.target = add(KeyTool, s.name)
	} else if s.method == "prompts/get" {
		l.target = add(KeyPrompt, s.name)
	}
	add(KeyAction, string(s.action))
	addIf(s.readOnly, KeyReadOnly.Bool(true))
	addIf(s.fromServer, KeyFromServer.Bool(true))
	add(KeyWriter, r.config.Writer)
	add(KeySession, s.Session)
	add(KeyConversation, s.Conversation)
	add(KeyRepository, s.Repository)
	add(KeyUser, s.User)
	l.client = add(KeyClient, s.Client)
	add(KeyClientVersion, s.ClientVersion)
	add(KeyAddress, s.Address)
	addIf(s.Port != 0, KeyPort.Int(s.Port))
	add(KeyTransport, s.Transport)
	l.protocol = add(KeyProtocol, s.Protocol)
	return l
}

type labelsKey struct{}

// WithPeer returns a context whose events are recorded as peer's.
func (r *Recorder) WithPeer(ctx context.Context, peer Peer) context.Context {
	return context.WithValue(ctx, labelsKey{}, r.labelsFor(subject{Peer: peer}))
}

// WithAgent is WithPeer for an agent client, which is also the server of its own tools.
func (r *Recorder) WithAgent(ctx context.Context, peer Peer) context.Context {
	return context.WithValue(ctx, labelsKey{}, r.labelsFor(subject{Peer: peer, server: peer.Client}))
}

func (r *Recorder) labelsFrom(ctx context.Context) *labels {
	if l, ok := ctx.Value(labelsKey{}).(*labels); ok {
		return l
	}
	return r.labelsFor(subject{})
}
