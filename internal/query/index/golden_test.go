package index

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

var update = flag.Bool("update", false, "rewrite testdata/records.golden")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sampleArchive holds testdata/records.jsonl, whose lines get a made-up chain.
func sampleArchive(t *testing.T) *trail.Segment {
	records, err := os.ReadFile("testdata/records.jsonl")
	must(t, err)
	var lines []byte
	seq := 0
	for line := range strings.Lines(string(records)) {
		seq++
		lines = fmt.Appendf(lines, `%s,"salt":"%020d","seq":%d,"hash":"%016x%048d"}`+"\n", strings.TrimSuffix(strings.TrimSpace(line), "}"), 0, seq, seq, 0)
	}
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	dir := t.TempDir()
	name := filepath.Join(dir, layout.ArchivesName, fmt.Sprintf("%012d-%012d_20270101T100000Z-20270101T110000Z.jsonl.zst", 1, seq))
	must(t, errors.Join(os.Mkdir(filepath.Dir(name), 0o700), os.WriteFile(name, encoder.EncodeAll(lines, nil), 0o600)))
	archives, err := layout.ListArchives(dir)
	must(t, err)
	return archives[0]
}

func TestAStoredIndexSaysWhatItAlwaysDid(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the sample's paths are not absolute here")
	}
	archive := sampleArchive(t)
	must(t, trail.Reindex(t.Context(), archive.Dir, Indexer{}))
	file, err := Open(archive)
	must(t, err)
	defer file.Close()
	table, err := file.Table()
	must(t, errors.Join(err, Check(archive)))

	var got strings.Builder
	for i := range table.Rows {
		r := &table.Rows[i]
		fmt.Fprintf(&got, "%d-%d %s %s trace %x took %d %s\n\t%+v\n\t%+v\n", r.Seq, r.EndSeq, r.Time().Format("15:04:05.000000"), FormatID(r.ID), r.Trace, r.Took,
			table.Tools[r.Tool], table.Callers[r.Caller], table.States[r.State])
		for _, mark := range table.Marks(r) {
			fmt.Fprintf(&got, "\tmark %d %q %d\n", mark.Kind, mark.Text, mark.Number)
		}
	}
	// The stored sieve's size follows the archive's, and so the compressor's whims.
	sieve := text.NewSieve(1 << 10)
	builder := Builder{search: sieve.Add}
	scanner := archive.Scan()
	defer scanner.Close()
	for scanner.Next() {
		builder.Add(scanner.Line())
	}
	fmt.Fprintf(&got, "relayed %q\ntally %+v\nsieve %08x\n", table.Relayed, table.Tally, checksum(sieve.Bits))

	const golden = "testdata/records.golden"
	if *update {
		must(t, os.WriteFile(golden, []byte(got.String()), 0o600))
	}
	want, err := os.ReadFile(golden)
	must(t, err)
	if got.String() != string(want) {
		t.Errorf("the index has changed. If that is meant, run this test with -update, which also gives indexes a new version. It is now:\n%s", &got)
	}
}

func TestAnIndexThatOtherCodeMadeIsNoForgery(t *testing.T) {
	archive := sampleArchive(t)
	table, sieve, err := read(archive, archive.Stamp())
	must(t, err)
	table.Tools[0] = "as other code describes it"
	content := encodeFile(table, sieve, archive.Stamp())
	must(t, os.WriteFile(archive.IndexPath(), content, 0o600))
	if err := Check(archive); !errors.Is(err, ErrForged) {
		t.Fatalf("under this code's version, got %v", err)
	}

	changed := t.TempDir()
	must(t, os.CopyFS(changed, source))
	if versionOf(os.DirFS(changed)) != version() {
		t.Fatal("the same code has another version")
	}
	code, err := os.ReadFile(filepath.Join(changed, "describe.go"))
	must(t, errors.Join(err, os.WriteFile(filepath.Join(changed, "describe.go"), append(code, "const more = 1\n"...), 0o600)))
	size := binary.Size(header{})
	binary.LittleEndian.PutUint32(content[8:], versionOf(os.DirFS(changed)))
	binary.LittleEndian.PutUint32(content[size-4:], checksum(content[:size-4]))
	must(t, os.WriteFile(archive.IndexPath(), content, 0o600))
	if err := Check(archive); err != nil || (Indexer{}).Current(archive) {
		t.Errorf("under the version of other code, it is still used, or fails with %v", err)
	}
}

func TestAnIndexServesNoOtherArchiveOfTheSameSizeAndTime(t *testing.T) {
	archive := sampleArchive(t)
	content, err := Indexer{}.Index(archive, archive)
	must(t, err)
	must(t, os.WriteFile(archive.IndexPath(), content, 0o600))
	other := &trail.Segment{Path: archive.Path, First: archive.Last + 1, Last: 2 * (archive.Last + 1)}
	if own, others := (Indexer{}).Current(archive), (Indexer{}).Current(other); !own || others {
		t.Errorf("it is current for its own: %v; for another: %v", own, others)
	}
}
