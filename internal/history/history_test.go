package history

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/lineage"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A rig is a store and one project.
type rig struct {
	*testing.T
	*Store
	root  string
	calls int
}

// eachWay runs a test without the helper and with it.
func eachWay(t *testing.T, test func(*rig)) {
	for _, helped := range []bool{false, true} {
		t.Run(fmt.Sprint("helped ", helped), func(t *testing.T) {
			r := newRig(t, DefaultRoom)
			if helped {
				t.Cleanup(r.Help())
				for r.must(r.open()); runtime.GOOS == "linux" && r.since(r.root, "", nil).Token == ""; {
					time.Sleep(time.Millisecond)
				}
			}
			test(r)
		})
	}
}

func newRig(t *testing.T, room int64) *rig {
	return &rig{T: t, Store: New(t.TempDir(), room), root: RealPath(t.TempDir())}
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) at(name string) string { return filepath.Join(r.root, name) }

func (r *rig) put(name, text string) {
	r.must(errors.Join(os.MkdirAll(filepath.Dir(r.at(name)), 0o700), os.WriteFile(r.at(name), []byte(text), 0o600)))
}

func (r *rig) call(do func(), named ...Name) *Report {
	r.calls++
	id := fmt.Sprint("call", r.calls)
	r.must(r.Begin(Call{ID: id, Project: r.root, Anywhere: true, Named: named}))
	do()
	return r.End(id, Ending{})
}

func (r *rig) expect(report *Report, want string) {
	r.Helper()
	if got := marshal(report.listing()); got != want || report.Partial {
		r.Errorf("got %s, partial %v, want %s", got, report.Partial, want)
	}
}

