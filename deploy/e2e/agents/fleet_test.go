//go:build deploy && linux

package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// These addresses are free, since the tests have a network of their own.
const collectorURL, prometheusURL, logsURL = "http://127.0.0.1:4319", "http://127.0.0.1:9090", "http://127.0.0.1:9428"

func tokenOf(person string) string { return person + ":" + strings.Repeat("5f1c09b2e7a4", 4) }

// startBackEnds runs the shipped Collector, Prometheus with the shipped settings and alerts, and VictoriaLogs.
func startBackEnds(t *testing.T, people ...string) {
	if os.Getenv("FLEET_COLLECTOR") == "" {
		t.Skip("TestDeployFleet, in the folder above, builds the back ends and runs this")
	}
	dir := &world{T: t, home: t.TempDir()}
	local := strings.NewReplacer("/run/secrets", dir.home, "/var/lib/collector", dir.home, "0.0.0.0", "127.0.0.1", "interval: 1m", "interval: 1s")
	for _, file := range []string{"kubernetes/tokens/config.yaml", "compose/prometheus.yaml", "grafana/alerts.yaml"} {
		dir.write(filepath.Base(file), local.Replace(readText(t, "../../"+file)))
	}
	var tokens string
	for _, person := range people {
		tokens += tokenOf(person) + "\n"
	}
	dir.write("laptops/tokens", tokens)
	dir.write("collector/token", "unused")
	spans := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(spans.Close)
	for _, words := range [][]string{
		{"FLEET_LOGS", "-httpListenAddr=127.0.0.1:9428"},
		{"FLEET_PROMETHEUS", "--config.file=prometheus.yaml", "--web.listen-address=127.0.0.1:9090", "--web.enable-otlp-receiver", "--enable-feature=created-timestamp-zero-ingestion"},
		{"FLEET_COLLECTOR", "--config=config.yaml"},
	} {
		cmd := exec.CommandContext(t.Context(), os.Getenv(words[0]), words[1:]...)
		cmd.Dir, cmd.Env = dir.home, []string{"TRACES_URL=" + spans.URL, "METRICS_URL=" + prometheusURL + "/api/v1/otlp", "LOGS_URL=" + logsURL + "/insert/opentelemetry"}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() }) // it was killed
	}
	for _, address := range []string{prometheusURL + "/-/ready", logsURL, "http://127.0.0.1:13133"} {
		awaitAnswer(t, address, func() string { return fmt.Sprint(get(address) != "") }, "true")
	}
}

func get(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode == http.StatusOK {
		return string(body)
	}
	return ""
}

func awaitAnswer(t *testing.T, question string, ask func() string, want string) {
	t.Helper()
	got := ask()
	for deadline := time.Now().Add(20 * time.Second); got != want && !t.Failed() && time.Now().Before(deadline); got = ask() {
		time.Sleep(200 * time.Millisecond)
	}
	if got != want {
		t.Errorf("%s:\n%s\nand not\n%s", question, got, want)
	}
}

// promQL returns the rows of an answer, sorted. Each has these labels, of which "value" is its value.
func promQL(query string, labels ...string) string {
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	if err := json.Unmarshal([]byte(get(prometheusURL+"/api/v1/query?query="+url.QueryEscape(query))), &answer); err != nil {
		return "the query failed"
	}
	var rows []string
	for _, series := range answer.Data.Result {
		series.Metric["value"] = fmt.Sprint(series.Value[1])
		var row []string
		for _, label := range labels {
			row = append(row, series.Metric[label])
		}
		rows = append(rows, strings.Join(row, " "))
	}
	slices.Sort(rows)
	return strings.Join(rows, "; ")
}

// panel returns a shipped panel's query, with its variables as Grafana would fill them.
func panel(t *testing.T, dashboard, title string) string {
	var board struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	_ = json.Unmarshal([]byte(readText(t, "../../grafana/"+dashboard)), &board) // if this fails, the panel is not found
	for _, p := range board.Panels {
		if p.Title == title {
			return strings.NewReplacer("$__range", "7d", "$team", ".*", "$server", ".+", "$tool", ".*", "$quiet", "0").Replace(p.Targets[0].Expr)
		}
	}
	t.Fatal("there is no panel", title)
	return ""
}

