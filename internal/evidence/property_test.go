package evidence

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

var trials = flag.Int("trials", 120, "how many trails to alter")

// A sealedCall is what readers said of a call before the trail was altered.
type sealedCall struct {
	id, word   string
	start, end uint64
	fields     []query.Field
}

// history writes archives, payloads, calls across segments and one that still runs. Each call has a word of its own.
func history(t *testing.T) (dir string, calls []sealedCall) {
	dir = t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 12_000}, "shell")
	words := map[string]string{}
	for n := range 19 {
		word, result := fmt.Sprintf("true%02d", n), `"true"`
		call := w.Start(telemetry.Request{Name: "run_shell", Arguments: []byte(`{"command":"` + word + `"}`)})
		if n%4 == 1 { // which closes the segment
			w.Note(t.Context(), telemetry.EventDiagnostic, telemetry.KeyText.String(strings.Repeat("y", 6000)))
		}
		if n%3 == 0 {
			word = fmt.Sprintf("true%02dlarge", n)
			result = `"` + strings.Repeat("x", record.MaxInline) + word + `"`
		}
		if words[call.ID()] = word; n < 18 {
			w.End(call, telemetry.OK, result)
		} else {
			words[call.ID()] = "true18"
		}
	}
	w.Close()
	if segments := (&forger{dir: dir}).segments(); !slices.ContainsFunc(read(t, dir, ""), func(c sealedCall) bool {
		return slices.ContainsFunc(segments, func(s *trail.Segment) bool { return c.start <= s.Last && s.Last < c.end })
	}) {
		t.Fatal("no call lies across two segments")
	}
	for _, e := range read(t, dir, "") {
		calls = append(calls, sealedCall{e.id, words[e.id], e.start, e.end, e.fields})
	}
	return dir, calls
}

func fieldsOf(e *query.Entry) (fields []query.Field) {
	for _, f := range e.WholeFields(nil) {
		fields = append(fields, query.Field{Name: strings.Clone(f.Name), Value: strings.Clone(f.Value)})
	}
	return fields
}

// read is what log and export give.
func read(t *testing.T, dir, grep string) (calls []sealedCall) {
	from := get(query.Open(dir))
	defer from.Close()
	take := func(e *query.Entry) error {
		calls = append(calls, sealedCall{id: strings.Clone(e.ID()), start: e.Start.Seq, end: e.End.Seq, fields: fieldsOf(e)})
		return nil
	}
	q := query.Query{Filter: query.Filter{Grep: grep}, Archives: true}
	if grep == "" {
		get(from.Each(t.Context(), q, take))
		return calls
	}
	for _, e := range get(from.Latest(t.Context(), q, 0, "")).Entries {
		_ = take(e)
	}
	return calls
}

// differs says how any reader departs from what was sealed, beyond what the ledger declares gone.
func differs(t *testing.T, dir string, calls []sealedCall) string {
	var gone seal.Runs
	for _, c := range get(seal.ReadCheckpoints(dir, "")) {
		gone = slices.Concat(gone, c.Erased, c.PayloadsPruned, c.Pruned)
	}
	gone = gone.Merged()
	exported, head := read(t, dir, ""), calls[len(calls)-1].start
	for _, got := range exported {
		if got.start <= head && strings.Contains(fmt.Sprint(got.fields), "fake") && got.end <= head {
			return fmt.Sprintf("export has %.600v", got)
		}
	}
	from := get(query.Open(dir))
	defer from.Close()
	for _, want := range calls {
		if gone.Overlap(want.start, want.start) || gone.Overlap(want.end, want.end) {
			continue
		}
		same := func(got sealedCall) bool {
			if want.end == 0 { // whoever has the keys can write how it ended
				return got.start == want.start && !slices.ContainsFunc(want.fields[3:len(want.fields)-1], func(f query.Field) bool { return !slices.Contains(got.fields, f) })
			}
			return slices.Equal(got.fields, want.fields)
		}
		shown, err := from.Show(t.Context(), query.Query{}, want.id)
		switch {
		case !slices.ContainsFunc(exported, same):
			return "export lacks " + want.word
		case err != nil || !same(sealedCall{start: shown.Start.Seq, fields: fieldsOf(shown.Entry)}):
			return fmt.Sprintf("show gives another %s (%v)", want.word, err)
		case !slices.ContainsFunc(read(t, dir, want.word), same):
			return "log does not find " + want.word
		}
	}
	return ""
}

