package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tooltrail/tooltrail/internal/trail"
)

// An agent sends the events of one session of Claude Code to tooltrail hook.
type agent struct {
	*testing.T
	dir, project, config string
	calls                int
}

const agentsSession = "5e551011-0000-4000-8000-000000000001"

func startAgent(t *testing.T) *agent {
	a := &agent{T: t, dir: t.TempDir(), project: t.TempDir(), config: filepath.Join(t.TempDir(), "config.yaml")}
	if err := os.WriteFile(a.config, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		a.event("SessionEnd", fields{})
		eventually(t, "the helper has left", func() bool { return len(trail.LiveWriters(a.dir)) == 0 })
		eventually(t, "its last files are written", func() bool { return os.RemoveAll(a.dir) == nil })
	})
	return a
}

func (a *agent) event(name string, members fields) {
	a.Helper()
	members["hook_event_name"], members["session_id"], members["cwd"] = name, agentsSession, a.project
	members["transcript_path"] = "/.claude/projects/shop/session.jsonl"
	text, _ := json.Marshal(members)
	hook := tooltrail(a, "hook", "--config", a.config, "--dir", a.dir)
	hook.Stdin = bytes.NewReader(text)
	if out, err := hook.CombinedOutput(); err != nil {
		a.Fatalf("%s: %v: %s", name, err, out)
	}
}

// begin starts a call, and returns its event.
func (a *agent) begin(tool string, arguments fields) fields {
	a.Helper()
	a.calls++
	call := fields{"tool_name": tool, "tool_input": arguments, "tool_use_id": fmt.Sprint("toolu_", a.calls)}
	a.event("PreToolUse", call)
	return call
}

func (a *agent) finish(call fields, result any) {
	a.Helper()
	call["tool_response"] = result
	a.event("PostToolUse", call)
}

func (a *agent) call(tool string, arguments fields, result any) {
	a.Helper()
	a.finish(a.begin(tool, arguments), result)
}

// write has a call write a file of the project.
func (a *agent) write(name, content string) {
	a.Helper()
	path := filepath.Join(a.project, name)
	call := a.begin("Write", fields{"file_path": path, "content": content})
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		a.Fatal(err)
	}
	a.finish(call, "done")
}

func withView(link, query string) string { return strings.Replace(link, "#", "?"+query+"#", 1) }

func TestPageDrawsAwkwardValues(t *testing.T) {
	b, a := startBrowser(t), startAgent(t)
	noise, file := image.NewGray(image.Rect(0, 0, 1000, 1000)), new(bytes.Buffer)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	b.must(png.Encode(file, noise))
	var nested any = "deep down there are several words"
	for range 30 {
		nested = fields{"inner": nested}
	}
	a.call("mcp__camera__shoot", fields{"nested": nested}, fields{"content": []fields{
		{"type": "image", "mimeType": "image/png", "data": base64.StdEncoding.EncodeToString(file.Bytes()), "annotations": fields{"priority": 1}},
		{"type": "text", "text": "\x1b[1;31mFAIL\x1b[0m \x1b[8mconcealed\x1b[m \x1b[2Jcleared"},
	}})
	link, _ := startPage(t, a.dir)
	b.open(withView(link, "view=activity"))
	b.click("a.row")
	b.await(`document.querySelector("#detail img")?.naturalWidth === 1000`)
	b.sees("#detail .styled.bad", "FAIL")
	b.sees("#detail .text", `FAIL concealed \u{1b}[2Jcleared`)
	b.await(`[...document.querySelectorAll("#detail .text")].find((e) => e.textContent.startsWith("deep down")).offsetWidth > 200`)
	b.picture("values")

	payloads, _ := filepath.Glob(filepath.Join(a.dir, "audit-payloads", "*", "*.json"))
	for _, payload := range payloads {
		b.must(os.Remove(payload))
	}
	for _, label := range []string{"Save JSON", "Save JSON lines"} {
		b.save(label)
		b.sees("#saved", "may be incomplete")
		b.press(kb.Escape)
	}
	b.clean()
}

func TestPageKeepsOneStateOfItsView(t *testing.T) { inEachBrowser(t, keepsOneState) }

