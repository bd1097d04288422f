package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestPageLeadsFromALineToItsPrompt(t *testing.T) { inEachBrowser(t, leadsFromALineToItsPrompt) }

func leadsFromALineToItsPrompt(b *browser) {
	a, long := startAgent(b.T), strings.Repeat("a line\n", 150)
	b.must(os.WriteFile(filepath.Join(a.project, "same.js"), []byte("as it was\n"), 0o600))
	for _, turn := range []struct{ prompt, cart, same string }{
		{"Start the cart", "let tax = 19;\n", "changed\n"}, {"Add a total", "let tax = 19;\nlet total = 0;\n", "as it was\n"},
	} {
		a.event("UserPromptSubmit", fields{"prompt": turn.prompt})
		a.write("a.txt", long)
		a.write("cart.js", turn.cart)
		a.write("same.js", turn.same)
		a.call("Grep", fields{"pattern": "total"}, "the needle of "+turn.prompt)
		a.event("Stop", fields{"last_assistant_message": strings.Repeat("Done.\n\n", 40)})
	}
	link, _ := startPage(b.T, a.dir)
	b.open(withView(link, "view=session&of="+agentsSession))
	b.await(`(navigator.clipboard.writeText = async (text) => (window.copied = text), true)`)
	b.sees(".side", "2 files", "Changed and put back: same.js")
	b.click(`.leaf[title*="cart.js"]`)
	b.await(`scrollY > 1000 && document.activeElement.textContent === "cart.js"`)
	b.sees(".patch ins", "prompt 1+let tax", "prompt 2+let total")
	b.click(`.change:last-child header .copy`)
	b.await(fmt.Sprintf(`window.copied === "tooltrail restore --dir %s %s --path %s/cart.js"`, a.dir, agentsSession, a.project))
	restore, err := b.evaluate("copied")
	b.must(err)
	b.click(`.change:last-child ins:last-child a`)
	b.sees(".author", "Prompt 2Add a total", "Write")

	// The link to a step scrolls to it, and Back returns to the line.
	b.await(`(document.querySelector('[data-key="to step"]').focus(), window.y = scrollY, true)`)
	b.press(kb.Enter)
	const inView = `((box) => scrollY > 0 && box.top > 0 && box.bottom < innerHeight)(document.querySelector(".item[aria-current]").getBoundingClientRect())`
	b.await(inView)
	b.click(".item[aria-current] .copy:last-child")
	b.await(`copied.includes("step=") && (history.back(), true)`)
	b.await(`scrollY === y && document.activeElement.dataset.key === "to step"`)
	b.clean()
	step, err := b.evaluate("copied")
	b.must(err)
	b.open(step)
	b.await(inView)

	// The search covers results, and its text stays out of the address.
	b.press("/")
	b.await(`document.activeElement.id === "find"`)
	b.fill("#find", "needle of add")
	b.sees(".find", "1 step")
	b.rows(1)
	b.await(`!location.href.includes("needle") && document.activeElement.id === "find" && document.querySelectorAll(".turn").length === 1`)
	b.clean()

	// The command that was copied takes back that file, and no other.
	out, err := tooltrail(b.T, append(strings.Fields(restore)[1:], "--yes")...).CombinedOutput()
	if left, _ := filepath.Glob(filepath.Join(a.project, "*")); err != nil || len(left) != 2 || filepath.Base(left[1]) != "same.js" {
		b.Errorf("%s left %v: %v, %s", restore, left, err, out)
	}
}

func TestPageTellsOfAStepThatComesInAbove(t *testing.T) {
	b, a := startBrowser(t), startAgent(t)
	a.event("UserPromptSubmit", fields{"prompt": "Delegate"})
	a.event("SubagentStart", fields{"agent_id": "a1", "agent_type": "Explore"})
	a.event("Stop", fields{"last_assistant_message": strings.Repeat("Waiting.\n\n", 150)})
	link, _ := startPage(t, a.dir)
	b.open(withView(link, "view=session&of="+agentsSession))
	b.sees(".answer", "Waiting.")
	b.await(`(window.read = document.querySelectorAll(".prose p")[70], read.scrollIntoView(), window.y = read.getBoundingClientRect().top, true)`)
	inner := fields{"agent_id": "a1", "tool_name": "Bash", "tool_input": fields{"command": "git push --force"}, "tool_use_id": "inner"}
	a.event("PreToolUse", inner)
	a.finish(inner, "")
	b.sees("#unseen", "1 new step, 1 with a finding")
	b.await(`Math.abs(read.getBoundingClientRect().top - y) < 2`)
	b.click("#unseen a")
	b.await(`document.activeElement.textContent.includes("git push") && !document.querySelector("#unseen a")`)
	b.clean()
}

