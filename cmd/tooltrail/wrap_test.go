package main_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/trail"
)

func TestTheServersLife(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_SYNC=always", "KEPT=yes", "OTEL_TRACES_SAMPLER=nonsense", "OTEL_LOGRECORD_ATTRIBUTE_COUNT_LIMIT=1")
	w := h.wrap()
	env := w.call(1, "env", args{})
	contains(t, env, "KEPT=yes")
	lacks(t, env, "TOOLTRAIL_")
	contains(t, w.call(2, "stderr", args{"text": []string{strings.Repeat("x", 1<<20)}}), "said")
	contains(t, w.call(3, "exit", args{"n": 7}), `"id":3`, "-31004")
	contains(t, fmt.Sprint("status ", w.finish()), "status 7")
	contains(t, events(w.stderr.String(), "server.exit")[0], `"process.exit.code":7`, "1048576 bytes", "--server-stderr record")
	for line := range strings.Lines(w.stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Fatalf("stderr has %q", line)
		}
	}
	contains(t, events(h.trail(), "tool.call.end")[0], `"tooltrail.outcome":"ok"`, "KEPT=yes")
	lacks(t, w.stderr.String(), "KEPT", "salt", h.path)
}

func TestRepliesAreRelayedAfterTheEndOfInput(t *testing.T) {
	h := newHome(t)
	w := h.wrap("--stderr", "off")
	w.call(0, "echo", args{})
	w.send(1, "sleep", args{"n": 200})
	must(t, w.in.Close())
	contains(t, w.reply(), "awake")
	if status := w.finish(); status != 0 || w.stderr.String() != "" || len(events(h.trail(), "tool.call.end")) != 2 {
		t.Fatalf("status %d, stderr %q, trail %s", status, w.stderr.String(), h.trail())
	}
}

func TestAMissingCommandIsExplainedAndRecorded(t *testing.T) {
	h := newHome(t, "PATH=/nowhere")
	contains(t, h.run("wrap", "--stderr", "off", "--", "npx", "some-server"), "status 1", `"npx"`, `PATH="/nowhere"`, "absolute path")
	contains(t, events(h.trail(), "server.exit")[0], "some-server", "could not be started")
}

func TestLevels(t *testing.T) {
	h := newHome(t)
	w := h.wrap("--file", "metadata", "--stderr", "arguments")
	w.call(1, "fail", args{"text": []string{"from the server"}, "path": "from the caller"})
	w.finish()
	contains(t, events(w.stderr.String(), "tool.call.start")[0], "from the caller")
	lacks(t, events(w.stderr.String(), "tool.call.end")[0], "from the server")
	contains(t, h.trail(), `"gen_ai.tool.name":"fail"`, `"error.type":"-32603"`)
	lacks(t, h.trail(), "from the ", os.Args[0])
	anchor := events(w.stderr.String(), "tool.call.end")[0]
	contains(t, h.run("verify", "--head", anchor[len(anchor)-67:len(anchor)-3]), "status 0")
}

func TestStderrAsTheTrail(t *testing.T) {
	h := newHome(t)
	w := h.wrap("--file", "off")
	large := strings.Repeat("padding ", 5000) + "the telling part"
	w.call(1, "echo", args{"text": large})
	w.finish()
	log := w.stderr.String()
	contains(t, log, `"event":"writer"`, "the telling part", `"salt"`)
	contains(t, h.run("verify", h.write("log", log)), "status 0", "1 payload ")
	contains(t, h.run("verify", h.write("log", strings.Replace(log, "telling", "boring!", 1))), "status 1", "was changed")
	if _, err := os.Stat(h.dir()); err == nil {
		t.Fatal("the folder was made")
	}
}

// unreadStderr starts a wrapper whose stderr is a pipe that nobody reads.
func unreadStderr(h *home, flags ...string) *wrapper {
	read, write, err := os.Pipe()
	must(h.t, err)
	h.t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	cmd := h.command(append(append([]string{"wrap"}, flags...), mock...)...)
	cmd.Stderr = write
	return h.start(cmd)
}

