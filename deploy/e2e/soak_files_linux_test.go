package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This part of the soak runs sessions that change files and write transcripts, and restores them.

// A worker plays one such session of Claude Code.
type worker struct {
	*soak
	*rand.Rand
	project, session string
	// versions are all that each file has held in the session, the first one first. An absent file holds "".
	versions map[string][]string
	// told says that each hook has done its work.
	told bool
	// refusal is the call that the user has declined, if any.
	refusal int64
}

func (w *worker) send(event string) bool {
	passed := w.hook(w.Rand, w.session, fmt.Sprintf(`%s,"cwd":%q`, event, w.project))
	w.told = w.told && passed
	return passed
}

func (w *worker) must(err error) {
	if err != nil {
		w.t.Error(err)
	}
}

// note adds a line to the transcript.
func (w *worker) note(kind, members string) {
	w.must(os.MkdirAll(filepath.Dir(w.transcript(w.session)), 0o700))
	file, err := os.OpenFile(w.transcript(w.session), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	w.must(err)
	_, err = fmt.Fprintf(file, `{"type":%q,"uuid":"%d","timestamp":%q,"cwd":%q,%s}`+"\n", kind, w.ids.Add(1), time.Now().Format(time.RFC3339Nano), w.project, members)
	w.must(err)
	w.must(file.Close())
}

// respond notes a response of the model, which is known by its number of tokens.
func (w *worker) respond(reason, block string) {
	id := w.ids.Add(1)
	w.responses = append(w.responses, id)
	w.note("assistant", fmt.Sprintf(`"message":{"id":"m%d","model":"m","stop_reason":%q,"usage":{"input_tokens":1,"output_tokens":%[1]d},"content":[%[3]s]}`, id, reason, block))
}

func (w *worker) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.project, name)) // it may be absent
	return string(text)
}

// call runs a script that writes or removes a file, unless the user declines it. Only the transcript tells of that, and it ends the turn.
func (w *worker) call(mark string) (goesOn bool) {
	id, name, disk := w.ids.Add(1), fmt.Sprint("file", w.IntN(8)), w.full.Load()
	input := fmt.Sprintf(`{"command":"./script %d"}`, id)
	call := fmt.Sprintf(`"tool_name":"Bash","tool_use_id":"%d","tool_input":%s`, id, input)
	result := func(members string) {
		w.note("user", fmt.Sprintf(`"message":{"content":[{"type":"tool_result","tool_use_id":"%d","content":%q,"is_error":%t}]}%s`, id, mark, members != "", members))
	}
	w.respond("tool_use", fmt.Sprintf(`{"type":"tool_use","id":"%d","name":"Bash","input":%s}`, id, input))
	if !w.send(`"PreToolUse",` + call) {
		return true
	}
	if w.IntN(10) == 0 {
		result(`,"toolDenialKind":"user-rejected"`)
		w.refusal = id
		return false
	}
	if w.versions[name] == nil {
		w.versions[name] = []string{w.read(name)}
	}
	if path := filepath.Join(w.project, name); w.IntN(4) == 0 {
		w.must(os.RemoveAll(path))
	} else {
		w.must(os.WriteFile(path, fmt.Appendln(nil, id), 0o600))
	}
	w.versions[name] = append(w.versions[name], w.read(name))
	told := w.send(`"PostToolUse",` + call + `,"tool_response":{"stdout":"` + mark + `"}`)
	result("")
	w.noteAnswer("claude-code", id, told && w.hadRoomSince(disk))
	return true
}

// restore undoes the session. No fault may make it write what a file never held, and without one it must undo all or say what it left.
func (w *worker) restore(disk int64) {
	status, output := runUntil(tooltrail(w.t, "restore", w.session, "--yes", "--dir", w.dir), time.Minute)
	exact := len(w.versions) > 0
	for _, name := range slices.Sorted(maps.Keys(w.versions)) {
		versions, now := w.versions[name], w.read(name)
		exact = exact && now == versions[0]
		if !slices.Contains(versions, now) || now != versions[0] && w.told && w.hadRoomSince(disk) && (status != 1 || !strings.Contains(output, name)) {
			w.t.Errorf("%s held %q in %s, and has %q after a restore that ended with %d: %s", name, versions, w.session, now, status, output)
		}
	}
	if w.restores++; exact {
		w.exactRestores++
	} else if len(w.versions) > 0 && w.told && w.hadRoomSince(disk) {
		w.t.Logf("%s was restored only in part: %s", w.session, output)
	}
}

// workSessions runs one session after another in one project, and offers every fifth for erasing.
func (s *soak) workSessions(ended chan<- string) {
	random, project := rand.New(rand.NewPCG(5, 5)), s.t.TempDir()
	for n := 0; s.ctx.Err() == nil; n++ {
		w := &worker{soak: s, Rand: random, project: project, session: fmt.Sprintf("s9%05d", n), versions: map[string][]string{}, told: true}
		mark, disk := "private words of "+w.session, s.full.Load()
		w.send(`"SessionStart"`)
		w.send(`"UserPromptSubmit","prompt":"` + mark + `"`)
		w.note("user", `"message":{"content":"`+mark+`"}`)
		for i := 0; i < 6 && w.call(mark); i++ {
		}
		w.respond("end_turn", `{"type":"text","text":"`+mark+`"}`)
		w.send(`"Stop","last_assistant_message":"` + mark + `"`)
		for !w.send(`"SessionEnd"`) && !s.t.Failed() {
		}
		if w.refusal != 0 && s.hadRoomSince(disk) { // like any end, it can be lost to the full disk
			s.declined = append(s.declined, w.refusal)
		}
		if w.restore(disk); n%5 == 0 {
			select {
			case ended <- w.session:
			default:
			}
		}
	}
}

// checkWork takes the seqs of the records of each response, and the calls that are recorded as declined.
func (s *soak) checkWork(responses map[int64]map[uint64]bool, declined map[string]bool) {
	for _, id := range s.responses {
		if len(responses[id]) != 1 {
			s.t.Errorf("response %d has the records %v", id, responses[id])
		}
	}
	for _, id := range s.declined {
		if !declined[fmt.Sprint(id)] {
			s.t.Errorf("call %d was declined, and no record says so", id)
		}
	}
	s.t.Logf("%d responses and %d declines came from transcripts; %d of %d restores were exact", len(s.responses), len(s.declined), s.exactRestores, s.restores)
	if len(s.declined) == 0 || s.exactRestores == 0 {
		s.t.Error("that shows nothing")
	}
}
