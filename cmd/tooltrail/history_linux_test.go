package main_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A simulation plays agents in overlapping sessions, and knows what each call has really done.
type simulation struct {
	*project
	*rand.Rand
	calls []*playedCall
	// open has each session's call. One whose hook was killed stays until its turn ends.
	open map[string]*playedCall
	// signals counts those that the helper got.
	signals map[syscall.Signal]int
}

type playedCall struct {
	session, id, command string
	// target is the path that its command names, if it names one.
	target        string
	before, after tree // of the paths that it has changed
	acted, killed bool
}

func (s *simulation) anyPath() string {
	folders := []string{"", "a", "a/b", "c", "c/d"}
	return path.Join(folders[s.IntN(len(folders))], []string{"x", "y", "z z", "b", "d"}[s.IntN(5)])
}

// isClaimed reports whether another call names the path. A change there would be put down to that one.
func (s *simulation) isClaimed(name string, by *playedCall) bool {
	for _, c := range s.open {
		if c != by && c.target != "" && (strings.HasPrefix(name+"/", c.target+"/") || strings.HasPrefix(c.target, name+"/") || path.Dir(c.target) != "." && strings.HasPrefix(name, strings.Split(c.target, "/")[0])) {
			return true
		}
	}
	return false
}

// change does something at a path. It may fail, as a command may.
func (s *simulation) change(name string, by *playedCall) {
	full := filepath.Join(s.root, name)
	if resolved, err := filepath.EvalSymlinks(filepath.Dir(full)); s.isClaimed(name, by) || err == nil && resolved != filepath.Dir(full) {
		return
	}
	if info, err := os.Lstat(full); err == nil && info.Mode()&os.ModeSymlink != 0 {
		_ = os.Remove(full)
		return
	}
	kind := s.IntN(10)
	if by != nil && by.target != "" {
		kind = map[bool]int{true: 0, false: 9}[strings.HasPrefix(by.command, "rm")]
	}
	switch other := s.anyPath(); {
	case kind == 0:
		_ = os.RemoveAll(full)
	case kind == 1:
		_ = os.Chmod(full, []os.FileMode{0o755, 0o700, 0o750}[s.IntN(3)])
	case kind == 2:
		_ = os.Symlink("nowhere", full)
	case kind <= 4 && !s.isClaimed(other, by):
		_ = os.Rename(full, filepath.Join(s.root, other))
	default:
		_ = os.MkdirAll(filepath.Dir(full), 0o755)
		_ = os.WriteFile(full, fmt.Appendf(nil, "%08d\n", s.IntN(1e8)), 0o644) // always of one size
	}
}

func (s *simulation) act(c *playedCall) {
	was := readTree(s.t, s.root)
	if c.acted = true; c.target != "" {
		s.change(c.target, c)
	}
	for i := s.IntN(4); c.target == "" && i >= 0; i-- {
		s.change(s.anyPath(), c)
	}
	is := readTree(s.t, s.root)
	for _, name := range was.differences(is) {
		if _, seen := c.before[name]; !seen {
			c.before[name] = was[name]
		}
		c.after[name] = is[name]
	}
}

// fire runs a call's hook, and now and then kills it at some moment of its work.
func (s *simulation) fire(event string, c *playedCall) {
	hook := s.command("hook")
	hook.Stdin = strings.NewReader(s.event(c.session, event, shellCall(c.id, c.command)))
	must(s.t, hook.Start())
	if delay := time.Duration(s.IntN(20_000)) * time.Microsecond; s.IntN(8) == 0 {
		time.Sleep(delay)
		_ = hook.Process.Kill() // it may have ended
	}
	c.killed = hook.Wait() != nil
}

// helper returns the id of this home's helper, or 0.
func (h *home) helper() int {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if command, _ := os.ReadFile(process + "/cmdline"); !strings.HasSuffix(string(command), "\x00--helper\x00") {
			continue
		}
		environment, _ := os.ReadFile(process + "/environ")
		pid, _ := strconv.Atoi(filepath.Base(process))
		if slices.Contains(strings.Split(string(environment), "\x00"), "HOME="+h.path) {
			return pid
		}
	}
	return 0
}

// signalHelper reports whether the helper is there.
func (s *simulation) signalHelper(signal syscall.Signal) bool {
	pid := s.helper()
	if pid == 0 || syscall.Kill(pid, signal) != nil {
		return false
	}
	s.signals[signal]++
	return true
}

func (s *simulation) step(sessions int) {
	session := fmt.Sprint("s", 1+s.IntN(sessions))
	switch c, roll := s.open[session], s.IntN(20); {
	case roll == 0:
		s.signalHelper(syscall.SIGKILL)
	case roll <= 2 && c != nil && !c.killed && s.signalHelper(syscall.SIGSTOP):
		for i := range 17_000 { // more than the kernel's queue holds, so that the change is not in it
			must(s.t, os.Chtimes(filepath.Join(s.root, "noise", strconv.Itoa(i%2)), time.Now(), time.Now()))
		}
		s.act(c)
		s.signalHelper(syscall.SIGCONT)
	case roll <= 5 && !slices.ContainsFunc(slices.Collect(maps.Values(s.open)), func(c *playedCall) bool { return !c.killed }):
		s.change(s.anyPath(), nil) // a person, between calls
	case c == nil:
		c = &playedCall{session: session, id: fmt.Sprint("t", len(s.calls)), command: "./script", before: tree{}, after: tree{}}
		if target := s.anyPath(); s.IntN(2) == 0 && !s.isClaimed(target, nil) {
			c.target, c.command = target, fmt.Sprintf([]string{"rm -rf '%s'", "date > '%s'"}[s.IntN(2)], target)
		}
		s.calls, s.open[session] = append(s.calls, c), c
		s.fire("PreToolUse", c)
	case c.killed:
		s.send(session, "Stop", "")
		delete(s.open, session)
	case !c.acted:
		s.act(c)
	default:
		if s.fire("PostToolUse", c); !c.killed {
			delete(s.open, session)
		}
	}
}

