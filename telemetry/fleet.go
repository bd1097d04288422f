package telemetry

import "go.opentelemetry.io/otel/attribute"

// EventStatus says how a machine's recording stands. It is written only where there is a collector.
const EventStatus = "status"

// The attributes of a status.
var (
	KeyVersion  = key("service.version", Metadata)
	KeyHooksOn  = key("tooltrail.hooks.on", Metadata)
	KeyHooksOff = key("tooltrail.hooks.off", Metadata)
	KeyFailures = key("tooltrail.verify.failures", Metadata)
	KeyBacklog  = key("tooltrail.backlog", Metadata)
)

// KeySide says in metrics where a call was counted. One from an agent's machine to
// an HTTP server that is recorded too is counted on both sides.
var KeySide = key("tooltrail.side", Metadata)

// SideOf returns the side for a call that came over a transport.
func SideOf(transport string) attribute.KeyValue {
	if transport == "tcp" {
		return KeySide.String("server")
	}
	return KeySide.String("agent")
}

// The repository in which a turn or a call ran.
var (
	KeyRepository    = key("vcs.repository.name", Metadata)
	KeyRevision      = key("vcs.ref.head.revision", Metadata)
	KeyRepositoryURL = key("vcs.repository.url.full", Arguments)
	KeyBranch        = key("vcs.ref.head.name", Arguments)
)

// A Checkout is a repository as a work tree has it now. Any field may be empty.
type Checkout struct{ Name, URL, Revision, Branch string }

// Attributes returns the checkout's attributes for a start record. Name is left out, since it goes
// into the [Peer].
func (c Checkout) Attributes() (attrs []attribute.KeyValue) {
	for _, kv := range [...]attribute.KeyValue{KeyRevision.String(c.Revision), KeyRepositoryURL.String(c.URL), KeyBranch.String(c.Branch)} {
		if kv.Value.AsString() != "" {
			attrs = append(attrs, kv)
		}
	}
	return attrs
}