func keepsOneState(b *browser) {
	a := startAgent(b.T)
	a.event("UserPromptSubmit", fields{"prompt": "Look around"})
	a.call("Read", fields{"file_path": filepath.Join(a.project, "first.txt")}, "one")
	a.call("Grep", fields{"pattern": "second"}, "two")
	late := a.begin("WebFetch", fields{"url": "https://third.example"})
	a.event("Stop", fields{})
	link, page := startPage(b.T, a.dir)

	// A finding gets the focus back, and its open call a reply that comes late.
	b.open(link)
	b.sees("#folder", a.dir)
	b.click("a.headline")
	b.sees("#detail", "third.example")
	b.press(kb.Escape)
	b.await(`document.activeElement.matches("a.headline")`)
	b.click("a.headline")
	b.sees("#detail", "third.example")
	a.finish(late, "it came late") // which ends the finding
	b.sees("#detail", "it came late")
	b.press(kb.Escape)
	b.await(`!new URLSearchParams(location.search).has("id")`)
	b.click("#chain")
	b.sees("#chain-detail pre", "tooltrail verify --dir "+a.dir)
	b.press(kb.Escape)

	// Back stops at each search, and what was abandoned stays so.
	b.click("#views [data-key=Activity]")
	b.sees(".toolbar", "3 calls")
	b.fill("[name=grep]", "first.txt"+kb.Enter)
	b.sees("a.row", "first.txt")
	b.rows(1)
	b.fill("[name=grep]", "second")
	b.sees("a.row", "second")
	b.await(`(history.back(), true)`)
	b.sees("a.row", "first.txt")
	b.await(`document.querySelector("[name=grep]").value === "first.txt" && (history.back(), true)`)
	b.rows(3)
	b.click("[popovertarget=more]")
	b.fill("[name=user]", "nobody"+kb.Escape)
	b.click("[name=changed]")
	b.await(`location.search === "?view=activity&changed=true"`)
	b.click("[name=changed]")
	b.rows(3)

	b.click(`[data-key="Oldest first"]`)
	b.await(`document.querySelector("a.row").textContent.includes("first.txt")`)
	if file := b.save("Save JSON lines"); strings.Count(file, "\n") != 3 {
		b.Errorf("the file is %s", file)
	}
	id, err := b.evaluate(`new URL(document.querySelector("a.row").href).searchParams.get("id")`)
	b.must(err)
	b.fill("[name=grep]", id[:10])
	b.click("#named a")
	b.sees("#detail", "first.txt")

	// A call's start and end lead to the call.
	b.open(strings.Split(link, "#")[0] + "?view=activity&event=tool.call.end")
	b.click("a.row")
	b.sees("#detail", "Arguments", "third.example")

	// Without the server, no answer stands in for another.
	page.kill()
	b.click("a.row:last-child")
	b.sees("#detail", "not answering")
	b.await(`!document.querySelector("#detail").textContent.includes("third.example")`)
	b.click("#ranges a")
	b.sees("#view", "not answering")
	b.rows(0)
	b.clean()
}

func TestPageFitsANarrowScreenAndAKeyboard(t *testing.T) {
	b, a := startBrowser(t), startAgent(t)
	for _, ending := range []string{"comment", "review"} {
		a.call("mcp__source_control_server__create_pull_request_thread_"+ending, fields{"a": 1}, "done")
		time.Sleep(time.Second) // so that each has a bar
	}
	link, page := startPage(t, a.dir)
	b.must(chromedp.Do(b.tab.(chromiumTab).ctx, chromedp.EmulateViewport(400, 800)))
	const fits = `document.documentElement.scrollWidth <= 400 && [...document.querySelectorAll(".top a, .top button, .tip, .tool, .tools th")].every((e) =>
		!e.checkVisibility() || (e.getBoundingClientRect().left >= 0 && e.getBoundingClientRect().right <= 400 && e.scrollWidth <= e.clientWidth))`
	b.open(link)
	b.sees(".legend", "errors", "denied", "median")
	b.sees("#chain", "intact")
	b.await(`(document.querySelector(".figure a").focus(), true)`)
	b.press(kb.Tab)
	b.sees(".tip", " to ", "call")
	b.await(`/ to .*: \d calls?$/.test(document.activeElement.ariaLabel)`)
	b.picture("narrow-overview")
	b.await(fits)
	b.press(kb.ArrowLeft + kb.Enter)
	b.sees("a.row", "thread_comment")
	page.kill()
	b.sees("#connection", "not answering")
	b.picture("narrow-activity")
	b.await(fits)
	b.clean()
}
