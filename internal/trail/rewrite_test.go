package trail_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	. "github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// chores are what rewrites files that hold records. Each must do all of its work
// when it is run again.
var chores = map[string]func(dir string) error{
	"erase": func(dir string) error {
		trail, err := Open(Config{Dir: dir})
		if err != nil {
			return err
		}
		defer trail.Shutdown(context.Background()) //nolint:errcheck // the next run finds what it leaves
		trail.AwaitUpkeep()
		var runs seal.Runs
		eachRecord(dir, func(r *record.Record) {
			if r.Event() == "test" && int(r.Number(telemetry.KeyCount))%3 == 0 {
				runs = append(runs, [2]uint64{r.Seq, r.Seq})
			}
		})
		if err := trail.DeclareErasure(runs); err != nil {
			return err
		}
		return trail.Erase(runs, func(r *record.Record) []byte { return r.Erase(false) })
	},
	"expire":   func(dir string) error { return openAndClose(Config{Dir: dir, MaxAge: 10 * 24 * time.Hour}) },
	"payloads": func(dir string) error { return openAndClose(Config{Dir: dir, MaxArchiveBytes: 20_000}) },
}

func openAndClose(config Config) error {
	trail, err := Open(config)
	if err != nil {
		return err
	}
	return trail.Shutdown(context.Background())
}

func eachRecord(dir string, visit func(*record.Record)) {
	follower := Follow(dir, 0)
	defer follower.Close()
	for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
		r, _ := record.Parse(line)
		r.Store = payloadsOf{follower.Segment()}
		visit(&r)
	}
}

type payloadsOf struct{ *Segment }

func (s payloadsOf) Payload(sha256 string) (string, error) {
	value, err := s.Segment.Payload(sha256)
	return string(value), err
}

// contents lists the numbered records, each with whether its text can be read.
func contents(dir string) (list []string) {
	eachRecord(dir, func(r *record.Record) {
		if text, _ := r.Whole(telemetry.KeyText); r.Event() == "test" {
			list = append(list, fmt.Sprint(r.Number(telemetry.KeyCount), text != ""))
		}
	})
	return list
}

func TestAFaultAtEachStepOfARewriteLosesNothingElse(t *testing.T) {
	source := t.TempDir()
	writeDays(t, Config{Dir: source, MaxLogBytes: 5000}, 21)
	fresh := func(t *testing.T) string {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(source)))
		return dir
	}
	for name, chore := range chores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clean := fresh(t)
			_, count, _ := bytes.Cut(get(faultCommand(name, clean, "none", 0).Output()), []byte("operations "))
			operations, want := get(strconv.Atoi(strings.TrimSpace(string(count)))), contents(clean)
			if slices.Equal(want, contents(source)) {
				t.Fatal("it changes nothing")
			}
			faults, step := []string{"kill"}, 5
			if *long {
				faults, step = []string{"kill", "error", "full"}, 1
			}
			for _, fault := range faults {
				for nth := 1; nth <= operations; nth += step {
					dir := fresh(t)
					_ = faultCommand(name, dir, fault, nth).Run()
					left := contents(dir)
					lost := slices.ContainsFunc(want, func(kept string) bool { return strings.HasSuffix(kept, "true") && !slices.Contains(left, kept) })
					// Where payloads cannot be taken out, the limit holds at the cost of whole archives.
					mayLose := name == "payloads" && fault != "kill"
					if got := findings(dir); got != "[]" || lost && !mayLose {
						t.Fatalf("%s at operation %d: %s in %v", fault, nth, got, left)
					}
					must(t, chore(dir))
					if got := findings(dir); got != "[]" || !slices.Equal(contents(dir), want) && !mayLose {
						t.Fatalf("%s at operation %d, and then again: %s in %v, want %v", fault, nth, got, contents(dir), want)
					}
				}
			}
		})
	}
}
