package query

import (
	"time"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// Coverage says what an answer rests on, so that an empty one is not taken for
// more than it is.
type Coverage struct {
	// From is the time of the oldest record that the answer covers. It is zero for
	// an empty trail.
	From time.Time `json:"from,omitzero"`
	// Archives counts the archives that were not read, and that hold more of the
	// answer or may. Archived counts the entries in them that match, unless
	// Unsearched says that only their records could tell.
	Archives   int  `json:"unread_archives,omitzero"`
	Archived   int  `json:"archived_matches,omitzero"`
	Unsearched bool `json:"unsearched,omitzero"`
	// Pruned says that the time range reaches back beyond what the trail retains.
	Pruned bool `json:"pruned,omitzero"`
	// PrunedPayloads says that retention has left only the previews of some large values.
	PrunedPayloads bool `json:"pruned_payloads,omitzero"`
	// Erased counts, for a filter on content, the records whose content has ever been erased.
	Erased int `json:"erased_records,omitzero"`
	// OtherRecords says that Grep's text is also in records that are not calls.
	OtherRecords bool `json:"other_records,omitzero"`
	// CutLists says, for Path, that a call changed more files than its record lists.
	CutLists bool `json:"cut_lists,omitzero"`
	// Withheld says, for findings and paths, that calls were recorded without their arguments.
	Withheld bool `json:"withheld,omitzero"`
	// Unconfirmed says, for a filter on failures, that commands count as ok for want of an exit code.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
	// DamagedLines and Unreadable tell of what could not be read.
	DamagedLines int      `json:"damaged_lines,omitzero"`
	Unreadable   []string `json:"unreadable,omitempty"`
	// Missing counts the records that are gone from between those that were
	// read, and Unwritten those that writers say the file could not take.
	Missing   int `json:"missing_records,omitzero"`
	Unwritten int `json:"unwritten_records,omitzero"`
	// CutOff says that the newest records are gone, or the key that would show it.
	// Altered says that a writer has found the trail changed, and recorded that.
	CutOff  bool `json:"cut_off,omitzero"`
	Altered bool `json:"altered,omitzero"`
	// Restarted says, with CutOff, that a power loss could be the cause.
	Restarted bool `json:"restarted,omitzero"`
	// Changed is the seq of a record that was read and does not fit the chain.
	Changed uint64 `json:"changed_seq,omitzero"`

	names []*names.Filter
}

// coverage says what the walk could not see. exhausted is whether it got to the oldest
// record, and archived is how many entries it left in the archives.
func (w *walk) coverage(exhausted bool, archived int) Coverage {
	t := w.trail
	c := Coverage{
		OtherRecords: w.unlisted.Load(), DamagedLines: int(w.tally.Damaged), Missing: w.missing(), Unwritten: w.unwritten,
		Archives: w.unread, Archived: archived, Unsearched: w.unsearched, CutLists: w.tests.PassedCutList.Load(),
		CutOff: layout.CutOff(t.snapshot.Dir), Altered: w.altered, Changed: t.snapshot.Changed(),
		Withheld: w.Columns.Has(filter.Marks) && w.flags.Has(index.Withheld), Unconfirmed: w.Columns.Has(filter.ExitCodes) && w.flags.Has(index.Unconfirmed),
	}
	c.Restarted = c.CutOff && layout.Restarted(t.snapshot.Dir)
	if w.Scope == nil { // under a scope, the name filters also saw names from outside it
		c.names = w.tests.Names
	}
	t.addRemovedContent(&c, w.matcher)
	c.Unreadable, c.PrunedPayloads = t.misses, c.PrunedPayloads || t.prunedPayloads
	for _, archive := range t.snapshot.Archives {
		if exhausted && w.Columns.Has(filter.Halves) && !w.Archives && w.overlaps(archive) {
			c.Archives, c.Unsearched = c.Archives+1, true
		}
	}
	if len(t.snapshot.Archives) > 0 && c.Archives == 0 {
		c.From = t.snapshot.Archives[0].From
	} else {
		c.From = t.hotFrom()
	}
	segments := t.snapshot.Segments()
	c.Pruned = exhausted && len(segments) > 0 && segments[0].First > 1 && c.Archives == 0 && w.tests.From.Before(c.From)
	return c
}

// missing counts the records that should lie between the first and the last
// that were read, and are neither there nor in an archive that was passed over.
func (w *walk) missing() int {
	if w.tally.Records == 0 {
		return 0
	}
	missing := int64(w.tally.Last-w.tally.First+1) - w.tally.Records - w.tally.Damaged
	for _, p := range w.pieces {
		if s := p.segment; p.skipped && s.First > w.tally.First && s.Last < w.tally.Last {
			missing -= int64(s.Last - s.First + 1)
		}
	}
	return int(max(missing, 0))
}

func (t *Trail) hotFrom() time.Time {
	for _, segment := range t.snapshot.Hot {
		for scanner := segment.ScanRange(0, segment.Size()); scanner.Next(); {
			if r, ok := record.Parse(scanner.Line()); ok {
				return r.Time()
			}
		}
	}
	return time.Time{}
}
