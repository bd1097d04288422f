//go:build deploy && linux

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	chart       = "../helm"
	withLaptops = "collector.laptops.secret=laptop-tokens"
)

var update = flag.Bool("update", false, "write the files of deploy/kubernetes that come from the chart")

func helm(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return commandWith([]string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}, checker(t, "helm"), args...)
}

// renderCommand takes values as YAML.
func renderCommand(t testing.TB, dir, values string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := helm(t, append([]string{"template", "mcp", dir, "--namespace=mcp", "--kube-version=1.34.3", "--values=-"}, args...)...)
	cmd.Stdin = strings.NewReader(values)
	return cmd
}

// renderExample renders the chart's example, with more values as NAME=VALUE.
func renderExample(t testing.TB, values ...string) string {
	t.Helper()
	var args []string
	for _, value := range values {
		args = append(args, "--set="+value)
	}
	return output(t, renderCommand(t, chart, readText(t, chart+"/example.yaml"), args...))
}

func TestDeployChartLints(t *testing.T) {
	output(t, helm(t, "lint", "--strict", chart))
	output(t, helm(t, "lint", "--strict", chart, "--values", chart+"/example.yaml"))
}

func TestDeployChartNamesMistakes(t *testing.T) {
	const remote = `{name: a, url: "https://a.example"}`
	for values, complaint := range map[string]string{
		"servers: [{name: a}]": "needs a command or a url",
		"servers: [{name: a, image: a, command: [a], url: 'http://a'}]":                       "and not both",
		"servers: [{name: a, command: [a]}]":                                                  "needs the image",
		"servers: [{name: a, image: a, command: [a], args: [b]}]":                             "into its command",
		"servers: [" + remote + ", " + remote + "]":                                           "two servers are named a",
		"servers: [{name: My_Server, url: 'http://a'}]":                                       "/servers/0/name",
		"servers: [{name: a, comand: [a]}]":                                                   "comand",
		"settings: {listen: ':9'}":                                                            "listen",
		"settings: {tls-cert: /etc/cert.pem}":                                                 "tls-cert",
		"settings: {max-mesage-bytes: 1MB}":                                                   "max-mesage-bytes",
		"settings: {timeout: 30}":                                                             "/settings/timeout",
		"{settings: {file: metadata}, collector: {level: full}, servers: [" + remote + "]}":   "set otlp in its settings",
		"{settings: {file: off, stderr: off}, servers: [" + remote + "]}":                     "could record nothing",
		"{settings: {otlp-protocol: grpc}, servers: [" + remote + "]}":                        "needs an otlp-endpoint",
		"{settings: {otlp-header: 'A: b'}, servers: [" + remote + "]}":                        "in place of the Collector's token",
		"servers: [{name: a, url: 'http://a', settings: {server-stderr: record}}]":            "has no effect",
		"serviceAccount: {create: true}":                                                      "needs a name",
		"collector: {headers: {logs: [{name: A}]}}":                                           "/collector/headers/logs/0",
		"collector: {level: args}":                                                            "/collector/level",
		"collector: {endpoint: 'https://otel.example'}":                                       "collector.secret",
		"collector: {laptops: {host: otel.example}}":                                          "needs the tokens",
		"collector: {laptops: {host: otel.example, secret: a}}":                               "needs a tlsSecret",
		"{authentication: {oidc: {issuer: 'https://id.example'}}, servers: [" + remote + "]}": "needs an audience",
	} {
		if out, err := renderCommand(t, chart, values).CombinedOutput(); err == nil || !strings.Contains(string(out), complaint) {
			t.Errorf("%s gave %v: %.300s", values, err, out)
		}
	}
}

