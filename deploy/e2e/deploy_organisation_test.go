//go:build deploy && linux

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
)

// A shippedCollector is the Collector with a shipped configuration, moved to loopback and a temporary folder.
type shippedCollector struct {
	*process
	servers, laptops, health string // addresses
	root                     string
	command                  func() *exec.Cmd
}

// newShippedCollector takes the back ends' URLs as NAME=VALUE.
func newShippedCollector(t *testing.T, config string, backEnds ...string) *shippedCollector {
	c := &shippedCollector{servers: freeAddress(t), laptops: freeAddress(t), health: freeAddress(t), root: t.TempDir()}
	path := relocated(t, writeText(t, filepath.Join(t.TempDir(), "config.yaml"), config), "0.0.0.0:4317", freeAddress(t), "0.0.0.0:4318", c.servers,
		"0.0.0.0:4319", c.laptops, "127.0.0.1:4320", freeAddress(t), "0.0.0.0:13133", c.health, "/var/lib/collector", c.root, "/run/secrets", c.root)
	c.command = func() *exec.Cmd { return commandWith(backEnds, collectorPath(t), "--config", path) }
	return c
}

func (c *shippedCollector) start(t *testing.T) {
	c.process = start(t, c.command())
	eventually(t, "the Collector's probe passes", func() bool {
		status, _ := get("http://" + c.health)
		return status == http.StatusOK
	})
}

// setSecret replaces a file in one step, as the kubelet does.
func (c *shippedCollector) setSecret(t *testing.T, name, text string) {
	path := filepath.Join(c.root, name)
	check(t, os.Rename(writeText(t, path+".new", text), path))
}

// answer returns the status that an empty request with a token gets.
func answer(t *testing.T, address, token string) int {
	request := must(http.NewRequest(http.MethodPost, "http://"+address+"/v1/logs", nil))(t)
	request.Header = http.Header{"Content-Type": {"application/x-protobuf"}, "Authorization": {"Bearer " + token}}
	response := must(http.DefaultClient.Do(request))(t)
	check(t, response.Body.Close())
	return response.StatusCode
}

// An organisation is the chart's Collector in front of VictoriaLogs.
type organisation struct {
	objects   []object
	collector *shippedCollector
	logs      string // VictoriaLogs' address
}

func newOrganisation(t *testing.T, values ...string) *organisation {
	slow(t)
	o := &organisation{objects: decodeYAML[object](t, renderExample(t, values...)), logs: freeAddress(t)}
	start(t, exec.Command(filepath.Join(builtVictoriaLogs(t), "victoria-logs"), "-httpListenAddr="+o.logs, "-storageDataPath="+t.TempDir(), "-retentionPeriod=45d"))
	waitForListener(t, o.logs)
	rest := "http://" + startCollector(t).http
	o.collector = newShippedCollector(t, find(t, o.objects, "ConfigMap", "collector").Data["config.yaml"],
		"LOGS_URL=http://"+o.logs+"/insert/opentelemetry", "TRACES_URL="+rest, "METRICS_URL="+rest)
	o.collector.setSecret(t, "collector/token", collectorToken)
	return o
}

// ask returns the rows of a LogsQL query, sorted.
func (o *organisation) ask(t *testing.T, query string) (rows []string) {
	status, body := get("http://" + o.logs + "/select/logsql/query?query=" + url.QueryEscape(query))
	if status != http.StatusOK {
		t.Fatalf("%s: %s", query, body)
	}
	for line := range strings.Lines(body) {
		rows = append(rows, fmt.Sprint(decode[map[string]string](t, line)))
	}
	slices.Sort(rows)
	return rows
}

// documentedQuery returns the query in docs/operating/deployment.md that is marked as being in a language.
func documentedQuery(t testing.TB, language string) string {
	return regexp.MustCompile("(?s)```" + language + "\n([^`]+C-1042[^`]+)\n```").FindStringSubmatch(readText(t, "../../docs/operating/deployment.md"))[1]
}