// before returns what a file held before a call, or why that is not known.
func (r *rig) before(report *Report, name string) string {
	kept, err := r.Open(report.Kept)
	if err != nil {
		return err.Error()
	}
	defer kept.Close()
	for _, c := range kept.Changes {
		if c.Path == r.at(name) {
			content, lacks := kept.Content(c.Before)
			return string(content) + lacks.String()
		}
	}
	return "no change"
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestGitsRulesDecideWhatIsSeen(t *testing.T) {
	defer func(usual time.Duration) { fillTime = usual }(fillTime)
	fillTime = time.Minute // a busy machine can take longer than usual to copy a file that has become tracked
	eachWay(t, func(r *rig) {
		names := []string{".env", "excluded/a", "ignored/a", "ignored/deep/tracked", "ignored/other/a", "src/a"}
		for _, name := range names {
			r.put(name, "1")
		}
		r.put(".gitignore", ".env\nignored/deep\nignored/other\n")
		git := func(args ...string) {
			if output, err := exec.Command("git", append([]string{"-C", r.root}, args...)...).CombinedOutput(); err != nil {
				r.Skipf("%v: %s", err, output)
			}
		}
		git("init")
		r.put(".git/info/exclude", "excluded\n")
		r.call(func() {})
		git("add", "-f", "ignored/deep/tracked")
		change := func() {
			for _, name := range names {
				r.put(name, fmt.Sprint(r.calls))
			}
		}
		const seen = `{"created":[],"changed":[".env",%s"ignored/a","ignored/deep/tracked","src/a"],"deleted":[]}`
		r.expect(r.call(change), fmt.Sprintf(seen, ""))
		r.expect(r.call(func() {
			r.put("rules", "src\nignored/other\n")
			r.must(os.Rename(r.at("rules"), r.at(".gitignore"))) // renamed into place, so that the helper never finds it empty
			change()
		}), fmt.Sprintf(seen, `".gitignore",`)) // which hides nothing
		r.expect(r.call(func() { r.put("src/a", "unseen") }), `{"created":[],"changed":[],"deleted":[]}`)
	})
}

func TestFoldersThatChangePlacesAndChangesWithinOneTick(t *testing.T) {
	eachWay(t, func(r *rig) {
		r.put("a/in/file", "a")
		r.put("b/in/file", "b")
		r.call(func() {})
		swapped := r.call(func() {
			r.must(errors.Join(os.Rename(r.at("a"), r.at("c")), os.Rename(r.at("b"), r.at("a")), os.Rename(r.at("c"), r.at("b"))))
		})
		r.expect(swapped, `{"created":[],"changed":["a/in/file","b/in/file"],"deleted":[]}`)
		for i, last := 0, "b"; i < 50; i, last = i+1, fmt.Sprint(i%10) {
			if got := r.before(r.call(func() { r.put("a/in/file", fmt.Sprint(i%10)) }), "a/in/file"); got != last {
				r.Fatalf("round %d had %q before it", i, got)
			}
		}
		r.expect(r.call(func() { r.put("b/in/file", "a") }), `{"created":[],"changed":[],"deleted":[]}`)
	})
}

func TestFloodsOfOutputStayInTheRoomAndPushOutNobodysWork(t *testing.T) {
	const room = 4 << 20
	r := newRig(t, room)
	r.put("draft", "the only copy")
	deleted := r.call(func() { r.must(os.Remove(r.at("draft"))) })
	for range 20 {
		r.call(func() {
			for i := range 300 {
				r.put(fmt.Sprint("generated/", i), noise(4000))
			}
		})
		r.put("data/rows", noise(room/5))
		r.call(func() { r.must(os.RemoveAll(r.at("data"))) }, Name{r.at("data"), Deleted})
		var size int64
		r.must(filepath.Walk(r.path(), func(_ string, info fs.FileInfo, err error) error {
			size += info.Size()
			return err
		}))
		if size > room {
			t.Fatalf("the store has %d bytes", size)
		}
	}
	if got := r.before(deleted, "draft"); got != "the only copy" {
		t.Errorf("the draft is %q", got)
	}
	r.put("late", "kept too")
	if got := r.before(r.call(func() { r.put("late", "") }), "late"); got != "kept too" {
		t.Errorf("after the floods, a file's copy is %q", got)
	}
	old := time.Now().Add(-maxAge - time.Hour)
	r.must(os.Chtimes(r.path(callsName, "call1"), old, old))
	r.must(r.updateRunning(func(all *running) { r.tidy(all, "") }))
	if got := r.before(deleted, "draft"); got != ErrGone.Error() {
		t.Errorf("after 30 days, the draft is %q", got)
	}
}

func TestAHomeFolderIsNotCopied(t *testing.T) {
	r := newRig(t, DefaultRoom)
	t.Setenv("HOME", r.root)
	t.Setenv("USERPROFILE", r.root)
	for _, name := range []string{".ssh/key", "notes", "named", "a/b/c/deep"} {
		r.put(name, "1")
	}
	report := r.call(func() { r.put("notes", "22"); r.put("named", "22") }, Name{r.at("named"), Written}, Name{r.root, Within})
	if notes, named := r.before(report, "notes"), r.before(report, "named"); notes != Home.String() || named != "1" || !report.Partial {
		t.Errorf("got %q and %q, partial %v", notes, named, report.Partial)
	}
}

// Whatever write fails, a change is found with its copy, or the report says what it lacks.
func TestNoFailureToWritePassesForACopy(t *testing.T) {
	defer func() { disk.BeforeChange = nil }()
	for failing, count := 1, 1; failing <= count; failing++ {
		r := newRig(t, DefaultRoom)
		r.put("file", "before")
		count = 0
		disk.BeforeChange = func(string, string) error {
			if count++; count == failing {
				return errors.New("the disk is full")
			}
			return nil
		}
		_ = r.Begin(Call{ID: "call", Project: r.root, Anywhere: true})
		r.put("file", "after")
		report := r.End("call", Ending{})
		got := r.before(report, "file")
		if len(report.Changes) == 0 && !report.Partial || got != "before" && report.Kept != "" && report.listing().Unkept.Count == 0 {
			t.Errorf("after failure %d, the file had %q, and the report is %+v", failing, got, report)
		}
	}
}

func TestACopyThatWasSwappedIsNotTakenForTheRecordedOne(t *testing.T) {
	r := newRig(t, DefaultRoom)
	r.put("file", "honest")
	report := r.call(func() { r.must(os.Remove(r.at("file"))) })
	hash := report.Changes[0].Before.Hash
	pack, err := os.ReadFile(r.path(callsName, "call1"))
	r.must(errors.Join(err, os.WriteFile(r.path(callsName, "call1"), append(pack, r.seal(hash, []byte("forged"))...), 0o600)))
	if got := r.before(report, "file"); got != Gone.String() || bytes.Contains(pack, []byte("honest")) {
		t.Errorf("got %q", got)
	}
}

func TestAHugeChangeAddsLittleToTheTrail(t *testing.T) {
	r := newRig(t, DefaultRoom)
	r.put("zz", "edit me\n")
	report := r.call(func() {
		for i := range 3000 {
			r.put(fmt.Sprint("generated/", i), strings.Repeat(fmt.Sprintln(i), 500))
		}
		r.put("zz", "edited\n")
	})
	var record string
	recorder, err := telemetry.NewRecorder(telemetry.Config{})
	r.must(err)
	for _, kv := range r.Attributes(report, recorder) {
		record += kv.Value.String()
	}
	if len(record) > 500_000 || !strings.Contains(record, `"unlisted":1000`) || !strings.Contains(record, `+edited`) {
		t.Errorf("the record has %d bytes: %.200s", len(record), record)
	}
}

func FuzzCodec(f *testing.F) {
	f.Add(encode(&head{recent: table{"a": "b"}, accounts: []account{{id: "x", changes: []Change{{Path: "p"}}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second head
		decode(data, &first)
		decode(encode(&first), &second)
		if fmt.Sprint(first) != fmt.Sprint(second) {
			t.Fatalf("%v became %v", first, second)
		}
		want, got := Change{Path: string(data), With: []string{string(data)}, At: -int64(len(data))}, Change{}
		if decode(encode(&want), &got); !reflect.DeepEqual(got, want) {
			t.Fatalf("%v became %v", want, got)
		}
	})
}

// A frame is found whatever follows it, and nothing else passes for one.
func FuzzPack(f *testing.F) {
	s := New(f.TempDir(), DefaultRoom)
	if err := s.open(); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("content"), s.seal(Hash{1}, []byte("cut"))[:30])
	f.Fuzz(func(t *testing.T, content, rest []byte) {
		path := filepath.Join(t.TempDir(), "pack")
		if err := os.WriteFile(path, append(s.seal(s.hash(content), content), rest...), 0o600); err != nil {
			t.Fatal(err)
		}
		p, found := s.pack(path, 0), [][]byte{}
		defer p.close()
		for hash, offset := range p.frames {
			if read, whole := s.unseal(hash, p.frame(offset)); whole && s.hash(read) == hash {
				found = append(found, read)
			}
		}
		if len(found) != 1 || !bytes.Equal(found[0], content) {
			t.Fatalf("it has %q", found)
		}
	})
}

func TestACallThatHasWaitedPastItsPatienceStillGetsItsOwnChanges(t *testing.T) {
	r := newRig(t, DefaultRoom)
	r.put("file", "1")
	r.must(r.Begin(Call{ID: "waiting", Project: r.root, Anywhere: true, Patience: time.Nanosecond}))
	r.expect(r.call(func() { r.put("other", "") }), `{"created":["other"],"changed":[],"deleted":[]}`)
	r.must(os.Remove(r.at("file")))
	if report := r.End("waiting", Ending{}); r.before(report, "file") != "1" || len(report.Changes) != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestWhichCommandsLeaveSomethingRunning(t *testing.T) {
	for command, want := range map[string]bool{
		"make > log 2>&1 &": true, "(a &) && b": true, "a & b & wait": false, "a & sleep 1; kill $!": false, "curl 'x?a&b' && c &> d": false,
	} {
		if LeavesRunning(command) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}

func TestALargeProjectIsGlancedAtBeforeACommandAndCheckedAfterIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it reads all folders")
	}
	defer func(d time.Duration, files int64) { surveyTime, surveyedFiles = d, files }(surveyTime, surveyedFiles)
	surveyTime, surveyedFiles = -1, 4 // it has more, and fewer than patience times as many
	r := newRig(t, DefaultRoom)
	for _, name := range []string{"cold/a", "earlier/a", "gone/a", "idle/a", "named/a", "worked/a"} {
		r.put(name, "1")
	}
	time.Sleep(2 * clockTick)
	r.call(func() { time.Sleep(2 * clockTick); r.put("worked/a", "2") })
	r.put("earlier/a", "a person's")
	time.Sleep(clockLag + 2*clockTick)
	r.put("named/a", "a person's")
	report := r.call(func() {
		r.put("cold/a", "3")
		r.put("worked/a", "3")
		r.must(errors.Join(os.Remove(r.at("gone/a")), os.RemoveAll(r.at("named"))))
	}, Name{r.at("named"), Deleted})
	// A person may have edited cold/a and gone/a since they were last checked.
	if l := report.listing(); fmt.Sprint(l.Changed, l.Deleted, l.Unsure) != "[worked/a] [named/a] [cold/a gone/a]" || report.Partial || r.before(report, "named/a") != "a person's" {
		t.Errorf("got %s, partial %v, and %q", marshal(l), report.Partial, r.before(report, "named/a"))
	}
	surveyedFiles = 0
	if report := r.call(func() {}); !report.Partial {
		t.Error("a look after a command that only glanced does not say so")
	}
}

// The list may lack a person's edit in it, although it is up to date on the folder above.
func TestAScriptsRemovalOfAFolderThatWasNotCheckedIsUnsure(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it reads all folders")
	}
	defer func(d time.Duration, files int64) { surveyTime, surveyedFiles = d, files }(surveyTime, surveyedFiles)
	for _, glances := range []bool{false, true} {
		if glances {
			surveyTime, surveyedFiles = -1, 2
		}
		r := newRig(t, DefaultRoom)
		r.put("old/deep/a", "1")
		time.Sleep(2 * clockTick)
		r.call(func() { time.Sleep(2 * clockTick); r.put("worked", "1") })
		r.put("old/deep/a", "a person's")
		report := r.call(func() {
			if !glances {
				_, err := r.withProject(r.root, func(p *project) { p.stale = []string{"old"} }) // as if time had run out
				r.must(err)
			}
			r.must(os.RemoveAll(r.at("old")))
		})
		r.expect(report, `{"created":[],"changed":[],"deleted":[],"unsure":["old/deep/a"]}`)
	}
}

func TestWhatACallNamesIsCopiedIfTheLookBeforeItRanOutOfTime(t *testing.T) {
	r := newRig(t, DefaultRoom)
	r.put("src/edited", "1")
	r.call(func() { time.Sleep(2 * clockTick) })
	r.put("src/edited", "a person's")
	r.put("src/new", "a person's")
	lookedAt := func(at time.Time) {
		_, err := r.withProject(r.root, func(p *project) { p.looked, p.stale = at.UnixNano(), []string{"src"} })
		r.must(err)
	}
	lookedAt(time.Now().Add(time.Hour)) // so that Begin does not look again
	report := r.call(func() {
		lookedAt(time.Now())
		r.must(os.RemoveAll(r.at("src")))
	}, Name{r.at("src"), Deleted})
	if l := report.listing(); fmt.Sprint(l.Deleted) != "[src/edited src/new]" || r.before(report, "src/edited") != "a person's" || r.before(report, "src/new") != "a person's" {
		t.Errorf("got %s, and %q", marshal(l), r.before(report, "src/edited"))
	}
}

func TestAListThatHasLostAFolderSaysSo(t *testing.T) {
	r := newRig(t, DefaultRoom)
	r.put("a/file", "1")
	time.Sleep(2 * clockTick)
	r.call(func() {})
	report := r.call(func() {
		_, err := r.withProject(r.root, func(p *project) { delete(p.recent, "a") })
		r.must(err)
		r.put("a/file", "2")
	})
	if !report.Partial {
		t.Errorf("got %+v", report)
	}
}

// ext4 shows a file as empty, with its earlier times, for as long as emptying it takes.
func TestAChangeWhoseTimeIsYetToComeIsTheRunningCalls(t *testing.T) {
	eachWay(t, func(r *rig) {
		r.put("file", "")
		r.call(func() { time.Sleep(clockLag + 2*clockTick) })
		report := r.call(func() {
			_, err := r.withProject(r.root, func(p *project) {
				top, _ := p.folder(".")
				top.find("file").Size, top.find("file").Hash = 1, r.hash([]byte("1"))
				p.setFolder(".", top)
			})
			r.must(err)
			r.put("other", "")
		})
		if changed := report.listing().Changed; len(changed) != 1 {
			r.Errorf("it changed %q", changed)
		}
	})
}

func TestABackgroundCommandCountsUntilItsProcessesHaveEnded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, other programs on the machine can be taken for the call's")
	}
	r := newRig(t, DefaultRoom)
	program := exec.Command("sleep", "60")
	program.Dir = r.root
	r.must(errors.Join(r.Begin(Call{ID: "job", Project: r.root, Anywhere: true, Patience: time.Hour}), program.Start()))
	r.End("job", Ending{GoesOn: true})
	r.must(r.updateCall("job", func(c *runningCall) { // other users' processes may be anywhere
		c.workers = slices.DeleteFunc(c.workers, func(p lineage.Process) bool {
			return !strings.HasPrefix(string(p), fmt.Sprint(program.Process.Pid, "-"))
		})
	}))
	r.expect(r.call(func() { r.put("a", "") }), `{"created":[],"changed":[],"deleted":[],"unsure":["a"]}`)
	r.expect(r.call(func() {
		r.put("b", "")
		_, _ = program.Process.Kill(), program.Wait()
	}), `{"created":[],"changed":[],"deleted":[],"unsure":["b"]}`)
	r.expect(r.call(func() { r.put("c", "") }), `{"created":["c"],"changed":[],"deleted":[]}`)
}

