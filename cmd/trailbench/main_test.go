package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// The figures are not judged here, only that the benchmark runs and measures something.
func TestAShortRun(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err) // as under Wine, where the tests are built outside
	}
	binary := filepath.Join(t.TempDir(), "trailbench.exe")
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as tooltrail is built, so that they share the cache
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	output, err := exec.Command(binary, "--rounds", "1", "--calls", "400", "--only", "hooks,calls,latency,start,writers,http,pairings,usage",
		"--wrapper", "other="+binary+" as-copier").CombinedOutput()
	for _, want := range []string{`(?m)^tooltrail, OTLP .* 100\.\d$`, `(?m)^other +\d`, `(?m)^tooltrail, dead collector +\d`, `(?m)^HTTP to stdio +\d`, `Targets missed: \d`} {
		if err != nil || !regexp.MustCompile(want).Match(output) {
			t.Fatalf("want %s, got %v:\n%s", want, err, output)
		}
	}
}
