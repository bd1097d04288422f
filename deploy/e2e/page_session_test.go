package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestPageTellsASession(t *testing.T) { inEachBrowser(t, tellsASession) }

func tellsASession(b *browser) {
	a := startAgent(b.T)
	cart := filepath.Join(a.project, "cart.js")
	b.must(os.WriteFile(cart, []byte("let total = 1;\n"), 0o600))
	a.event("UserPromptSubmit", fields{"prompt": "Fix the <b>cart</b>"})
	a.call("Read", fields{"file_path": filepath.Join(a.project, ".env")}, "PORT=1")
	a.event("SubagentStart", fields{"agent_id": "a1", "agent_type": "Explore"})
	inner := fields{"agent_id": "a1", "tool_name": "Grep", "tool_input": fields{"pattern": "total"}, "tool_use_id": "inner"}
	a.event("PreToolUse", inner)
	a.finish(inner, "cart.js")
	a.event("SubagentStop", fields{"agent_id": "a1", "agent_type": "Explore", "last_assistant_message": "It is in cart.js."})
	a.write("cart.js", "let total = 2;\n")
	build := a.begin("Bash", fields{"command": "make"})
	b.must(os.WriteFile(filepath.Join(a.project, "out.js"), nil, 0o600))
	a.finish(build, fields{"stdout": ""})

	link, _ := startPage(b.T, a.dir)
	b.open(link)
	b.sees(".findings", "Read a file of credentials")
	b.click("#views [data-key=Sessions]")
	b.sees(".session", "Fix the <b>cart</b>", "claude-code", a.project)
	b.click(".session .headline")
	b.sees(".found", "Read a file of credentials", "prompt 1")
	b.sees(".leaf", "cart.js+1−1", "out.jscreated")
	b.click(`[data-key="part steps"]`)
	b.sees(".subagent", "Explore")
	b.await(`(([outer, inner]) => inner.textContent.includes("Grep") && inner.offsetLeft > outer.offsetLeft)(document.querySelectorAll(".item.call"))`)

	// It follows live.
	a.begin("Bash", fields{"command": "git push --force"})
	b.sees(".step", "running", "force-push")
	a.event("Stop", fields{"last_assistant_message": "I could **not** push. <img src=x> ![pixel](http://127.0.0.1:9/p.png) [click](javascript:alert(1))"})
	b.sees(".answer strong", "not")
	b.sees(".answer .prose", "<img src=x>", "pixel (http://127.0.0.1:9/p.png)", "click (javascript:alert(1))")
	b.await(`!document.querySelector(".prose :is(a, img)")`)
	for label, want := range map[string]string{"Save JSON lines": "I could **not** push.", "Save CSV": "I could **not** push.", "Save HTML": "<strong>not</strong>", "Save Markdown": "+let total = 2;"} {
		b.click(`[data-key="hand over"]`)
		if file := b.save(label); !strings.Contains(file, want) {
			b.Errorf("%s gave %s", label, file)
		}
	}

	// A session that is found by its prompt keeps its numbers.
	b.click("#views [data-key=Sessions]")
	b.fill("[name=grep]", "Fix the"+kb.Enter)
	b.await(`location.search.includes("search=") && document.querySelector("#view").ariaBusy === "false"`)
	b.sees(".tally", "5 calls", "2 with findings")
	if file := b.save("Save CSV"); !strings.Contains(file, ",Fix the <b>cart</b>,5,") {
		b.Errorf("the file is %s", file)
	}
	b.clean()
	b.open(strings.Split(link, "#")[0] + "?view=sessions")
	b.click(".tally.cool")
	b.sees(".patch del", "-let total = 1;")
	b.sees(".patch ins", "+let total = 2;")
	b.await(`[...document.querySelectorAll(".patch mark")].map((mark) => mark.textContent).join() === "1,2"`)

	b.click("#views [data-key=Activity]")
	b.rows(5)
	b.click("[popovertarget=more]")
	b.fill("[name=path]", "./cart.js")
	b.click("#more button")
	b.rows(1)
	b.click("a.row")
	b.sees("#detail .patch", "+let total = 2;")
	b.click("#detail [data-key=session]")
	b.sees(".prompt", "Fix the")
	b.clean()
	b.open(strings.Split(link, "#")[0] + "?view=activity&action=shell")
	b.rows(2)
	b.fill("[name=grep]", agentsSession[:8])
	b.sees("#named", "Open the session")
}

func TestPageFoldsALongSession(t *testing.T) {
	b, dir := startBrowser(t), t.TempDir()
	w := startWrapper(t, dir, "--name", "demo")
	w.call(t, 2500)
	w.send("hang")
	w.call(t, 2499)
	link, _ := startPage(t, dir)
	b.open(withView(link, "view=sessions"))
	b.click(".session .headline")
	b.sees(".session-title", "5,000 calls")
	b.sees(".step", "hang", "running")
	b.rows(9)
	b.click(".main .fold")
	b.rows(209)
	b.picture("long-session")

	// A fold far down opens where it is.
	b.await(`(window.fold = document.querySelectorAll(".main .fold")[1], fold.scrollIntoView({ block: "center" }), fold.focus(), window.y = scrollY, y > 1000)`)
	b.press(kb.Enter)
	b.rows(409)
	b.await(`scrollY === y && document.activeElement === fold`)

	// Whoever is at the end stays there.
	b.await(`(scrollTo(0, document.documentElement.scrollHeight), true)`)
	w.call(t, 400)
	b.sees(".session-title", "5,400 calls")
	b.await(`scrollY + innerHeight >= document.documentElement.scrollHeight - 4`)
	b.clean()
}