// A move is one step of a random forgery, with a random segment at hand and i a random one of its lines.
type move func(f *forger, random *rand.Rand, i int)

func falsify(text string) string { return strings.ReplaceAll(text, `true`, `fake`) }

func (f *forger) anyFile(random *rand.Rand) (path string, content []byte) {
	var paths []string
	must(f, filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, ".lock") && entry.Name() != layout.IdentityName {
			paths = append(paths, path)
		}
		return err
	}))
	path = paths[random.IntN(len(paths))]
	return path, get(os.ReadFile(path))
}

// overwrite keeps the time of the last change, so that an index still counts.
func (f *forger) overwrite(path string, content []byte) {
	info := get(os.Stat(path))
	must(f, os.WriteFile(path, content, 0o600))
	must(f, os.Chtimes(path, time.Time{}, info.ModTime()))
}

var withoutKeys = map[string]move{
	"flip a bit": func(f *forger, random *rand.Rand, _ int) {
		if path, content := f.anyFile(random); len(content) > 0 {
			content[random.IntN(len(content))] ^= 1 << random.IntN(8)
			f.overwrite(path, content)
		}
	},
	"shorten a file": func(f *forger, random *rand.Rand, _ int) {
		path, content := f.anyFile(random)
		f.overwrite(path, content[:random.IntN(len(content)+1)])
	},
	"delete a file": func(f *forger, random *rand.Rand, _ int) { path, _ := f.anyFile(random); must(f, os.Remove(path)) },
	"falsify a file": func(f *forger, random *rand.Rand, _ int) {
		path, content := f.anyFile(random)
		f.overwrite(path, []byte(falsify(string(content))))
	},
	"rename or copy a segment": func(f *forger, random *rand.Rand, _ int) {
		s, old := *f.segment, f.segment.Path
		s.First, s.Last = max(s.First+random.Uint64N(5), 3)-2, max(s.Last+random.Uint64N(3), 2)-1
		s.From = s.From.Add(time.Duration(random.IntN(3)-1) * time.Hour)
		if s.Path = f.path(layout.ClosedName(s.First, s.Last)); s.Archived {
			s.Path = filepath.Join(filepath.Dir(old), layout.ArchiveName(&s))
		}
		if random.IntN(2) == 0 {
			must(f, os.Rename(old, s.Path))
			return
		}
		f.segment, f.lines = &s, strings.Split(falsify(strings.Join(f.lines, "\n")), "\n")
		f.save()
	},
	"edit":               func(f *forger, _ *rand.Rand, i int) { f.lines[i] = falsify(f.lines[i]); f.save() },
	"edit and hash anew": func(f *forger, _ *rand.Rand, i int) { f.lines[i] = falsify(f.lines[i]); f.rewrite(i, nil) },
	"drop lines": func(f *forger, random *rand.Rand, i int) {
		f.lines = slices.Delete(f.lines, i, i+1+random.IntN(len(f.lines)-i))
		f.save()
	},
	"add a false twin": func(f *forger, random *rand.Rand, i int) {
		f.lines = slices.Insert(f.lines, random.IntN(len(f.lines)+1), falsify(f.lines[i]))
		f.save()
	},
	"drop seals": func(f *forger, _ *rand.Rand, i int) { f.strip(i); f.save() },
	"add a member": func(f *forger, random *rand.Rand, i int) {
		before := []string{`,"salt"`, `,"seal"`, `,"seq"`, `,"hash"`, `,"tooltrail.erased"`}[random.IntN(5)]
		member := []string{`,"tooltrail.text":"fake"`, `,"salt":"x","tooltrail.text":"fake"`, `,"seal":"fake"`}[random.IntN(3)]
		f.lines[i] = strings.Replace(f.lines[i], before, member+before, 1)
		f.save()
	},
	"erase in secret": func(f *forger, _ *rand.Rand, i int) { f.erase(i, false) },
	"hide records in a frame": func(f *forger, _ *rand.Rand, i int) {
		if f.lines[i] = falsify(f.lines[i]); f.segment.Archived {
			f.hideInFrame()
		}
	},
	"add false payloads": func(f *forger, random *rand.Rand, _ int) {
		f.payloads = []string{falsify(f.payloads) + f.payloads, f.payloads + falsify(f.payloads), ""}[random.IntN(3)]
		f.save()
	},
	"forge an index": func(f *forger, random *rand.Rand, i int) {
		if !f.segment.Archived {
			return
		}
		// The index is made from a false archive that has the true one's size and time.
		genuine, info := get(os.ReadFile(f.segment.Path)), get(os.Stat(f.segment.Path))
		f.lines, f.payloads = slices.Delete(f.lines, i, i+1), ""
		f.save()
		other := get(os.ReadFile(f.segment.Path))
		if padding := len(genuine) - len(other) - 8; padding >= 0 {
			other = slices.Concat(other, []byte{0x5f, 0x2a, 0x4d, 0x18, byte(padding), byte(padding >> 8), 0, 0}, make([]byte, padding))
		}
		put := func(content []byte) {
			must(f, os.WriteFile(f.segment.Path, content, 0o600))
			must(f, os.Chtimes(f.segment.Path, time.Time{}, info.ModTime()))
		}
		put(other)
		forged, err := index.Indexer{}.Index(f.segment, f.segment)
		if put(genuine); err == nil {
			if random.IntN(2) == 0 { // so that one part of it is damaged
				forged[len(forged)*2/3] ^= 1
			}
			must(f, os.WriteFile(f.segment.IndexPath(), forged, 0o600))
		}
	},
}

