package mcptrail

import (
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/telemetry"
)

// sessions gives each session one start record and one end record.
type sessions struct {
	recorder *telemetry.Recorder

	mu   sync.Mutex // held while an end is written, so that endAll waits for it
	open map[*mcp.ServerSession]session
}

type session struct {
	peer  telemetry.Peer
	began time.Time
}

func (s *sessions) start(batch *telemetry.Batch, peer telemetry.Peer, connection *mcp.ServerSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, again := s.open[connection]; again {
		return
	}
	s.open[connection] = session{peer, time.Now()}
	batch.StartSession(peer)
	go func() {
		_ = connection.Wait() // the error is not recorded, since it may quote the client
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endLocked(connection, "the session was closed")
	}()
}

func (s *sessions) endAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for connection := range s.open {
		s.endLocked(connection, "the server stopped")
	}
}

func (s *sessions) endLocked(connection *mcp.ServerSession, reason string) {
	if ended, ok := s.open[connection]; ok {
		delete(s.open, connection)
		batch := s.recorder.NewBatch()
		batch.EndSession(ended.peer, time.Since(ended.began), reason)
		_ = batch.Commit() // the journal counts and reports a failure
	}
}
