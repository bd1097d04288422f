package trail_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/record"
	. "github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, config Config) *Trail {
	t.Helper()
	config.OnError = func(err error) { t.Error(err) }
	trail, err := Open(config)
	must(t, err)
	trail.Identify(telemetry.KeyServer.String("test"))
	t.Cleanup(func() { must(t, trail.Shutdown(context.Background())) })
	return trail
}

// noise is text that does not compress away.
func noise(seed, size int) string {
	data := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return fmt.Sprintf("%x", data)
}

func numbered(n, size int) []record.Line {
	return []record.Line{record.Note("test", telemetry.KeyCount.Int(n), telemetry.KeyText.String(noise(n, size)))}
}

// fill appends records numbered from to below, every tenth with a payload.
func fill(t testing.TB, trail *Trail, from, below int) {
	t.Helper()
	for n := from; n < below; n++ {
		size := 100
		if n%10 == 0 {
			size = record.MaxInline + 100
		}
		must(t, trail.Append(numbered(n, size)))
	}
	must(t, trail.ForceFlush(context.Background()))
}

// numbers lists the numbered records that a reader finds.
func numbers(t testing.TB, dir string) (found []int) {
	follower := Follow(dir, 0)
	defer follower.Close()
	for record, _ := follower.Next(); record != nil; record, _ = follower.Next() {
		var members struct {
			Event string
			Count int `json:"tooltrail.count"`
		}
		if must(t, json.Unmarshal(record, &members)); members.Event == "test" {
			found = append(found, members.Count)
		}
	}
	must(t, follower.Err())
	return found
}

func wantWhole(t testing.TB, dir string) *verify.Report {
	t.Helper()
	report, err := verify.Trail(dir, verify.Options{})
	if must(t, err); len(report.Findings) > 0 {
		t.Fatalf("findings: %v", report.Findings)
	}
	return report
}

func TestArchivesAreSelfContainedAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	fill(t, open(t, Config{Dir: dir, MaxLogBytes: 16_000}), 0, 200)
	snapshot := get(Take(dir))
	defer snapshot.Close()
	if len(snapshot.Hot) != 2 || len(snapshot.Archives) < 5 || len(numbers(t, dir)) != 200 || wantWhole(t, dir).Payloads != 20 {
		t.Fatalf("got %d hot segments, %d archives and records %v", len(snapshot.Hot), len(snapshot.Archives), numbers(t, dir))
	}
	text := get(get(zstd.NewReader(nil)).DecodeAll(get(os.ReadFile(snapshot.Archives[0].Path)), nil))
	var first struct{ Payload, Value string }
	must(t, json.NewDecoder(bytes.NewReader(text)).Decode(&first))
	if value := get(snapshot.Archives[0].Payload(first.Payload)); string(value) != `"`+first.Value+`"` || len(value) < record.MaxInline {
		t.Fatalf("the payload is %.50s", value)
	}
	for _, segment := range snapshot.Segments()[:len(snapshot.Archives)+1] {
		scanner := segment.Scan()
		for scanner.Next() && scanner.Payload() != nil {
		}
		if first, _ := record.Parse(scanner.Line()); first.Event() != "writer" {
			t.Errorf("%s starts with %s", segment.Path, first.Event())
		}
		scanner.Close()
	}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if mode := get(entry.Info()).Mode(); runtime.GOOS != "windows" && mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
		return err
	}))
}

func TestAValueLargerThanTheBudgetIsKeptWholeAndClosesItsSegment(t *testing.T) {
	dir := t.TempDir()
	large := numbered(1, 1<<20)
	must(t, open(t, Config{Dir: dir, MaxLogBytes: 20_000}).Append(large))
	snapshot := get(Take(dir))
	defer snapshot.Close()
	if value := get(snapshot.Hot[0].Payload(large[0].Payloads[0].SHA256)); len(value) != 1<<20+2 || snapshot.Hot[0].Last != 2 || snapshot.Hot[1].Size() != 0 {
		t.Fatalf("got %d bytes in %+v", len(value), snapshot.Hot[0])
	}
}

func TestRetention(t *testing.T) {
	dir := t.TempDir()
	capped := open(t, Config{Dir: dir, MaxLogBytes: 16_000, MaxArchiveBytes: 40_000})
	fill(t, capped, 0, 10)
	early := wantWhole(t, dir).HeadHash
	fill(t, capped, 10, 300)
	archives := get(layout.ListArchives(dir))
	if _, _, size := Usage(dir); size > 40_000 || len(archives) == 0 || !strings.Contains(wantWhole(t, dir).Notes[0], "seq 1 to") {
		t.Fatalf("%d archives take %d bytes", len(archives), size)
	}
	if findings := get(verify.Trail(dir, verify.Options{Anchors: []verify.Anchor{{Hash: early}}})).Findings; len(findings) != 1 || !strings.Contains(findings[0].Problem, "retention") {
		t.Fatalf("a pruned head gives %v", findings)
	}

	must(t, os.Remove(StatePath(dir, layout.PrunedState))) // the record has the ranges too
	fill(t, open(t, Config{Dir: dir, MaxLogBytes: 16_000, MaxArchiveBytes: NoArchives}), 300, 500)
	if notes := fmt.Sprint(wantWhole(t, dir).Notes); strings.Count(notes, "were pruned by retention") < 2 || strings.Contains(notes, "cannot be tied") || len(get(layout.ListArchives(dir))) != len(archives) {
		t.Fatalf("want the archives untouched between two pruned ranges, got %q", notes)
	}

	must(t, os.Remove(archives[0].Path))
	if findings := get(verify.Trail(dir, verify.Options{})).Findings; len(findings) != 1 || findings[0].Seq != archives[0].First {
		t.Fatalf("removing the oldest archive gives %v", findings)
	}
}

