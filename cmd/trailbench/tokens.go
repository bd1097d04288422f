package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A session of Claude Code has this many prompts, calls to each, and bytes in a call's result. That makes 640 kB.
const sessionPrompts, promptCalls, resultBytes = 5, 8, 4000

// usage measures the one import of a month's sessions, and a report on their tokens, against a program that reads them for each report.
func (b *bench) usage() error {
	home, sessions := filepath.Join(cmp.Or(b.Histories, b.scratch), "transcripts"), max(b.Calls/100, 1)
	var written tokenCounts
	for i := range sessions {
		if err := b.writeTranscript(home, i, time.Now().Add(-time.Duration(sessions-i+4)*40*time.Minute), &written); err != nil {
			return err
		}
	}
	dir := filepath.Join(home, ".tooltrail")
	report := contender{"tooltrail usage", []string{b.Tooltrail, "usage", "--json"}}
	peers := parseContenders(b.Usage)
	t, err := b.compare(fmt.Sprintf("%d sessions of Claude Code, in %.0f MB", sessions, written.bytes/1e6),
		slices.Concat(peers, []contender{{"tooltrail import", []string{b.Tooltrail, "import", "--yes"}}, report}),
		[]column{{"ms", true}, {"CPU, ms", true}, {"peak MB", false}}, func(c contender, _ string) ([]float64, error) {
			if slices.Contains(c.args, "import") {
				if err := os.RemoveAll(dir); err != nil {
					return nil, err
				}
			}
			return measureReading(c, home)
		})
	if err == nil {
		err = written.check(report, home)
	}
	if err != nil || len(peers) == 0 {
		return err
	}
	b.target("usage, as a share of "+t.floor, t.ratio(report.name, 0), 0.25)
	b.target("import, as a multiple of it", t.ratio("tooltrail import", 0), 10)
	b.target("import in MB", t.medians["tooltrail import"][2], 200)
	return nil
}

type tokenCounts struct {
	Input  int64 `json:"gen_ai.usage.input_tokens"`
	Output int64 `json:"gen_ai.usage.output_tokens"`
	bytes  float64
}

// check compares what a report adds up to with what was written.
func (want tokenCounts) check(report contender, home string) error {
	cmd := exec.Command(report.args[0], report.args[1:]...)
	cmd.Env = []string{"HOME=" + home, "USERPROFILE=" + home}
	output, err := cmd.Output()
	got := tokenCounts{bytes: want.bytes}
	for line := range strings.Lines(string(output)) {
		var day tokenCounts
		err = errors.Join(err, json.Unmarshal([]byte(line), &day))
		got.Input, got.Output = got.Input+day.Input, got.Output+day.Output
	}
	if err == nil && got != want {
		return fmt.Errorf("usage counts %d tokens in and %d out, of %d and %d", got.Input, got.Output, want.Input, want.Output)
	}
	return err
}

// writeTranscript writes a session as Claude Code does: a result stands twice, and each request's new messages once more.
func (b *bench) writeTranscript(home string, number int, at time.Time, counts *tokenCounts) error {
	project, session := fmt.Sprint("/home/dev/project", number%12), fmt.Sprintf("%08x-7b64-4d0a-9c55-1e8f0b6d2a47", number*2654435761%(1<<32))
	path := filepath.Join(home, ".claude", "projects", strings.ReplaceAll(project, "/", "-"), session+".jsonl")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random, lines := bufio.NewWriter(file), rand.New(rand.NewPCG(uint64(number), 0)), 0
	line := func(kind, format string, args ...any) {
		at, lines = at.Add(3*time.Second), lines+1
		n, _ := fmt.Fprintf(out, `{"type":%q,%s,"uuid":"%s-%d","timestamp":%q,"isSidechain":false,"userType":"external","cwd":%q,"sessionId":%q,"version":"2.1.358","gitBranch":"main"}`+"\n",
			kind, fmt.Sprintf(format, args...), session, lines, at.UTC().Format("2006-01-02T15:04:05.000Z"), project, session) // Flush reports a failure
		counts.bytes += float64(n)
	}
	respond := func(reason, block string) {
		input, cached, output := random.Int64N(900), random.Int64N(90_000), random.Int64N(900)
		counts.Input, counts.Output = counts.Input+input+cached+100, counts.Output+output
		line("assistant", `"requestId":"req_%[1]d_%[2]d","message":{"id":"msg_%[1]d_%[2]d","model":"claude-sonnet-4-5-20250929","role":"assistant","content":[%s],"stop_reason":%q,`+
			`"usage":{"input_tokens":%d,"cache_creation_input_tokens":100,"cache_read_input_tokens":%d,"output_tokens":%d}}`, number, lines, block, reason, input, cached, output)
	}
	piece := func(text string, size int) []byte {
		from := random.IntN(len(text) - size)
		return quote(text[from : from+size])
	}
	for range sessionPrompts {
		line("user", `"message":{"role":"user","content":%s}`, piece(b.corpus.prose, 200))
		for call := range promptCalls {
			id, result := fmt.Sprintf("toolu_%d_%d", number, lines), piece(b.corpus.code, resultBytes)
			tool := []string{`"Read","input":{"file_path":"%s/src/%d.go"}`, `"Bash","input":{"command":"cd %s && go test ./pkg%d/... | tail -n 80"}`}[call%2]
			respond("tool_use", fmt.Sprintf(`{"type":"tool_use","id":%q,"name":`+tool+"}", id, project, random.IntN(500)))
			line("user", `"message":{"role":"user","content":[{"tool_use_id":%q,"type":"tool_result","content":%s}]},"toolUseResult":{"stdout":%[2]s}`, id, result)
			line("api-request-blob", `"content":%s`, piece(b.corpus.code, resultBytes*5/4))
		}
		respond("end_turn", fmt.Sprintf(`{"type":"text","text":%s}`, piece(b.corpus.prose, 600)))
	}
	return errors.Join(out.Flush(), file.Close(), os.Chtimes(path, at, at))
}