func TestAnUnreadStderrLosesCountedLinesAndNoCalls(t *testing.T) {
	h := newHome(t)
	w := unreadStderr(h)
	flood(t, w, "a", 5000)
	w.finish()
	trail, lost := h.trail(), 0
	for _, gap := range events(trail, "trail.gap") {
		var members struct {
			Count int `json:"tooltrail.count"`
		}
		must(t, json.Unmarshal([]byte(gap), &members))
		lost += members.Count
	}
	if ended := len(events(trail, "tool.call.end")); ended != 5000 || lost < 9500 || lost > strings.Count(trail, "\n") {
		t.Fatalf("%d calls ended, and %d lines were counted as lost", ended, lost)
	}
}

func TestAnUnreadStderrRefusesCallsWhenItIsTheTrail(t *testing.T) {
	w := unreadStderr(newHome(t), "--file", "off")
	contains(t, w.call(1, "echo", args{"text": strings.Repeat("x", 1<<20)}), "-31002", "stderr")
}

func TestImagesStayOffStderrAndTheFolderWithinItsLimits(t *testing.T) {
	h := newHome(t)
	w := h.wrap("--max-audit-log-bytes", "1MB", "--max-audit-archive-bytes", "5kB")
	for id := range scaled(25, 1000) {
		w.call(id, "image", args{"n": 1 << 20})
	}
	w.finish()
	contains(t, w.stderr.String(), `"tooltrail.result.size":10485`, "trail.pruned")
	lacks(t, w.stderr.String(), "iVBOR")
	if hot, payloads, archives := trail.Usage(h.dir()); hot > 1e6 || payloads > 5e6+2<<20 || archives > 5e3 {
		t.Fatalf("records take %d bytes, payloads %d and archives %d", hot, payloads, archives)
	}
	contains(t, h.run("verify"), "status 0", "pruned by retention")
}

// folderText is the content of the files whose paths hold part, with archives unpacked.
func folderText(t *testing.T, dir, part string) string {
	var all []byte
	decoder, _ := zstd.NewReader(nil)
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path, part) {
			return err
		}
		content, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".zst") {
			content, err = decoder.DecodeAll(content, nil)
		}
		all = append(all, content...)
		return err
	}))
	return string(all)
}

func TestNoDestinationLeaksASecret(t *testing.T) {
	token, password, known, custom := "gh"+"p_"+strings.Repeat("a1B2c3", 6), "hunter-"+"Two-22", "only-known-"+"by-its-value7", "ACME"+"-123456"
	secrets := []string{token, password, known, base64.StdEncoding.EncodeToString([]byte(known)), custom}
	var collected lockedBuffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&collected, r.Body) }))
	defer collector.Close()
	h := newHome(t, "SERVICE_API_KEY="+known, "OTEL_RESOURCE_ATTRIBUTES=team.token="+token)
	config := h.write("config.yaml", "mask:\n  patterns: ['ACME-[0-9]{6}']\n")
	w := h.start(h.command(append(append([]string{"wrap", "--config", config, "--stderr", "full", "--otlp", "full", "--otlp-endpoint", collector.URL,
		"--server-stderr", "record", "--max-audit-log-bytes", "24kB"}, mock...), "--password", password)...))
	arguments := args{
		"evidence": "keep-me", "max_tokens": 5, "apiKey": password, "list": []any{args{"Authorization": "Bearer " + token}},
		"text": []string{`{"private_key":"` + password + `"} ` + strings.Join(secrets, " ")},
	}
	for round := range 6 {
		contains(t, w.call(round, "echo", arguments), token, known) // the traffic itself is never masked
		w.call(token, token, args{"a": "keep-me " + token, "padding": strings.Repeat("words ", 3000+round), "z": known})
		w.call(round, "fail", arguments)
		w.call(round, "stderr", args{"text": []string{"keep-me Bearer " + token[:10], token[10:] + "\n"}})
		_, _ = io.WriteString(w.in, "not JSON "+token+"\n")
		w.reply()
	}
	w.finish()
	for name, text := range map[string]string{
		"the hot log": folderText(t, h.dir(), "audit."), "payloads": folderText(t, h.dir(), "audit-payloads"), "archives": folderText(t, h.dir(), "audit-archive"),
		"the whole folder": folderText(t, h.dir(), ""), "stderr": w.stderr.String(), "OTLP": collected.String(),
	} {
		t.Run(name, func(t *testing.T) {
			contains(t, text, "keep-me", "[REDACTED:")
			if name != "payloads" {
				contains(t, text, "max_tokens", "server.stderr", "message.invalid", "tooltrail.secrets")
			}
			// The mock is told the halves of the token that it is to print, so only the whole is looked for.
			lacks(t, text, secrets...)
		})
	}
	lacks(t, strings.Join(events(h.trail(), "server.stderr"), ""), token[10:])
}

