//go:build deploy && linux

// The TestDeploy tests check what deploy/ ships, and install what they need for it.
// docs/building/testing.md lists them.
//
//	go test -tags deploy -run Deploy -short .          the quick checks
//	go test -tags deploy -run Deploy -timeout 90m .    all

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("its programs take long to install")
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs cmd to its end and returns its stdout.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func commandWith(env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append(cleanEnv(), env...)
	return cmd
}

func readText(t testing.TB, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func writeText(t testing.TB, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// installed returns the folder in the user's cache that holds packages, after
// calling install if it does not yet.
func installed(t testing.TB, packages []string, install func(dir string)) string {
	t.Helper()
	id := sha256.Sum256([]byte(strings.Join(packages, " ")))
	dir := filepath.Join(must(os.UserCacheDir())(t), "tooltrail-e2e", fmt.Sprintf("%x", id[:6]))
	complete := filepath.Join(dir, "complete")
	if _, err := os.Stat(complete); err != nil {
		t.Log("installing", packages, "in", dir)
		check(t, os.RemoveAll(dir))
		install(dir)
		writeText(t, complete, strings.Join(packages, "\n"))
	}
	return dir
}

func fromCondaForge(t testing.TB, packages ...string) (bin string) {
	t.Helper()
	return filepath.Join(installed(t, packages, func(dir string) {
		output(t, exec.Command("micromamba", append([]string{"create", "-qy", "-p", dir, "--override-channels", "-c", "conda-forge"}, packages...)...))
	}), "bin")
}

// checker returns a program for the quick checks.
func checker(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(fromCondaForge(t, "kustomize=5.8.1", "docker-compose=5.5.1", "nodejs=22.22.3", "kubernetes-helm=4.2.0"), name)
}

// fromGoModules builds commands in a module of their own, since theirs cannot be given to go install.
func fromGoModules(t testing.TB, version, tags string, commands ...string) (bin string) {
	t.Helper()
	var pinned []string
	for _, command := range commands {
		pinned = append(pinned, command+"@"+version)
	}
	return installed(t, pinned, func(dir string) {
		writeText(t, filepath.Join(dir, "go.mod"), "module programs\n")
		for _, args := range [][]string{append([]string{"get", "-tool"}, pinned...), {"build", "-tags", tags, "-o", "./", "tool"}} {
			cmd := commandWith([]string{"CGO_ENABLED=0"}, "go", args...)
			cmd.Dir = dir
			output(t, cmd)
		}
	})
}

func builtPrometheus(t testing.TB) (bin string) {
	return fromGoModules(t, "v0.316.0", "remove_all_sd", "github.com/prometheus/prometheus/cmd/prometheus", "github.com/prometheus/prometheus/cmd/promtool")
}

func builtVictoriaLogs(t testing.TB) (bin string) {
	return fromGoModules(t, "v1.52.2", "", "github.com/VictoriaMetrics/VictoriaLogs/app/victoria-logs")
}

// packagedPromtool is older than Compose's Prometheus, but needs no building.
// It is only unpacked, since installing Debian's package would start a server.
func packagedPromtool(t testing.TB) string {
	t.Helper()
	const packages = "^(prometheus|promtool)$" // which of them has it depends on the release
	return filepath.Join(installed(t, []string{packages}, func(dir string) {
		lists := t.TempDir()
		check(t, os.MkdirAll(dir, 0o700))
		for _, args := range [][]string{{"update"}, {"download", packages}} {
			cmd := exec.Command("apt-get", append([]string{"-o", "Dir::State::Lists=" + lists}, args...)...)
			cmd.Dir = dir
			output(t, cmd)
		}
		for _, file := range must(filepath.Glob(filepath.Join(dir, "*.deb")))(t) {
			output(t, exec.Command("dpkg-deb", "--extract", file, dir))
		}
	}), "usr/bin/promtool")
}

func fromApt(t testing.TB, name string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		output(t, exec.Command("apt-get", "update"))
		output(t, exec.Command("apt-get", "install", "-y", "--no-install-recommends", name))
	}
	return name
}