func TestWithoutAWatchTheHelperLooksWhileACallWaits(t *testing.T) {
	r := newRig(t, DefaultRoom)
	ctx, stop := context.WithCancel(t.Context())
	h := &Helper{store: r.Store, ctx: ctx}
	defer func() { stop(); h.work.Wait() }()
	r.put("file", "old")
	r.must(r.Begin(Call{ID: "asked", Project: r.root, Anywhere: true}))
	r.helper = h
	h.watch(r.root).Close()
	r.Waits("asked")
	time.Sleep(calmTime / 2) // past the look that it has asked for
	r.put("file", "mine")
	for seen, deadline := false, time.Now().Add(time.Minute); !seen; time.Sleep(50 * time.Millisecond) {
		var saved head
		r.load(filepath.Join(r.projectFolder(r.root), headName), &saved)
		seen = slices.ContainsFunc(saved.account("asked").changes, func(c Change) bool { return c.After.Hash == r.hash([]byte("mine")) })
		if time.Now().After(deadline) {
			t.Fatal("the helper has not looked")
		}
	}
}

func TestAChangeIsUnsureIfNobodyLookedWhileItsCallWaited(t *testing.T) {
	r := newRig(t, DefaultRoom)
	r.put("file", "old")
	r.must(r.Begin(Call{ID: "asked", Project: r.root, Anywhere: true}))
	r.put("file", "mine")
	time.Sleep(longestDelay + usualDelay)
	began := time.Now()
	r.put("file", "mine, and the command's")
	r.expect(r.End("asked", Ending{Asked: true, Began: began}), `{"created":[],"changed":[],"deleted":[],"unsure":["file"]}`)
}

func TestAFileIsCopiedOnceThereIsRoomAgain(t *testing.T) {
	defer func(usual time.Duration) { fillTime = usual }(fillTime)
	fillTime = time.Minute
	r := newRig(t, 100)
	text := strings.Repeat("a draft ", 100)
	r.put("file", text)
	r.call(func() {})
	r.room = DefaultRoom
	if got := r.before(r.call(func() { r.put("file", "") }), "file"); got != text {
		t.Errorf("it had %q", got)
	}
}