func TestASecretFromOneCallStaysMaskedWithoutItsNameInTheNext(t *testing.T) {
	const secret = "Tr0ub4dor-x9Qz"
	h := newHome(t)
	w := h.wrap()
	w.call(1, "echo", args{"text": "before " + secret})
	w.call(2, "echo", args{"text": "DB_PASSWORD=" + secret})
	w.call(3, "echo", args{"text": "after " + secret})
	w.finish()
	text := folderText(t, h.dir(), "audit.")
	contains(t, text, "before "+secret, "after [REDACTED:")
	lacks(t, text, "after "+secret, "="+secret)
}

func TestAServerDoesNotInheritTooltrailsCredentials(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	h := newHome(t, "KEPT=yes", "BY_FLAG=first", "BY_FILE=second", "FOR_URLS=third", "TOKEN="+testToken, "SERVERS_OWN=key=fourth",
		"OTEL_EXPORTER_OTLP_HEADERS=key=fifth", "OTEL_EXPORTER_OTLP_LOGS_HEADERS=key=sixth", "OTEL_SERVICE_NAME=notes",
		"OTEL_EXPORTER_OTLP_ENDPOINT="+strings.Replace(collector.URL, "//", "//ann:seventh@", 1))
	h.write(".tooltrail/config.yaml", "otlp-header: 'A: {env:BY_FILE}'\nheader: ['B: {env:FOR_URLS}']\ntokens: [{user: ada, token: '{env:TOKEN}'}]\n")
	const flag = "--otlp-header=C: Bearer {env:BY_FLAG}"

	env := h.wrap(flag).call(1, "env", args{})
	contains(t, env, "KEPT=yes", "fifth", "sixth", "seventh")
	lacks(t, env, "first", "second", "third", testToken)

	_, url := h.listen(flag)
	env = post(url, testToken, "env", args{})
	contains(t, env, "KEPT=yes", "OTEL_SERVICE_NAME=notes")
	lacks(t, env, "first", "second", "third", testToken, "fifth", "sixth", "seventh")

	_, url = h.listen(flag, "--server-env", "BY_FLAG", "--server-env", "OTEL_EXPORTER_OTLP_HEADERS={env:SERVERS_OWN}", "--server-env", "UNSET")
	env = post(url, testToken, "env", args{})
	contains(t, env, "BY_FLAG=first", "OTEL_EXPORTER_OTLP_HEADERS=key=fourth")
	lacks(t, env, "fifth", "sixth", "UNSET")
	contains(t, h.run("wrap", "--server-env", "A: b", "--", "server"), "status 2", "NAME=value")
}

func TestTheClientsSessionComesFromTheEnvironment(t *testing.T) {
	h := newHome(t)
	for _, variable := range []string{"CLAUDE_CODE_SESSION_ID", "COPILOT_AGENT_SESSION_ID"} {
		h.env = []string{variable + "=session-of-" + variable[:6]}
		h.wrap().call(1, "echo", args{})
		ends := events(h.trail(), "tool.call.end")
		contains(t, ends[len(ends)-1], `"gen_ai.conversation.id":"session-of-`+variable[:6]+`"`)
	}
}

func TestAClientIsToldWhyTooltrailCannotStart(t *testing.T) {
	h := newHome(t, "PATH=/nowhere")
	typo := h.write("typo.yaml", "polcy: rules.yaml\n")
	for want, words := range map[string][]string{
		`typo.yaml:1:1: unknown key \"polcy\"`: {"--config", typo, "wrap", "--", "server"},
		"unknown flag --polcy":                 {"serve", "--polcy", "rules.yaml"},
		"was not found in PATH":                {"wrap", "--", "server"},
	} {
		w := h.start(h.command(words...))
		_, _ = io.WriteString(w.in, `{"jsonrpc":"2.0","id":0,"method":"server/discover"}`+"\n")
		contains(t, w.reply(), `"id":0,"error"`, want)
		contains(t, w.call(1, "echo", args{}), `"id":1,"error"`, want)
		if w.finish() == 0 {
			t.Errorf("%v ended with status 0", words)
		}
	}
}
