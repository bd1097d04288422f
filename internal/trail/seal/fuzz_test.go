package seal

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// No other text passes for a signed checkpoint.
func FuzzCheckpoint(f *testing.F) {
	key := &Key{Number: 1} // fixed, since each fuzzing process makes it anew
	signer := key.Public()
	line := Checkpoint{Seq: 7, Reach: 9, Hash: "ab", Key: signer, Erased: Runs{{2, 3}}}.line(key, "2.next")
	want := parseCheckpoint(line, false)
	if !want.Seal.Valid(signer, want.Digest) || parseCheckpoint(line, true).Seal != "" {
		f.Fatal("the true line is refused, or passes for one of format 1")
	}
	f.Add(line)
	f.Add(bytes.Replace(line, []byte(`"erased"`), []byte(`"\u0065rased"`), 1))
	f.Fuzz(func(t *testing.T, text []byte) {
		c := parseCheckpoint(text, false)
		if c.Seal.Valid(signer, c.Digest) && (c.Digest != want.Digest || c.Seal.Next() != "2.next") {
			t.Errorf("%q passes as %+v", text, c)
		}
		if len(c.Erased) > 0 && !bytes.Contains(text, []byte(`"erased":`)) {
			t.Errorf("%q declares an erasure that no search finds", text)
		}
	})
}

func TestRunsWithoutOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() (runs Runs) {
		for range random.IntN(5) {
			first := random.Uint64N(30)
			runs = append(runs, [2]uint64{first, first + random.Uint64N(8)})
		}
		return runs.Merged()
	}
	for range 2000 {
		a, b := some(), some()
		rest := a.Without(b)
		for seq := range uint64(40) {
			if rest.Overlap(seq, seq) != (a.Overlap(seq, seq) && !b.Overlap(seq, seq)) {
				t.Fatalf("%v without %v is %v", a, b, rest)
			}
		}
	}
}
