package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// historyFactor is how many times more calls the trail for reading has than a round of small calls.
	historyFactor = 10
	// rareCalls are those to one tool with one text, spread evenly over that trail.
	rareCalls          = 5
	rareTool, rareText = "deploy", "rollout restart checkout-7f9c"
	pageRow            = "the page's overview"
	reviewRow          = "the page's review"
	// The newest session has this many calls. Every other one changes a line in one of sessionFiles.
	sessionCalls, sessionFiles = 2000, 100
)

// reading measures the commands on a long history, against one pass of zstd and grep over it.
func (b *bench) reading() error {
	for _, program := range []string{"sh", "zstd", "grep"} {
		if _, err := exec.LookPath(program); err != nil {
			fmt.Printf("\nReading is not measured, since its floor needs %s.\n", program)
			return nil
		}
	}
	return errors.Join(b.readHistory("plain", 20, 0), b.readHistory("varied", 10_000, 0.4))
}

// readHistory measures the reading of a history with the given number of tool names. secrets is the
// share of calls that have a secret of their own.
func (b *bench) readHistory(name string, tools int, secrets float64) error {
	calls, dir := b.Calls*historyFactor, filepath.Join(cmp.Or(b.Histories, b.scratch), name)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := cmp.Or(b.writeHistory(dir, calls, tools, secrets), b.writeSession(dir)); err != nil {
			return err
		}
	}
	listed, err := exec.Command(b.Tooltrail, "log", "--dir", dir, "--archives", "--tool", rareTool).Output()
	rows := strings.Split(strings.TrimSpace(string(listed)), "\n")[1:]
	if err != nil || len(rows) != rareCalls {
		return fmt.Errorf("log lists %d of %d calls (%w)", len(rows), rareCalls, err)
	}
	var session struct {
		ID string `json:"id"`
	}
	if listed, err = exec.Command(b.Tooltrail, "sessions", "--dir", dir, "--tool", "file_write", "--json").Output(); err == nil {
		err = json.Unmarshal(listed, &session)
	}
	if err != nil {
		return fmt.Errorf("find the session: %w", err)
	}
	page := func(name, api string) contender {
		return contender{name, []string{b.Tooltrail, "--dir", dir, "ui", api}}
	}
	command := func(name string, args ...string) contender {
		return contender{name, append([]string{b.Tooltrail, "--dir", dir}, args...)}
	}
	const floor = `zstd -dc "$1"/audit-archive/*.zst | grep -cF "$2" || true`
	t, err := b.compare(fmt.Sprintf("Reading %d calls to %d tools, with %.0f secrets", calls, tools, secrets*float64(calls)), []contender{
		{"zstd | grep", []string{"sh", "-c", floor, "sh", dir, rareText}},
		command("a filter", "log", "--archives", "--tool", rareTool), command("show", "show", strings.Fields(rows[0])[0]),
		command("report", "report"), page(pageRow, "report"), command("rare text", "log", "--archives", "--grep", rareText),
		command("show of a session", "show", session.ID), command("diff --net", "diff", "--net", session.ID),
		command("blame", "blame", filepath.Join(dir+"-project", "0.go")), page(reviewRow, "session?id="+session.ID),
	}, []column{{"ms", true}, {"CPU, ms", true}, {"peak MB", false}}, measureReading)
	if err != nil {
		return err
	}
	for _, target := range []struct {
		name   string
		passes float64
	}{{"a filter", 0.1}, {"show", 0.1}, {"report", 0.25}, {pageRow, 0.25}, {"rare text", 0.5},
		{"show of a session", 0.1}, {"diff --net", 0.1}, {"blame", 0.1}, {reviewRow, 0.1}} {
		b.target(target.name+" in passes", t.ratio(target.name, 0), target.passes)
		b.target(target.name+" in MB", t.medians[target.name][2], 100)
	}
	b.target("the indexes' share of the archives' size", sizeOf(dir, "*.index")/max(sizeOf(dir, "*.zst"), 1), 0.2)
	return nil
}

