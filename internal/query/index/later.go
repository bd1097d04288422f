package index

import (
	"encoding/binary"
	"math"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// This file has what clients' transcripts add to a table: tokens, and outcomes that come later.

var tokenKeys = [...]attribute.Key{telemetry.KeyInputTokens, telemetry.KeyCacheReadTokens, telemetry.KeyCacheWriteTokens, telemetry.KeyOutputTokens}

// markTokens keeps the counts in the mark's text, and the stated cost in its number.
func (b *Builder) markTokens(r *record.Record) {
	var counts []byte
	for _, key := range tokenKeys {
		counts = binary.AppendUvarint(counts, uint64(min(max(r.Number(key), 0), 1e12)))
	}
	b.mark(Tokens, string(counts), uint64(min(max(math.Round(r.Number(telemetry.KeyCost)*1e9), 0), 1e18)))
}

// Usage reads a mark of the kind Tokens.
func (m Mark) Usage() telemetry.Usage {
	counts := reader{data: skim.ReadOnly(m.Text)}
	return telemetry.Usage{
		Input: int64(counts.number()), CacheRead: int64(counts.number()), CacheWrite: int64(counts.number()), Output: int64(counts.number()), CostUSD: float64(m.Number) / 1e9,
	}
}

// Unsure reports whether a later record can still say how a call ended: its end does not, or has it only from the transcript.
func (s *State) Unsure() bool {
	return s.Flags.Has(Ended) && !s.Flags.Has(Confirmed) && (s.Outcome == telemetry.Unknown || s.Flags.Has(Hearsay))
}

// Amend gives an unsure call the outcome of its tool.call.late record. A transcript's word never replaces a hook's.
func (s *State) Amend(late *State) {
	hearsay := late.Flags.Has(Transcribed)
	if !s.Unsure() || late.Outcome == telemetry.Unknown || hearsay && s.Flags.Has(Hearsay) && s.Outcome != telemetry.Unknown {
		return
	}
	s.Outcome, s.Reason = late.Outcome, late.Reason
	s.Flags = s.Flags&^Unconfirmed | Amended | flagIf(hearsay, Hearsay) | flagIf(!hearsay, Confirmed)
}

// describeLate has a tool.call.late record amend its call, if that is in the table.
func (b *Builder) describeLate(r *record.Record, state *State) {
	if code := r.Raw(telemetry.KeyExitCode); code != "" {
		state.Reason = "exit code " + code
	}
	id := ParseID(r.SpanID())
	place, found := b.unsure[id]
	if !found {
		b.mark(Amends, "", id)
		return
	}
	row := &b.table.Rows[place]
	amended := b.table.States[row.State]
	amended.Amend(state)
	row.State = b.stateOf(&amended)
}
