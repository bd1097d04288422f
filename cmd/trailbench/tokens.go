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

// A session of Claude Code has this many prompts, calls to each, and bytes in a call's result. That makes about 640 kB.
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

// usageFormat is a response's counts with all the members that Claude Code 2.1.358 writes. They decide how long a peer takes.
const usageFormat = `{"input_tokens":%d,"cache_creation_input_tokens":100,"cache_read_input_tokens":%d,"output_tokens":%d,"output_tokens_details":{"thinking_tokens":0},` +
	`"server_tool_use":{"web_search_requests":0,"web_fetch_requests":0},"service_tier":"standard","cache_creation":{"ephemeral_1h_input_tokens":0,"ephemeral_5m_input_tokens":100},` +
	`"inference_geo":"","iterations":[],"speed":"standard","fallback_credit":null}`

// writeTranscript writes a session as Claude Code does. The system's prompt comes first, a request has a line and so
// has each block of its response, and a result stands twice.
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
	piece := func(text string, size int) []byte {
		from := random.IntN(len(text) - size)
		return quote(text[from : from+size])
	}
	respond := func(reason string, blocks ...string) {
		input, cached, output := random.Int64N(900), random.Int64N(90_000), random.Int64N(900)
		counts.Input, counts.Output = counts.Input+input+cached+100, counts.Output+output
		line("api-request", `"params":%s`, piece(b.corpus.prose, 1200))
		id, usage := fmt.Sprint(number, "_", lines), fmt.Sprintf(usageFormat, input, cached, output)
		for _, block := range blocks {
			line("assistant", `"requestId":"req_%s","message":{"id":"msg_%[1]s","model":"claude-sonnet-4-5-20250929","role":"assistant","content":[%s],"usage":%s,"stop_reason":%q,"stop_details":null}`,
				id, block, usage, reason)
		}
	}
	says := func(size int) string { return fmt.Sprintf(`{"type":"text","text":%s}`, piece(b.corpus.prose, size)) }
	for range 3 {
		line("attachment", `"attachment":{"type":"prompt_snapshot","content":%s}`, piece(b.corpus.prose, 40_000))
	}
	for range sessionPrompts {
		line("user", `"message":{"role":"user","content":%s}`, piece(b.corpus.prose, 200))
		for call := range promptCalls {
			id, result := fmt.Sprintf("toolu_%d_%d", number, lines), piece(b.corpus.code, resultBytes)
			tool := []string{`"Read","input":{"file_path":"%s/src/%d.go"}`, `"Bash","input":{"command":"cd %s && go test ./pkg%d/... | tail -n 80"}`}[call%2]
			respond("tool_use", says(60), fmt.Sprintf(`{"type":"tool_use","id":%q,"name":`+tool+"}", id, project, random.IntN(500)))
			line("user", `"message":{"role":"user","content":[{"tool_use_id":%q,"type":"tool_result","content":%s}]},"toolUseResult":{"stdout":%[2]s}`, id, result)
		}
		respond("end_turn", says(600))
	}
	return errors.Join(out.Flush(), file.Close(), os.Chtimes(path, at, at))
}