func editFile(t testing.TB, path string, edit func(lines []string) []string) {
	lines := strings.SplitAfter(string(get(os.ReadFile(path))), "\n")
	must(t, os.WriteFile(path, []byte(strings.Join(edit(lines[:len(lines)-1]), "")), 0o600))
}

func TestTornLinesAreKeptInARecord(t *testing.T) {
	for name, c := range map[string]struct {
		tear     func(last string) string
		repaired bool
	}{
		"half a record":    {func(last string) string { return last[:len(last)/2] }, true},
		"only the newline": {func(last string) string { return last[:len(last)-1] }, false},
		"zeros":            {func(string) string { return strings.Repeat("\x00", 40_000) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			first := open(t, Config{Dir: dir})
			fill(t, first, 1, 3)
			key := get(os.ReadFile(seal.Path(dir, seal.KeysName)))
			fill(t, first, 3, 4)
			must(t, first.Shutdown(t.Context()))
			must(t, os.WriteFile(seal.Path(dir, seal.KeysName), key, 0o600)) // a key goes only after its write
			path := filepath.Join(dir, layout.ActiveName)
			editFile(t, path, func(lines []string) []string { return append(lines[:3], c.tear(lines[3])) })
			if notes := wantWhole(t, dir).Notes; len(notes) != 1 || !strings.Contains(notes[0], "incomplete") {
				t.Fatalf("before the repair: %q", notes)
			}
			fill(t, open(t, Config{Dir: dir, Level: telemetry.Metadata}), 4, 5)
			want := map[bool]string{true: "[1 2 4] 1", false: "[1 2 3 4] 0"}[c.repaired]
			if got := fmt.Sprint(numbers(t, dir), len(wantWhole(t, dir).Notes)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			if kept := bytes.Contains(get(os.ReadFile(path)), []byte(`"tooltrail.text":"{\"time\"`)); kept != (name == "half a record") {
				t.Fatal("the fragment is not in the record")
			}
		})
	}
}

func TestDamageStopsNeitherWritersNorReaders(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir, MaxLogBytes: 16_000})
	fill(t, trail, 0, 100)
	archive := get(layout.ListArchives(dir))[1]
	must(t, os.Truncate(archive.Path, 100))
	editFile(t, filepath.Join(dir, layout.ActiveName), func(lines []string) []string { return append(lines, "garbage\n") })
	fill(t, trail, 100, 200)

	found, findings := numbers(t, dir), fmt.Sprint(get(verify.Trail(dir, verify.Options{})).Findings)
	if lost := 200 - len(found); lost != int(archive.Last-archive.First) || found[len(found)-1] != 199 {
		t.Fatalf("want all but the damaged archive's records, got %v", found)
	}
	if !strings.Contains(findings, filepath.Base(archive.Path)) || !strings.Contains(findings, "not a record") {
		t.Fatalf("findings: %s", findings)
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, layout.IdentityName), []byte(`{"format":3,"id":"x","more":true}`), 0o600))
	_, openErr := Open(Config{Dir: dir})
	_, readErr := Take(dir)
	if !errors.Is(openErr, ErrNewerFormat) || !errors.Is(readErr, ErrNewerFormat) || len(get(os.ReadDir(dir))) != 1 {
		t.Fatalf("got %v and %v", openErr, readErr)
	}
}

func TestDiskUseStaysBoundedWhileArchivingFails(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, layout.ArchivesName), nil, 0o600)) // where the folder belongs
	_, err := Open(Config{Dir: dir, MaxLogBytes: 4000})
	if !errors.Is(err, syscall.ENOTDIR) && runtime.GOOS != "windows" {
		t.Fatalf("got %v", err)
	}
	must(t, os.Remove(filepath.Join(dir, layout.ArchivesName)))
	trail := get(Open(Config{Dir: dir, MaxLogBytes: 4000}))
	defer trail.Shutdown(t.Context()) //nolint:errcheck // checked below
	must(t, os.WriteFile(filepath.Join(dir, layout.ArchivesName), nil, 0o600))
	written := 0
	for ; trail.Append(numbered(written, 100)) == nil; written++ {
		if written > 100 {
			t.Fatal("records were still taken")
		}
	}
	if sealed := get(layout.ListClosed(dir)); len(sealed) != 1+MaxBacklog {
		t.Fatalf("%d segments are closed", len(sealed))
	}
	must(t, os.Remove(filepath.Join(dir, layout.ArchivesName)))
	must(t, trail.Append(numbered(written, 100)))
	must(t, trail.Shutdown(t.Context()))
	if wantWhole(t, dir); len(numbers(t, dir)) != written+1 {
		t.Fatalf("got %v", numbers(t, dir))
	}
}

func TestReadersKeepUpWithRotationAndPruning(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir, MaxLogBytes: 8000, MaxArchiveBytes: 200_000})
	done := make(chan struct{})
	go func() { defer close(done); fill(t, trail, 0, 1000) }()
	follower := Follow(dir, 0)
	defer follower.Close()
	var last uint64
	for running := true; running; wantWhole(t, dir) {
		select {
		case <-done:
			running = false
		default:
		}
		for record, link := follower.Next(); record != nil; record, link = follower.Next() {
			var pruned []Range
			if must(t, ReadState(dir, layout.PrunedState, &pruned)); link.Seq != last+1 && layout.Covering(pruned, last+1, link.Seq-1) == nil {
				t.Fatalf("seq %d follows %d", link.Seq, last)
			}
			last = link.Seq
		}
	}
	if head := wantWhole(t, dir).HeadSeq; last != head {
		t.Fatalf("the follower stopped at %d of %d", last, head)
	}
}
