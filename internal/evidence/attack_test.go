package evidence

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

// evil is the place in audit.jsonl of the call by which the agent takes over. Its seq is 6.
const evil = 5

// takeOver also returns a line that the user has kept before.
func takeOver(t *testing.T) (*forger, verify.Anchor) {
	f := &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
	w := trailtest.Open(t, trail.Config{Dir: f.dir}, "shell")
	w.Call("run_shell", `{"command":"ls"}`, `"notes.txt"`)
	kept := f.check().Anchor()
	w.Call("run_shell", `{"command":"pwd"}`, `"/home"`)
	w.Start(telemetry.Request{Name: "run_shell", Arguments: []byte(`{"command":"echo EVIL"}`)})
	if f.openActive(); f.check().SealedTo != evil+1 || !strings.Contains(f.lines[evil], "EVIL") {
		t.Fatalf("the call is not sealed as it starts: %+v", f.check())
	}
	w.Close()
	return f, kept
}

func (f *forger) edit() { f.lines[evil] = strings.Replace(f.lines[evil], "EVIL", "fine", 1) }
func (f *forger) cut()  { f.lines = f.lines[:evil]; f.save() }

// pruneAndRewrite passes the first records off as a pruned stretch, and seals the rest anew.
func (f *forger) pruneAndRewrite(count int) {
	keys := f.checkpoint(f.link(count-1), seal.Checkpoint{Pruned: seal.Runs{{1, uint64(count)}}})
	f.edit()
	f.rewrite(count, keys)
	f.lines = f.lines[count:]
	f.save()
}

var attacks = map[string]struct {
	do   func(*forger)
	want string
}{
	"edit":                               {func(f *forger) { f.edit(); f.save() }, "seq 6: the record was changed"},
	"edit and hash anew":                 {func(f *forger) { f.edit(); f.rewrite(0, nil) }, "seq 6: records were changed after they were sealed"},
	"edit and drop its seal":             {func(f *forger) { f.edit(); f.strip(evil); f.rewrite(0, nil) }, "seq 6: sealed records were cut off or replaced"},
	"edit and seal with the current key": {func(f *forger) { f.edit(); f.rewrite(evil, f.keys()) }, "seq 6: records were changed after"},
	"seal everything with a new key":     {func(f *forger) { f.edit(); f.rewrite(0, seal.NewKeys()) }, "seq 1: records were changed after"},
	"drop the seals, and let a checkpoint stand for them": {func(f *forger) {
		f.edit()
		f.strip(evil)
		f.rewrite(0, nil)
		f.declare(seal.Checkpoint{})
	}, "seq 6: the seals were removed"},
	"bring in a new key by a checkpoint": {func(f *forger) {
		keys := f.checkpoint(f.link(evil-1), seal.Checkpoint{})
		f.edit()
		f.rewrite(evil, keys)
	}, "checkpoint 2 ends its stretch at seq 5, before records that had been sealed"},
	"prune seq 1, and seal the rest anew": {func(f *forger) { f.pruneAndRewrite(1) }, "checkpoint 2 ends its stretch at seq 1"},
	"prune a call out of the middle": {func(f *forger) {
		f.declare(seal.Checkpoint{Pruned: seal.Runs{{4, 5}}})
		f.lines = slices.Delete(f.lines, 3, 5)
		f.save()
	}, "seq 6: its stretch lacks the records before it"},
	"prune by a record alone": {func(f *forger) {
		f.declare(seal.Checkpoint{})
		f.append(telemetry.EventTrailPruned, "", telemetry.KeyPruned.String(`[{"first":1,"last":6,"hash":""}]`))
		f.lines = f.lines[evil+1:]
		f.save()
	}, "seq 1: records were removed, up to seq 6, and retention does not"},
	"declare what is yet to come": {func(f *forger) { f.declare(seal.Checkpoint{Erased: seal.Runs{{7, 99}}}) }, "declares seq 99 gone before"},
	"remove a call":               {func(f *forger) { f.lines = slices.Delete(f.lines, 3, 5); f.rewrite(0, nil) }, "seq 4: records were changed after"},
	"swap two":                    {func(f *forger) { f.lines[3], f.lines[4] = f.lines[4], f.lines[3]; f.rewrite(0, nil) }, "seq 4: records were changed after"},
	"cut off":                     {(*forger).cut, "seq 6: the end was cut off"},
	"delete the file":             {func(f *forger) { must(f, os.Remove(f.segment.Path)) }, "the end was cut off"},
	"pass for a tear":             {func(f *forger) { must(f, os.Truncate(f.segment.Path, int64(len(f.text())-300))) }, "seq 6: the end was cut off"},
	"cut off, and delete the key": {func(f *forger) { f.cut(); must(f, os.Remove(seal.Path(f.dir, seal.KeysName))) }, "records after seq 5 may have been cut off"},
	"cut off, and change what the key says": {func(f *forger) {
		keys := f.keys()
		keys.Record.Number, keys.Seq = keys.Record.Number-1, keys.Seq-1
		f.saveKeys(keys)
		f.cut()
	}, "seq 6: sealed records were cut off"},
	"cut off, and pass for exported": {func(f *forger) { f.cut(); f.declare(seal.Checkpoint{Final: true}) }, "checkpoint 2 ends its stretch at seq 5"},
	"pass for a power loss": {func(f *forger) {
		keys := f.keys()
		keys.Sealed = time.Unix(1, 0)
		f.saveKeys(keys)
		f.cut()
	}, "seq 6: the records from here to seq 6 are missing"},
	"pass for an unsealed trail": {func(f *forger) { must(f, os.RemoveAll(seal.Path(f.dir, ""))) }, "the trail was sealed"},
	"pass for format 1": {func(f *forger) {
		must(f, os.Rename(seal.Path(f.dir, seal.LedgerName), seal.Path(f.dir, seal.Format1CheckpointsName)))
	}, "checkpoint 1 is damaged"},
	"cut off a checkpoint": {func(f *forger) {
		before := get(os.ReadFile(seal.Path(f.dir, seal.LedgerName)))
		f.declare(seal.Checkpoint{})
		must(f, os.WriteFile(seal.Path(f.dir, seal.LedgerName), before, 0o600))
	}, "checkpoints were cut off"},
	"erase in secret": {func(f *forger) { f.erase(evil, false) }, "seq 6: content was removed"},
	"erase, and name another user": {func(f *forger) {
		f.lines[evil] = strings.Replace(f.lines[evil], `"dev"`, `"bob"`, 1)
		f.erase(evil, true)
	}, "seq 6: the record was changed"},
	"erase, and put other content in": {func(f *forger) {
		f.erase(evil, true)
		f.lines[evil] = strings.Replace(f.lines[evil], `"tooltrail.erased":true`, `"salt":"x","gen_ai.tool.call.arguments":{"command":"echo fine"}`, 1)
		f.save()
	}, "seq 6: the record was changed"},
}