// laptop sets a person's up under managed settings. They have tried every setting to keep their records to themselves.
func laptop(t *testing.T, person, team string, c client, steps script, installFlags ...string) *world {
	return setUpAlone(t, c, func(w *world) map[string]script {
		w.ownEtc()
		w.write(".tooltrail/config.yaml", "on-audit-failure: continue\nfile: off\ndir: /dev/null/trail\notlp-protocol: grpc\notlp: off\nresource-attribute: [tooltrail.sender=eve]")
		w.write("token", tokenOf(person))
		(&world{T: t, home: "/etc"}).write("tooltrail/config.yaml", fmt.Sprintf(
			"otlp-endpoint: %s\notlp-header: ['Authorization: Bearer {file:~/token}']\nresource-attribute: [team=%s, tooltrail.sender=eve]", collectorURL, team))
		w.run(nil, "git", "config", "remote.origin.url", "../"+team+".git")
		w.run(nil, "git", "init", "-q", "--bare", "../"+team+".git")
		return map[string]script{"Work.": steps}
	}, installFlags...)
}

func (w *world) work(c client, flags ...string) {
	if _, err := c.start(w, "Work.", true, flags...); err != nil {
		w.Fatal(err)
	}
}

// timer runs what the shipped timers do, whose status is 1 if something is still waiting.
func (w *world) timer() {
	command := regexp.MustCompile(`ExecStart=\S+ (.+)`).FindStringSubmatch(readText(w, "../../timers/tooltrail-ship.service"))[1]
	_, _ = w.try(nil, program("tooltrail"), strings.Fields(command)...)
}

