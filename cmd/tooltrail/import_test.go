package main_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// A transcript is a session of Claude Code, as it writes one down.
type transcript struct {
	*home
	id, model string
	at        time.Time
	text      string
}

func (h *home) transcript(id string, ago time.Duration) *transcript {
	return &transcript{home: h, id: id, model: "claude-sonnet-4-5-20250929", at: time.Now().Add(-ago)}
}

func (s *transcript) line(kind, members string) *transcript {
	s.at = s.at.Add(time.Millisecond)
	s.text += fmt.Sprintf(`{"type":%q,"uuid":"%s-%d","timestamp":%q,"cwd":%q,%s}`+"\n", kind, s.id, len(s.text), s.at.Format(time.RFC3339Nano), s.path, members)
	return s
}

func (s *transcript) prompt(text string) *transcript {
	return s.line("user", fmt.Sprintf(`"message":{"content":%q}`, text))
}

// respond uses a million tokens in and a hundred thousand out.
func (s *transcript) respond(reason, block string) *transcript {
	const message = `"message":{"id":"%s-%d","model":%q,"stop_reason":%q,"usage":{"input_tokens":1000000,"output_tokens":100000},"content":[%s]}`
	return s.line("assistant", fmt.Sprintf(message, s.id, len(s.text), s.model, reason, block))
}

func (s *transcript) ask(id, command string) *transcript {
	return s.respond("tool_use", fmt.Sprintf(`{"type":"tool_use","id":%q,"name":"Bash","input":{"command":%q}}`, id, command))
}

func (s *transcript) result(id, output, members string) *transcript {
	return s.line("user", fmt.Sprintf(`"message":{"content":[{"type":"tool_result","tool_use_id":%q,"content":%q,"is_error":%t}]}%s`, id, output, members != "", members))
}

// turn is a prompt, one command and an answer.
func (s *transcript) turn(command, output string) *transcript {
	id := fmt.Sprint(s.id, "-call", len(s.text))
	return s.prompt("Work in "+s.id).ask(id, command).result(id, output, "").respond("end_turn", `{"type":"text","text":"Done"}`)
}

func (s *transcript) save() *transcript {
	must(s.t, os.Chtimes(s.write(".claude/projects/shop/"+s.id+".jsonl", s.text), s.at, s.at))
	return s
}

const day = 24 * time.Hour

func TestImportMasksCountsOnceAndNamesWhatItLeavesOut(t *testing.T) {
	h := newHome(t)
	first := h.transcript("first", 3*day).turn("git push --force", "DB_PASSWORD=Tr0ub4dor-x9Qz").line("hologram", `"a":1`)
	fork := *first
	fork.id = "fork"
	fork.at = fork.at.Add(time.Hour)
	fork.turn("ls", "").save()
	first.text += `{"type":"user","torn`
	first.save()
	contains(t, h.run("import"), "status 1", "Claude Code", "nothing was imported")
	lacks(t, h.run("log"), "Bash")
	contains(t, h.run("import", "--yes"), "status 0", "of 2 sessions", "unknown kind hologram", "a torn line")
	contains(t, h.trail(), "DB_PASSWORD=[REDACTED:")
	lacks(t, h.trail(), "Tr0ub4dor")
	contains(t, h.run("report"), "Force-pushed")
	contains(t, h.run("import", "--yes"), "No transcript has anything new")

	fork.turn("pwd", "").save()
	contains(t, h.run("import", "--yes"), "of 1 session")
	if calls := events(h.run("log", "--json"), "tool.call"); len(calls) != 3 {
		t.Errorf("the calls are %q", calls)
	}
	contains(t, h.run("usage", "--by", "client", "--json"), `"responses":6`, `"gen_ai.usage.input_tokens":6000000`, `"tooltrail.cost_usd":27`, `"estimated":true`)
	contains(t, h.run("verify"), "status 0")
}

