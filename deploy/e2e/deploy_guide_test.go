//go:build deploy && linux

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDeployGuideGivesWhatItSays(t *testing.T) {
	guide := readText(t, "../../docs/operating/kubernetes.md")
	rendered := output(t, renderCommand(t, chart, regexp.MustCompile("(?s)```yaml\n(.+?)```").FindStringSubmatch(guide)[1]))
	objects := decodeYAML[object](t, rendered)
	services := regexp.MustCompile(`http://([\w-]+)\.mcp\.svc`).FindAllStringSubmatch(guide, -1)
	for _, service := range services {
		find(t, objects, "Service", service[1])
	}
	find(t, objects, "StatefulSet", regexp.MustCompile(`exec ([\w-]+)-0`).FindStringSubmatch(guide)[1])
	for _, name := range []string{"mcp-tokens", "mcp-client"} {
		if !strings.Contains(guide, name) || !strings.Contains(rendered, name) || len(services) != 2 {
			t.Errorf("the guide and the chart do not agree on %s", name)
		}
	}
	policy := writeText(t, filepath.Join(t.TempDir(), "policy.yaml"), find(t, objects, "ConfigMap", "crm-mcp").Data["policy.yaml"])
	if got, _ := tooltrail(t, "policy", "check", policy, "--server", "crm", "--tool", "delete_customer").CombinedOutput(); !strings.Contains(string(got), "no-deletes") {
		t.Errorf("the policy gives %s", got)
	}
}