func TestDeployChartWritesSettingsThatTooltrailTakes(t *testing.T) {
	objects := decodeYAML[object](t, renderExample(t, "authentication.oidc.issuer=https://id.example", "authentication.oidc.audience=mcp",
		"authentication.auditors={ann}", "settings.max-audit-archive-bytes=2000000000", "settings.timeout=30s"))
	config := writeText(t, filepath.Join(t.TempDir(), "config.yaml"), find(t, objects, "ConfigMap", "crm-mcp").Data["config.yaml"])
	got := output(t, tooltrail(t, "doctor", "--config", config))
	for _, want := range []string{"https://id.example", "ann", "2.0GB", "30s", "Authorization"} {
		if !strings.Contains(strings.ReplaceAll(got, " GB", "GB"), want) {
			t.Errorf("doctor does not show %s:\n%s", want, got)
		}
	}
}

func TestDeployChartSettingsTakeEffect(t *testing.T) {
	objects := decodeYAML[object](t, output(t, renderCommand(t, chart, `
collector: {level: full}
settings: {stderr: arguments, propagate: always}
servers:
  - name: notes
    image: notes
    command: [notes-server]
    settings: {otlp: metadata, file: metadata, stderr: off, propagate: off, allowed-host: notes.example, max-message-bytes: 1MB, max-sessions: 7}`)))
	p := newPodOf(t, objects, "notes", freeAddress(t))
	doctor := exec.Command(p.cmd.Path, append([]string{"doctor"}, p.cmd.Args[2:slices.Index(p.cmd.Args, "--")]...)...)
	doctor.Env = p.cmd.Env
	out, _ := doctor.Output() // no collector is there
	got := strings.Join(strings.Fields(string(out)), " ")
	for _, want := range []string{" otlp metadata ", " file metadata ", " stderr off ", " propagate off ", "notes-mcp.mcp.svc, ", "notes.example", " max-message-bytes 1.0 MB ", " max-sessions 7 ", " session-idle 10m"} {
		if !strings.Contains(got, want) {
			t.Errorf("doctor does not show %q:\n%s", want, out)
		}
	}
	check(t, callTool(p.start(t).connect(t), "echo", nil))
}

// A setting that the schema does not know fails every install that has it.
func TestDeployChartKnowsEverySetting(t *testing.T) {
	schema := decode[struct {
		Definitions struct {
			Settings struct{ Properties, PatternProperties map[string]any }
		}
	}](t, readText(t, chart+"/values.schema.json")).Definitions.Settings
	// The chart's own, those that are no settings, and TLS, which its probes do not speak.
	known := "^(name|url|listen|dir|policy|config|help|ignore-env|keep-env|home|tls-cert|tls-key|on-finding|" + strings.Join(slices.Collect(maps.Keys(schema.Properties)), "|") + ")$"
	for pattern := range schema.PatternProperties {
		known += "|" + pattern
	}
	flags := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z-]+)`).FindAllStringSubmatch(output(t, tooltrail(t, "wrap", "--help")), -1)
	for _, flag := range flags {
		if !regexp.MustCompile(known).MatchString(flag[1]) {
			t.Errorf("values.schema.json lacks %s", flag[1])
		}
	}
	if len(flags) < 40 {
		t.Errorf("only %d flags were found", len(flags))
	}
}

const placedPods = `
serviceAccount: {create: true, annotations: {role: audit}}
pod:
  serviceAccountName: tooltrail
  annotations: {team: platform}
  labels: {tier: audit}
  nodeSelector: {pool: general}
  tolerations: [{key: dedicated, operator: Exists}]
  volumes: [{name: ca, configMap: {name: ca}}]
  volumeMounts: [{name: ca, mountPath: /etc/ca}]
collector:
  replicas: 2
  resources: {limits: {memory: 2Gi}}
  pod: {nodeSelector: {disk: fast}}
  headers: {logs: [{name: X-Scope-OrgID, secret: loki, key: tenant}], metrics: [{name: Authorization, secret: mimir, key: token}]}
