package e2e

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
)

// This part of the soak runs the commands that come and go: hooks, erase and the readers.

// runUntil runs cmd and returns its exit status, which is -1 if it was killed
// for outliving its lifetime.
func runUntil(cmd *exec.Cmd, lifetime time.Duration) (status int, output string) {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return 127, err.Error()
	}
	timer := time.AfterFunc(lifetime, func() { _ = cmd.Process.Kill() }) // it may have ended
	defer timer.Stop()
	_ = cmd.Wait() // the status tells
	return cmd.ProcessState.ExitCode(), out.String()
}

func (s *soak) transcript(session string) string {
	return filepath.Join(s.home, ".claude", "projects", "p", session+".jsonl")
}

// hook sends an event of Claude Code's, and reports whether the hook let it pass.
// One hook in twenty is killed at work.
func (s *soak) hook(random *rand.Rand, session, event string) bool {
	cmd := tooltrail(s.t, append([]string{"hook"}, s.flags...)...)
	cmd.Env = append(cmd.Env, "HOME="+s.home)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":%q,"transcript_path":%q,"hook_event_name":%s}`, session, s.transcript(session), event))
	lifetime, disk := time.Minute, s.full.Load()
	if random.IntN(20) == 0 {
		lifetime = time.Duration(random.Int64N(int64(20 * time.Millisecond)))
	}
	status, output := runUntil(cmd, lifetime)
	killed, refused := status == -1 && lifetime < time.Minute, status == 2 && !s.hadRoomSince(disk)
	if status != 0 && !killed && !refused {
		s.t.Errorf("a hook ended with %d: %s", status, output)
	}
	time.Sleep(40 * time.Millisecond)
	return status == 0
}

// hookSessions runs one session after another, and offers every third for erasing.
// All that a session says has its mark, and some results are large and cannot be compressed.
func (s *soak) hookSessions(ended chan<- string) {
	noise := rand.NewChaCha8([32]byte{3})
	random := rand.New(noise)
	for n := 0; s.ctx.Err() == nil; n++ {
		session := fmt.Sprintf("s%06d", n)
		mark := "private words of " + session
		s.hook(random, session, `"SessionStart"`)
		s.hook(random, session, `"UserPromptSubmit","prompt":"`+mark+`"`)
		for range 10 {
			id, result := s.ids.Add(1), make([]byte, []int{50, 50, 50, 300_000}[random.IntN(4)])
			_, _ = noise.Read(result) // never fails
			call := fmt.Sprintf(`"tool_name":"WebSearch","tool_use_id":"%d","tool_input":{"query":%q}`, id, mark)
			disk := s.full.Load()
			if !s.hook(random, session, `"PreToolUse",`+call) {
				continue
			}
			told := s.hook(random, session, fmt.Sprintf(`"PostToolUse",%s,"tool_response":"%s %s"`, call, mark, hex.EncodeToString(result)))
			s.noteAnswer("claude-code", id, told && s.hadRoomSince(disk))
		}
		s.hook(random, session, `"Stop","last_assistant_message":"`+mark+`"`)
		// Without its end, a session's open calls would get their spans only after 16 hours.
		for ended := false; !ended; {
			ended = s.hook(random, session, `"SessionEnd"`) || s.t.Failed()
		}
		if n%3 == 0 {
			select {
			case ended <- session:
			default:
			}
		}
	}
}

// killHelper kills the helper that this soak's hooks have started, if one is at work.
func (s *soak) killHelper() {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		text, _ := os.ReadFile(path) // the process may have ended
		if args := strings.Split(string(text), "\x00"); slices.Contains(args, s.dir) && slices.Contains(args, "--helper") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// eraseSessions kills each erasure at first, and runs it again until it succeeds.
func (s *soak) eraseSessions(ended <-chan string) {
	random, took := rand.New(rand.NewPCG(4, 4)), time.Second
	for session := range ended {
		for lifetime := time.Duration(random.Int64N(int64(took))); ; lifetime = time.Hour {
			disk, began := s.full.Load(), time.Now()
			status, output := runUntil(tooltrail(s.t, "erase", "--dir", s.dir, "--session", session, "--event", "*", "--yes"), lifetime)
			if status == 0 {
				s.erased, took = append(s.erased, session), time.Since(began)
				break
			}
			if status > 0 && s.hadRoomSince(disk) {
				s.t.Errorf("erase ended with %d: %s", status, output)
				break
			}
			time.Sleep(time.Second)
		}
		time.Sleep(5 * time.Second)
	}
}

// readAlong has the readers look at the trail while all else goes on. None may find fault with it.
func (s *soak) readAlong() {
	for n := 0; s.ctx.Err() == nil; n++ {
		args := [][]string{{"verify"}, {"report"}, {"sessions"}, {"log", "--archives", "--grep", "absent"}}[n%4]
		began := time.Now()
		status, output := runUntil(tooltrail(s.t, append(args, "--dir", s.dir)...), time.Hour)
		if status != 0 || strings.Contains(output, "tooltrail verify says") {
			s.t.Errorf("%s ended with %d: %.2000s", args[0], status, output)
		}
		time.Sleep(min(time.Second+4*time.Since(began), 20*time.Second))
	}
}

var markPattern = regexp.MustCompile(`private words of (s\d{6})`)

// checkErasures looks for the sessions' marks in each file of the trail, and within its archives.
func (s *soak) checkErasures() {
	places := map[string]string{} // by session
	search := func(path string, text []byte) {
		for _, match := range markPattern.FindAllSubmatch(text, -1) {
			places[string(match[1])] = path
		}
	}
	_ = filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path) // a folder has none
		search(path, text)
		return nil
	})
	snapshot, err := trail.Take(s.dir)
	if err != nil {
		s.t.Fatal(err)
	}
	defer snapshot.Close()
	for _, archive := range snapshot.Archives {
		scanner := archive.Scan()
		for scanner.Next() {
			text := scanner.Line()
			if payload := scanner.Payload(); payload != nil {
				text, _ = io.ReadAll(payload) // verify reports damage
			}
			search(archive.Path, text)
		}
		scanner.Close()
	}
	for _, session := range s.erased {
		if path := places[session]; path != "" {
			s.t.Errorf("%s was erased, and is still in %s", session, path)
		}
	}
	s.t.Logf("%d sessions were erased, and %d others are still there", len(s.erased), len(places))
	if len(s.erased) == 0 || len(places) == 0 {
		s.t.Error("that shows nothing")
	}
}

// checkIndexes compares the sessions that the indexes give with those of the archives themselves.
func (s *soak) checkIndexes() {
	list := func() (rows []string) {
		out, err := tooltrail(s.t, "sessions", "--dir", s.dir, "--json", "--archives", "-n", "0").Output()
		if err != nil {
			s.t.Fatal(err)
		}
		for line := range bytes.Lines(out) {
			rows = append(rows, string(line))
		}
		return rows
	}
	indexed := list()
	indexes, _ := filepath.Glob(filepath.Join(s.dir, "audit-archive", "*.index"))
	for _, path := range indexes {
		_ = os.Remove(path)
	}
	if plain := list(); len(indexes) == 0 || len(plain) == 0 || !slices.Equal(plain, indexed) {
		s.t.Errorf("%d indexes gave %d sessions, which differ from the archives' %d", len(indexes), len(indexed), len(plain))
	}
}