func TestImportedCallsAreListedAndFilteredByWhenTheyHappened(t *testing.T) {
	h := newHome(t)
	h.transcript("middle", 5*day).turn("echo middle", "").save()
	contains(t, h.run("import", "--yes"), "status 0")
	h.neutral("PreToolUse", `,"tool_name":"Bash","tool_use_id":"t1","tool_input":{"command":"echo today"}`)
	h.endSession()
	h.transcript("oldest", 9*day).turn("echo oldest", "").save()
	contains(t, h.run("import", "--yes"), "status 0")
	for _, listed := range []string{h.run("log"), strings.ReplaceAll(h.run("usage", "--by", "day"), time.Now().Add(-9*day).Format(time.DateOnly), "oldest") + "middle today"} {
		if a, b, c := strings.Index(listed, "oldest"), strings.Index(listed, "middle"), strings.Index(listed, "today"); a < 0 || a > b || b > c {
			t.Errorf("the order is wrong in\n%s", listed)
		}
	}
	for filter, want := range map[string]string{"--limit=1": "today", "--since=1d": "today", "--until=7d": "oldest", "--since=7d --until=1d": "middle"} {
		if calls := events(h.run(append([]string{"log", "--json"}, strings.Fields(filter)...)...), "tool.call"); len(calls) != 1 || !strings.Contains(calls[0], want) {
			t.Errorf("%s lists %q", filter, calls)
		}
	}
	lacks(t, h.run("sessions", "--since=7d"), "oldest")
	lacks(t, h.run("usage", "--by=session", "--until=7d"), "middle")
}

func TestAModelWithoutAPriceIsNotFree(t *testing.T) {
	h := newHome(t)
	unknown := h.transcript("unknown", day)
	unknown.model = "homegrown-1"
	unknown.turn("ls", "").save()
	h.transcript("known", day).turn("ls", "").save()
	h.transcript("stated", day).turn("ls", "").line("cost-state", `"modelUsage":{"claude-sonnet-4-5-20250929":{"inputTokens":2000000,"outputTokens":200000,"costUSD":1.25}}`).save()
	contains(t, h.run("import", "--yes"), "status 0")
	contains(t, h.run("usage", "--by", "session"), "unpriced", "~$9.00", " $1.25", "~$10.25+", "No price is known for homegrown-1")
	lacks(t, h.run("usage", "--by", "client", "--json"), "cost_usd")
	contains(t, h.run("sessions"), "2.2M", "unpriced", "~$9.00")
}

func TestImportBringsNothingBackThatWasErased(t *testing.T) {
	h := newHome(t)
	s := h.transcript("s1", day).turn("cat payroll.csv", "salary of seventy").save()
	contains(t, h.run("import", "--yes"), "status 0")
	contains(t, h.trail(), "salary of seventy")
	contains(t, h.run("erase", "--grep", "payroll.csv", "--yes"), "status 0")
	s.at = s.at.Add(time.Hour)
	s.turn("ls", "a later result").save()
	for range 2 {
		contains(t, h.run("import", "--yes"), "status 0")
		contains(t, h.trail(), "a later result")
		lacks(t, h.trail(), "salary of seventy", "payroll.csv")
		must(t, os.RemoveAll(filepath.Join(h.dir(), "state", "transcripts"))) // the trail alone must tell
	}
}

func TestWhatATranscriptTellsLateOfAnErasedSessionHasNoContent(t *testing.T) {
	h := newHome(t)
	responses := func(count int) func() bool {
		return func() bool { return len(events(h.trail(), "model.response")) == count }
	}
	s := h.transcript("s1", 0)
	h.neutral("UserPromptSubmit", `,"prompt":"Work in s1"`)
	s.at = time.Now()
	s.prompt("Work in s1").respond("end_turn", `{"type":"text","text":"first salary"}`).save()
	eventually(t, "the first response", responses(1))
	contains(t, h.trail(), "first salary")
	erased := h.run("erase", "--session", "s1", "--yes")
	if runtime.GOOS == "windows" && strings.Contains(erased, "another program has") {
		h.endSession()
		t.Skip("this system, as Wine does, cannot replace a file that is open")
	}
	contains(t, erased, "status 0")
	s.respond("end_turn", `{"type":"text","text":"second salary"}`).save()
	eventually(t, "the second response", responses(2))
	h.endSession()
	lacks(t, h.trail(), "salary")
}

func TestImportKeepsToLevelsAndAge(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "file: arguments\nmax-audit-age: 7d\n")
	h.transcript("long", 9*day).turn("echo expired", "").save()
	s := h.transcript("s1", 8*day).turn("echo expired", "")
	s.at = s.at.Add(2 * day)
	s.turn("echo kept", "a result").save()
	contains(t, h.run("import", "--yes"), "of 1 session")
	contains(t, h.trail(), "echo kept")
	lacks(t, h.trail(), "expired", "a result")
}

