package trail

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// When the archives are over their limit, payloads are pruned first, down to
	// 1/payloadShare of the limit. So large values can push out no more history than that.
	payloadShare = 4
	// An archive whose payloads take over 1/heavyShare of the limit loses them before others do.
	heavyShare = 100
)

// prunePayloads rewrites archives without their payloads, until the archives fit
// or payloads are down to their share. The archive lock must be held.
func (t *Trail) prunePayloads() error {
	archives, excess, err := t.excessBytes()
	if err != nil || excess <= 0 {
		return err
	}
	sizes, aboveShare := map[*Segment]int64{}, -t.MaxArchiveBytes/payloadShare
	for _, archive := range archives {
		sizes[archive] = archive.PayloadBytes()
		aboveShare += sizes[archive]
	}
	rank := func(s *Segment) int64 { return -min(sizes[s]/(t.MaxArchiveBytes/heavyShare+1), 1) }
	slices.SortStableFunc(archives, func(a, b *Segment) int { return cmp.Compare(rank(a), rank(b)) })
	var errs []error
	for _, archive := range archives {
		if excess <= 0 || aboveShare <= 0 {
			break
		}
		if sizes[archive] == 0 {
			continue
		}
		before := archive.Size()
		if err := t.dropPayloads(archive); err != nil {
			errs = append(errs, fmt.Errorf("prune the payloads of %s: %w", archive.Path, err))
			continue
		}
		excess, aboveShare = excess-(before-archive.Size()), aboveShare-sizes[archive]
	}
	return errors.Join(errs...)
}

// dropPayloads declares that an archive's payloads go, and then rewrites it without them.
func (t *Trail) dropPayloads(archive *Segment) error {
	if !layout.PayloadsPruned(t.Dir).Overlap(archive.Last, archive.Last) { // it may have been declared before a crash
		text, _ := json.Marshal([]Range{{First: archive.First, Last: archive.Last}}) // cannot fail
		err := t.declare(seal.Checkpoint{PayloadsPruned: seal.Runs{{archive.First, archive.Last}}},
			t.note(telemetry.EventPayloadsPruned, telemetry.KeyPruned.String(string(text)), telemetry.KeySize.Int64(archive.PayloadBytes())))
		if err != nil {
			return err
		}
	}
	return t.rewriteArchive(archive, &revision{line: func(text []byte) []byte { return text }})
}