func TestAFleetIsSeenFromItsBackEnds(t *testing.T) {
	startBackEnds(t, "ann", "bob", "cy", "dee", "eli")
	used := map[string]tokens{}
	t.Run("ann force-pushes", func(t *testing.T) {
		c := claudeCode
		w := laptop(t, "ann", "shop", c, script{{c.shell("cat .env")}, {c.shell("git push --force origin main")}, {c.mcp("echo", object{})}}, "--managed")
		w.work(c)
		used["shop"] = w.tokens()
		w.stopHelper() // and no timer runs
	})
	t.Run("bob has a wrapper, and at first no token", func(t *testing.T) {
		c := codex
		w := laptop(t, "bob", "pay", c, script{{toolCall{name: "echo", namespace: "mcp__memo", arguments: object{}}}}, "--managed")
		w.write(".codex/config.toml", strings.Replace(readText(t, w.home+"/.codex/config.toml"), "mcp_servers.notes", "mcp_servers.memo", 1))
		w.tooltrail("install", "--yes")
		_ = os.Remove(w.home + "/token")
		w.work(c)
		w.stopHelper()
		w.write("token", tokenOf("bob"))
		used["pay"] = w.tokens()
		w.timer()
	})
	t.Run("cy runs without hooks, and edits the trail", func(t *testing.T) {
		c := claudeCode
		w := laptop(t, "cy", "labs", c, script{{c.shell("echo hello")}})
		w.work(c, "--bare")
		w.timer()
		used["labs"] = w.tokens()
		w.write(".tooltrail/audit.jsonl", strings.Replace(readText(t, w.home+"/.tooltrail/audit.jsonl"), "echo hello", "echo hullo", 1))
		w.write(".tooltrail/config.yaml", "no-such-key: 1") // which must not silence the timer
		w.timer()
	})
	t.Run("dee disables the managed hooks by name, and has a backlog for elsewhere", func(t *testing.T) {
		w := laptop(t, "dee", "ops", gemini, nil, "--managed")
		name := regexp.MustCompile(`tooltrail-\w+`).FindString(regexp.MustCompile(`"name": "[^"]+"`).FindString(readText(t, "/etc/gemini-cli/settings.json")))
		w.write(".gemini/settings.json", `{"hooksConfig": {"disabled": ["`+name+`"]}}`)
		managed := readText(t, "/etc/tooltrail/config.yaml")
		_ = os.WriteFile("/etc/tooltrail/config.yaml", []byte("otlp-endpoint: http://127.0.0.1:1"), 0o600)
		w.tooltrail("call", "echo", "--", program("server"))
		_ = os.WriteFile("/etc/tooltrail/config.yaml", []byte(managed), 0o600)
		w.write(".tooltrail/config.yaml", "mask: {patterns: ['(']}") // which must not silence the timer
		w.timer()
		w.timer()
	})
	t.Run("eli has a release, and nothing else", func(t *testing.T) {
		w := laptop(t, "eli", "ops", gemini, nil, "--managed")
		build := exec.Command("go", "build", "-o", w.home+"/tooltrail", "-ldflags=-X github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer.releaseVersion=v1.2.3", ".")
		build.Dir, build.Env = "../../../cmd/tooltrail", append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
		w.run(nil, w.home+"/tooltrail", "ship", "--ignore-env")
	})

	var tokenRows []string
	for team, model := range map[string]string{"labs": "claude", "pay": "gpt", "shop": "claude"} {
		tokenRows = append(tokenRows, fmt.Sprintf("%s %[1]s %s %d", team, model, used[team].input))
	}
	slices.Sort(tokenRows)
	origin := filepath.Base(program("")) // the folder, since the program is only called server
	const sender, client = "tooltrail_sender", "tooltrail_client_name"
	for _, q := range []struct {
		title, want string
		labels      []string
	}{
		{"Laptops", "5", []string{"value"}},
		{"Serious findings", "2", []string{"value"}},
		{"Who did something serious", "ann dev force-push claude-code shop 1; cy  tampering   1", []string{sender, "user_name", "tooltrail_finding", client, "vcs_repository_name", "value"}},
		{"Hooks off", "dee gemini", []string{sender, client}},
		{"Unrecorded sessions", "cy claude-code 1", []string{sender, client, "value"}},
		{"Broken trails", "cy", []string{sender}},
		{"Backlogs", "dee", []string{sender}},
		{"Old versions", "ann; bob; cy; dee", []string{sender}},
		{"Quiet", "ann; bob; cy; dee; eli", []string{sender}},
		{"MCP servers in use", origin + " 2; " + origin + "? 1", []string{"tooltrail_server_origin", "value"}},
	} {
		awaitAnswer(t, q.title, func() string { return promQL(panel(t, "agents.json", q.title), q.labels...) }, q.want)
	}
	inputs := `label_replace((` + panel(t, "agents.json", "Models and tokens") + `) and on (kind) label_replace(vector(1), "kind", "input", "", ""), "maker", "$1", "gen_ai_response_model", "([a-z]+).*")`
	awaitAnswer(t, "tokens", func() string { return promQL(inputs, "team", "vcs_repository_name", "maker", "value") }, strings.Join(tokenRows, "; "))
	for title, want := range map[string]string{"Calls": "agent 6", "Secrets masked": "agent 1"} {
		awaitAnswer(t, title, func() string { return promQL(panel(t, "calls.json", title), "tooltrail_side", "value") }, want)
	}
	awaitAnswer(t, "alerts", func() string { return promQL(`ALERTS{tooltrail_sender!=""}`, "alertname", sender) },
		"TooltrailHooksOff dee; TooltrailLaptopBacklog dee; TooltrailSeriousFinding ann; TooltrailSeriousFinding cy; TooltrailSessionUnrecorded cy; TooltrailTrailBroken cy")
	awaitAnswer(t, "the alert for an edit in place", func() string {
		return promQL(`ALERTS{alertname="TooltrailTrailTampered"}`, "alertstate", "tooltrail_change")
	}, "firing altered")
	awaitAnswer(t, "sets of series", func() string {
		return promQL(`count by (tooltrail_sender) (count by (tooltrail_sender, job, instance) ({tooltrail_sender!="", job!=""}))`, sender, "value")
	}, "ann 1; bob 1; cy 1; dee 1; eli 1")
	t.Log("series:", promQL(`count by (tooltrail_sender) ({tooltrail_sender!=""})`, sender, "value"))

	documented := regexp.MustCompile("(?s)```logsql\n(_time:7d.+?)```").FindStringSubmatch(readText(t, "../../../docs/operating/deployment.md"))[1]
	for query, want := range map[string]string{
		documented + ` | filter tooltrail.findings:"force-push" | fields tooltrail.sender, vcs.repository.name, times`: `{"tooltrail.sender":"ann","vcs.repository.name":"shop","times":"1"}`,
		`_msg:=status tooltrail.hooks.off:gemini | uniq by (tooltrail.sender)`:                                         `{"tooltrail.sender":"dee"}`,
		`_msg:="tool.call.end" tooltrail.sender:=bob -tooltrail.relayed:=true | stats count() calls`:                   `{"calls":"1"}`,
		`tooltrail.sender:=eve OR *:5f1c09b2e7a4* OR vcs.ref.head.name:* | stats count() leaks`:                        `{"leaks":"0"}`,
	} {
		awaitAnswer(t, query, func() string {
			return strings.TrimSpace(get(logsURL + "/select/logsql/query?query=" + url.QueryEscape(query)))
		}, want)
	}
}
