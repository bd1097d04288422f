package otlp

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
)

func TestErasingReachesACursorThatAKillLeftUnsaved(t *testing.T) {
	dir := t.TempDir()
	must(t, ledger.Ledger{Dir: dir, ID: "a"}.Mark(trail.Marker{Writer: "w"}, ""))
	folder := trail.StatePath(dir, filepath.Join(trail.DeliveryState, "a"))
	root, err := os.OpenRoot(folder)
	must(t, err)
	defer root.Close()
	start := []byte(base64.StdEncoding.EncodeToString([]byte("LEAK")))
	for _, commit := range []bool{true, false} {
		staged, err := atomicfile.Stage(root, trail.CursorName, bytes.NewReader([]byte(`{"starts":["`+string(start)+`"]}`)), atomicfile.Options{})
		must(t, err)
		if commit {
			must(t, staged.Commit())
		}
	}
	holders := func() (count int) {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if data, _ := root.ReadFile(entry.Name()); bytes.Contains(data, start) {
				count++
			}
		}
		return count
	}
	before := holders()
	must(t, (&trail.Erasure{Trail: &trail.Trail{Config: trail.Config{Dir: dir}}, Line: func(*record.Record) []byte { return []byte("{}") }}).EraseCopies())
	if after := holders(); before != 2 || after != 0 {
		t.Errorf("%d files had the start, and %d still have", before, after)
	}
}