func TestDeployWhoTouchedACustomer(t *testing.T) {
	for level, want := range map[string][]string{
		"metadata": nil,
		"arguments": {
			"map[calls:1 gen_ai.tool.name:echo tooltrail.server:notes user.name:client]",
			"map[calls:2 gen_ai.tool.name:echo tooltrail.server:wiki user.name:client]",
		},
	} {
		t.Run(level, func(t *testing.T) {
			o := newOrganisation(t, "collector.level="+level)
			o.collector.start(t)
			wiki, notes := newPodOf(t, o.objects, "wiki", o.collector.servers).start(t), newPodOf(t, o.objects, "notes", o.collector.servers).start(t)
			toWiki, toNotes := wiki.connect(t), notes.connect(t)
			check(t, errors.Join(
				callTool(toWiki, "echo", map[string]any{"filter": map[string]any{"customer": "C-1042"}}),
				callTool(toWiki, "echo", map[string]any{"customers": []string{"C-7", "C-1042"}}),
				callTool(toWiki, "echo", map[string]any{"customer": "C-10420"}),
				callTool(toNotes, "echo", map[string]any{"text": "a refund for C-1042, please"}),
			))
			eventually(t, "the calls are in the log store", func() bool { return len(o.ask(t, `_msg:="tool.call.start"`)) == 4 })
			if got := o.ask(t, documentedQuery(t, "logsql")); !slices.Equal(got, want) {
				t.Errorf("the answer is %q", got)
			}
			if status := answer(t, o.collector.servers, rand.Text()); status != http.StatusUnauthorized {
				t.Errorf("a sender without the servers' token gets %d", status)
			}
		})
	}
}

// A laptop has hooks that send to a Collector.
type laptop struct{ dir, config string }

func newLaptop(t *testing.T, address, token string) laptop {
	file := writeText(t, filepath.Join(t.TempDir(), "token"), token)
	config := fmt.Sprintf("otlp-endpoint: http://%s\notlp-header: ['Authorization: Bearer {file:%s}']", address, file)
	return laptop{t.TempDir(), writeText(t, filepath.Join(t.TempDir(), "config.yaml"), config)}
}

// work runs the hooks of a session with one call, and waits for their helper to leave.
func (l laptop) work(t *testing.T, session string) {
	for _, event := range []string{`"PreToolUse","tool_name":"Read","tool_use_id":"1"`, `"PostToolUse","tool_name":"Read","tool_use_id":"1"`, `"SessionEnd"`} {
		if event == `"SessionEnd"` {
			eventually(t, "the helper is at work", func() bool { return len(trail.LiveWriters(l.dir)) > 1 })
		}
		hook := tooltrail(t, "hook", "--config", l.config, "--dir", l.dir)
		hook.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":%q,"transcript_path":"/.claude/projects/p/s.jsonl","hook_event_name":%s}`, session, event))
		output(t, hook)
	}
	eventually(t, "the helper has left", func() bool { return len(trail.LiveWriters(l.dir)) == 0 })
}

// letADayPass moves the times of the records and files back, since the clock cannot be moved on.
func (l laptop) letADayPass(t *testing.T) {
	const day = 24 * time.Hour
	path := filepath.Join(l.dir, "audit.jsonl")
	writeText(t, path, regexp.MustCompile(`"time":"[-\d]+`).ReplaceAllStringFunc(readText(t, path), func(member string) string {
		const layout = `"time":"` + time.DateOnly
		return must(time.Parse(layout, member))(t).Add(-day).Format(layout)
	}))
	check(t, filepath.WalkDir(l.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, time.Time{}, time.Now().Add(-day)))
	}))
}

func TestDeployLaptopsGetInWithATokenAlsoAfterADayOffline(t *testing.T) {
	o, ann, bob := newOrganisation(t, withLaptops), rand.Text(), rand.Text()
	c, anns := o.collector, newLaptop(t, o.collector.laptops, ann)
	anns.work(t, "yesterday")
	anns.letADayPass(t)
	c.setSecret(t, "laptops/tokens", ann+" ann\n"+bob+" bob\n")
	c.start(t)
	anns.work(t, "today")
	const sessions = ` _msg:="tool.call.end" tooltrail.action:=read | fields gen_ai.conversation.id`
	for period, session := range map[string]string{"_time:1h offset 23h30m": "yesterday", "_time:1h": "today"} {
		eventually(t, "the call of "+session+" has arrived under its own time", func() bool {
			return slices.Equal(o.ask(t, period+sessions), []string{"map[gen_ai.conversation.id:" + session + "]"})
		})
	}

	if answer(t, c.laptops, bob) != http.StatusOK || answer(t, c.laptops, collectorToken) == http.StatusOK || answer(t, c.servers, bob) == http.StatusOK {
		t.Error("a token must open its own route, and not the other")
	}
	c.setSecret(t, "laptops/tokens", ann+" ann\n")
	eventually(t, "someone who has left is refused", func() bool { return answer(t, c.laptops, bob) == http.StatusUnauthorized })
}

