package trail

import (
	"errors"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Each collector that records are meant for has a folder in the state folder
// DeliveryState, named by its destination id. The exporter keeps the cursor and
// the writers there, and retention reads them. Retention keeps the tally.
const (
	DeliveryState = "otlp"
	// CursorName is a JSON object whose "seq" is how far everything is delivered.
	CursorName = "cursor.json"
	// MarkersName is a folder with a file WRITER.SEQ for each writer whose
	// records, all after SEQ, may not all be delivered.
	MarkersName = "writers"
	// TallyName is a [Tally].
	TallyName = "pruned.json"
)

// A Marker stands for a writer from its start until it is gone and all its
// records are delivered.
type Marker struct {
	Writer string
	After  uint64
}

// Name is that of the marker's file.
func (m Marker) Name() string { return m.Writer + "." + strconv.FormatUint(m.After, 10) }

// Markers lists a destination's markers.
func Markers(dir, destination string) (markers []Marker, err error) {
	entries, err := os.ReadDir(StatePath(dir, filepath.Join(DeliveryState, destination, MarkersName)))
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		if after, err := strconv.ParseUint(strings.TrimPrefix(suffix, "."), 10, 63); err == nil {
			markers = append(markers, Marker{strings.TrimSuffix(entry.Name(), suffix), after})
		}
	}
	return markers, disk.IgnoreMissing(err)
}

// Destinations lists the ids that have a folder in DeliveryState.
func Destinations(dir string) (ids []string, err error) {
	entries, err := os.ReadDir(StatePath(dir, DeliveryState))
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids, disk.IgnoreMissing(err)
}

// deliveredThrough returns, for each destination that may lack records, the seq
// up to which it lacks none.
func deliveredThrough(dir string) map[string]uint64 {
	delivered := map[string]uint64{}
	ids, _ := Destinations(dir) // delivery reports a folder that fails
	for _, id := range ids {
		markers, _ := Markers(dir, id)
		if len(markers) == 0 {
			continue
		}
		var cursor struct {
			Seq uint64 `json:"seq"`
		}
		_ = ReadState(dir, filepath.Join(DeliveryState, id, CursorName), &cursor) // without a cursor, the markers decide
		first := markers[0].After
		for _, m := range markers {
			first = min(first, m.After)
		}
		delivered[id] = max(cursor.Seq, first)
	}
	return delivered
}

// A Tally tells one destination which of its records retention has removed.
// It names them one by one, because some may be on their way at that moment,
// and only the process that delivers them learns whether they arrive.
type Tally struct {
	// Checked are the pruned records that were looked through.
	Checked []Range `json:"checked"`
	// Segments are those among them that had records for the destination.
	Segments []Undelivered `json:"segments"`
}

// Undelivered is the records of one segment that a destination lacked. In each
// bitmap, bit i stands for the seq First+i.
type Undelivered struct {
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Records []byte `json:"records"`
	// Ends marks the records that end a span.
	Ends []byte `json:"ends"`
	// Gaps are not among Records. The losses that they count have to be reported again.
	Gaps []Gap `json:"gaps,omitempty"`
}

// A Gap is a trail.gap record that tells a collector of earlier losses.
type Gap struct {
	Seq   uint64 `json:"seq"`
	Count int    `json:"count"`
}

// ReadTally returns an empty Tally if the file is missing or damaged.
func ReadTally(dir, destination string) Tally {
	var tally Tally
	if ReadState(dir, filepath.Join(DeliveryState, destination, TallyName), &tally) != nil {
		return Tally{}
	}
	return tally
}

// Count goes through the seqs above after, up to last. It returns how many were
// the destination's, how many of those end a span, and how many were not checked.
func (t Tally) Count(after, last uint64) (records, ends, unchecked int) {
	if last <= after {
		return 0, 0, 0
	}
	for _, s := range t.Segments {
		records += countBits(s.Records, s.First, after, last)
		ends += countBits(s.Ends, s.First, after, last)
	}
	unchecked = int(last - after)
	for _, r := range t.Checked {
		if from, to := max(r.First, after+1), min(r.Last, last); from <= to {
			unchecked -= int(to - from + 1)
		}
	}
	return records, ends, unchecked
}