func TestAnAgentCannotRewriteWhatCameBeforeIt(t *testing.T) {
	for name, attack := range attacks {
		t.Run(name, func(t *testing.T) {
			f, _ := takeOver(t)
			attack.do(f)
			if got := fmt.Sprint(f.check().Findings); !strings.Contains(got, attack.want) {
				t.Errorf("got %s, want %s", got, attack.want)
			}
			f.goOn()
			if report := f.check(); len(report.Findings) == 0 || report.HeadSeq < 20 {
				t.Errorf("a later writer must record, and heal nothing: %+v", report)
			}
		})
	}
}

func attention(t *testing.T, dir string) (titles string) {
	from := get(query.Open(dir))
	defer from.Close()
	for _, f := range get(from.Report(t.Context(), query.Query{}, query.ReportOptions{})).Attention {
		titles += fmt.Sprintf("%s: %s\n", f.Kind, f.Title)
	}
	return titles
}

func TestEachFailureCanBeAcceptedAndThenOnlyANewOneFails(t *testing.T) {
	for name, attack := range attacks {
		t.Run(name, func(t *testing.T) {
			f, _ := takeOver(t)
			attack.do(f)
			f.accept()
			f.goOn() // which also archives what failed
			if report := f.check(); len(report.Findings) > 0 || len(report.Accepted) == 0 || report.Acceptances != 1 {
				t.Fatalf("got %+v", report)
			}
			if got := attention(t, f.dir); !strings.Contains(got, string(findings.Tampering)+": Somebody accepted") {
				t.Errorf("the report has %s", got)
			}
			// The oldest record left is in the stretch that failed, if that has any.
			f.open(f.segments()[0])
			f.lines[0] = strings.Replace(f.lines[0], `"severity":"`, `"severity":"x`, 1)
			if f.save(); len(f.check().Findings) == 0 {
				t.Error("a further change passes")
			}
		})
	}
}

func TestAnAcceptedRecordCannotBeChangedAgain(t *testing.T) {
	f, _ := takeOver(t)
	f.edit()
	f.save()
	f.accept()
	f.openActive()
	if f.erase(2, true); len(f.check().Findings) > 0 {
		t.Fatalf("an erasure in its stretch gives %v", f.check().Findings)
	}
	f.lines[evil] = strings.Replace(f.lines[evil], "fine", "nice", 1)
	if f.save(); len(f.check().Findings) != 1 {
		t.Errorf("got %v", f.check().Findings)
	}
}

