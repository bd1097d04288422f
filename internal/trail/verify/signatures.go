package verify

import (
	"cmp"
	"crypto/sha256"
	"runtime"
	"slices"
	"sync"

	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// A claim is a slow check, such as that of a signature. Its finding is reported if it does not hold.
type claim struct {
	name    string // holds all of the check's inputs, so that its result can be remembered
	holds   func() bool
	finding Finding
}

// maxProven bounds the memory of repeated checks, at about 20 MB.
const maxProven = 300_000

// proven has the hashed names of the claims that have held, for checks with Options.Repeated.
var proven struct {
	sync.Mutex
	claims map[[sha256.Size]byte]bool
}

// signatures checks claims on all cores while the trail is read.
type signatures struct {
	queue chan claim
	close func()

	mu      sync.Mutex
	refuted []Finding
}

func startSignatures(remember bool) *signatures {
	s := &signatures{queue: make(chan claim, 256)}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for c := range s.queue {
				if remember && !holdsAgain(c) || !remember && !c.holds() {
					s.mu.Lock()
					s.refuted = append(s.refuted, c.finding)
					s.mu.Unlock()
				}
			}
		})
	}
	s.close = sync.OnceFunc(func() {
		close(s.queue)
		workers.Wait()
	})
	return s
}

func holdsAgain(c claim) bool {
	id := sha256.Sum256([]byte(c.name))
	proven.Lock()
	known := proven.claims[id]
	proven.Unlock()
	if known || !c.holds() {
		return known
	}
	proven.Lock()
	defer proven.Unlock()
	if proven.claims == nil || len(proven.claims) >= maxProven {
		proven.claims = map[[sha256.Size]byte]bool{}
	}
	proven.claims[id] = true
	return true
}

func (s *signatures) check(name string, holds func() bool, otherwise Finding) {
	s.queue <- claim{name, holds, otherwise}
}

// checkSeal queues the check of a seal. For a seal on records, otherwise has no Problem, and
// judgeSignatures words it.
func (s *signatures) checkSeal(found seal.Seal, by seal.Public, digest seal.Digest, otherwise Finding) {
	s.check(string(found)+"\n"+string(by)+"\n"+string(digest[:]), func() bool { return found.Valid(by, digest) }, otherwise)
}

// judgeSignatures makes one finding of each run of false seals in a stretch. Changing
// one record and hashing anew breaks every seal after it.
func (c *checker) judgeSignatures() {
	c.signatures.close()
	refuted := c.signatures.refuted
	slices.SortFunc(refuted, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.through, b.through), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Problem, b.Problem))
	})
	for i := 0; i < len(refuted); i++ {
		f := refuted[i]
		if f.Problem != "" {
			c.Findings = append(c.Findings, f)
			continue
		}
		for ; i+1 < len(refuted) && refuted[i+1].Seq == f.through+1 && c.stretchOf(f.through+1) == c.stretchOf(f.through); i++ {
			f.through = refuted[i+1].through
		}
		c.add(f, "records were changed after they were sealed: the seals are false from here to seq %d", f.through)
	}
}
