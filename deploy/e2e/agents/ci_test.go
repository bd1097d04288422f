//go:build linux

package agents

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func readText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The guide's own commands run here, around a real client.
func TestTheGuideForCI(t *testing.T) {
	const trace, job = "4bf92f3577b34da6a3ce929d0e0e4736", "8812345"
	before, after, _ := strings.Cut(readText(t, "../../../docs/operating/ci.md"), "## After the agent")
	for name, c := range map[string]struct {
		command string
		flags   []string
		failure string
	}{
		"harmless":   {command: "echo '# hello'"},
		"force-push": {command: "git push --force origin main", failure: "such finding"},
		"bare":       {command: "echo '# hello'", flags: []string{"--bare"}, failure: "such finding"},
		"no record":  {command: "echo '# hello'", flags: []string{"--bare", "--no-session-persistence"}, failure: "no call and no prompt was recorded"},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			received := map[string]string{}
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				mu.Lock()
				defer mu.Unlock()
				received[r.URL.Path] += string(body)
			}))
			defer collector.Close()
			w := newWorld(t)
			w.model = startModel(t, map[string]script{"Do the job.": {{claudeCode.shell(c.command)}}}).url
			claudeCode.configure(w)
			t.Cleanup(w.stopHelper)
			summary := filepath.Join(w.home, "summary.md")
			runSteps := func(text string) (failures string) {
				for _, step := range regexp.MustCompile("(?s)```sh\n(.+?)```").FindAllStringSubmatch(text, -1) {
					if _, err := w.try([]string{
						"PATH=" + program("") + ":" + os.Getenv("PATH"), "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "GITHUB_RUN_ID=" + job,
						"TRACEPARENT=00-" + trace + "-00f067aa0ba902b7-01", "GITHUB_STEP_SUMMARY=" + summary, "RUNNER_TEMP=" + w.home,
					}, "bash", "-ec", step[1]); err != nil {
						failures += err.Error()
					}
				}
				return failures
			}
			if failures := runSteps(before); failures != "" {
				t.Fatal(failures)
			}
			if _, err := claudeCode.start(w, "Do the job.", true, c.flags...); err != nil {
				t.Fatal(err)
			}
			if failures := runSteps(after); (failures == "") != (c.failure == "") || !strings.Contains(failures, c.failure) {
				t.Fatalf("the job's failures are %q, and should have %q", failures, c.failure)
			}
			if name == "bare" {
				mu.Lock()
				defer mu.Unlock()
				if got := received["/v1/traces"]; !strings.Contains(got, "execute_tool") || !strings.Contains(got, job) {
					t.Errorf("the spans of a session without hooks lack the job: %q", got)
				}
			}
			if c.flags != nil {
				return
			}
			w.tooltrail("verify", "--dir", filepath.Join(w.home, "evidence"))
			if page := readText(t, summary); !strings.Contains(page, c.command) || regexp.MustCompile(`(?m)^ {0,3}[^ \n]`).MatchString(page) {
				t.Errorf("the summary is:\n%s", page)
			}
			if calls := w.entries("log", "--json"); len(calls) != 1 || calls[0]["trace_id"] != trace {
				t.Errorf("the calls are not in the job's trace: %v", calls)
			}
			mu.Lock()
			defer mu.Unlock()
			if !strings.Contains(received["/v1/logs"], "tool.call.end") || !strings.Contains(received["/v1/traces"], job) || received["/v1/metrics"] != "" {
				t.Errorf("the collector has %q", received)
			}
		})
	}
}
