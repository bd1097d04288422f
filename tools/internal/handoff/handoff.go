// Package handoff lets a wrapper find the record that a hook has made of the
// same MCP call. Clients pass no trace context from the one to the other, and
// some no id either, so the hook leaves a note in the trail's folder.
package handoff

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Folder is where the trail in dir keeps the notes.
func Folder(dir string) string { return trail.StatePath(dir, "hooks/calls") }

// A Note says that a client is about to make an MCP call.
type Note struct {
	Traceparent  string
	Conversation string
	CallID       string
	AgentID      string
	// Tool is the client's name for the tool, which ends in the server's name for it.
	Tool string
	// Client, Server and ServersTool are as the hook's record has them.
	Client, Server, ServersTool string
	// Arguments is the [Fingerprint] of the call's arguments.
	Arguments string
	Time      time.Time
	// Asked says that the hook had the client ask its user.
	Asked bool `json:",omitzero"`
}

// Fingerprint is the same for equal arguments, however their JSON is spelled,
// and gives nothing of them away.
func Fingerprint(masker *redact.Masker, arguments []byte) string {
	canonical := jsontext.Value(slices.Clone(arguments))
	if len(canonical) == 0 || string(canonical) == "null" {
		canonical = jsontext.Value("{}")
	}
	_ = canonical.Canonicalize(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // on failure the bytes are hashed as they are
	sum := sha256.Sum256(canonical)
	return masker.Fingerprint(hex.EncodeToString(sum[:]))
}

// Leave writes the note for the hook's call with the given span id.
func Leave(dir, spanID string, note *Note) error {
	data, err := json.Marshal(note, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(Folder(dir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(Folder(dir), spanID), data, 0o600)
}

// Withdraw removes a note whose call is over, and reports whether a wrapper had taken it.
func Withdraw(dir, spanID string) (taken bool) {
	return errors.Is(os.Remove(filepath.Join(Folder(dir), spanID)), fs.ErrNotExist)
}

// quietTime is how long an empty folder is assumed to stay empty, so that a busy wrapper
// need not read it for each call. More time than this passes between a hook's note and its
// client's request.
const quietTime = time.Millisecond

// A Receiver takes notes for one wrapper. It is safe for concurrent use.
type Receiver struct {
	quietUntil atomic.Int64 // in Unix nanoseconds
}

// Adopt makes a call to a server's tool the child of a hook's record of it, if there is one.
func (r *Receiver) Adopt(dir, server string, masker *redact.Masker, req *telemetry.Request) {
	now := time.Now()
	if now.UnixNano() < r.quietUntil.Load() {
		return
	}
	entries, _ := os.ReadDir(Folder(dir)) // it is missing until a hook needs it
	if len(entries) == 0 {
		r.quietUntil.Store(now.Add(quietTime).UnixNano())
		return
	}
	arguments := Fingerprint(masker, req.Arguments)
	for _, match := range matching(Folder(dir), entries, server, req, arguments) {
		if os.Remove(match.path) != nil {
			continue // an identical call has taken this note
		}
		req.Attributes = append(req.Attributes, telemetry.KeyHooked.Bool(true))
		if alias := record.Alias(match.Client, match.Server, match.ServersTool, server, req.Name); alias != "" {
			req.Attributes = append(req.Attributes, telemetry.KeyServerAlias.String(alias))
		}
		if match.AgentID != "" {
			req.Attributes = append(req.Attributes, telemetry.KeyAgentID.String(match.AgentID))
		}
		req.Approved = match.Asked && match.Arguments == arguments
		req.Traceparent, req.Tracestate = match.Traceparent, ""
		req.Peer.Conversation, req.CallID = match.Conversation, match.CallID
		return
	}
}

type found struct {
	Note
	path string
}

// matching returns the notes that could be about req. Those that name its server
// come first, since an agent may ask two servers the same at once, and a wrapper's
// name need not be the client's. Next the newest come first, since an older one
// may be of a call that its user declined.
func matching(folder string, entries []fs.DirEntry, server string, req *telemetry.Request, arguments string) (matches []found) {
	for _, entry := range entries {
		note := found{path: filepath.Join(folder, entry.Name())}
		data, _ := os.ReadFile(note.path) // a note that was just removed fails to parse below
		if json.Unmarshal(data, &note.Note) != nil || !strings.HasSuffix(record.Letters(note.Tool), record.Letters(req.Name)) {
			continue
		}
		if req.CallID != "" && note.CallID == req.CallID || req.CallID == "" && note.Arguments == arguments {
			matches = append(matches, note)
		}
	}
	rank := func(note found) int {
		if strings.HasSuffix(record.Letters(note.Tool), record.Letters(server+req.Name)) {
			return 0
		}
		return 1
	}
	slices.SortFunc(matches, func(a, b found) int { return cmp.Or(rank(a)-rank(b), b.Time.Compare(a.Time)) })
	return matches
}