func TestPageLeadsWithProjects(t *testing.T) {
	b, a := startBrowser(t), startAgent(t)
	a.project = filepath.Join(a.project, "shop")
	b.must(os.Mkdir(a.project, 0o700))
	a.event("UserPromptSubmit", fields{"prompt": "Ship it"})
	a.call("Bash", fields{"command": "git push --force"}, "")
	a.write("cart.js", "one\n")
	startWrapper(t, a.dir, "--name", "elsewhere").call(t, 1)
	link, _ := startPage(t, a.dir)
	b.open(link)
	b.sees(".attention", "shop"+a.project+"Ship it", "High riskForce-pushed")
	b.sees(".usage tr", "shop12")
	b.sees(".figure", "3to 2 servers")
	b.fill("#project", "SHO"+kb.Enter)
	b.sees(".figure", "2to 1 server")

	// After midnight, a time has its date.
	b.await(`/^\d\d:\d\d$/.test(document.querySelector(".findings time").textContent)`)
	b.await(`(globalThis.Date = class extends Date { constructor(...given) { super(...(given.length ? given : [Date.now() + 864e5])); } }, true)`)
	b.sees(".findings time", ", ")
	b.click("#ranges [data-key=Yesterday]")
	b.sees("#view", "Nothing matches")

	// On a phone, the files are on the first screen, and a few presses of Tab away.
	b.must(chromedp.Do(b.tab.(chromiumTab).ctx, chromedp.EmulateViewport(400, 800)))
	b.open(strings.Split(link, "#")[0] + "?view=session&of=" + agentsSession)
	b.await(`document.querySelector(".leaf")?.getBoundingClientRect().bottom < 800 && document.documentElement.scrollWidth <= 400`)
	b.press(strings.Repeat(kb.Tab, 13))
	b.await(`document.activeElement.matches(".leaf")`)
	b.clean()
}

func TestPageDoesNotMoveWhenTheProjectsComeLate(t *testing.T) {
	b, a := startBrowser(t), startAgent(t)
	a.write("cart.js", "one\n")
	link, _ := startPage(t, a.dir)
	b.open(withView(link, "view=sessions"))
	b.sees(".toolbar", "1 session")
	b.await(`(globalThis.real = fetch, globalThis.fetch = async (url, options) => {
		if (/projects/.test(url)) await new Promise((done) => setTimeout(done, 700));
		return real(url, options);
	}, new MutationObserver(() => (window.first ??= document.querySelector(".charts")?.offsetTop)).observe(document.body, { childList: true, subtree: true }), true)`)
	b.click("#views [data-key=Overview]")
	b.sees("#view", "Usage by project")
	b.await(`first === document.querySelector(".charts").offsetTop`)
	b.clean()
}

func TestPageTellsASessionThatRetentionHasThinned(t *testing.T) {
	b, a := startBrowser(t), startAgent(t)
	b.must(os.WriteFile(a.config, []byte("max-audit-log-bytes: 40kB\nmax-audit-archive-bytes: 200kB"), 0o600))
	a.event("UserPromptSubmit", fields{"prompt": "Count" + strings.Repeat(" on", 200) + " to forty"})
	noise := make([]byte, 400_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	a.call("Grep", fields{"pattern": "large"}, fmt.Sprintf("It begins %d", noise))
	for i := range 40 {
		a.write("count.txt", fmt.Sprintln(i))
	}
	eventually(t, "the result is pruned", func() bool {
		out, _ := tooltrail(t, "log", "--dir", a.dir, "--archives", "--event", "trail.*").Output()
		return strings.Contains(string(out), "payloads")
	})
	link, _ := startPage(t, a.dir)
	b.open(withView(link, "view=session&part=steps&of="+agentsSession))
	b.await(`/^(\d+) .*\1 made changes$/.test(document.querySelector(".main .fold")?.textContent)`) // calls, which all changed the one file
	b.click("a.step")
	b.sees("#detail", "It begins", "Retention has pruned")
	b.await(`!/damage|could not be read|cannot be read/i.test(document.body.innerText)`)
	b.picture("pruned")
	b.click(`[data-key="hand over"]`)
	if file := b.save("Save CSV"); !strings.Contains(file, " on to forty") {
		b.Errorf("the prompt is cut in %.1000s", file)
	}
	b.clean()

	// By now the prompt is in an archive.
	b.open(strings.Split(link, "#")[0] + "?view=sessions&grep=to+forty")
	b.click(".reach a")
	b.sees(".session", "Count on")
}