func countBits(bitmap []byte, first, after, last uint64) (count int) {
	for i, set := range bitmap {
		for ; set != 0; set &= set - 1 {
			if seq := first + uint64(8*i+bits.TrailingZeros8(set)); after < seq && seq <= last {
				count++
			}
		}
	}
	return count
}

func setBit(bitmap []byte, i uint64) []byte {
	for uint64(len(bitmap)) <= i/8 {
		bitmap = append(bitmap, 0)
	}
	bitmap[i/8] |= 1 << (i % 8)
	return bitmap
}

// eachUndelivered calls visit with the segment's records that a destination
// lacks, until it returns false. The segment is not opened if none can.
func eachUndelivered(s *Segment, delivered map[string]uint64, visit func(destination string, r *record.Record) bool) error {
	var behind bool
	for _, seq := range delivered {
		behind = behind || seq < s.Last
	}
	if !behind {
		return nil
	}
	scanner := s.Scan()
	defer scanner.Close()
	destinations := map[string]string{} // by writer; each segment has its own writer records
	for scanner.Next() {
		r, ok := record.Parse(scanner.Line())
		if !ok || r.Seq < s.First || r.Seq > s.Last {
			continue
		}
		writer := r.Get(telemetry.KeyWriter)
		if r.Event() == telemetry.EventWriter {
			destinations[strings.Clone(writer)] = strings.Clone(r.Get(telemetry.KeyOTLPDestination))
		}
		id := destinations[writer]
		if through, waits := delivered[id]; waits && r.Seq > through && !visit(id, &r) {
			break
		}
	}
	return scanner.Err()
}

// isUndelivered reports whether a destination lacks any of the segment's records.
func isUndelivered(s *Segment, delivered map[string]uint64) (found bool) {
	_ = eachUndelivered(s, delivered, func(string, *record.Record) bool { // what cannot be read cannot be delivered
		found = true
		return false
	})
	return found
}

// tallyUndelivered adds segments that are about to be removed to each
// destination's tally. The archive lock must be held.
func (t *Trail) tallyUndelivered(segments []*Segment) error {
	delivered := deliveredThrough(t.Dir)
	tallies := map[string]*Tally{}
	for id, through := range delivered {
		tally := ReadTally(t.Dir, id)
		tally.Segments = slices.DeleteFunc(tally.Segments, func(s Undelivered) bool { return s.Last <= through })
		tallies[id] = &tally
	}
	for _, s := range segments {
		found, err := undelivered(s, delivered)
		if err != nil {
			continue // it stays unchecked, so delivery counts all of it
		}
		for id, tally := range tallies {
			if layout.Covering(tally.Checked, s.First, s.Last) != nil { // tallied before a crash
				continue
			}
			tally.Checked = layout.MergeRanges(append(tally.Checked, Range{First: s.First, Last: s.Last}))
			if lacked, ok := found[id]; ok {
				tally.Segments = append(tally.Segments, lacked)
			}
		}
	}
	var errs []error
	for id, tally := range tallies {
		errs = append(errs, t.WriteState(filepath.Join(DeliveryState, id, TallyName), tally))
	}
	return errors.Join(errs...)
}

// undelivered returns what each destination lacks of the segment.
func undelivered(s *Segment, delivered map[string]uint64) (map[string]Undelivered, error) {
	found := map[string]Undelivered{}
	var calls record.Assembler
	err := eachUndelivered(s, delivered, func(id string, r *record.Record) bool {
		lacked := found[id]
		lacked.First, lacked.Last = s.First, s.Last
		if r.Event() == telemetry.EventTrailGap && r.Get(telemetry.KeyDestination) == DeliveryState {
			lacked.Gaps = append(lacked.Gaps, Gap{r.Seq, int(r.Number(telemetry.KeyCount))})
		} else {
			lacked.Records = setBit(lacked.Records, r.Seq-s.First)
		}
		call, _ := calls.Add(r)
		if call != nil && call.End.Exists() && !call.Unsampled() {
			lacked.Ends = setBit(lacked.Ends, r.Seq-s.First)
		}
		found[id] = lacked
		return true
	})
	return found, err
}
