package verify

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tooltrail/tooltrail/internal/trail"
)

// Whatever one file of a sealed trail holds, checking ends, and passes only for the trail's own records.
func FuzzAnyFileOfASealedTrail(f *testing.F) {
	const source = "testdata/sealed"
	var names []string
	for _, pattern := range []string{"audit*.jsonl", "audit-archive/*.zst", "seals/*"} {
		for _, path := range get(filepath.Glob(filepath.Join(source, pattern))) {
			f.Add(uint8(len(names)), get(os.ReadFile(path)))
			names = append(names, get(filepath.Rel(source, path)))
		}
	}
	want := get(Trail(source, Options{}))
	f.Fuzz(func(t *testing.T, file uint8, data []byte) {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(source)))
		must(t, os.WriteFile(filepath.Join(dir, names[int(file)%len(names)]), data, 0o600))
		got, err := Trail(dir, Options{Repeated: true, Anchors: []Anchor{{Origin: want.Origin, Hash: "none"}}})
		if err == nil && len(got.Findings) == 0 && (got.HeadHash != want.HeadHash || got.Records != want.Records) {
			t.Errorf("it passes as %+v", got)
		}
		snapshot := get(trail.Take(dir))
		defer snapshot.Close()
		for _, segment := range snapshot.Segments() {
			_ = segment.Find([]uint64{segment.First, segment.First + 1}, func([]byte) {}) // by the list of frames, which no check reads
		}
	})
}

func FuzzAnchor(f *testing.F) {
	f.Add("0123456789ABCDEF")
	f.Add(" 0123456789abcdef01234567-12-0123456789abcdef\n")
	f.Fuzz(func(t *testing.T, text string) {
		anchor, err := ParseAnchor(text)
		if err == nil && (len(anchor.Hash) < minDigits || get(ParseAnchor(anchor.String())) != anchor) {
			t.Errorf("%q gave %+v", text, anchor)
		}
	})
}