func TestImportTakesTheNewestThatFitAndPushesNothingOut(t *testing.T) {
	h, random := newHome(t), rand.New(rand.NewPCG(1, 2))
	h.write(".tooltrail/config.yaml", "max-audit-log-bytes: 40kB\nmax-audit-archive-bytes: 200kB\n")
	h.makeCalls(1).finish()
	for i := range 30 {
		var noise strings.Builder
		for range 5000 {
			fmt.Fprint(&noise, random.IntN(1000), " ")
		}
		h.transcript(fmt.Sprintf("s%02d", i), time.Duration(40-i)*day).turn("ls", noise.String()).save()
	}
	contains(t, h.run("import", "--yes"), "status 0", "There is no room for the oldest")
	listed := h.run("sessions")
	contains(t, listed, "s29", "s28")
	lacks(t, listed, "s00")
	contains(t, h.run("log", "--archives", "--tool", "echo"), "echo")
	lacks(t, h.run("verify"), "pruned")
}

func TestWhatHappenedBeforeInstallIsSentOnlyIfAsked(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	h.write(".tooltrail/config.yaml", "otlp-endpoint: "+c.URL)
	h.transcript("private", 2*day).turn("ls", "").save()
	contains(t, h.run("import", "--yes"), "of 1 session")
	contains(t, h.run("ship"), "status 0")
	if sent := c.count("tool.call.start") + c.count("turn.start") + c.count("model.response"); sent > 0 {
		t.Errorf("%d records were sent", sent)
	}
	h.transcript("shared", day).turn("ls", "").save()
	contains(t, h.run("import", "--yes", "--send"), "of 1 session")
	contains(t, h.run("ship"), "status 0")
	if c.count("tool.call.start") != 1 || c.count("model.response") != 2 {
		t.Errorf("the collector has %v", c.records)
	}
}

func TestOnlyBetweenInstallAndUninstallAreTranscriptsReadUnasked(t *testing.T) {
	h := newHome(t)
	h.transcript("before", day).turn("echo before", "").save()
	in := h.install("claude-code")
	contains(t, in.said, "1 transcript", "tooltrail import")
	lacks(t, h.run("log"), "echo")

	h.transcript("bare", 0).turn("echo bare", "").save()
	copied := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(copied, os.DirFS(h.dir())))
	lacks(t, h.run("log", "--dir", copied), "echo bare")
	contains(t, h.run("log"), "echo bare")
	contains(t, h.run("report"), "unrecorded")

	contains(t, h.run("uninstall", "--yes"), "status 0")
	h.transcript("after", 0).turn("echo after", "").save()
	lacks(t, h.run("log"), "echo after", "echo before")
}

func TestATranscriptEndsACallButNeverOverrulesAHook(t *testing.T) {
	h := newHome(t)
	call := func(id string) string {
		return fmt.Sprintf(`,"tool_name":"Bash","tool_use_id":%q,"tool_input":{"command":"rm %[1]s"},"tool_response":{}`, id)
	}
	outcomeOf := func(id string) string { return h.run("log", "--grep", "rm "+id) }
	s := h.transcript("s1", 0)
	for _, id := range []string{"told", "refused", "belied"} {
		h.neutral("PreToolUse", call(id))
		if id == "told" {
			h.neutral("PostToolUse", call(id))
		}
		s.at = time.Now()
		s.ask(id, "rm "+id).result(id, "No", `,"toolDenialKind":"user-rejected"`)
	}
	s.save()
	eventually(t, "the transcript to be read", func() bool { return strings.Contains(outcomeOf("belied"), "declined") })
	h.neutral("PostToolUse", call("belied"))
	h.endSession()
	contains(t, outcomeOf("told"), " ok ")
	contains(t, outcomeOf("refused"), " declined ")
	contains(t, outcomeOf("belied"), " ok ")
}

func TestALargeTranscriptFitsByWhatIsRecordedOfIt(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "max-audit-log-bytes: 40kB\nmax-audit-archive-bytes: 200kB\n")
	h.transcript("older", 3*day).turn("pwd", "").save()
	h.transcript("large", 2*day).turn("ls", "").line("api-request-blob", fmt.Sprintf(`"content":%q`, strings.Repeat("x", 300_000))).save()
	contains(t, h.run("import", "--yes"), "status 0", "of 2 sessions")
}