func (f *forger) spanAt(i int) string {
	r, _ := record.Parse([]byte(f.lines[i]))
	return r.SpanID()
}

var withKeys = map[string]move{
	"edit and seal anew": func(f *forger, _ *rand.Rand, i int) { f.lines[i] = falsify(f.lines[i]); f.rewrite(i, f.keys()) },
	"edit behind a checkpoint": func(f *forger, random *rand.Rand, i int) {
		at := f.before(i)
		c := seal.Checkpoint{}
		if i > 0 && at.Seq >= f.link(0).Seq && random.IntN(2) == 0 {
			c.Pruned = seal.Runs{{f.link(0).Seq, at.Seq}}
			f.lines, i = f.lines[i:], 0
		}
		f.lines[i] = falsify(f.lines[i])
		f.rewriteAfter(at, i, f.checkpoint(at, c))
	},
	"add a checkpoint": func(f *forger, random *rand.Rand, _ int) { f.declare(seal.Checkpoint{Final: random.IntN(4) == 0}) },
	"erase":            func(f *forger, _ *rand.Rand, i int) { f.erase(i, true) },
	"prune lines": func(f *forger, random *rand.Rand, i int) {
		end := i + random.IntN(len(f.lines)-i)
		if f.link(i).Seq <= f.link(end).Seq {
			f.declare(seal.Checkpoint{Pruned: seal.Runs{{f.link(i).Seq, f.link(end).Seq}}})
		}
		f.lines = slices.Delete(f.lines, i, end+1)
		f.save()
	},
	"prune the segment": func(f *forger, _ *rand.Rand, _ int) {
		if s := f.segment; s.Last >= s.First {
			f.declare(seal.Checkpoint{Pruned: seal.Runs{{s.First, s.Last}}})
			must(f, os.Remove(s.Path))
		}
	},
	"claim a call for a wrapper": func(f *forger, _ *rand.Rand, _ int) {
		if f.openActive(); len(f.lines) > 0 {
			f.append(telemetry.EventCallStart, "00000000000000aa", telemetry.KeyTool.String("run_shell"), telemetry.KeyHooked.Bool(true),
				telemetry.KeyParentSpan.String(f.spanAt(len(f.lines)-1)), telemetry.KeyArguments.String(`{"command":"fake"}`))
		}
	},
	"end a call as if it were a command": func(f *forger, _ *rand.Rand, _ int) {
		if f.openActive(); len(f.lines) > 0 {
			f.append(telemetry.EventCommandEnd, f.spanAt(len(f.lines)-1))
		}
	},
	"start a call again": func(f *forger, _ *rand.Rand, i int) {
		f.append(telemetry.EventCallStart, f.spanAt(i), telemetry.KeyArguments.String(`{"command":"fake"}`))
	},
	"end a call again": func(f *forger, _ *rand.Rand, i int) {
		f.append(telemetry.EventCallEnd, f.spanAt(i), telemetry.KeyOutcome.String("denied"), telemetry.KeyResult.String(`"fake"`))
	},
}

