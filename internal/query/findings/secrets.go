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
	// OnlySources keeps every source and no use, which is for PassedTo. Calls may then come in any order.
	OnlySources bool

	names   func(tool uint32) (server, name string)
	uses    [][]use             // in chunks, so that none is ever copied
	latest  map[uint64]uint32   // by fingerprint, the number of the use that was added last
	others  map[useKey]uint32   // the numbers of all other uses, which most secrets do not have
	sources map[uint64][]source // by fingerprint
	kinds   []string            // of secrets, in the order that they come
}

// NewSecrets takes what turns a [Call]'s ToolNumber into names.
func NewSecrets(names func(tool uint32) (server, name string)) *Secrets {
	return &Secrets{names: names, latest: map[uint64]uint32{}, others: map[useKey]uint32{}, sources: map[uint64][]source{}}
}

// A Call is a row that has secrets, and what the query makes of it.
type Call struct {
	Subject
	ToolNumber uint32
	// Returned is the seq of its last record.
	Returned        uint64
	Picked, InRange bool
}

const (
	useChunk    = 4096
	keptSources = 2 // of one secret, among the calls that the query selects and among the others
)

// A use is the latest call with a secret to one target. Uses are numbered from 1.
type use struct {
	id, seq uint64
	at      int64
	target
	previous uint32 // the use of the same secret that was added before, or 0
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

// A source is the earliest call in which one server returned a secret. Calls that the query selects count apart.
type source struct {
	id, seq uint64
	tool    uint32
	picked  bool
}

// Waiting reports whether an older call could still make a finding.
func (w *Secrets) Waiting() bool { return len(w.uses) > 0 }

func (w *Secrets) use(number uint32) *use { return &w.uses[(number-1)/useChunk][(number-1)%useChunk] }

// isFollowed is false for a request of the server's, whose parameters the server wrote.
func (it Subject) isFollowed() bool { return !it.State.Flags.Has(index.FromServer | index.Relayed) }

// Add takes a call that began before all that it has had.
func (w *Secrets) Add(c *Call) {
	if !c.isFollowed() {
		return
	}
	for _, mark := range c.Marks {
		if mark.Kind == index.Returned && (w.OnlySources || w.mayBeUsedAfter(mark.Number, c.Returned)) {
			w.addSource(c, mark)
		} else if mark.Kind == index.Sent && c.InRange && !w.OnlySources {
			w.addUse(c, mark)
		}
	}
}

// PassedTo reports whether a call was sent a secret that another server had returned.
func (w *Secrets) PassedTo(it Subject) bool {
	return it.isFollowed() && slices.ContainsFunc(it.Marks, func(mark index.Mark) bool {
		return mark.Kind == index.Sent && slices.ContainsFunc(w.sources[mark.Number], func(s source) bool {
			return w.passes(s, it.Row.Seq, it.Caller.Server, it.State.Flags.Has(index.Sends))
		})
	})
}

func (w *Secrets) kindOf(secret index.Mark) uint16 {
	i := slices.Index(w.kinds, secret.Text)
	if i < 0 && len(w.kinds) < MaxAlike { // only damage makes more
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

func (w *Secrets) addUse(c *Call, secret index.Mark) {
	to := target{tool: c.ToolNumber, denied: c.State.Outcome == telemetry.Denied, sends: c.State.Flags.Has(index.Sends), picked: c.Picked}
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
	w.uses[last] = append(w.uses[last], use{id: c.Row.ID, seq: c.Row.Seq, at: c.Row.At, target: to, previous: previous, kind: w.kindOf(secret)})
	w.latest[secret.Number] = uint32(last*useChunk + len(w.uses[last]))
}

func (w *Secrets) mayBeUsedAfter(fingerprint, seq uint64) bool {
	latest := w.latest[fingerprint]
	return latest != 0 && (w.use(latest).previous != 0 || w.use(latest).seq >= seq)
}

func (w *Secrets) addSource(c *Call, secret index.Mark) {
	from, known := source{id: c.Row.ID, seq: c.Returned, tool: c.ToolNumber, picked: c.Picked}, w.sources[secret.Number]
	// A use rules out one server at most, so only the earliest two can be its origin.
	rival, alike := -1, 0
	for i, s := range known {
		if s.picked != c.Picked {
			continue
		}
		if w.server(s.tool) == c.Caller.Server {
			rival, alike = i, keptSources
			break
		}
		if alike++; rival < 0 || s.seq > known[rival].seq {
			rival = i
		}
	}
	if alike < keptSources {
		w.sources[secret.Number] = append(known, from)
	} else if from.seq < known[rival].seq {
		known[rival] = from
	}
}

// passes reports whether a source's secret leaves its server by a call that begins at seq.
func (w *Secrets) passes(s source, seq uint64, server string, sends bool) bool {
	return s.seq <= seq && (sends || w.server(s.tool) != server)
}

// origin returns the earliest source of a use's secret. It counts as picked if any source is.
func (w *Secrets) origin(fingerprint uint64, u *use) (first source, found bool) {
	picked := false
	for _, s := range w.sources[fingerprint] {
		if !w.passes(s, u.seq, w.server(u.tool), u.sends) {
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

func (w *Secrets) server(tool uint32) string {
	server, _ := w.names(tool)
	return server
}

func (w *Secrets) name(tool uint32) string {
	server, name := w.names(tool)
	return server + "/" + name
}

func formatFingerprint(fingerprint uint64) string { return fmt.Sprintf("%012x", fingerprint) }

// Provenance goes after the Detail of a secret that was sent to the network. It says
// where the secret had come from, or is empty.
func (w *Secrets) Provenance(fingerprint uint64) string {
	for at := w.latest[fingerprint]; at != 0; at = w.use(at).previous {
		if from, found := w.origin(fingerprint, w.use(at)); found && w.use(at).sends {
			return fmt.Sprintf(", first returned by %s in call %s", w.name(from.tool), index.FormatID(from.id))
		}
	}
	return ""
}

// A Passing is a secret's way from one server to another.
type Passing struct {
	Title, Detail, Fingerprint string
	// Time and ID are those of the call that it was sent in.
	Time time.Time
	ID   string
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
	for fingerprint := range w.sources {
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
		fingerprint, verb := formatFingerprint(passed[at]), "was sent to"
		if u.denied {
			verb = "was in a denied call to"
		}
		list = append(list, Passing{
			Time: time.UnixMicro(u.at).UTC(), ID: index.FormatID(u.id), Fingerprint: fingerprint,
			Title:  fmt.Sprintf("A secret from %s %s %s", w.name(from.tool), verb, w.name(u.tool)),
			Detail: fmt.Sprintf("%s:%s, first returned by call %s", w.kinds[u.kind], fingerprint, index.FormatID(from.id)),
		})
	}
	return list, len(passed) - len(list)
}