`

func TestDeployChartPlacesItsPods(t *testing.T) {
	objects := byName(t, output(t, renderCommand(t, chart, readText(t, chart+"/example.yaml")+placedPods)))
	everywhere := []string{"serviceAccountName: tooltrail", "tier: audit", "key: dedicated", "mountPath: /etc/ca"}
	for name, wants := range map[string][]string{
		"StatefulSet wiki-mcp":     append(everywhere, "pool: general"),
		"StatefulSet collector":    append(everywhere, "disk: fast", "replicas: 2", "memory: 2Gi", "value: 1228MiB", "name: LOGS_HEADER_0", "key: tenant"),
		"ConfigMap collector":      {"X-Scope-OrgID: ${env:LOGS_HEADER_0}", "value: ${env:METRICS_HEADER_0}"},
		"ServiceAccount tooltrail": {"name: tooltrail"},
	} {
		for _, want := range wants {
			if !strings.Contains(objects[name], want) {
				t.Errorf("%s lacks %s:\n%s", name, want, objects[name])
			}
		}
	}
}

// plainFiles are the files that come from the chart, by their paths from deploy/kubernetes, with their templates.
var plainFiles = map[string]string{
	"server/statefulset.yaml":      "tooltrail.server.statefulSet",
	"server/service.yaml":          "tooltrail.server.service",
	"server/networkpolicy.yaml":    "tooltrail.server.networkPolicy",
	"collector/statefulset.yaml":   "tooltrail.collector.statefulSet",
	"collector/service.yaml":       "tooltrail.collector.service",
	"collector/networkpolicy.yaml": "tooltrail.collector.networkPolicy",
	"collector/config.yaml":        "tooltrail.collector.config",
	"../compose/collector.yaml":    "tooltrail.collector.config",
	"tokens/config.yaml":           "tooltrail.collector.config",
}

func TestDeployPlainManifestsComeFromTheChart(t *testing.T) {
	const (
		header = "# Made from deploy/helm/templates: see docs/operating/deployment.md before changing it for everyone.\n"
		// Each file becomes a string, so that Helm leaves its text alone.
		asString = `text: {{ include %q (dict "Values" .Values "server" dict "plain" true) | quote }}`
	)
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(chart)))
	for file, template := range plainFiles {
		values := "{image: tooltrail, authentication: {secret: tokens}}"
		if strings.HasPrefix(file, "tokens/") {
			values = "collector: {laptops: {secret: laptop-tokens}}"
		} else if strings.Contains(file, "compose") { // which publishes its ports on localhost alone
			values = "collector: {authenticate: false}"
		}
		writeText(t, filepath.Join(copied, "templates/plain.yaml"), fmt.Sprintf(asString, template))
		rendered := output(t, renderCommand(t, copied, values, "--show-only=templates/plain.yaml"))
		want, path := header+decodeYAML[struct{ Text string }](t, rendered)[0].Text+"\n", "../kubernetes/"+file
		if *update {
			writeText(t, path, want)
		} else if readText(t, path) != want {
			t.Errorf("%s is not what the chart makes: run this test with -update", path)
		}
	}
}

// What kustomize adds to those files is written by hand, and must come to the same.
func TestDeployPlainManifestsEqualTheChart(t *testing.T) {
	hashed := regexp.MustCompile(`\b(collector|back-ends)-\w{10}\b`)
	for value, manifests := range map[string]string{"collector.authenticate=true": kustomize(t, "../kubernetes"), withLaptops: kustomizeWithTokens(t)} {
		fromChart := byName(t, renderExample(t, value, "servers[0].tokenSecret=wiki-tokens", "servers[1].tokenSecret=notes-tokens"))
		plain := byName(t, hashed.ReplaceAllString(manifests, "$1"))
		delete(plain, "Namespace mcp")
		for name, text := range plain {
			if text != fromChart[name] {
				t.Errorf("with %s, %s is\n%s\nand in the chart\n%s", value, name, text, fromChart[name])
			}
		}
		if len(plain) != 13 {
			t.Errorf("%d objects were compared", len(plain))
		}
	}
}

// kustomizeWithTokens builds the plain manifests with their component turned on.
func kustomizeWithTokens(t *testing.T) string {
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS("../kubernetes")))
	path := filepath.Join(copied, "kustomization.yaml")
	writeText(t, path, strings.Replace(readText(t, path), "# components:", "components:", 1))
	return kustomize(t, copied)
}

// byName returns each object by its kind and name, without what makes no difference.
func byName(t *testing.T, manifests string) map[string]string {
	objects := map[string]string{}
	for _, o := range decodeYAML[map[string]any](t, manifests) {
		name := fmt.Sprint(o["kind"], " ", o["metadata"].(map[string]any)["name"])
		objects[name] = string(must(yaml.Marshal(normalize(t, o)))(t))
	}
	return objects
}

func normalize(t *testing.T, value any) any {
	switch value := value.(type) {
	case map[string]any:
		delete(value, "namespace")
		delete(value, "annotations") // the chart's checksums
		for key, member := range value {
			if text, ok := member.(string); ok && strings.HasSuffix(key, ".yaml") {
				member = decodeYAML[any](t, text)
			}
			value[key] = normalize(t, member)
		}
		for _, key := range []string{"env", "volumes", "volumeMounts"} { // a patch puts its own first
			list, _ := value[key].([]any)
			slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		for _, claim := range asList(value["volumeClaimTemplates"]) { // kustomize labels these too
			delete(claim.(map[string]any)["metadata"].(map[string]any), "labels")
		}
	case []any:
		for i := range value {
			value[i] = normalize(t, value[i])
		}
	}
	return value
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

func TestDeployChartInstallsAndUpgrades(t *testing.T) {
	slow(t)
	cluster := startAPIServer(t)
	output(t, cluster.kubectl("", "apply", "-f", "../kubernetes/namespace.yaml"))
	withEverything := renderExample(t, "authentication.oidc.issuer=https://id.example", "authentication.oidc.audience=mcp", "storageClass=fast",
		"imagePullSecrets[0].name=registry", withLaptops, "collector.laptops.host=otel.example", "collector.laptops.tlsSecret=otel", "servers[0].args={--verbose}")
	for _, manifests := range []string{renderExample(t), withEverything, output(t, renderCommand(t, chart, readText(t, chart+"/example.yaml")+placedPods)),
		kustomizeWithTokens(t), renderExample(t, "collector.endpoint=https://otel.example", "collector.secret=otel")} {
		output(t, cluster.dryRun(manifests))
	}

	var tokens []string
	for _, level := range []string{"metadata", "arguments"} {
		output(t, helm(t, "upgrade", "--install", "mcp", chart, "--kubeconfig="+cluster.config, "--namespace=mcp", "--values="+chart+"/example.yaml", "--set=collector.level="+level))
		tokens = append(tokens, output(t, cluster.kubectl("", "--namespace=mcp", "get", "secret/collector-token", "--output=jsonpath={.data.token}")))
	}
	if tokens[0] == "" || tokens[0] != tokens[1] {
		t.Error("an upgrade did not keep the Collector's token")
	}
	levels := output(t, cluster.kubectl("", "--namespace=mcp", "get", "statefulsets", `--output=jsonpath={..env[?(@.name=="TOOLTRAIL_OTLP")].value}`))
	if levels != "arguments arguments arguments" {
		t.Errorf("the servers' levels are %q", levels)
	}

	resize := func(size string) *exec.Cmd {
		return helm(t, "upgrade", "mcp", chart, "--kubeconfig="+cluster.config, "--namespace=mcp", "--reuse-values", "--set=storage="+size)
	}
	output(t, resize("1024Mi")) // which is no change
	if out, err := resize("2Gi").CombinedOutput(); err == nil || !strings.Contains(string(out), "kubectl -n mcp patch pvc trail-wiki-mcp-0") {
		t.Errorf("a new size gave %v: %s", err, out)
	}
	// With --cascade=orphan this would wait for a controller, and there is none here.
	output(t, cluster.kubectl("", "--namespace=mcp", "delete", "statefulset", "wiki-mcp", "notes-mcp", "crm-mcp"))
	output(t, resize("2Gi"))
}
