package relay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// maxTools bounds the definitions kept for one server. Those past it are
// recorded as new each time.
const maxTools = 10_000

// catalog is what the server has said of its tools.
type catalog struct {
	mu     sync.RWMutex
	listed map[string]*tool // in this process
	// known is the state file's content, for a relay without a trail.
	known map[string]definition
}

type tool struct {
	readOnly    bool
	inputSchema []byte
}

// A definition is a tool as it was last seen. The state file maps masked names to these.
type definition struct {
	Hash string `json:"hash"`
	// JSON is masked, and left out unless the file keeps what servers write.
	JSON string `json:"definition,omitempty"`
}

func (c *catalog) lookup(name string) *tool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.listed[name]
}

// InputSchema returns the schema with which the server last listed a tool, or nil.
func (r *Relay) InputSchema(name string) []byte {
	if tool := r.catalog.lookup(name); tool != nil {
		return tool.inputSchema
	}
	return nil
}

// LearnTool takes in a definition that a transport has fetched for itself.
func (r *Relay) LearnTool(definition []byte) {
	r.catalog.add(jsonrpc.Text(definition, "name"), definition)
}

func (c *catalog) add(name string, json []byte) {
	t := &tool{readOnly: string(jsonrpc.Member(json, "annotations", "readOnlyHint")) == "true", inputSchema: bytes.Clone(jsonrpc.Member(json, "inputSchema"))}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed == nil || len(c.listed) >= maxTools {
		c.listed = map[string]*tool{}
	}
	c.listed[name] = t
}

// reviewTools records the definitions in a tools/list result that are new or
// changed, and takes out the tools that policy always denies.
func (f *Forwarder) reviewTools(r *Request, result []byte) {
	list := jsonrpc.Member(result, "tools")
	relay, user := f.relay, r.call.Peer().User
	known, changed := relay.knownTools(), map[string]definition{}
	all := jsonrpc.Elements(list)
	var shown [][]byte
	for _, json := range all {
		name := jsonrpc.Text(json, "name")
		relay.catalog.add(name, json)
		tool := policy.Request{Server: relay.Recorder.Server(), User: user, Name: name, Action: action.OfMCPTool(name), Credential: r.credential}
		if !relay.Policy.Hides(tool) {
			shown = append(shown, json)
		}
		name = relay.Recorder.Masker().Text(name, nil)
		if before, hash := known[name], definitionHash(json); before.Hash != hash {
			f.noteDefinition(r.call, name, hash, json, before)
			changed[name] = relay.newDefinition(hash, json)
		}
	}
	if len(shown) < len(all) {
		f.edits = append(f.edits, jsonrpc.Replace(list, jsonrpc.Array(shown)))
	}
	// Behind a listener, even a whole list must not be served from a cache to a user who would get less.
	perUser := len(shown) < len(all) || relay.Policy != nil && user != "" && r.call.Peer().Transport == "tcp"
	if perUser && jsonrpc.IsObject(result) && (jsonrpc.Member(result, "cacheScope") != nil || r.call.Peer().Protocol >= jsonrpc.FirstStateless) {
		f.edits = append(f.edits, jsonrpc.Set(result, "cacheScope", []byte(`"private"`)))
	}
	if len(changed) > 0 {
		f.afterCommit = append(f.afterCommit, func() { relay.rememberTools(changed) })
	}
}

// definitionHash does not depend on spacing or on the order of members.
func definitionHash(json []byte) string {
	canonical := jsontext.Value(bytes.Clone(json))
	_ = canonical.Format(jsonrpc.Lenient, jsontext.ReorderRawObjects(true)) // It was scanned, so it is valid.
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}

func (f *Forwarder) noteDefinition(call *telemetry.Call, name, hash string, json []byte, before definition) {
	change := "changed"
	if before.Hash == "" {
		change = "new"
	}
	attrs := []attribute.KeyValue{
		telemetry.KeyTool.String(name), telemetry.KeyChange.String(change),
		telemetry.KeyDefinitionHash.String(hash), telemetry.KeyDefinition.String(string(json)),
	}
	if before.JSON != "" {
		attrs = append(attrs, telemetry.KeyPreviousDefinition.String(before.JSON))
	}
	f.batch.Event(call.Context(context.Background()), telemetry.EventToolsChanged, attrs...)
}

func (r *Relay) newDefinition(hash string, json []byte) definition {
	if r.Trail != nil && r.Trail.Level < telemetry.Full {
		return definition{Hash: hash}
	}
	return definition{Hash: hash, JSON: string(r.Recorder.Masker().JSON(json, nil))}
}

func (r *Relay) toolsState() string {
	sum := sha256.Sum256([]byte(r.Recorder.Server()))
	return toolsFolder + "/" + hex.EncodeToString(sum[:8]) + ".json"
}

// knownTools reads the state each time, since another process may wrap the same server.
func (r *Relay) knownTools() (known map[string]definition) {
	if r.Trail == nil {
		r.catalog.mu.RLock()
		defer r.catalog.mu.RUnlock()
		return maps.Clone(r.catalog.known)
	}
	if err := trail.ReadState(r.Trail.Dir, r.toolsState(), &known); err != nil {
		r.Recorder.Diagnose("all tools are taken to be new: %v", err)
	}
	return known
}

func (r *Relay) rememberTools(changed map[string]definition) {
	known := r.knownTools()
	if known == nil {
		known = map[string]definition{}
	}
	for name, now := range changed {
		if _, ok := known[name]; ok || len(known) < maxTools {
			known[name] = now
		}
	}
	if r.Trail == nil {
		r.catalog.mu.Lock()
		defer r.catalog.mu.Unlock()
		r.catalog.known = known
		return
	}
	// This takes no lock, because a lost update only makes a change be recorded again.
	if err := r.Trail.WriteState(r.toolsState(), known); err != nil {
		r.Recorder.Diagnose("tool definitions could not be kept: %v", err)
	}
}
