package findings

import (
	"slices"
	"strings"
	"unique"

	"github.com/tooltrail/tooltrail/internal/query/index"
)

// A Call is a row that may have secrets.
type Call struct {
	Subject
	// Returned is the seq of its last record.
	Returned uint64
}

// isFollowed is false for a request of the server's, whose parameters the server wrote.
func (it Subject) isFollowed() bool { return !it.State.Flags.Has(index.FromServer | index.Relayed) }

// Sources knows which servers returned which secrets. Its zero value knows of none.
type Sources struct {
	byFingerprint map[uint64][]source
	// Tools are numbered, so that a million sources hold no pointer.
	tools   []tool
	numbers map[tool]uint32
}

type tool struct{ server, name string }

// A source is the earliest call in which one server returned a secret. Calls that a query picks count apart.
type source struct {
	id, seq uint64
	tool    uint32
	picked  bool
}

// keptSources is how many a secret has, among the calls that a query picks and among the others.
// A use rules out one server at most, so only the earliest two can be its origin.
const keptSources = 2

// Add takes a call, in any order.
func (s *Sources) Add(c Call) {
	for _, mark := range c.Marks {
		if mark.Kind == index.Returned && c.isFollowed() {
			s.add(c, mark.Number, false)
		}
	}
}

func (s *Sources) add(c Call, fingerprint uint64, picked bool) {
	from, known := source{id: c.Row.ID, seq: c.Returned, tool: s.number(c.Subject), picked: picked}, s.byFingerprint[fingerprint]
	rival, alike := -1, 0
	for i, other := range known {
		if other.picked != picked {
			continue
		}
		if s.tools[other.tool].server == c.Caller.Server {
			rival, alike = i, keptSources
			break
		}
		if alike++; rival < 0 || other.seq > known[rival].seq {
			rival = i
		}
	}
	if alike < keptSources {
		s.byFingerprint[fingerprint] = append(known, from)
	} else if from.seq < known[rival].seq {
		known[rival] = from
	}
}

// number returns the place in tools of what a subject is a call to.
func (s *Sources) number(it Subject) uint32 {
	if s.numbers == nil {
		s.numbers, s.byFingerprint = map[tool]uint32{}, map[uint64][]source{}
	}
	number, known := s.numbers[tool{it.Caller.Server, it.Tool}]
	if !known {
		own := tool{strings.Clone(it.Caller.Server), strings.Clone(it.Tool)}
		number, s.tools = uint32(len(s.tools)), append(s.tools, own)
		s.numbers[own] = number
	}
	return number
}

func (s *Sources) name(number uint32) string {
	return s.tools[number].server + "/" + s.tools[number].name
}

// A Sending is a secret in the arguments of a call. It does not keep the call's table in memory.
type Sending struct {
	fingerprint, seq uint64
	server           unique.Handle[string]
	toNetwork        bool
}

// Sendings lists the secrets that the subject was sent.
func (it Subject) Sendings() (list []Sending) {
	for _, mark := range it.Marks {
		if mark.Kind == index.Sent && it.isFollowed() {
			list = append(list, Sending{mark.Number, it.Row.Seq, unique.Make(it.Caller.Server), it.State.Flags.Has(index.Sends)})
		}
	}
	return list
}

// Passed reports whether a secret that was sent had come from another server.
func (s *Sources) Passed(sent Sending) bool {
	return slices.ContainsFunc(s.byFingerprint[sent.fingerprint], func(from source) bool {
		return s.passes(from, sent.seq, sent.server.Value(), sent.toNetwork)
	})
}

// passes reports whether a source's secret leaves its server by a call that begins at seq.
func (s *Sources) passes(from source, seq uint64, server string, toNetwork bool) bool {
	return from.seq <= seq && (toNetwork || s.tools[from.tool].server != server)
}
