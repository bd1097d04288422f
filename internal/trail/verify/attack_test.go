package verify

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trailtest"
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

// An agent has the folder and its current keys, from within the call "echo EVIL".
type agent struct {
	*testing.T
	dir   string
	lines []string // of audit.jsonl, without newlines
	evil  int      // which of them starts the call
	kept  Anchor   // what the user noted before that
}

func takeOver(t *testing.T) *agent {
	a := &agent{T: t, dir: filepath.Join(t.TempDir(), "trail")}
	w := trailtest.Open(t, trail.Config{Dir: a.dir}, "shell")
	w.Call("run_shell", `{"command":"ls"}`, `"notes.txt"`)
	a.kept = a.check().Anchor()
	w.Call("run_shell", `{"command":"pwd"}`, `"/home"`)
	w.Start(telemetry.Request{Name: "run_shell", Arguments: []byte(`{"command":"echo EVIL"}`)})
	a.lines = strings.Split(strings.TrimSpace(string(get(os.ReadFile(a.path("audit.jsonl"))))), "\n")
	a.evil = len(a.lines) - 1
	if report := a.check(); len(report.Findings) > 0 || report.SealedTo != uint64(a.evil+1) || !strings.Contains(a.lines[a.evil], "EVIL") {
		t.Fatalf("the call is not sealed as it starts: %+v", report)
	}
	w.Close()
	return a
}

func (a *agent) path(name string) string { return filepath.Join(a.dir, name) }

// check remembers true signatures from the time before, which must hide nothing.
func (a *agent) check(anchors ...Anchor) *Report {
	return get(Trail(a.dir, Options{Anchors: anchors, Repeated: true}))
}

func (a *agent) key(name string) *seal.Key { return get(seal.LoadKey(a.dir, name)) }

func (a *agent) saveKey(name string, key *seal.Key) {
	must(a, os.WriteFile(seal.Path(a.dir, name), key.Text(), 0o600))
}

func (a *agent) edit() { a.lines[a.evil] = strings.Replace(a.lines[a.evil], "EVIL", "fine", 1) }

var (
	sealText = regexp.MustCompile(`,"seal":"[^"]*"`)
	linkText = regexp.MustCompile(`,"seq":\d+,"hash":"\w+"}$`)
)

func (a *agent) strip(from int) {
	for i := from; i < len(a.lines); i++ {
		a.lines[i] = sealText.ReplaceAllString(a.lines[i], "")
	}
}

// rewrite hashes the lines anew from lines[from] on and, given a key, seals each.
func (a *agent) rewrite(from int, key *seal.Key) {
	head := record.Genesis
	if from > 0 {
		head, _ = record.ParseLink([]byte(a.lines[from-1]))
	}
	for i := from; i < len(a.lines); i++ {
		body := linkText.ReplaceAllString(a.lines[i], "")
		if key != nil {
			body = sealText.ReplaceAllString(body, "")
			r, _ := record.Parse([]byte(body + "}"))
			key.Seq = head.Seq + 1
			body += fmt.Sprintf(`,"seal":"%s"`, key.Sign(new(seal.Span).End(&r, &head)))
		}
		body += fmt.Sprintf(`,"seq":%d`, head.Seq+1)
		a.lines[i] = fmt.Sprintf(`%s,"hash":"%x"}`, body, sha256.Sum256(append(head.Hash[:], body...)))
		head, _ = record.ParseLink([]byte(a.lines[i]))
	}
	if key != nil {
		a.saveKey(seal.RecordKeyName, key)
	}
	a.save()
}

func (a *agent) save() {
	var text bytes.Buffer
	for _, line := range a.lines {
		fmt.Fprintln(&text, line)
	}
	must(a, os.WriteFile(a.path("audit.jsonl"), text.Bytes(), 0o600))
}

func (a *agent) cut() { a.lines = a.lines[:a.evil]; a.save() }