// laptopSecret returns what the command in docs/operating/deployment.md gives kubectl for a file of tokens.
func laptopSecret(t *testing.T, tokens string) string {
	documented := regexp.MustCompile("(?s)```sh\n([^`]+generic laptop-tokens[^`]+)```").FindStringSubmatch(readText(t, "../../docs/operating/deployment.md"))[1]
	cmd := exec.Command("sh", "-c", "kubectl() { cat; }\n"+documented)
	cmd.Dir = filepath.Dir(writeText(t, filepath.Join(t.TempDir(), "tokens"), tokens))
	return output(t, cmd)
}

func TestDeployALaptopIsRefusedHoweverItsLineGoes(t *testing.T) {
	slow(t)
	ann, bob := "ann@example.com:"+strings.Repeat("a", 48), strings.Repeat("b", 48)
	rest := "http://" + startCollector(t).http
	c := newShippedCollector(t, readText(t, "../kubernetes/tokens/config.yaml"), "LOGS_URL="+rest, "TRACES_URL="+rest, "METRICS_URL="+rest)
	c.setSecret(t, "collector/token", collectorToken)
	c.setSecret(t, "laptops/tokens", laptopSecret(t, ann+" ann\r\n"+bob+" bob\r\n"))
	c.start(t)
	eventually(t, "bob gets in", func() bool { return answer(t, c.laptops, bob) == http.StatusOK })

	c.setSecret(t, "laptops/tokens", laptopSecret(t, ann+" ann\n# "+bob+" bob\nbob has left\n"))
	eventually(t, "bob is refused", func() bool { return answer(t, c.laptops, bob) == http.StatusUnauthorized })
	for token, want := range map[string]int{ann: http.StatusOK, "#": http.StatusUnauthorized, "bob": http.StatusUnauthorized} {
		if status := answer(t, c.laptops, token); status != want {
			t.Errorf("the token %q gets %d", token, status)
		}
	}

	c.setSecret(t, "laptops/tokens", laptopSecret(t, ""))
	eventually(t, "the last person is refused too", func() bool { return answer(t, c.laptops, ann) == http.StatusUnauthorized })
}

// The test of a fleet lies with the real clients, which have no network to install anything from.
func TestDeployFleet(t *testing.T) {
	slow(t)
	output(t, commandWith([]string{
		"FLEET_COLLECTOR=" + collectorPath(t),
		"FLEET_PROMETHEUS=" + filepath.Join(builtPrometheus(t), "prometheus"),
		"FLEET_LOGS=" + filepath.Join(builtVictoriaLogs(t), "victoria-logs"),
	}, "go", "test", "-count=1", "-tags=deploy", "-run=TestAFleet", "./agents"))
}

func TestDeployTheCollectorSendsEachBackEndsHeaders(t *testing.T) {
	slow(t)
	var got sync.Map
	backEnd := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got.Store(r.URL.Path, r.Header.Get("X-Scope-OrgID")+"|"+r.Header.Get("Authorization"))
	}))
	defer backEnd.Close()
	objects := decodeYAML[object](t, output(t, renderCommand(t, chart, placedPods, "--set="+withLaptops)))
	c := newShippedCollector(t, find(t, objects, "ConfigMap", "collector").Data["config.yaml"],
		"LOGS_URL="+backEnd.URL, "TRACES_URL="+backEnd.URL, "METRICS_URL="+backEnd.URL, "LOGS_HEADER_0=007", "METRICS_HEADER_0=Basic YTpi")
	token := "ann:" + rand.Text()
	c.setSecret(t, "collector/token", collectorToken)
	c.setSecret(t, "laptops/tokens", token)
	c.start(t)
	newLaptop(t, c.laptops, token).work(t, "today")
	for path, want := range map[string]string{"/v1/logs": "007|", "/v1/metrics": "|Basic YTpi", "/v1/traces": "|"} {
		eventually(t, path+" has "+want, func() bool { headers, _ := got.Load(path); return headers == want })
	}
	var queued string
	for _, file := range must(filepath.Glob(filepath.Join(c.root, "queue", "*")))(t) {
		queued += readText(t, file)
	}
	if !strings.Contains(queued, "tooltrail.sender") || strings.Contains(queued, token) {
		t.Error("the queues' files should have what the laptop sent, and not its token")
	}
}
