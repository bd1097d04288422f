package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/telemetry"
)

func readText(t *testing.T, pattern string) (text string) {
	names, _ := filepath.Glob(filepath.Join("..", "..", pattern))
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		text += string(content)
	}
	return text
}

func TestDocsNameEveryFlag(t *testing.T) {
	all, page := readText(t, "docs/*/*.md"), readText(t, "docs/operating/settings.md")
	known := map[string]bool{}
	_ = kong.Visit(newParser(new(commands), "").Model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok && !flag.Hidden && flag.Name != "help" && !known[flag.Name] {
			known[flag.Name] = true
			if name := regexp.MustCompile("--" + flag.Name + "[^a-z-]"); !name.MatchString(all) || settings.IsSetting(flag) && !name.MatchString(page) {
				t.Errorf("the docs lack --%s", flag.Name)
			}
		}
		return next(nil)
	})
	for _, match := range regexp.MustCompile("`--([a-z-]+)").FindAllStringSubmatch(page, -1) {
		if !known[match[1]] {
			t.Errorf("docs/operating/settings.md names --%s, which does not exist", match[1])
		}
	}
}

func TestDocsNameEveryEventAndAttribute(t *testing.T) {
	names := telemetry.Keys()
	for _, match := range regexp.MustCompile(`Event\w+ += "(.+)"`).FindAllStringSubmatch(readText(t, "telemetry/events.go"), -1) {
		names = append(names, match[1])
	}
	if len(names) < len(telemetry.Keys())+30 {
		t.Fatal("the events were not found")
	}
	records := readText(t, "docs/building/records.md")
	for _, name := range names {
		if !strings.Contains(records, "`"+name+"`") {
			t.Errorf("docs/building/records.md lacks %s", name)
		}
	}
	for _, key := range telemetry.Keys() {
		want := map[telemetry.Level]string{telemetry.Arguments: "` (A)", telemetry.Full: "` (F)"}[telemetry.Describe(attribute.Key(key)).Level]
		if !strings.Contains(records, "`"+key+want) {
			t.Errorf("docs/building/records.md does not give the level of %s", key)
		}
	}
}

func TestLinksBetweenDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	nested, _ := filepath.Glob("../../docs/*/*.md")
	for _, page := range append(append(pages, nested...), "../../README.md", "../../CHANGELOG.md") {
		content, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(string(content), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text, _ := os.ReadFile(target)
			heading := regexp.MustCompile(`(?im)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.Match(text) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
