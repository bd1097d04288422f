package query

import (
	"context"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// addSearch wants one of texts in an attribute whose name within accepts.
func (m *matcher) addSearch(within func(name string) bool, texts ...string) error {
	for _, each := range texts {
		if each == "" || len(each) > text.MaxBytes {
			return Usagef("the text to find must have between 1 and %d bytes", text.MaxBytes)
		}
	}
	m.searches, m.searched = append(m.searches, text.NewSearch(texts...)), append(m.searched, within)
	return nil
}

// search finds the records of a piece that satisfy the query's searches, unless
// none of its rows could be picked anyway.
func (b *batch) search(ctx context.Context, m *matcher, p *piece, sieve *text.Sieve) {
	candidates := false
	for i := 0; i < len(b.Rows) && !candidates; i++ {
		it := b.item(i)
		candidates = (it.isUnfinished() || it.state().Unsure()) && m.mayWant(it) || m.matchesLabels(it)
	}
	if !candidates {
		return
	}
	// The sieve knows what Grep looks at, and that is the first search. It is of everyone's text,
	// so under a scope it must not decide whether an archive counts as unsearched.
	ruledOut := m.Grep != "" && (m.Scope == nil || !m.isCold(b)) && !sieve.MayHold(m.searches[0])
	if ruledOut && len(m.searches) == 1 {
		b.hits = make([]map[uint64]bool, 1)
		return
	}
	if m.isCold(b) {
		b.unsearched = true
		return
	}
	for range m.searches {
		b.hits = append(b.hits, map[uint64]bool{})
	}
	b.streamed = p.segment.Archived
	b.scan(ctx, p, func(scanner *trail.Scanner) error {
		if payload := scanner.Payload(); payload != nil {
			found, err := text.InStream(payload, m.searches)
			if slices.Contains(found, true) {
				b.remember(payload.SHA256, found)
			}
			return err
		}
		r, _ := record.Parse(scanner.Line())
		r.Store = &b.source
		for i := range m.searches {
			if m.holds(&r, i) {
				b.hits[i][r.Seq] = true
			}
		}
		return nil
	})
}

// satisfies reports whether the item has the text of each search.
func (m *matcher) satisfies(it item) bool {
	end := it.end()
	if it.unsearched && !it.isWarm() {
		return false
	}
	for i := range m.searches {
		if !m.partHolds(it, i) && (end == it || !m.partHolds(end, i)) {
			return false
		}
	}
	return true
}

// partHolds looks at those of a call's records that are in one table. Only with
// Changed do those within the call count, which name the files.
func (m *matcher) partHolds(it item, search int) bool {
	if it.hits == nil {
		if m.isCold(it.batch) && it.EndSeq != 0 {
			return false
		}
		it.fetch([]int{it.place()})
	}
	for seq := range it.seqs {
		if seq != it.Seq && seq != it.EndSeq && !m.Changed {
			break
		}
		if it.hits != nil && it.hits[search][seq] {
			return true
		}
		if r := it.records[seq]; it.hits == nil && m.holds(&r, search) {
			return true
		}
	}
	return false
}

// place is where in its table the item is.
func (it item) place() int {
	i, _ := slices.BinarySearchFunc(it.Rows, it.Seq, func(r index.Row, seq uint64) int { return int(int64(r.Seq - seq)) })
	return i
}

func (m *matcher) holds(r *record.Record, search int) bool {
	if !r.Exists() {
		return false
	}
	// Most lines are ruled out whole, without finding their members.
	wanted, from := m.searches[search], sourceOf(r)
	inLine := wanted.In(skim.ReadOnly(r.Content()))
	if !inLine && (from.streamed && from.found == nil || !r.MayHavePayloads()) {
		return false
	}
	for name, value := range r.Attributes {
		if strings.HasSuffix(name, telemetry.PayloadSuffix) {
			// The preview counts too, since retention may have left nothing else.
			reference := record.ParseReference(value)
			if from.payloadHolds(reference.SHA256, m.searches, search) || inLine && wanted.In(skim.ReadOnly(reference.Preview)) {
				return true
			}
		} else if inLine && m.searched[search](name) && wanted.In(skim.ReadOnly(value)) {
			return true
		}
	}
	return false
}

// payloadHolds reports whether a payload has what searches[i] looks for.
func (s *source) payloadHolds(hash string, searches []text.Search, i int) bool {
	found, known := s.found[hash]
	if !known && !s.streamed {
		value, _ := s.Payload(hash) // Payload reports its own failures
		for _, search := range searches {
			found = append(found, search.In(skim.ReadOnly(value)))
		}
		s.remember(hash, found)
	}
	return found != nil && found[i]
}

// confirmTraces keeps the places whose trace is wanted. A table has only the
// start of a trace's id, so that takes their records.
func (m *matcher) confirmTraces(b *batch, places []int) []int {
	if m.tests.Traces == nil || len(places) == 0 {
		return places
	}
	b.fetch(places)
	return slices.DeleteFunc(places, func(i int) bool {
		r := b.records[b.Rows[i].Seq]
		return !m.tests.Traces.Match(r.TraceID())
	})
}