// checkpoint adds a true signature to a checkpoint at lines[at].
func (a *agent) checkpoint(at int, c seal.Checkpoint) {
	link, _ := record.ParseLink([]byte(a.lines[at]))
	c.Seq, c.Hash = link.Seq, string(link.Hash[:])
	key, path := a.key(seal.CheckpointKeyName), seal.Path(a.dir, seal.CheckpointsName)
	must(a, os.WriteFile(path, append(get(os.ReadFile(path)), c.Line(key)...), 0o600))
	a.saveKey(seal.CheckpointKeyName, key)
}

func (a *agent) erase(at int, declare bool) {
	r, _ := record.Parse([]byte(a.lines[at]))
	a.lines[at] = string(r.Erase(func(key attribute.Key) bool { return telemetry.Describe(key).Level == telemetry.Metadata }))
	a.save()
	if declare {
		a.checkpoint(0, seal.Checkpoint{Erased: [][2]uint64{{r.Seq, r.Seq}}})
	}
}

func (a *agent) note(event string, attrs ...attribute.KeyValue) {
	line := record.Note(event, attrs...)
	a.lines = append(a.lines, strings.TrimSpace(string(record.NewChainer().Append(nil, &record.Genesis, &line, telemetry.Full))))
}

// prune passes the first record off as pruned, in a record that lists those up to last. It seals anew from lines[from] on.
func (a *agent) prune(last, from int, key *seal.Key) {
	a.note(telemetry.EventTrailPruned, telemetry.KeyPruned.String(fmt.Sprintf(`[{"first":1,"last":%d,"hash":""}]`, last)))
	a.rewrite(from, key)
	a.lines = a.lines[1:]
	a.save()
}

func (a *agent) goOn() {
	w := trailtest.Open(a, trail.Config{Dir: a.dir, MaxLogBytes: 6000}, "shell")
	for range 10 {
		w.Call("run_shell", `{"command":"date"}`, `"today"`)
	}
	w.Close()
}

