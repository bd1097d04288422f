package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const marker = "[REDACTED:"

var sourceExtensions = []string{".go", ".js", ".mjs", ".cjs", ".ts", ".py", ".c", ".h", ".sh", ".md", ".json", ".yaml", ".yml", ".toml"}

// isTest picks out the files that are full of made-up secrets, which are no
// false maskings.
func isTest(name string) bool {
	return slices.Contains([]string{"test", "tests", "testdata"}, name) || strings.HasSuffix(name, "_test.go")
}

// noise counts what the scanners report in one tree.
type noise struct{ bytes, tooltrail, gitleaks int }

func (s scanners) printNoise(dirs []string) error {
	fmt.Println("| Source | MB | tooltrail | per MB | gitleaks | per MB |\n|---|--:|--:|--:|--:|--:|")
	for _, dir := range dirs {
		n, err := s.measureTree(dir)
		if err != nil {
			return err
		}
		mb := float64(n.bytes) / 1e6
		fmt.Printf("| %s | %.1f | %d | %.2f | %d | %.2f |\n",
			filepath.Base(dir), mb, n.tooltrail, float64(n.tooltrail)/mb, n.gitleaks, float64(n.gitleaks)/mb)
	}
	return nil
}

func (s scanners) measureTree(dir string) (n noise, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case isTest(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case isTest(entry.Name()) || !entry.Type().IsRegular() || !slices.Contains(sourceExtensions, filepath.Ext(path)):
			return nil
		}
		data, err := os.ReadFile(path)
		text := string(data)
		masked := s.tooltrail(text)
		n.bytes += len(text)
		n.tooltrail += strings.Count(masked, marker) - strings.Count(text, marker)
		n.gitleaks += len(s.detector.DetectString(text))
		if *verbose {
			listMasked(path, masked)
		}
		return err
	})
	return n, err
}

// listMasked prints each masking with the text around it.
func listMasked(path, masked string) {
	for line := range strings.Lines(masked) {
		if i := strings.Index(line, marker); i >= 0 {
			fmt.Fprintf(os.Stderr, "%s: %s\n", path, strings.TrimSpace(line[max(0, i-60):min(len(line), i+60)]))
		}
	}
}
