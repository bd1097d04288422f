package relay

import (
	"os"
	"testing"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestARememberedDefinitionGoesWithItsRecord(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	batch := w.NewBatch()
	batch.Event(t.Context(), telemetry.EventToolsChanged, telemetry.KeyDefinitionHash.String("a1"))
	committed := batch.Commit()
	w.Close()
	file, err := trail.Open(trail.Config{Dir: dir})
	if err != nil || committed != nil {
		t.Fatal(err, committed)
	}
	defer file.Shutdown(t.Context()) //nolint:errcheck // the folder is thrown away
	if err := file.WriteState("tools/x.json", map[string]definition{"read": {"a1", "LEAK"}, "write": {"b2", "KEEP"}}); err != nil {
		t.Fatal(err)
	}
	err = (&trail.Erasure{Trail: file, Records: seal.Runs{{1, 9}}}).EraseCopies()
	if got, _ := os.ReadFile(trail.StatePath(dir, "tools/x.json")); err != nil || string(got) != `{"read":{"hash":"a1"},"write":{"hash":"b2","definition":"KEEP"}}`+"\n" {
		t.Errorf("got %s, %v", got, err)
	}
}