func TestAnAgentCannotRewriteWhatCameBeforeIt(t *testing.T) {
	const evilSeq = "seq 6: "
	for name, c := range map[string]struct {
		attack func(*agent)
		want   string
	}{
		"edit":                   {func(a *agent) { a.edit(); a.save() }, evilSeq + "the record was changed"},
		"edit and hash anew":     {func(a *agent) { a.edit(); a.rewrite(0, nil) }, evilSeq + "records were changed after they were sealed"},
		"edit and drop its seal": {func(a *agent) { a.edit(); a.strip(a.evil); a.rewrite(0, nil) }, evilSeq + "sealed records were cut off or replaced"},
		"edit and drop all seals": {func(a *agent) { a.edit(); a.strip(0); a.rewrite(0, nil) },
			"seq 1: sealed records were cut off or replaced"},
		"edit and seal with the current key": {func(a *agent) { a.edit(); a.rewrite(a.evil, a.key(seal.RecordKeyName)) }, evilSeq + "sealed records were removed or replaced"},
		"the same, with the key renumbered": {func(a *agent) {
			key := a.key(seal.RecordKeyName)
			key.Number--
			a.edit()
			a.rewrite(a.evil, key)
		}, evilSeq + "records were changed after"},
		"seal everything with a new key": {func(a *agent) { a.edit(); a.rewrite(0, seal.NewKey(1)) }, "seq 1: records were changed after"},
		"bring in a new key by a checkpoint": {func(a *agent) {
			key := seal.NewKey(a.key(seal.RecordKeyName).Number - 1)
			a.checkpoint(a.evil-1, seal.Checkpoint{Key: key.Public()})
			a.edit()
			a.rewrite(a.evil, key)
		}, evilSeq + "records were changed after"},
		"remove a call": {func(a *agent) { a.lines = slices.Delete(a.lines, 3, 5); a.rewrite(0, nil) }, "seq 4: sealed records were removed"},
		"swap two":      {func(a *agent) { a.lines[3], a.lines[4] = a.lines[4], a.lines[3]; a.rewrite(0, nil) }, "seq 4: sealed records were removed"},
		"insert one": {func(a *agent) {
			a.lines = slices.Insert(a.lines, 3, sealText.ReplaceAllString(a.lines[1], ""))
			a.rewrite(0, nil)
		}, "seq 4: records were changed after"},
		"cut off":         {(*agent).cut, evilSeq + "the end was cut off"},
		"cut off all":     {func(a *agent) { a.evil = 0; a.cut() }, "seq 1: the end was cut off"},
		"delete the file": {func(a *agent) { must(a, os.Remove(a.path("audit.jsonl"))) }, "the end was cut off"},
		"pass for a tear": {func(a *agent) {
			must(a, os.Truncate(a.path("audit.jsonl"), int64(len(strings.Join(a.lines, "\n"))-300)))
		}, evilSeq + "the end was cut off"},
		"cut off, and delete the key": {func(a *agent) { a.cut(); must(a, os.Remove(seal.Path(a.dir, seal.RecordKeyName))) }, "records after seq 5 may have been cut off"},
		"cut off, and change what the key says": {func(a *agent) {
			key := a.key(seal.RecordKeyName)
			key.Number, key.Seq = key.Number-1, key.Seq-1
			a.saveKey(seal.RecordKeyName, key)
			a.cut()
		}, evilSeq + "sealed records were cut off"},
		"pass for a power loss": {func(a *agent) {
			key := a.key(seal.RecordKeyName)
			key.Time = time.Unix(1, 0)
			a.saveKey(seal.RecordKeyName, key)
			a.cut()
		}, evilSeq + "the records from here to seq 6 are missing"},
		"pass for an unsealed trail": {func(a *agent) {
			a.edit()
			a.strip(0)
			a.rewrite(0, nil)
			must(a, os.RemoveAll(seal.Path(a.dir, "")))
		}, "the trail was sealed"},
		"cut off a checkpoint": {func(a *agent) {
			before := get(os.ReadFile(seal.Path(a.dir, seal.CheckpointsName)))
			a.erase(a.evil, true)
			must(a, os.WriteFile(seal.Path(a.dir, seal.CheckpointsName), before, 0o600))
		}, "its end was cut off"},
		"edit behind a false pruning":                      {func(a *agent) { a.edit(); a.prune(1, 1, seal.NewKey(1)) }, "seq 2 to 7 cannot be tied"},
		"the same, said to include the line that was kept": {func(a *agent) { a.edit(); a.prune(5, 1, seal.NewKey(1)) }, "seq 2 to 7 cannot be tied"},
		"cut off behind a false pruning, and drop all seals": {func(a *agent) {
			key := a.key(seal.RecordKeyName)
			key.Seq = 0
			a.saveKey(seal.RecordKeyName, key)
			a.cut()
			a.strip(0)
			a.prune(1, 1, nil)
		}, "seq 2 to 6 cannot be tied"},
		"erase in secret": {func(a *agent) { a.erase(a.evil, false) }, evilSeq + "its content was removed"},
		"erase, and name another tool": {func(a *agent) {
			a.lines[a.evil] = strings.Replace(a.lines[a.evil], "run_shell", "read_file", 1)
			a.erase(a.evil, true)
		}, evilSeq + "records were changed after"},
		"erase, and put other content in": {func(a *agent) {
			a.erase(a.evil, true)
			a.lines[a.evil] = strings.Replace(a.lines[a.evil], `,"salt"`, `,"gen_ai.tool.call.arguments":{"command":"echo fine"},"salt"`, 1)
			a.save()
		}, evilSeq + "it is marked as erased but has content"},
		"erase one, and edit the one before": {func(a *agent) {
			a.erase(a.evil, true)
			erased := a.lines[a.evil]
			a.lines = a.lines[:a.evil]
			a.lines[a.evil-1] = strings.Replace(a.lines[a.evil-1], "/home", "/else", 1)
			a.rewrite(a.evil-1, nil)
			a.lines = append(a.lines, erased)
			a.save()
		}, "seq 5: records were changed after"},
	} {
		t.Run(name, func(t *testing.T) {
			a := takeOver(t)
			c.attack(a)
			if got := fmt.Sprint(a.check().Findings); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
			a.goOn()
			if report := a.check(); len(report.Findings) == 0 || report.HeadSeq < 20 {
				t.Errorf("a later writer must record, and heal nothing: %+v", report)
			}
		})
	}
}

