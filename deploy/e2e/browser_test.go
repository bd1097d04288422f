package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A tab is one tab of Chromium or Firefox.
type tab interface {
	navigate(url string) error
	// evaluate gives the value of a JavaScript expression as a string.
	evaluate(expression string) (string, error)
	clickOn(selector string) error
	// send takes text, in which kb's constants stand for other keys.
	send(keys string) error
	another() (tab, error)
	close()
}

// A browser is a tab in which whatever goes wrong fails the test.
type browser struct {
	*testing.T
	tab
}

func inEachBrowser(t *testing.T, test func(*browser)) {
	t.Run("Chromium", func(t *testing.T) { test(startBrowser(t)) })
	t.Run("Firefox", func(t *testing.T) { test(startFirefox(t)) })
}

// findProgram skips the test unless one of the programs is installed.
func findProgram(t *testing.T, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skipf("%s is not installed", names[0])
	return ""
}

type chromiumTab struct {
	ctx    context.Context
	cancel func()
}

func startBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findProgram(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.WindowSize(1400, 900), chromedp.StartTimeout(2*time.Minute), chromedp.IgnoreCertErrors)
	if os.Getuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it refuses to start as root otherwise
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stop(); cancel() })
	return &browser{t, chromiumTab{ctx, closeTab}}
}

func (c chromiumTab) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }
func (c chromiumTab) send(keys string) error    { return chromedp.Do(c.ctx, chromedp.KeyEvent(keys)) }
func (c chromiumTab) close()                    { c.cancel() }

func (c chromiumTab) clickOn(selector string) error {
	return chromedp.Do(c.ctx, chromedp.Click(chromedp.CSS(selector)))
}

func (c chromiumTab) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string]("String("+expression+")"))
}

func (c chromiumTab) another() (tab, error) {
	ctx, cancel := chromedp.NewContext(c.ctx)
	return chromiumTab{ctx, cancel}, nil
}

func (b *browser) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *browser) newTab() *browser {
	b.Helper()
	other, err := b.another()
	b.must(err)
	return &browser{b.T, other}
}

// open loads a page, and from then on keeps its errors for clean.
func (b *browser) open(url string) {
	b.Helper()
	b.must(b.navigate(url))
	b.watchErrors()
}

func (b *browser) watchErrors() {
	b.Helper()
	b.await(`(window.errors = [], ["error", "unhandledrejection", "securitypolicyviolation"].forEach((kind) =>
		window.addEventListener(kind, (e) => window.errors.push(kind + ": " + (e.message ?? e.reason ?? e.violatedDirective)))), true)`)
}

// await waits until a JavaScript expression is true.
func (b *browser) await(expression string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		done, err := b.evaluate("Boolean(" + expression + ")")
		if done == "true" {
			return
		}
		if time.Now().After(deadline) {
			page, _ := b.evaluate(`[location.href, window.errors, document.body.innerText.slice(0, 4000)].join("\n")`)
			b.Fatalf("gave up waiting for %s (%v) at %s", expression, err, page)
		}
	}
}

func (b *browser) sees(selector string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%s))`, selector, quoted))
	}
}

// lacks fails if a text is anywhere in the page, hidden or not, or in its address or storage.
func (b *browser) lacks(text string) {
	b.Helper()
	all, err := b.evaluate(`document.documentElement.outerHTML + location.href + JSON.stringify({ ...sessionStorage })`)
	if err != nil || strings.Contains(all, text) {
		b.Fatalf("the page has %q (%v)", text, err)
	}
}

func (b *browser) rows(count int) {
	b.Helper()
	b.await(fmt.Sprintf(`document.querySelectorAll("a.row").length === %d && document.querySelector("#view").ariaBusy === "false"`, count))
}

func (b *browser) click(selector string) {
	b.Helper()
	// An answer that is still to be drawn would move what is clicked.
	b.await(fmt.Sprintf(`document.querySelector(%q)?.checkVisibility() && !document.querySelector("#view[aria-busy=true]")?.checkVisibility()`, selector))
	b.must(b.clickOn(selector))
}

func (b *browser) press(keys string) {
	b.Helper()
	b.must(b.send(keys))
}

// fill types text in place of what a field has.
func (b *browser) fill(selector, text string) {
	b.Helper()
	b.click(selector)
	b.await(fmt.Sprintf(`(document.querySelector(%q).select(), true)`, selector))
	b.press(text)
}

func (b *browser) enterToken(token string) {
	b.Helper()
	b.fill("#token", token+kb.Enter)
}

// save clicks a button, and returns the file that the page then hands to the browser.
func (b *browser) save(label string) string {
	b.Helper()
	b.await(`(window.file = null, URL.createObjectURL = (blob) => (blob.text().then((text) => (window.file = text)), "#"), HTMLAnchorElement.prototype.click = () => {})`)
	b.click(fmt.Sprintf(`[data-key="save %s"]`, label))
	b.await(`window.file !== null`)
	file, err := b.evaluate(`window.file`)
	b.must(err)
	return file
}

// picture saves what a tab of Chromium shows, if PAGE_PICTURES names a folder.
func (b *browser) picture(name string) {
	b.Helper()
	dir := os.Getenv("PAGE_PICTURES")
	if c, ok := b.tab.(chromiumTab); ok && dir != "" {
		image, err := chromedp.Run(c.ctx, chromedp.CaptureScreenshot())
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
}

func (b *browser) clean() {
	b.Helper()
	b.await(`window.errors.length === 0 && performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`)
}
