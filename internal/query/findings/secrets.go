package findings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/telemetry"
)

// MaxAlike bounds the findings of secrets, and of each rule, that are listed one by one.
const MaxAlike = 1000

// Secrets finds those that one server returned and another was then sent, where a
// query selects either call and the second is in its time range.
//
// Calls come newest first, so a secret's uses come before its sources, and a source needs
// keeping only if it has a use. There can be a million uses, so they are small and hold no pointer.
type Secrets struct {
	sources Sources
	uses    [][]use           // in chunks, so that none is ever copied
	latest  map[uint64]uint32 // by fingerprint, the number of the use that was added last
	others  map[useKey]uint32 // the numbers of all other uses, which most secrets do not have
	wheres  []where
	kinds   []string // of secrets, in the order that they come
}

// A where is the session and the project of a run of uses.
type where struct{ session, project string }

const useChunk = 4096

// A use is the latest call with a secret to one target. Uses are numbered from 1.
type use struct {
	id, seq uint64
	at      int64
	target
	previous uint32 // the use of the same secret that was added before, or 0
	where    uint32 // a place in wheres
	kind     uint16
}

// A target is a tool. Calls that were denied, that can send to the network, or that
// the query selects count apart, so that no other call hides them.
type target struct {
	tool                  uint32
	denied, sends, picked bool
}

type useKey struct {
	fingerprint uint64
	target
}

// Waiting reports whether an older call could still make a finding.
func (w *Secrets) Waiting() bool { return len(w.uses) > 0 }

// Passed is [Sources.Passed] for a call that has been added.
func (w *Secrets) Passed(sent Sending) bool { return w.sources.Passed(sent) }

func (w *Secrets) use(number uint32) *use { return &w.uses[(number-1)/useChunk][(number-1)%useChunk] }

// Add takes a call that began before all those added so far, and whether the query
// picked it and has it in its time range.
func (w *Secrets) Add(c Call, picked, inRange bool) {
	if !c.isFollowed() {
		return
	}
	for _, mark := range c.Marks {
		if mark.Kind == index.Returned && w.mayBeUsedAfter(mark.Number, c.Returned) {
			w.sources.add(c, mark.Number, picked)
		} else if mark.Kind == index.Sent && inRange {
			w.addUse(c, mark, picked)
		}
	}
}

func (w *Secrets) kindOf(secret index.Mark) uint16 {
	i := slices.Index(w.kinds, secret.Text)
	if i < 0 && len(w.kinds) < MaxAlike { // only a damaged trail has more kinds
		i, w.kinds = len(w.kinds), append(w.kinds, strings.Clone(secret.Text))
	}
	return uint16(max(i, 0))
}

// find returns the number of a use, or 0.
func (w *Secrets) find(fingerprint uint64, to target) uint32 {
	if latest := w.latest[fingerprint]; latest == 0 || w.use(latest).target == to {
		return latest
	}
	return w.others[useKey{fingerprint, to}]
}

func (w *Secrets) addUse(c Call, secret index.Mark, picked bool) {
	if w.latest == nil {
		w.latest, w.others = map[uint64]uint32{}, map[useKey]uint32{}
	}
	to := target{tool: w.sources.number(c.Subject), denied: c.State.Outcome == telemetry.Denied || c.State.Outcome == telemetry.Declined, sends: c.State.Flags.Has(index.Sends), picked: picked}
	if w.find(secret.Number, to) != 0 {
		return
	}
	previous := w.latest[secret.Number]
	if previous != 0 {
		w.others[useKey{secret.Number, w.use(previous).target}] = previous
	}
	if len(w.uses) == 0 || len(w.uses[len(w.uses)-1]) == useChunk {
		w.uses = append(w.uses, make([]use, 0, useChunk))
	}
	last := len(w.uses) - 1
	if session, project := c.Where(); len(w.wheres) == 0 || w.wheres[len(w.wheres)-1] != (where{session, project}) {
		w.wheres = append(w.wheres, where{strings.Clone(session), strings.Clone(project)})
	}
	at := uint32(len(w.wheres) - 1)
	w.uses[last] = append(w.uses[last], use{id: c.Row.ID, seq: c.Row.Seq, at: c.Row.At, target: to, previous: previous, where: at, kind: w.kindOf(secret)})
	w.latest[secret.Number] = uint32(last*useChunk + len(w.uses[last]))
}