func sizeOf(dir, pattern string) (size float64) {
	paths, _ := filepath.Glob(filepath.Join(dir, "audit-archive", pattern)) // the pattern is valid
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += float64(info.Size())
		}
	}
	return size
}

// writeHistory makes the calls through a real wrapper, with no limit on its archives.
func (b *bench) writeHistory(dir string, calls, tools int, secrets float64) error {
	child, err := b.connect(b.tooltrail(standard, "--max-audit-archive-bytes", "1TB", "--"), dir)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	var requests []byte
	for sent := 0; sent < calls; requests = requests[:0] {
		for n := 0; n < inFlight && sent < calls; n, sent = n+1, sent+1 {
			tool, text := fmt.Sprint("tool_", random.IntN(tools)), b.corpus.snippets[random.IntN(len(b.corpus.snippets))]
			if sent%(calls/rareCalls) == calls/rareCalls/2 {
				tool, text = rareTool, quote("kubectl "+rareText)
			} else if random.Float64() < secrets {
				text = fmt.Appendf(nil, `"%s%018x%018x %s`, "gh"+"p_", random.Uint64(), random.Uint64(), text[1:])
			}
			requests = appendCall(requests, sent+1, tool, text)
		}
		child.timer.Reset(patience)
		_, err = child.in.Write(requests)
		for n := bytes.Count(requests, []byte("\n")); n > 0 && err == nil; n-- {
			_, err = child.reply()
		}
		if err != nil {
			return err
		}
	}
	_, err = child.finish(false)
	return err
}

// writeSession reads and edits a project through the built-in tools.
func (b *bench) writeSession(dir string) error {
	project, lines := dir+"-project", strings.SplitAfter(b.corpus.code, "\n")
	if err := os.MkdirAll(project, 0o700); err != nil {
		return err
	}
	child, err := start([]string{b.Tooltrail, "serve", "--dir", dir, "--workspace", project, "--max-audit-archive-bytes", "1TB"}, dir)
	if err != nil {
		return err
	}
	err = child.handshake()
	for i := 0; i < sessionCalls && err == nil; i++ {
		number := i / 2 % sessionFiles
		tool, content := "file_read", ""
		if file := lines[number*300:][:300]; i%2 == 0 {
			file[i*7%len(file)] = fmt.Sprintf("\tedited(%d)\n", i)
			tool, content = "file_write", `,"content":`+string(quote(strings.Join(file, "")))
		}
		child.timer.Reset(patience)
		const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"path":"%d.go"%s}}}` + "\n"
		if _, err = fmt.Fprintf(child.in, call, i+1, tool, number, content); err == nil {
			_, err = child.reply()
		}
	}
	_, finishErr := child.finish(false)
	return cmp.Or(err, finishErr)
}

func measureReading(c contender, home string) ([]float64, error) {
	args, api := c.args, ""
	isPage := c.name == pageRow || c.name == reviewRow
	if isPage { // the last argument is the API path to request
		args, api = args[:len(args)-1], args[len(args)-1]
	}
	child, err := start(args, home)
	if err != nil {
		return nil, err
	}
	child.timer.Reset(10 * patience) // a pass over a long trail is slow on a busy machine
	var peak float64
	if isPage {
		err = child.get(api)
		peak = child.peakMB()
		child.kill()
	}
	// A process has no memory left to measure once it has ended.
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		for child.out.Scan() {
		}
	}()
	for running := true; running; {
		peak = max(peak, child.peakMB())
		select {
		case <-printed:
			running = false
		case <-time.After(5 * time.Millisecond):
		}
	}
	took := time.Since(child.started)
	cpu, waitErr := child.wait()
	if !isPage {
		err = waitErr
	}
	return []float64{took.Seconds() * 1000, cpu.Seconds() * 1000, peak}, err
}

// get asks tooltrail ui for what its page shows, and times only that.
func (c *child) get(api string) error {
	c.out.Scan()
	address, token, _ := strings.Cut(c.out.Text(), "#token=")
	request, err := http.NewRequest(http.MethodGet, address+"api/"+api, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	c.started = time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the page answered %s", body)
	}
	return err
}
