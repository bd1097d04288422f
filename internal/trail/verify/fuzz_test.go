package verify

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Whatever one file of a sealed trail holds, checking ends, and passes only for the trail's own records.
func FuzzAnyFileOfASealedTrail(f *testing.F) {
	const source = "testdata/format2"
	var names []string
	for _, pattern := range []string{"audit*.jsonl", "audit-archive/*.zst", "seals/*"} {
		for _, path := range get(filepath.Glob(filepath.Join(source, pattern))) {
			f.Add(uint8(len(names)), get(os.ReadFile(path)))
			names = append(names, get(filepath.Rel(source, path)))
		}
	}
	want := get(Trail(source, Options{}))
	if len(want.Findings) > 0 || want.Records == 0 {
		f.Fatalf("as it is, it gives %+v", want)
	}
	f.Fuzz(func(t *testing.T, file uint8, data []byte) {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(source)))
		must(t, os.WriteFile(filepath.Join(dir, names[int(file)%len(names)]), data, 0o600))
		got, err := Trail(dir, Options{Repeated: true})
		if err == nil && len(got.Findings) == 0 && got.Origin == want.Origin && got.SealedTo == got.HeadSeq && (got.HeadHash != want.HeadHash || got.Records > want.Records) {
			t.Errorf("it passes as %+v", got)
		}
	})
}

func FuzzAnchor(f *testing.F) {
	f.Add("0123456789ABCDEF")
	f.Add(" 0123456789abcdef01234567-12-0123456789abcdef\n")
	f.Fuzz(func(t *testing.T, text string) {
		digits := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		if anchor, err := ParseAnchor(strings.ToUpper(digits)); err != nil || anchor.Hash != digits {
			t.Errorf("%s gave %+v, %v", digits, anchor, err)
		}
		anchor, err := ParseAnchor(text)
		if err == nil && (len(anchor.Hash) < minDigits || get(ParseAnchor(anchor.String())) != anchor) {
			t.Errorf("%q gave %+v", text, anchor)
		}
	})
}
