// Command release builds tooltrail's archives, Debian packages and checksums.
// Run it from the repository's root:
//
//	go run ./deploy/release -version 0.1.0
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	program      = "./cmd/tooltrail"
	allPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
)

// A release is one version's files.
type release struct {
	version string
	out     string
	// time is the commit's, so that a second build gives the same bytes.
	time      time.Time
	checksums bytes.Buffer
}

// A platform is what Go builds for.
type platform struct{ os, arch string }

func main() {
	version := flag.String("version", "", "the `version`, such as 0.1.0 or 0.2.0-rc.1")
	out := flag.String("out", "dist", "the `folder` to write to")
	platforms := flag.String("platforms", allPlatforms, "what to build for")
	flag.Parse()
	r := &release{version: strings.TrimPrefix(*version, "v"), out: *out}
	if err := r.build(strings.Split(*platforms, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r *release) build(platforms []string) error {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`).MatchString(r.version) {
		return fmt.Errorf("-version is %q: give one such as 0.1.0 or 0.2.0-rc.1", r.version)
	}
	if _, err := os.Stat(program); err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	committed, err := output(exec.Command("git", "log", "-1", "--format=%ct"))
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(committed), 10, 64)
	if err != nil {
		return err
	}
	r.time = time.Unix(seconds, 0).UTC()
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	for _, name := range platforms {
		var p platform
		p.os, p.arch, _ = strings.Cut(name, "/")
		if !slices.Contains(strings.Split(allPlatforms, ","), name) {
			return fmt.Errorf("%q is not among the platforms %s", name, allPlatforms)
		}
		if err := r.buildFor(p); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), r.checksums.Bytes(), 0o644)
}

func (r *release) buildFor(p platform) error {
	files, err := r.contents(p)
	if err != nil {
		return err
	}
	name, extension, pack := fmt.Sprintf("tooltrail_%s_%s_%s", r.version, p.os, p.arch), ".tar.gz", r.tarball
	if p.os == "windows" {
		extension, pack = ".zip", r.zip
	}
	archive, err := pack(under(name, files))
	if err != nil {
		return err
	}
	if err := r.write(name+extension, archive); err != nil || p.os != "linux" {
		return err
	}
	deb, err := r.deb(p.arch, files)
	if err != nil {
		return err
	}
	return r.write(fmt.Sprintf("tooltrail_%s_%s.deb", r.version, p.arch), deb)
}

func (r *release) write(name string, data []byte) error {
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(data), name)
	fmt.Println(filepath.Join(r.out, name))
	return os.WriteFile(filepath.Join(r.out, name), data, 0o644)
}

// contents are an archive's files.
func (r *release) contents(p platform) ([]file, error) {
	licences, err := p.licences()
	if err != nil {
		return nil, err
	}
	files, programs := []file{{"THIRD-PARTY-LICENSES", 0o644, licences}}, []string{program, program + "/tooltrail-hook"}
	if p.os == "windows" { // install does not use tooltrail-hook on Windows
		programs = programs[:1]
	}
	for _, folder := range programs {
		binary, err := r.compile(p, folder)
		if err != nil {
			return nil, err
		}
		files = append(files, binary)
	}
	for _, set := range [][2]string{
		{"*.md", ""}, {"LICENSE*", ""}, {"docs/*.*", "docs/"}, {"docs/images/*", "docs/images/"},
		{"docs/using/*", "docs/using/"}, {"docs/operating/*", "docs/operating/"}, {"docs/building/*", "docs/building/"},
		{program + "/internal/completion/scripts/*", "completions/"},
	} {
		paths, _ := filepath.Glob(set[0]) // the patterns are valid
		if paths == nil && set[0] != "LICENSE*" {
			return nil, fmt.Errorf("no file matches %s, so the packages would lack those", set[0])
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file{set[1] + filepath.Base(path), 0o644, data})
		}
	}
	return files, nil
}

func (r *release) compile(p platform, folder string) (binary file, err error) {
	binary = file{name: filepath.Base(folder), mode: 0o755}
	if p.os == "windows" {
		binary.name += ".exe"
	}
	built := filepath.Join(r.out, binary.name+".tmp")
	defer os.Remove(built)
	_, err = p.goTool("build", "-trimpath", "-ldflags", "-s -w -X github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer.releaseVersion="+r.version, "-o", built, folder)
	if err == nil {
		binary.data, err = os.ReadFile(built)
	}
	return binary, err
}

// licences gathers the terms of Go and of the modules that are linked in, which
// ask to be passed on with a binary.
func (p platform) licences() ([]byte, error) {
	root, err := p.goTool("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	modules, err := p.goTool("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", program)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	seen := map[string]bool{}
	for line := range strings.Lines("Go " + root + modules) {
		module, dir, ok := strings.Cut(strings.TrimSpace(line), " ")
		if !ok || seen[module] {
			continue
		}
		seen[module] = true
		for _, name := range []string{"LICENSE", "LICENSE.md", "LICENSE.txt", "COPYING", "NOTICE", "NOTICE.txt"} {
			if terms, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				fmt.Fprintf(&text, "== %s: %s ==\n\n%s\n", module, name, terms)
			}
		}
	}
	return text.Bytes(), nil
}

func (p platform) goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(text), nil
}
