package hooks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/tools/gate"
)

// An orphan is a call whose client was killed while it ran. No hook will come to record what it has changed.

// orphans returns the session's orphans whose changes are still to be recorded.
func (s *Session) orphans(dir string) []*openCall {
	// Installed is zero in a copy of the trail, which must not take in the files of the machine that it is read on.
	if agents.Find(s.Client) == nil || trail.Alive(dir, s.Writer) || Installed(dir, s.Client).IsZero() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Open), func(c *openCall) bool { return !c.Watched || c.Orphaned })
}

// WithOrphans lists the files of the sessions for which [Transcriber.RecordOrphans] has work.
func WithOrphans(dir string) (paths []string) {
	entries, _ := os.ReadDir(sessionsFolder(dir)) // none, if it is missing
	for _, entry := range entries {
		path, isSession := strings.CutSuffix(filepath.Join(sessionsFolder(dir), entry.Name()), ".json")
		if !isSession {
			continue
		}
		text, _ := os.ReadFile(path + ".json") // if a hook is writing it, its client is alive
		if bytes.Contains(text, []byte(`"Open":`)) && len(decodeSession(bytes.NewBuffer(text)).orphans(dir)) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// RecordOrphans records what has changed since each orphan began, so that it can be shown and restored.
// The calls stay open, since a session that is resumed can still say how they ended.
func (t *Transcriber) RecordOrphans() (err error) {
	for _, path := range WithOrphans(t.Dir) {
		err = errors.Join(err, t.recordOrphansOf(path))
	}
	return err
}

func (t *Transcriber) recordOrphansOf(path string) error {
	s, err := lockSession(path)
	if err != nil {
		return err
	}
	defer s.close()
	orphans := s.orphans(t.Dir)
	if len(orphans) == 0 { // another process was first
		return nil
	}
	e := &agents.Event{Client: agents.Find(s.Client), Session: s.ID}
	r := &recording{Hook: &t.Hook, event: e, session: s, peer: t.peerOf(e), gate: &gate.Gate{Recorder: t.Recorder}}
	r.batch, r.ctx = r.gate.NewBatch(), t.Recorder.WithAgent(context.Background(), r.peer)
	for _, open := range orphans {
		r.recordBackground(open, history.Ending{Unseen: true, Orphaned: true, GoesOn: true})
		open.Orphaned = true
	}
	r.commit()
	return cmp.Or(r.err, s.save())
}
