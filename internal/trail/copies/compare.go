// Package copies compares a trail with what a back end has kept of it. Records are
// matched by their hashes, and then by the values that both sides have.
package copies

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxListed is how many runs of seqs a sentence names.
const maxListed = 10

// A Copy is the records of one or more exports, in any order and with any repeats.
// The zero Copy is empty.
type Copy struct {
	entries map[string]*entry // by hash
	// trails has the trail ids that each writer's records name. Only a rescue gives a
	// writer a second one.
	trails        map[string][]string
	read, damaged int
}

type entry struct {
	seq                uint64
	writer, host, time string
	// versions are the values of each repeat that differs from the one before.
	versions [][]digest
	met      bool
}

func (c *Copy) add(v values) {
	seq, _ := strconv.ParseUint(v["seq"], 10, 63)
	hash := v["hash"]
	if seq == 0 || len(hash) != len(record.Genesis.Hash) {
		return // not a record of tooltrail's
	}
	if c.entries == nil {
		c.entries, c.trails = map[string]*entry{}, map[string][]string{}
	}
	c.read++
	e := c.entries[hash]
	if e == nil {
		e = &entry{seq: seq, writer: unique.Make(v["tooltrail_writer"]).Value(), host: unique.Make(v["host_name"]).Value(), time: strings.Clone(v["time"])}
		c.entries[strings.Clone(hash)] = e // cloned, so that the map does not keep the whole line alive
	}
	if last := len(e.versions) - 1; last < 0 || len(v.differences(e.versions[last])) > 0 {
		e.versions = append(e.versions, v.digests())
	}
	if id := v["tooltrail_trail"]; id != "" && !slices.Contains(c.trails[e.writer], id) {
		c.trails[e.writer] = append(c.trails[e.writer], strings.Clone(id))
	}
}

// A Result is how a trail and its copy differ. They agree if it has no Findings.
type Result struct {
	// Same counts the records that both have alike.
	Same            int
	Findings, Notes []string
}

// A comparison is what one reading of the trail has learnt.
type comparison struct {
	*Copy
	Result
	id             string
	writers, hosts map[string]bool // of the trail
	copied         map[string]bool // the writers that the copy has
	held, pruned   seal.Runs       // the trail's seqs
	matched        seal.Runs
	// uncopied are the trail's records that the copy lacks, of writers that it has.
	uncopied, altered seal.Runs
	alteredNames      []string
	records, rescued  int
	// replaced is set once a writer's alarm about a replaced trail was read. One precedes
	// any rescued record.
	replaced bool
}

// Compare reads the whole trail in dir. It can be called once.
func (c *Copy) Compare(dir string) (*Result, error) {
	snapshot, err := trail.Take(dir)
	if err != nil {
		return nil, err
	}
	snapshot.Close()
	x := &comparison{Copy: c, id: snapshot.ID, writers: map[string]bool{}, hosts: map[string]bool{}, copied: map[string]bool{}}
	for _, e := range c.entries {
		x.copied[e.writer] = true
	}
	follower := trail.Follow(dir, 0)
	defer follower.Close()
	for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
		if r, ok := record.Parse(line); ok {
			x.take(&r)
		}
	}
	if follower.Err() != nil {
		return nil, follower.Err()
	}
	x.judgeUnmet()
	x.judgeTrail()
	return &x.Result, nil
}

func extend(runs seal.Runs, seq uint64) seal.Runs {
	if last := len(runs) - 1; last >= 0 && runs[last][1]+1 == seq {
		runs[last][1] = seq
		return runs
	}
	return append(runs, [2]uint64{seq, seq})
}

func (x *comparison) take(r *record.Record) {
	x.records++
	x.held = extend(x.held, r.Seq)
	writer := r.Get(telemetry.KeyWriter)
	switch r.Event() {
	case telemetry.EventWriter:
		x.writers[strings.Clone(writer)] = true
		x.hosts[strings.Clone(skim.Text(skim.Member(r.Raw(telemetry.KeyResource), "host.name")))] = true
	case telemetry.EventTrailPruned:
		x.pruned = nil
		for _, gone := range layout.RangesOf(r) {
			if gone.Last < r.Seq { // a range that reaches past its own record could excuse an end that was cut off
				x.pruned = append(x.pruned, [2]uint64{gone.First, gone.Last})
			}
		}
	case telemetry.EventTrailGap:
		x.replaced = x.replaced || r.Get(telemetry.KeyChange) == trail.ChangeReplaced
	}
	if _, hash, _ := strings.Cut(r.Get(telemetry.KeyRescued), ":"); x.replaced && x.entries[hash] != nil {
		x.entries[hash].met = true
		x.rescued++
	}
	e := x.entries[r.Hash()]
	if e == nil {
		if x.copied[writer] {
			x.uncopied = extend(x.uncopied, r.Seq)
		}
		return
	}
	e.met, x.matched = true, extend(x.matched, r.Seq)
	own := valuesOf(r.Text())
	var names []string
	for _, version := range e.versions {
		names = append(names, own.differences(version)...)
	}
	if len(names) == 0 {
		x.Same++
		return
	}
	x.altered = extend(x.altered, r.Seq)
	if len(x.alteredNames) < maxListed {
		x.alteredNames = append(x.alteredNames, names...)
	}
}

