//go:build deploy && linux

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/loki"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
)

var (
	// serverDashboards are tried by TestDeployStack, and the one of agents by TestDeployFleet.
	serverDashboards = []string{"../grafana/calls.json", "../grafana/health.json"}
	dashboardFiles   = append([]string{"../grafana/agents.json"}, serverDashboards...)
)

type classicDashboard = dashboard.Dashboard //nolint:staticcheck // the format that every Grafana imports

type dashboardFile struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct{ Targets []json.RawMessage }
}

type target struct {
	Datasource struct{ Type, UID string }
	Expr       string
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// dashboardQueries returns the queries to a type of data source, with variables as Grafana would fill them.
func dashboardQueries(t testing.TB, source string, files []string) (queries []string) {
	t.Helper()
	fill := strings.NewReplacer("$server", ".+", "$service", ".+", "$tool", ".*", "$team", ".*", "$quiet", "0", "$__range", "1h", "$__rate_interval", "5m")
	for _, file := range files {
		board := decode[dashboardFile](t, readText(t, file))
		for _, panel := range board.Panels {
			for _, raw := range panel.Targets {
				if target := decode[target](t, string(raw)); target.Datasource.Type == source {
					queries = append(queries, fill.Replace(target.Expr))
				}
			}
		}
		for _, variable := range board.Templating.List {
			if m := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query); m != nil && source == "prometheus" {
				queries = append(queries, fill.Replace("count by ("+m[2]+") ("+m[1]+")"))
			}
			if query, ok := strings.CutPrefix(variable.Query, "query_result"); ok && source == "prometheus" {
				queries = append(queries, fill.Replace(query))
			}
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboards have no queries for", source)
	}
	return queries
}

// schemaFaults is empty for valid JSON, for which the SDK returns an error with no text.
func schemaFaults(into interface{ UnmarshalJSONStrict([]byte) error }, text string) string {
	if err := into.UnmarshalJSONStrict([]byte(text)); err != nil {
		return err.Error()
	}
	return ""
}

func TestDeployDashboardsFitGrafanasSchema(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	for _, file := range dashboardFiles {
		text := readText(t, file)
		if faults := schemaFaults(new(classicDashboard), text); faults != "" {
			t.Errorf("%s: %s", file, faults)
		}
		if schemaFaults(new(classicDashboard), strings.Replace(text, "colorMode", "colourMode", 1)) == "" {
			t.Errorf("%s: a misspelled option passes", file)
		}
		board := decode[dashboardFile](t, text)
		sources := map[string]string{}
		for _, variable := range board.Templating.List {
			sources["${"+variable.Name+"}"] = variable.Query
		}
		for _, panel := range board.Panels {
			for _, raw := range panel.Targets { // which the dashboard's own check passes over
				source := decode[target](t, string(raw)).Datasource
				faults := schemaFaults(new(prometheus.Dataquery), string(raw))
				if source.Type == "loki" {
					faults = schemaFaults(new(loki.Dataquery), string(raw))
				}
				if faults != "" || sources[source.UID] != source.Type {
					t.Errorf("%s: %s is invalid, or uses no variable for its data source: %s", file, raw, faults)
				}
			}
		}
	}
}

const printUnparsedLogQL = `
import { parser } from "@grafana/lezer-logql";
for (const query of process.argv.slice(1)) {
  try { parser.configure({ strict: true }).parse(query); } catch { console.log(query); }
}`

func TestDeployLogQLParses(t *testing.T) {
	node := checker(t, "node")
	packages := []string{"@grafana/lezer-logql@0.4.2", "@lezer/lr@1"}
	dir := installed(t, packages, func(dir string) {
		output(t, exec.Command(node, append([]string{checker(t, "npm"), "install", "--ignore-scripts", "--no-audit", "--prefix", dir}, packages...)...))
	})
	const broken = `{service_name="wiki"} | outcome=~`
	cmd := exec.Command(node, append([]string{"--input-type=module", "-e", printUnparsedLogQL, broken, documentedQuery(t, "logql")}, dashboardQueries(t, "loki", dashboardFiles)...)...)
	cmd.Dir = dir
	if unparsed := output(t, cmd); unparsed != broken+"\n" {
		t.Errorf("only %s should fail to parse, and these did:\n%s", broken, unparsed)
	}
}

func TestDeployAlertRules(t *testing.T) { testRules(t, packagedPromtool(t)) }

func testRules(t *testing.T, promtool string) {
	output(t, exec.Command(promtool, "test", "rules", "../grafana/alerts_test.yaml"))
	tests := readText(t, "../grafana/alerts_test.yaml")
	for _, rule := range slices.Concat(alertRules(t, "tooltrail"), alertRules(t, "tooltrail-agents")) {
		if !strings.Contains(tests, "alertname: "+rule.Alert+"\n") {
			t.Errorf("%s has no test", rule.Alert)
		}
	}
}

type alertRule struct{ Alert, Expr string }

func alertRules(t testing.TB, group string) []alertRule {
	type file struct {
		Groups []struct {
			Name  string
			Rules []alertRule
		}
	}
	for _, g := range decodeYAML[file](t, readText(t, "../grafana/alerts.yaml"))[0].Groups {
		if g.Name == group {
			return g.Rules
		}
	}
	t.Fatal("there is no group", group)
	return nil
}

type composeService struct {
	Image   string
	Command []string
	Ports   []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes     []struct{ Type, Source string }
	Environment map[string]string
}

// composeServices returns compose.yaml as Docker Compose reads it, which takes no daemon.
func composeServices(t testing.TB) map[string]composeService {
	t.Helper()
	cmd := commandWith([]string{"TOOLTRAIL_TOKEN=unused", "GRAFANA_PASSWORD=unused"},
		checker(t, "docker-compose"), "--env-file", os.DevNull, "-f", "../compose/compose.yaml", "config", "--format", "json")
	return decode[struct{ Services map[string]composeService }](t, output(t, cmd)).Services
}

func TestDeployComposeIsPinnedAndOnLoopback(t *testing.T) {
	services := composeServices(t)
	for name, service := range services {
		if name != "tooltrail" && !regexp.MustCompile(`:v?\d+\.\d+\.\d+$`).MatchString(service.Image) {
			t.Errorf("%s is not pinned", service.Image)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Error(err)
			} else if filepath.Ext(volume.Source) == ".yaml" {
				decodeYAML[map[string]any](t, readText(t, volume.Source))
			}
		}
	}
	image := find(t, manifests(t), "StatefulSet", "collector").Spec.Template.Spec.Containers[0].Image
	version := image[strings.LastIndex(image, ":")+1:]
	if services["collector"].Image != image || !strings.Contains(readText(t, "collector/go.mod"), "/otelcol v"+version) {
		t.Errorf("Kubernetes has %s, but Compose or the tests have another Collector", image)
	}
}

func TestDeployKustomizationsBuild(t *testing.T) {
	objects := manifests(t)
	for _, server := range []string{"wiki", "notes"} {
		// The allowed hosts are made from the label, so the Service must be named after it.
		labels := find(t, objects, "StatefulSet", server+"-mcp").Spec.Template.Metadata.Labels
		find(t, objects, "Service", labels["app.kubernetes.io/name"]+"-mcp")
	}
	boards := find(t, decodeYAML[object](t, kustomize(t, "../grafana")), "ConfigMap", "tooltrail-dashboards").Data
	if slices.ContainsFunc(dashboardFiles, func(file string) bool { return boards[filepath.Base(file)] != readText(t, file) }) {
		t.Error("the ConfigMap lacks a dashboard")
	}
}
