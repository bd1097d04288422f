package query

import (
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// A source is where records came from, and so where their payloads are. It
// belongs to one goroutine at a time.
type source struct {
	trail   *Trail
	segment *trail.Segment
	// found says, for a payload's hash, which of the query's searches it satisfies.
	found map[string][]bool
	// streamed says that all payloads were searched ahead of the records, and
	// that found has only those that satisfy a search.
	streamed bool
	// missed says that something could not be read.
	missed bool
}

func (s *source) miss(err error) {
	s.missed = true
	s.trail.miss(err)
}

// sourceOf returns the source that a record was read from.
func sourceOf(r *record.Record) *source { return r.Store.(*source) }

// Payload implements [record.PayloadStore]. The query's Coverage tells of a failure.
func (s *source) Payload(sha256 string) (value string, err error) {
	if s.segment.Archived {
		value, err = s.trail.payloads.get(s.segment, sha256)
	} else {
		var data []byte
		data, err = s.segment.Payload(sha256)
		value = skim.View(data)
	}
	if err != nil && s.trail.snapshot.LostPayloads(s.segment) {
		err = trail.ErrPayloadPruned
	}
	if err != nil {
		s.miss(err)
	}
	return value, err
}

func (s *source) remember(hash string, found []bool) {
	if s.found == nil {
		s.found = map[string][]bool{}
	}
	s.found[strings.Clone(hash)] = found
}

// A payloadCache holds the payloads of the archives that were last asked for.
type payloadCache struct {
	mu     sync.Mutex
	recent [2]index.Payloads // a call's start and end may be in two
}

func (c *payloadCache) get(archive *trail.Segment, hash string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent[0].Segment != archive {
		c.recent[0], c.recent[1] = c.recent[1], c.recent[0]
	}
	if c.recent[0].Segment != archive {
		c.recent[0] = index.Payloads{Segment: archive}
	}
	return c.recent[0].Payload(hash)
}
