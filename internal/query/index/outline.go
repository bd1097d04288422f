package index

import (
	"maps"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An Outline is enough of a table to tell that it has nothing of a session or of a
// file. It is stored apart, so that such a query reads the rows of few archives.
type Outline struct {
	// Callers have only the ids of their sessions.
	Callers []Caller
	// Paths are the texts of all marks that are paths.
	Paths []string
	// Links are the ids of the calls that have records in other tables too, or may have.
	Links []uint64
	// Secrets has the low half of the fingerprint of each that was sent or returned, in order.
	// One that is in several rows is there twice.
	Secrets []uint32
	// Flags are those of all rows, and Gaps says that one is a trail.gap record.
	Flags Flags
	Gaps  bool
}

// Outline makes the table's outline.
func (t *Table) Outline() *Outline {
	type sighting struct {
		last *Row
		rows int
	}
	o, sessions, paths, secrets := new(Outline), map[Caller]bool{}, map[string]bool{}, map[uint64]sighting{}
	for i := range t.Callers {
		c := &t.Callers[i]
		if ids := (Caller{Conversation: c.Conversation, Session: c.Session, Day: c.Day}); !sessions[ids] {
			sessions[ids], o.Callers = true, append(o.Callers, ids)
		}
	}
	for i := range t.Rows {
		r := &t.Rows[i]
		state := &t.States[r.State]
		o.Flags, o.Gaps = o.Flags|state.Flags, o.Gaps || state.Event == telemetry.EventTrailGap
		if state.Flags.Has(Started) != state.Flags.Has(Ended) || state.Unsure() {
			o.Links = append(o.Links, r.ID)
		}
		for _, mark := range t.Marks(r) {
			if mark.Kind == Amends {
				o.Links = append(o.Links, mark.Number)
			} else if mark.Kind.IsPath() {
				paths[mark.Text] = true
			} else if seen := secrets[mark.Number]; mark.Kind.IsSecret() && seen.last != r && seen.rows < 2 {
				secrets[mark.Number], o.Secrets = sighting{r, seen.rows + 1}, append(o.Secrets, uint32(mark.Number))
			}
		}
	}
	for _, text := range t.Relayed {
		wrapper, _ := record.Parse(skim.ReadOnly(text))
		o.Links = append(o.Links, ParseID(record.HookedSpan(&wrapper)))
	}
	slices.Sort(o.Secrets)
	o.Paths = slices.Sorted(maps.Keys(paths))
	return o
}

// IsSecret reports whether marks of the kind are of a secret in a call's arguments or result.
func (k MarkKind) IsSecret() bool { return k == Sent || k == Returned }

// MayHave is false only if no row has a secret with this fingerprint.
func (o *Outline) MayHave(fingerprint uint64) bool {
	_, found := slices.BinarySearch(o.Secrets, uint32(fingerprint))
	return found
}

// WithoutPaths returns a copy that is small enough to be kept for each archive.
func (o *Outline) WithoutPaths() *Outline {
	small := *o
	small.Paths, small.Callers = nil, slices.Clone(o.Callers)
	for i := range small.Callers {
		detach(small.Callers[i].sessionIDs())
	}
	return &small
}

func (o *Outline) encode() (c column) {
	for _, number := range []int{len(o.Callers), len(o.Paths), len(o.Links), len(o.Secrets), int(o.Flags), int(flagIf(o.Gaps, 1))} {
		c.putNumber(uint64(number))
	}
	for i := range o.Callers {
		c.putTexts(o.Callers[i].sessionIDs()...)
	}
	for i := range o.Paths {
		c.putTexts(&o.Paths[i])
	}
	for _, id := range o.Links {
		c.putNumber(id)
	}
	var previous uint32
	for _, secret := range o.Secrets {
		c.putNumber(uint64(secret - previous))
		previous = secret
	}
	return c
}

func decodeOutline(data []byte) (*Outline, error) {
	c, limit := reader{data: data}, len(data)
	o := &Outline{Callers: make([]Caller, c.below(limit)), Paths: make([]string, c.below(limit)), Links: make([]uint64, c.below(limit)), Secrets: make([]uint32, c.below(limit))}
	o.Flags, o.Gaps = Flags(c.number()), c.number() != 0
	for i := range o.Callers {
		c.texts(o.Callers[i].sessionIDs())
	}
	for i := range o.Paths {
		o.Paths[i] = c.text()
	}
	for i := range o.Links {
		o.Links[i] = c.number()
	}
	var secret uint32
	for i := range o.Secrets {
		secret += uint32(c.number())
		o.Secrets[i] = secret
	}
	if c.failed {
		return nil, errDamaged
	}
	return o, nil
}

func (c *Caller) sessionIDs() []*string { return []*string{&c.Conversation, &c.Session, &c.Day} }

// Outline reads the outline of the archive's table.
func (f *File) Outline() (*Outline, error) {
	data, err := f.section(outlineSection)
	if err == nil {
		data, err = decoder().DecodeAll(data, nil)
	}
	if err != nil {
		return nil, err
	}
	return decodeOutline(data)
}

// Clone returns a table whose rows can be joined and given states of their own, while t stays as it is.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Rows, clone.States, clone.marks = slices.Clone(t.Rows), slices.Clip(t.States), slices.Clip(t.marks)
	return &clone
}