func (w *Secrets) mayBeUsedAfter(fingerprint, seq uint64) bool {
	latest := w.latest[fingerprint]
	return latest != 0 && (w.use(latest).previous != 0 || w.use(latest).seq >= seq)
}

// origin returns the earliest source of a use's secret. It counts as picked if any source is.
func (w *Secrets) origin(fingerprint uint64, u *use) (first source, found bool) {
	picked := false
	for _, s := range w.sources.byFingerprint[fingerprint] {
		if !w.sources.passes(s, u.seq, w.sources.tools[u.tool].server, u.sends) {
			continue
		}
		if !found || s.seq < first.seq {
			first = s
		}
		found, picked = true, picked || s.picked
	}
	first.picked = picked
	return first, found
}

// Provenance goes after the Detail of a secret that was sent to the network. It says
// where the secret had come from, or is empty.
func (w *Secrets) Provenance(fingerprint uint64) string {
	for at := w.latest[fingerprint]; at != 0; at = w.use(at).previous {
		if from, found := w.origin(fingerprint, w.use(at)); found && w.use(at).sends {
			return fmt.Sprintf(", first returned by %s in call %s", w.sources.name(from.tool), index.FormatID(from.id))
		}
	}
	return ""
}

// A Passing is a secret's way from one server to another.
type Passing struct {
	Title, Detail, Fingerprint string
	// The rest is of the call that it was sent in.
	Time                 time.Time
	ID, Session, Project string
	Tried                bool
}

// isPassing reports whether a use makes a Passing.
func (w *Secrets) isPassing(fingerprint uint64, u *use) bool {
	from, found := w.origin(fingerprint, u)
	if u.picked {
		return found && !u.sends // one that went to the network is a Concern by itself
	}
	twin := u.target
	twin.picked = true
	if at := w.find(fingerprint, twin); at != 0 {
		if _, told := w.origin(fingerprint, w.use(at)); told {
			return false
		}
	}
	return from.picked
}

// Passings lists the latest, and counts the others.
func (w *Secrets) Passings() (list []Passing, more int) {
	passed := map[uint32]uint64{} // fingerprints, by the number of the use
	for fingerprint := range w.sources.byFingerprint {
		for at := w.latest[fingerprint]; at != 0; at = w.use(at).previous {
			if w.isPassing(fingerprint, w.use(at)) {
				passed[at] = fingerprint
			}
		}
	}
	newestFirst := slices.Sorted(maps.Keys(passed))
	for _, at := range newestFirst[:min(len(passed), MaxAlike)] {
		u := w.use(at)
		from, _ := w.origin(passed[at], u)
		fingerprint, verb := index.FormatFingerprint(passed[at]), "was sent to"
		if u.denied {
			verb = "was in a refused call to"
		} else if u.sends { // a query has picked only its source
			verb = "was sent to the network by"
		}
		list = append(list, Passing{
			Time: time.UnixMicro(u.at).UTC(), ID: index.FormatID(u.id), Fingerprint: fingerprint,
			Session: w.wheres[u.where].session, Project: w.wheres[u.where].project, Tried: u.denied,
			Title:  fmt.Sprintf("A secret from %s %s %s", w.sources.name(from.tool), verb, w.sources.name(u.tool)),
			Detail: fmt.Sprintf("%s:%s, first returned by call %s", w.kinds[u.kind], fingerprint, index.FormatID(from.id)),
		})
	}
	return list, len(passed) - len(list)
}