// judgeUnmet sorts the copy's records that the trail does not have. A back end
// serves many trails, so those of other machines, and of folders that were in use
// beside this one, are only counted.
func (x *comparison) judgeUnmet() {
	var missing, changed seal.Runs
	var pruned, foreign int
	others := map[string][]*entry{} // this machine's other trails, by id
	for _, e := range x.entries {
		named := x.trails[e.writer]
		ours := x.writers[e.writer] || slices.Contains(named, x.id)
		switch run := [2]uint64{e.seq, e.seq}; {
		case e.met:
		case !ours && e.host != "" && !x.hosts[e.host]:
			foreign++
		case !ours && len(named) > 0:
			others[named[0]] = append(others[named[0]], e)
		case x.held.Overlap(e.seq, e.seq):
			changed = append(changed, run)
		case x.pruned.Overlap(e.seq, e.seq):
			pruned++
		default:
			missing = append(missing, run)
		}
	}
	for id, entries := range others {
		last := slices.MaxFunc(entries, func(a, b *entry) int { return cmp.Compare(a.time, b.time) })
		if x.wasInUseAt(last.time) {
			foreign += len(entries)
			continue
		}
		x.fail("missing: the copy has %s of the trail %s, which was on this machine until %s and which this one may have replaced", count(len(entries)), id, last.time)
	}
	slices.Sort(x.Findings)
	x.failFor(missing.Merged(), "missing: the copy has %s that the trail lacks: seq %s")
	x.failFor(changed.Merged(), "changed: the copy has another hash for %s: seq %s")
	x.noteCount(pruned, "retention has pruned %s of the copy from the trail")
	x.noteCount(x.rescued, "the copy has the originals of %s that a writer rescued")
	x.noteCount(foreign, "the copy has %s of other trails, which were not compared")
}

// wasInUseAt reports whether this trail already had records at a time. It uses the
// copy's times, since a forged trail can claim any.
func (x *comparison) wasInUseAt(stamp string) bool {
	for _, e := range x.entries {
		if e.met && e.time <= stamp {
			return true
		}
	}
	return false
}

func (x *comparison) judgeTrail() {
	slices.Sort(x.alteredNames)
	x.failFor(x.altered, "changed: the copy has the same hash but other values for %s: seq %s, in "+strings.Join(slices.Compact(x.alteredNames), ", "))
	if len(x.matched) == 0 {
		x.fail("none of the copy's %s is in this trail, so it vouches for nothing", count(len(x.entries)))
		return
	}
	// An export has a beginning and an end, so only what lies between must be in it.
	first, last := x.matched[0][0], x.matched[len(x.matched)-1][1]
	extra := slices.DeleteFunc(x.uncopied, func(run [2]uint64) bool { return run[1] < first || run[0] > last })
	x.failFor(extra, "extra: the trail has %s that the copy lacks, between others of the same writers: seq %s")
	x.noteCount(x.records-x.matched.Count()-extra.Count(), fmt.Sprintf("the copy covers seq %d to %d; outside those, or by writers that it does not have, the trail has %%s", first, last))
	if x.damaged > 0 {
		x.Notes = append(x.Notes, english.Plural(x.damaged, "line of the copy is", "lines of the copy are")+" not JSON, and could not be compared")
	}
}

func count(records int) string { return english.Plural(records, "record", "") }

func (x *comparison) fail(format string, args ...any) {
	x.Findings = append(x.Findings, fmt.Sprintf(format, args...))
}

// failFor reports a failure for runs of records. format has a place for the count and one for the seqs.
func (x *comparison) failFor(runs seal.Runs, format string) {
	var listed []string
	for _, run := range runs[:min(len(runs), maxListed)] {
		if run[0] == run[1] {
			listed = append(listed, fmt.Sprint(run[0]))
		} else {
			listed = append(listed, fmt.Sprint(run[0], " to ", run[1]))
		}
	}
	if len(runs) > maxListed {
		listed = append(listed, "and more")
	}
	if len(runs) > 0 {
		x.fail(format, count(runs.Count()), strings.Join(listed, ", "))
	}
}

func (x *comparison) noteCount(records int, format string) {
	if records > 0 {
		x.Notes = append(x.Notes, fmt.Sprintf(format, count(records)))
	}
}