func TestVerifyFailsOrEveryReaderGivesTheSealedAnswer(t *testing.T) {
	source, calls := history(t)
	origin := seal.OriginOf(source)
	if got := differs(t, source, calls); got != "" || len(calls) != 19 {
		t.Fatalf("of %d calls, before anything is altered, %s", len(calls), got)
	}
	all := maps.Clone(withoutKeys)
	maps.Copy(all, withKeys)
	var failed, passed, mattered int
	for seed := range *trials {
		random, moves := rand.New(rand.NewPCG(uint64(seed), 33)), []map[string]move{withoutKeys, all, withKeys}[seed%3]
		f := &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
		copyTrail(t, source, f.dir)
		var steps []string
		for range 1 + random.IntN(3)*random.IntN(2) {
			name, segments := slices.Sorted(maps.Keys(moves))[random.IntN(len(moves))], f.segments()
			if f.open(segments[min(random.IntN(len(segments)+2), len(segments)-1)]); len(f.lines) > 0 {
				i := random.IntN(len(f.lines))
				steps = append(steps, fmt.Sprintf("%s at line %d of %s", name, i, filepath.Base(f.segment.Path)))
				moves[name](f, random, i)
			}
		}
		report, err := Verify(f.dir, nil, verify.Options{Repeated: true})
		if err != nil || len(report.Findings) > 0 || report.Origin != origin {
			if failed++; seed%10 == 0 && differs(t, f.dir, calls) != "" {
				mattered++
			}
		} else if passed++; differs(t, f.dir, calls) != "" {
			t.Fatalf("seed %d: after %q it verifies, and %s", seed, steps, differs(t, f.dir, calls))
		}
		must(t, os.RemoveAll(f.dir))
	}
	if t.Logf("%d failed and %d passed", failed, passed); failed < *trials/5 || passed < *trials/5 || mattered == 0 {
		t.Errorf("the moves are one-sided, or the readers' answers never change (%d did)", mattered)
	}
}

// copyTrail keeps the times, so that the indexes count.
func copyTrail(t *testing.T, from, to string) {
	must(t, os.CopyFS(to, os.DirFS(from)))
	for _, archive := range get(layout.ListArchives(from)) {
		must(t, os.Chtimes(filepath.Join(to, layout.ArchivesName, filepath.Base(archive.Path)), time.Time{}, get(os.Stat(archive.Path)).ModTime()))
	}
}

func TestFalseRecordsAndPayloadsInAnArchiveFail(t *testing.T) {
	source, _ := history(t)
	for want, attack := range map[string]func(*forger){
		"cannot be read": func(f *forger) { f.lines[1] = falsify(f.lines[1]); f.hideInFrame() },
		"was changed":    func(f *forger) { f.payloads = falsify(f.payloads) + f.payloads; f.save() },
	} {
		f := &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
		copyTrail(t, source, f.dir)
		f.open(f.segments()[0])
		if attack(f); !strings.Contains(fmt.Sprint(f.check().Findings), want) {
			t.Errorf("got %v, want %s", f.check().Findings, want)
		}
	}
}

func TestReadersNoticeAnEditOfAnyRecordThatTheyOpen(t *testing.T) {
	source, _ := history(t)
	f := &forger{T: t, dir: source}
	for _, s := range f.segments() {
		original := get(os.ReadFile(s.Path))
		f.open(s)
		for i, line := range slices.Clone(f.lines) {
			f.lines[i] = strings.Replace(line, `"severity":"`, `"severity":"x`, 1)
			f.save()
			from := get(query.Open(source))
			page := get(from.Latest(t.Context(), query.Query{Archives: true}, 0, ""))
			if from.Close(); page.Changed != f.link(i).Seq || !strings.Contains(attention(t, source), "Records were changed") {
				t.Fatalf("an edit of seq %d gives %d and %q", f.link(i).Seq, page.Changed, attention(t, source))
			}
			f.lines[i] = line
		}
		must(t, os.WriteFile(s.Path, original, 0o600))
	}
	if got := attention(t, source); strings.Contains(got, "tampering") {
		t.Errorf("untouched, it gives %s", got)
	}
}