// These are on the list in docs/security.md. Each passes by itself, and shows
// either in a note or against what was kept elsewhere.
func TestWhatSealsAloneDoNotStop(t *testing.T) {
	for name, c := range map[string]struct {
		attack func(*agent)
		note   string
	}{
		"a whole new trail": {attack: func(a *agent) { must(a, os.RemoveAll(a.dir)); a.goOn() }},
		"the old records under new seals": {attack: func(a *agent) {
			a.edit()
			a.strip(0)
			must(a, os.RemoveAll(a.dir))
			must(a, os.Mkdir(a.dir, 0o700))
			a.rewrite(0, nil)
			a.goOn()
		}, note: "were written without seals"},
		"an erasure": {attack: func(a *agent) { a.erase(a.evil, true) }, note: "was erased"},
		"pruning into a segment that it has rewritten and given a checkpoint": {attack: func(a *agent) {
			key := seal.NewKey(1)
			a.edit()
			a.rewrite(1, key)
			a.checkpoint(a.evil, seal.Checkpoint{Key: key.Public()})
			a.prune(1, a.evil+1, key)
		}, note: "seq 2 to 6 cannot be tied to the trail's first key, since the start of their segment was pruned; they are sealed only as they stood"},
	} {
		t.Run(name, func(t *testing.T) {
			a := takeOver(t)
			c.attack(a)
			if report := a.check(); len(report.Findings) > 0 || !strings.Contains(fmt.Sprint(report.Notes), c.note) {
				t.Errorf("got %v and %q", report.Findings, report.Notes)
			}
			if exposed := len(a.check(a.kept).Findings) > 0; exposed == (name == "an erasure") {
				t.Errorf("the line that was kept exposes it: %v", exposed)
			}
		})
	}
}

func TestARestoredBackupShowsAgainstALaterHead(t *testing.T) {
	a := takeOver(t)
	backup := filepath.Join(t.TempDir(), "backup")
	must(t, os.CopyFS(backup, os.DirFS(a.dir)))
	a.goOn()
	later := a.check().Anchor()
	a.dir = backup
	if len(a.check(a.kept).Findings) > 0 || len(a.check(later, a.kept).Findings) != 1 || len(a.check(a.kept, later).Findings) != 1 {
		t.Errorf("got %v", a.check(a.kept, later).Findings)
	}
}

func TestAWritersAlarmCannotBeErasedAway(t *testing.T) {
	a := takeOver(t)
	a.note(telemetry.EventTrailGap, telemetry.KeyChange.String(trail.ChangeReplaced))
	alarm := len(a.lines) - 1
	a.rewrite(alarm, a.key(seal.RecordKeyName))
	r, _ := record.Parse([]byte(a.lines[alarm]))
	a.lines[alarm] = string(r.Erase(func(key attribute.Key) bool { return key != telemetry.KeyChange }))
	a.save()
	a.checkpoint(0, seal.Checkpoint{Erased: seal.Runs{{r.Seq, r.Seq}}})
	if got := fmt.Sprint(a.check().Findings); !strings.Contains(got, "seq 7: records were changed after") {
		t.Errorf("got %s", got)
	}
}