type recordedCall struct {
	Span    string                                               `json:"span_id"`
	Partial bool                                                 `json:"tooltrail.files.partial"`
	Files   struct{ Created, Changed, Deleted, Unsure []string } `json:"tooltrail.files.changed"`
	ID      string                                               `json:"gen_ai.tool.call.id"`
}

// checkRecord holds a call's record against what it did.
func (s *simulation) checkRecord(c *playedCall, r recordedCall) {
	sure := slices.Concat(r.Files.Created, r.Files.Changed, r.Files.Deleted)
	for _, name := range sure {
		if _, did := c.after[strings.TrimSuffix(name, "/")]; !did {
			s.t.Errorf("%s (%s) is said to have changed %s", c.id, c.command, name)
		}
	}
	for _, name := range c.before.differences(c.after) {
		isFile := !strings.HasPrefix(c.before[name], "d") && !strings.HasPrefix(c.after[name], "d")
		if isFile && !c.killed && !r.Partial && !slices.Contains(slices.Concat(sure, r.Files.Unsure), name) && !s.isSharedWithOthers(c, name) {
			s.t.Errorf("%s (%s) changed %s, and its record has only %v", c.id, c.command, name, r.Files)
		}
	}
}

// isSharedWithOthers reports whether another call may have undone a change while the first still ran.
func (s *simulation) isSharedWithOthers(c *playedCall, name string) bool {
	return slices.ContainsFunc(s.calls, func(other *playedCall) bool {
		after, did := other.after[name]
		return did && other != c && other.session != c.session && (after == c.before[name] || other.before[name] == c.after[name])
	})
}

// checkRestore restores a call, and returns how many paths that changed.
func (s *simulation) checkRestore(c *playedCall, r recordedCall) int {
	was := readTree(s.t, s.root)
	output := s.run("restore", r.Span, "--yes")
	is := readTree(s.t, s.root)
	for _, name := range was.differences(is) {
		_, did := c.after[name]
		isWay := !did && was[name] == "" && is[name][0] == 'd' // a folder that was removed since is needed again
		if !isWay && (!did || was[name] != c.after[name] || is[name] != c.before[name]) {
			s.t.Errorf("restoring %s turned %s from %q into %q, and it had made %q of %q\n%s", c.id, name, was[name], is[name], c.after[name], c.before[name], output)
		}
	}
	_, left, _ := strings.Cut(output, "Left alone:")
	for _, name := range c.before.differences(c.after) {
		isNamed := strings.Contains(left, "  "+name) && strings.HasPrefix(output, "status 1")
		if is[name] != c.before[name] && !isNamed && !c.killed && !r.Partial && !s.isSharedWithOthers(c, name) {
			s.t.Errorf("restoring %s (%s) left %s as %q in place of %q, and said\n%s", c.id, c.command, name, is[name], c.before[name], output)
		}
	}
	if _, id, found := strings.Cut(output, "To undo that: tooltrail restore "); found && s.IntN(4) == 0 {
		undone := s.run("restore", id[:10], "--yes")
		for _, name := range was.differences(readTree(s.t, s.root)) {
			if was[name] != "" || is[name][0] != 'd' {
				s.t.Errorf("undoing the restore of %s left %s changed\n%s", c.id, name, undone)
			}
		}
	}
	return len(was.differences(is))
}

func TestOverlappingSessionsAreToldApartAndRestoredInSpiteOfKills(t *testing.T) {
	for seed := range uint64(scaled(3, 40)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			s := &simulation{project: newProject(t), Rand: rand.New(rand.NewPCG(seed, 35)), open: map[string]*playedCall{}, signals: map[syscall.Signal]int{}}
			s.put("noise/0", "")
			s.put("noise/1", "")
			for range 30 {
				s.change(s.anyPath(), nil)
			}
			sessions := 1 + int(seed%3)
			s.send("s1", "UserPromptSubmit", "")
			for range 120 {
				s.step(sessions)
			}
			for session, c := range s.open {
				c.killed = true // its end is never reported
				s.send(session, "Stop", "")
			}
			records := map[string]recordedCall{}
			for _, line := range events(strings.TrimPrefix(s.run("export"), "status 0: "), "tool.call") {
				var r recordedCall
				must(t, json.Unmarshal([]byte(line), &r))
				records[r.ID] = r
			}
			restored := 0
			for _, c := range slices.Backward(s.calls) {
				if r, recorded := records[c.id]; recorded {
					s.checkRecord(c, r)
					restored += s.checkRestore(c, r)
				} else if !c.killed {
					t.Errorf("%s has no record", c.id)
				}
			}
			if t.Logf("%d calls, %d paths restored, signals to the helper: %v", len(s.calls), restored, s.signals); restored == 0 || len(s.signals) == 0 {
				t.Error("this has tested too little")
			}
		})
	}
}
