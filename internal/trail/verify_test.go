package trail_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/record"
	. "github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestTamperingIsNamed(t *testing.T) {
	forged := func(lines []string) string { // a record that fits after the fourth
		head, _ := record.ParseLink([]byte(strings.TrimSpace(lines[3])))
		return string(record.NewChainer().Append(nil, &head, &numbered(0, 10)[0], telemetry.Full))
	}
	for name, c := range map[string]struct {
		edit func([]string) []string
		want string
	}{
		"changed":     {func(l []string) []string { l[4] = strings.Replace(l[4], "test", "best", 1); return l }, "seq 5: the record was changed"},
		"replaced":    {func(l []string) []string { l[4] = forged(l); return l }, "seq 5: records were changed after they were sealed"},
		"removed":     {func(l []string) []string { return slices.Delete(l, 4, 6) }, "seq 5: records were removed, up to seq 6"},
		"first gone":  {func(l []string) []string { return l[2:] }, "seq 1: records were removed"},
		"repeated":    {func(l []string) []string { return slices.Insert(l, 6, l[4]) }, "seq 5: a record with this seq was inserted"},
		"inserted":    {func(l []string) []string { return slices.Insert(l, 4, forged(l)) }, "seq 5: a record with this seq was inserted"},
		"swapped":     {func(l []string) []string { l[4], l[5] = l[5], l[4]; return l }, "seq 5: a record with this seq was inserted or reordered"},
		"overwritten": {func(l []string) []string { l[4] = "{}\n"; return l }, "seq 5: the line here is not a record"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			fill(t, open(t, Config{Dir: dir}), 1, 10)
			editFile(t, filepath.Join(dir, layout.ActiveName), c.edit)
			if findings := get(verify.Trail(dir, verify.Options{})).Findings; !strings.Contains(fmt.Sprint(findings), "audit.jsonl: "+c.want) {
				t.Fatalf("got %v, want %s", findings, c.want)
			}
		})
	}
}

func TestPayloadsNamesAndHeadAreChecked(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir, MaxLogBytes: 16_000})
	fill(t, trail, 0, 91)
	// An argument that imitates a reference names no payload.
	must(t, trail.Append([]record.Line{record.Note("test", telemetry.KeyArguments.String(`{"a.payload":{"sha256":"00"}}`))}))
	must(t, trail.Shutdown(t.Context()))
	head := wantWhole(t, dir).HeadHash
	want := func(options verify.Options, problem string) {
		t.Helper()
		if got := fmt.Sprint(get(verify.Trail(dir, options)).Findings); !strings.Contains(got, problem) {
			t.Fatalf("got %s, want %s", got, problem)
		}
	}
	want(verify.Options{Anchors: []verify.Anchor{{Hash: head}}}, "[]")
	editFile(t, filepath.Join(dir, layout.ActiveName), func(lines []string) []string { return lines[:len(lines)-1] })
	want(verify.Options{}, "cut off")
	want(verify.Options{Anchors: []verify.Anchor{{Hash: head}}}, "not in the chain")

	payload := get(filepath.Glob(filepath.Join(dir, layout.PayloadsName, "*", "*.json")))[0]
	must(t, os.WriteFile(payload, []byte(`"other"`), 0o600))
	want(verify.Options{}, "was changed")
	must(t, os.Remove(payload))
	want(verify.Options{}, "is missing")

	archive := get(layout.ListArchives(dir))[0]
	archive.From, archive.To = archive.From.AddDate(-1, 0, 0), archive.To.AddDate(-1, 0, 0)
	must(t, os.Rename(archive.Path, filepath.Join(dir, layout.ArchivesName, layout.ArchiveName(archive))))
	want(verify.Options{}, "renamed")
}

func TestAnArchiveCannotPassForTheActiveSegment(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir, MaxLogBytes: 4000})
	fill(t, trail, 0, 60)
	must(t, trail.Shutdown(t.Context()))
	archive := get(layout.ListArchives(dir))[0]
	archive.Last = 0
	must(t, os.Rename(archive.Path, filepath.Join(dir, layout.ArchivesName, layout.ArchiveName(archive))))
	if len(get(verify.Trail(dir, verify.Options{})).Findings) == 0 {
		t.Error("it passes")
	}
}

// Every later version must open, verify and continue this folder. Never rewrite it.
func TestFormat1(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "trail")
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	report := wantWhole(t, dir)
	if got := fmt.Sprint(report.Records, report.Payloads, report.Files, report.HeadSeq, " ", report.HeadHash, report.Notes); got != format1Report {
		t.Fatalf("got %s", got)
	}
	fill(t, open(t, Config{Dir: dir, MaxLogBytes: 4000}), 0, 30)
	if later := get(verify.Trail(dir, verify.Options{Anchors: []verify.Anchor{{Hash: report.HeadHash}}})); len(later.Findings) > 0 || len(numbers(t, dir)) != 30 {
		t.Fatalf("after more records: %v", later.Findings)
	}
}

const format1Report = "26 3 4 41 9b8ef56279ec4a49fe0ec69059d3bfaeb4cc5dfa61379ddf4a5f92e94bfcec7a" +
	"[seq 1 to 15 were pruned by retention torn lines that were repaired: 1; see tooltrail log --event trail.repaired]"

// Whatever a file holds, reading ends, and a writer can go on after it.
func FuzzActiveSegment(f *testing.F) {
	dir := f.TempDir()
	fill(f, open(f, Config{Dir: dir}), 1, 4)
	whole := get(os.ReadFile(filepath.Join(dir, layout.ActiveName)))
	for _, seed := range [][]byte{whole, whole[:len(whole)-9], whole[40:], []byte("\n\n"), []byte(`{"payload":"a","size":99,"value":1}` + "\n")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = verify.Log("log", strings.NewReader(string(data)), verify.Options{})
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, layout.ActiveName), data, 0o600))
		get(verify.Trail(dir, verify.Options{}))
		record := numbered(1, 10)
		must(t, open(t, Config{Dir: dir}).Append(record))
		after := string(get(os.ReadFile(filepath.Join(dir, layout.ActiveName))))
		if kept := data[:strings.LastIndexByte(string(data), '\n')+1]; !strings.HasPrefix(after, string(kept)) || !strings.HasSuffix(after, string(record[0].Link.Hash[:])+"\"}\n") {
			t.Fatalf("the file became %q", after)
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	dir := b.TempDir()
	trail := open(b, Config{Dir: dir})
	batch := make([]record.Line, 1000)
	for i := range batch {
		batch[i] = record.Note("test", telemetry.KeyText.String(strings.Repeat("some words ", 45)+noise(i, 48)))
	}
	for range 200 {
		must(b, trail.Append(batch))
	}
	must(b, trail.ForceFlush(b.Context()))
	b.SetBytes(200 * 1000 * int64(batch[0].Size()))
	for b.Loop() {
		wantWhole(b, dir)
	}
}