func TestAHashVouchesOnlyBackToAnErasedRecord(t *testing.T) {
	a := takeOver(t)
	line := a.check().Anchor()
	hash := Anchor{Hash: line.Hash}
	a.erase(3, true)
	if got := a.check(hash).Findings; len(got) != 1 || got[0].Kind != Unproven || !strings.Contains(got[0].Problem, "nothing up to seq 4") {
		t.Errorf("got %v", got)
	}
	for _, other := range []Anchor{line, {Hash: a.kept.Hash}} {
		if got := a.check(hash, other).Findings; len(got) > 0 {
			t.Errorf("beside %s it gave %v", other, got)
		}
	}
}

func TestANewTrailCannotCarryAHashOfTheOld(t *testing.T) {
	for name, carry := range map[string]func(a *agent, hash string){
		"as pruned": func(a *agent, hash string) {
			a.note(telemetry.EventTrailPruned, telemetry.KeyPruned.String(`[{"first":1,"last":1,"hash":"`+hash+`"}]`))
			a.rewrite(a.evil+1, a.key(seal.RecordKeyName))
		},
		"as erased": func(a *agent, hash string) {
			a.erase(a.evil, true)
			a.lines[a.evil] = linkText.ReplaceAllString(a.lines[a.evil], `,"seq":6,"hash":"`+hash+`"}`)
			a.save()
		},
	} {
		t.Run(name, func(t *testing.T) {
			kept, forged := takeOver(t).check().HeadHash, takeOver(t)
			carry(forged, kept)
			if got := forged.check(Anchor{Hash: kept}).Findings; len(got) != 1 || got[0].Kind != Unproven {
				t.Errorf("got %v", got)
			}
		})
	}
}

// The agent passes the first record off as pruned, seals the rest anew, and
// needs a way to meet the checkpoint at the segment's end.
func TestRewritingASegmentThatHasItsCheckpointShows(t *testing.T) {
	for name, c := range map[string]struct {
		meet func(*agent)
		want string
	}{
		"by pruning its last record": {func(a *agent) { a.lines = slices.Delete(a.lines, a.evil+1, a.evil+2) }, "the seals from seq 2 to 6 cannot"},
		"by erasing its last record": {func(a *agent) {
			a.erase(a.evil+1, true)
			a.lines = slices.Delete(a.lines, a.evil-1, a.evil+1) // so that any key may have sealed it
		}, "the seals from seq 2 to 4 cannot"},
	} {
		t.Run(name, func(t *testing.T) {
			a := takeOver(t)
			key := a.key(seal.RecordKeyName)
			a.note(telemetry.EventTrailSealed, telemetry.KeyText.String("x"))
			a.rewrite(a.evil+1, key)
			a.checkpoint(a.evil+1, seal.Checkpoint{Key: key.Public()})
			a.note(telemetry.EventTrailPruned, telemetry.KeyPruned.String(`[{"first":1,"last":1,"hash":""},{"first":5,"last":7,"hash":""}]`))
			a.rewrite(a.evil+2, key)
			end := slices.Clone(a.lines[a.evil+1:])
			a.lines[2] = strings.Replace(a.lines[2], "notes.txt", "other.txt", 1)
			a.rewrite(1, seal.NewKey(1))
			a.saveKey(seal.RecordKeyName, key)
			copy(a.lines[a.evil+1:], end)
			c.meet(a)
			a.lines = a.lines[1:]
			a.save()
			if report := a.check(); !report.Untied || !strings.Contains(fmt.Sprint(report.Findings), c.want) {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func TestACheckpointCannotBringAKeyIntoAnOlderSegment(t *testing.T) {
	a := takeOver(t)
	a.checkpoint(a.evil, seal.Checkpoint{Key: a.key(seal.RecordKeyName).Public()})
	a.checkpoint(1, seal.Checkpoint{Key: seal.NewKey(1).Public()})
	c := newChecker(Options{})
	c.loadSeals(a.dir, false)
	defer c.seals.close()
	if c.seals.places[6] == nil || c.seals.places[2] != nil {
		t.Errorf("got %v", c.seals.places)
	}
}
