package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// hook runs the program that install would choose.
func (b *bench) hook(name string, flags ...string) contender {
	program := b.Tooltrail
	if _, err := os.Stat(program + "-hook"); err == nil {
		program += "-hook"
	}
	return contender{name, slices.Concat([]string{program, "hook", "--client", "claude-code"}, flags)}
}

// A hookSession is an agent at work in a project.
type hookSession struct {
	hook          contender
	home, project string
}

// send runs the hook as Claude Code does. It takes the event's further members, each after a comma.
func (s hookSession) send(event, members string) error {
	args := s.hook.command(nil, "{event}", event)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "USERPROFILE=" + s.home}
	cmd.Stdin = bytes.NewReader(fmt.Appendf(nil, `{"session_id":"3f2c1a9e-7b64-4d0a-9c55-1e8f0b6d2a47","transcript_path":"/.claude/projects/bench/session.jsonl","cwd":%q,"hook_event_name":%q%s}`, s.project, event, members))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", event, err, output)
	}
	return nil
}

// hooks times whole hook processes, as a client waits for them.
func (b *bench) hooks() error {
	ours := []contender{
		b.hook(standard),
		b.hook("tooltrail, full trail", "--max-audit-log-bytes", "200kB", "--max-audit-archive-bytes", "20kB"),
		b.hook("tooltrail, dead collector", "--otlp-endpoint", "http://127.0.0.1:1"),
	}
	peers := parseContenders(b.Hook)
	calls := min(b.Calls, 100)
	alone := contender{"tooltrail, without tooltrail-hook", slices.Concat([]string{b.Tooltrail}, ours[0].args[1:])}
	t, err := b.compare(fmt.Sprintf("%d calls that read 2 kB of source, as two hook events each", calls), slices.Concat(peers, ours, []contender{alone}),
		[]column{{"an event, ms", true}, {"ten at once, until the last has ended", true}},
		func(c contender, home string) ([]float64, error) { return b.measureHooks(c, home, calls) })
	if err != nil || len(peers) == 0 {
		return err
	}
	for _, c := range ours {
		b.target(c.name+", as a share of "+t.floor, t.ratio(c.name, 0), 0.4)
	}
	b.target("the same, ten at once", t.ratio(standard, 1), 0.4)
	return nil
}

func (b *bench) measureHooks(c contender, home string, calls int) (figures []float64, failure error) {
	session := hookSession{c, home, home}
	// together sends one event for each of several calls at once, and returns the milliseconds until all have ended.
	together := func(event, result string, first, count int) float64 {
		began, errs := time.Now(), make([]error, count)
		var callers sync.WaitGroup
		for i := range count {
			callers.Go(func() {
				errs[i] = session.send(event, fmt.Sprintf(`,"tool_name":"Read","tool_use_id":"call-%d-%d","tool_input":{"file_path":"src/%[2]d.go"}%s`, count, first+i, result))
			})
		}
		callers.Wait()
		failure = cmp.Or(failure, errors.Join(errs...))
		return time.Since(began).Seconds() * 1000
	}
	result := `,"tool_response":` + string(b.corpus.result("code", 2000))
	if strings.HasPrefix(c.args[0], b.Tooltrail) {
		starter := exec.Command(b.Tooltrail, "policy", "init")
		starter.Env = []string{"HOME=" + home, "USERPROFILE=" + home}
		failure = starter.Run()
	}
	// The password is remembered, so that each later text is searched for it.
	failure = errors.Join(failure, session.send("UserPromptSubmit", `,"prompt":"Read the sources. DB_PASSWORD=Tr0ub4dor-x9Qz"`))
	for _, parallel := range []int{1, 10} {
		var times []float64
		for first := 0; first < calls; first += parallel {
			times = append(times, together("PreToolUse", "", first, parallel), together("PostToolUse", result, first, parallel))
		}
		slices.Sort(times)
		figures = append(figures, times[len(times)/2])
	}
	return figures, errors.Join(failure, session.end())
}

func (s hookSession) end() error { return errors.Join(s.send("SessionEnd", ""), awaitHelper(s.home)) }

// awaitHelper waits until tooltrail's helper has left the folder, so that it can be removed.
func awaitHelper(home string) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		if writers, _ := os.ReadDir(filepath.Join(home, ".tooltrail", "state", "writers")); len(writers) == 0 {
			return nil
		}
	}
	return errors.New("the hooks' helper did not leave")
}