// These are on the list in docs/operating/security.md. Each passes by itself, and shows
// either in the report or against what was kept elsewhere.
func TestWhatSealsAloneDoNotStop(t *testing.T) {
	for name, c := range map[string]struct {
		attack func(*forger)
		shows  string
	}{
		"a whole new trail": {attack: func(f *forger) { must(f, os.RemoveAll(f.dir)); f.goOn() }},
		"an erasure":        {func(f *forger) { f.erase(evil, true) }, "was erased"},
		"pruning all, and writing it again": {func(f *forger) {
			end := f.link(evil)
			keys := f.checkpoint(end, seal.Checkpoint{Pruned: seal.Runs{{1, 6}}})
			f.edit()
			f.rewriteAfter(end, 0, keys)
		}, "pruned unusually young"},
	} {
		t.Run(name, func(t *testing.T) {
			f, kept := takeOver(t)
			c.attack(f)
			if report := f.check(); len(report.Findings) > 0 || !strings.Contains(attention(t, f.dir), c.shows) {
				t.Errorf("got %v and %q", report.Findings, attention(t, f.dir))
			}
			if exposed := len(f.check(kept).Findings) > 0; exposed != (c.shows == "") {
				t.Errorf("the line that was kept exposes it: %v", exposed)
			}
		})
	}
}

func TestAKeptLineNeedsItsSeqToo(t *testing.T) {
	f, kept := takeOver(t)
	if kept.Seq++; len(f.check(kept).Findings) != 1 {
		t.Errorf("got %+v", f.check(kept))
	}
}

func TestAHashVouchesOnlyForWhatItDependsOn(t *testing.T) {
	f, _ := takeOver(t)
	hash := verify.Anchor{Hash: f.check().HeadHash}
	if f.erase(3, true); len(f.check(hash).Findings) > 0 {
		t.Errorf("after an erasure it gives %v", f.check(hash).Findings)
	}
	// Another trail has false records, a hole, and then the true record.
	forged, _ := takeOver(t)
	forged.lines = forged.lines[:3]
	must(t, os.RemoveAll(seal.Path(forged.dir, "")))
	must(t, os.Mkdir(seal.Path(forged.dir, ""), 0o700))
	forged.rewrite(0, forged.checkpoint(record.Genesis, seal.Checkpoint{}))
	forged.checkpoint(forged.link(2), seal.Checkpoint{})
	keys := forged.checkpoint(f.link(evil-1), seal.Checkpoint{Pruned: seal.Runs{{4, 5}}})
	forged.lines = append(forged.lines, f.lines[evil])
	forged.rewriteAfter(f.link(evil-1), 3, keys)
	if got := forged.check(hash).Findings; len(got) != 1 || got[0].Kind != verify.Unproven {
		t.Errorf("got %v", got)
	}
}

func TestABackupGivesNoKeyOfALaterStretch(t *testing.T) {
	f, _ := takeOver(t)
	backup := f.keys()
	f.goOn()
	later := get(seal.ReadCheckpoints(f.dir, ""))
	if len(later) < 3 {
		t.Fatalf("there are only %d checkpoints", len(later))
	}
	for _, c := range later[1:] {
		if backup.Record.Leads(c.Key) || backup.Checkpoint.Leads(c.Seal.Next()) {
			t.Fatalf("it leads to a key of the checkpoint at seq %d", c.Seq)
		}
	}
}

func TestARestoredBackupShowsAgainstALaterHead(t *testing.T) {
	f, kept := takeOver(t)
	backup := &forger{T: t, dir: filepath.Join(t.TempDir(), "backup")}
	must(t, os.CopyFS(backup.dir, os.DirFS(f.dir)))
	f.goOn()
	if later := f.check().Anchor(); len(backup.check(kept).Findings) > 0 || len(backup.check(later, kept).Findings) != 1 {
		t.Errorf("got %v", backup.check(kept, later).Findings)
	}
}

func TestAKeyThatACrashLeftBehindCatchesUp(t *testing.T) {
	f, _ := takeOver(t)
	behind := f.keys()
	f.append("test", "")
	f.append("test", "")
	f.saveKeys(behind)
	before := f.check()
	if f.goOn(); len(before.Findings)+len(f.check().Findings) > 0 {
		t.Fatal(before.Findings, f.check().Findings)
	}
}
