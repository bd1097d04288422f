package index

import (
	"errors"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestAnOutlineThatHidesASessionIsAForgery(t *testing.T) {
	archive := sampleArchive(t)
	table, sieve, err := read(archive, archive.Stamp())
	must(t, err)
	outline := table.Outline()
	outline.Callers = outline.Callers[1:]
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	h, parts := encodeSections(table, sieve, archive.Stamp())
	parts[outlineSection] = encoder.EncodeAll(outline.encode(), nil)
	must(t, os.WriteFile(archive.IndexPath(), h.join(parts), 0o600))
	if err := Check(archive); !errors.Is(err, ErrForged) {
		t.Errorf("got %v", err)
	}
}