func TestEachCallOfALongSessionStaysUnderItsPrompt(t *testing.T) {
	const turns = 300
	h := newHome(t)
	s := h.transcript("long", 3*day)
	for _, added := range []int{turns - 10, 10} { // the second import finds the earlier turns in the trail
		for range added {
			s.turn("ls", "")
		}
		s.save()
		contains(t, h.run("import", "--yes"), "status 0")
	}
	traces := map[string]int{}
	for line := range strings.Lines(h.run("export", "--event", "turn.start,turn.end,tool.call")) {
		if _, rest, found := strings.Cut(line, `"trace_id":"`); found {
			traces[rest[:32]]++
		}
	}
	for trace, records := range traces {
		if records != 4 || len(traces) != turns {
			t.Fatalf("there are %d traces, and %s has %d records", len(traces), trace, records)
		}
	}
}

// compact writes a compaction, whose request Claude Code keeps in a file beside the session's.
func (s *transcript) compact() *transcript {
	side := &transcript{home: s.home, id: s.id + "-side", at: s.at}
	side.line("attachment", fmt.Sprintf(`"attachment":{"type":"model_call","sent":{"model":%q}}`, s.model)).prompt("Sum it up").
		line("attachment", `"attachment":{"type":"model_call","came":{"usage":{"input_tokens":1000000,"output_tokens":100000}}}`)
	must(s.t, os.Chtimes(s.write(".claude/projects/shop/"+s.id+"/subagents/model-calls/calls.jsonl.record", side.text), side.at, side.at))
	s.at = side.at
	return s.line("system", `"subtype":"compact_boundary"`)
}

func TestAKilledSessionsCompactionCountsAndItsCostStaysAnEstimate(t *testing.T) {
	h := newHome(t)
	s := h.transcript("s1", day).turn("ls", "").compact().save()
	contains(t, h.run("import", "--yes"), "status 0")
	contains(t, h.run("usage", "--json"), `"gen_ai.usage.input_tokens":3000000`, `"tooltrail.cost_usd":13.5`)
	s.turn("pwd", "").line("cost-state", `"modelUsage":{"claude-sonnet-4-5-20250929":{"inputTokens":2000000,"outputTokens":200000,"costUSD":9}}`).save()
	contains(t, h.run("import", "--yes"), "status 0") // the resumed client has counted from nothing
	contains(t, h.run("usage", "--by", "session"), "~$22.50")
}

func TestAStoryMarksACompactionAndAResume(t *testing.T) {
	h := newHome(t)
	h.transcript("s1", day).turn("ls", "").compact().turn("pwd", "").save()
	contains(t, h.run("import", "--yes"), "status 0")
	for _, source := range []string{"startup", "compact", "resume"} { // no end comes between them, as after a kill
		h.neutral("SessionStart", `,"source":"`+source+`"`)
	}
	h.neutral("UserPromptSubmit", `,"prompt":"Go on"`)
	h.endSession()
	const want = "Prompt Compacted Prompt Resumed Prompt"
	for _, format := range [][]string{nil, {"--format", "markdown"}} {
		told := h.run(append([]string{"show", "s1"}, format...)...)
		if got := strings.Join(regexp.MustCompile("Prompt|Compacted|Resumed").FindAllString(told, -1), " "); got != want {
			t.Errorf("it has %s:\n%s", got, told)
		}
	}
}

func TestImportAddsNothingTwiceEvenWithoutItsNotes(t *testing.T) {
	h := newHome(t)
	hooked := h.transcript("s1", 0)
	h.neutral("UserPromptSubmit", `,"prompt":"Work in s1"`)
	hooked.at = time.Now()
	hooked.turn("ls", "").save()
	eventually(t, "the responses", func() bool { return len(events(h.trail(), "model.response")) == 2 })
	h.neutral("Stop", "")
	h.endSession()
	for _, s := range []*transcript{h.transcript("old", day), h.transcript("recent", time.Minute)} {
		s.prompt("First").line("attachment", `"attachment":{"type":"queued_command","prompt":"And this"}`).turn("ls", "").compact().
			line("cost-state", `"modelUsage":{"claude-sonnet-4-5-20250929":{"inputTokens":3000001,"costUSD":1}}`).save()
	}
	contains(t, h.run("import", "--yes"), "status 0", "of 2 sessions")
	must(t, os.RemoveAll(filepath.Join(h.dir(), "state", "transcripts")))
	contains(t, h.run("import", "--yes"), "status 0", "Imported 0 records")
}
