package seal

import (
	"bytes"
	"testing"
)

// No other text passes for a signed checkpoint, or for a key.
func FuzzCheckpointsAndKeys(f *testing.F) {
	key := &Key{Number: 1} // fixed, since each fuzzing process makes it anew
	signer := key.Public()
	line := Checkpoint{Seq: 7, Hash: "ab", Key: signer, Erased: Runs{{2, 3}}}.Line(key)
	if c := ParseCheckpoint(line); !c.Seal.Valid(signer, c.Digest) {
		f.Fatal("the true line is refused")
	}
	f.Add(line)
	f.Add(key.Text())
	f.Fuzz(func(t *testing.T, text []byte) {
		c := ParseCheckpoint(text)
		if c.Seal.Valid(signer, c.Digest) && (c.Seq != 7 || c.Hash != "ab" || c.Key != signer || c.Erased.Count() != 2 || c.Seal.Next() != key.Public()) {
			t.Errorf("%q passes as %+v", text, c)
		}
		if parsed := parseKey(text); parsed != nil && !bytes.Equal(parsed.Text(), text) {
			t.Errorf("%q passes as %q", text, parsed.Text())
		}
	})
}
