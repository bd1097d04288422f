package trail_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	. "github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

var long = flag.Bool("long", false, "run the long forms of the tests")

func TestMain(m *testing.M) {
	if len(os.Args) == 6 && os.Args[1] == "with-fault" {
		operations := injectFault(os.Args[4], int64(get(strconv.Atoi(os.Args[5]))))
		if chore := chores[os.Args[2]]; chore != nil {
			_ = chore(os.Args[3]) // the test looks at what it leaves
		} else if errands[os.Args[2]] != nil {
			runErrand(os.Args[2], os.Args[3])
		} else {
			writeRecords(os.Args[3])
		}
		fmt.Println("operations", operations.Load())
		return
	}
	os.Exit(m.Run())
}

// faultConfig rotates, archives and prunes within a few records.
func faultConfig(dir string) Config {
	return Config{Dir: dir, MaxLogBytes: 2400, MaxArchiveBytes: 3000}
}

const faultRecords = 16

// injectFault has this process meet a fault at its nth file operation, and counts them.
func injectFault(fault string, nth int64) *atomic.Int64 {
	operations := new(atomic.Int64)
	*BeforeChange = func(string, string) error {
		switch n := operations.Add(1); {
		case fault == "kill" && n == nth:
			_ = get(os.FindProcess(os.Getpid())).Kill()
			select {}
		case fault == "error" && n == nth, fault == "full" && nth <= n && n < nth+12:
			return syscall.ENOSPC
		case fault == "freeze" && n == nth:
			fmt.Println("frozen")
			time.Sleep(time.Minute)
		}
		return nil
	}
	return operations
}

// writeRecords prints each record that it was told is written.
func writeRecords(dir string) {
	trail, err := Open(faultConfig(dir))
	for err != nil {
		trail, err = Open(faultConfig(dir))
	}
	trail.Identify()
	for n := range faultRecords {
		size := 100
		if n%5 == 0 {
			size = record.MaxInline + 100
		}
		if trail.Append(numbered(n, size)) == nil {
			fmt.Println(n)
		}
		trail.AwaitUpkeep() // so that the operations come in the same order each time
	}
	_ = trail.Shutdown(context.Background())
}

func faultCommand(task, dir, fault string, nth int) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "with-fault", task, dir, fault, strconv.Itoa(nth))
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// startTorn leaves a torn line, so that its repair meets the faults too.
func startTorn(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, layout.ActiveName), []byte(`{"time":"20`), 0o600))
	return dir
}

func TestAFaultAtEachFileOperation(t *testing.T) {
	clean := startTorn(t)
	_, count, _ := strings.Cut(string(get(faultCommand("write", clean, "none", 0).Output())), "operations ")
	operations := get(strconv.Atoi(strings.TrimSpace(count)))
	if notes := fmt.Sprint(wantWhole(t, clean).Notes); !strings.Contains(notes, "seq 1 to") || len(get(layout.ListArchives(clean))) == 0 {
		t.Fatalf("the run does not cover archiving and pruning: %s", notes)
	}
	t.Logf("%d operations", operations)
	for offset, fault := range []string{"kill", "error", "full"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			first, step := 1+2*offset, 7
			if *long {
				first, step = 1, 1
			}
			for nth := first; nth <= operations; nth += step {
				checkFault(t, fault, nth)
			}
		})
	}
}

func checkFault(t *testing.T, fault string, nth int) {
	dir := startTorn(t)
	output, err := faultCommand("write", dir, fault, nth).Output()
	if err != nil && fault != "kill" {
		t.Fatalf("operation %d: %v", nth, err)
	}
	var written []int
	for text := range strings.Lines(string(output)) {
		if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			written = append(written, n)
		}
	}
	check := func(when string) (found []int) {
		report, found := get(verify.Trail(dir, verify.Options{})), numbers(t, dir)
		if fault == "kill" && len(found) > 0 && found[len(found)-1] == len(written) {
			found = found[:len(found)-1] // written, but killed before it could say so
		}
		// Only retention may have taken any, and then the oldest.
		pruned := strings.Contains(fmt.Sprint(report.Notes), "seq 1 to")
		if len(report.Findings) > 0 || len(found) > len(written) || !slices.Equal(found, written[len(written)-len(found):]) || !pruned && len(found) != len(written) {
			t.Fatalf("operation %d, %s: wrote %v, found %v, %v", nth, when, written, found, report.Findings)
		}
		return found
	}
	check("at once")
	next := get(Open(faultConfig(dir)))
	must(t, next.Shutdown(t.Context()))
	check("after the next writer")
	scratch, _ := os.ReadDir(filepath.Join(dir, layout.ScratchName))
	hidden := get(filepath.Glob(filepath.Join(dir, "*", ".scratch*")))
	if sealed := get(layout.ListClosed(dir)); len(sealed) > 1 || len(scratch)+len(hidden) > 0 {
		t.Fatalf("operation %d: %d closed segments and %d scratch files are left", nth, len(sealed), len(scratch)+len(hidden))
	}
}

func TestAFrozenWriterIsNamedAndADeadOneHoldsUpNobody(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir})
	frozen := faultCommand("write", dir, "freeze", 3) // by then it is inside the lock
	output := get(frozen.StdoutPipe())
	must(t, frozen.Start())
	defer frozen.Process.Kill() //nolint:errcheck // it has been killed, unless the test failed
	get(output.Read(make([]byte, 1)))

	err := trail.Append(numbered(1, 10))
	if named := "process " + strconv.Itoa(frozen.Process.Pid); err == nil || trail.LockHolder() > 0 && !strings.Contains(err.Error(), named) {
		t.Fatalf("want an error that names %s, got %v", named, err)
	}
	must(t, frozen.Process.Kill())
	_ = frozen.Wait()
	must(t, trail.Append(numbered(2, 10)))
}
