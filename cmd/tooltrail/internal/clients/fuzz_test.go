package clients

import (
	"os"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// Whatever a settings file holds, hooks are refused, or added once and removed without a trace.
func FuzzHooks(f *testing.F) {
	for _, text := range []string{"", "{ /* soon */ }", `{"hooks":{},"version":1}`, "{\n  \"hooks\": {\n    \"PreToolUse\": [\n      {\"hooks\": [{\"command\": \"a\"}]}, // mine\n    ],\n  }\n}\n"} {
		for format := range 3 {
			f.Add(text, uint8(format))
		}
	}
	self, _ := os.Executable()
	f.Fuzz(func(t *testing.T, text string, format uint8) {
		c := hookClient(t, []string{"claude-code", "cursor", "copilot"}[format%3])
		if plain, err := newFile(Location{Path: "h.json"}, `{"note":`+skim.Quote(strings.ToValidUTF8(text, "?"))+"}", Setup{Binary: self}); err != nil {
			t.Fatalf("as a string, %q is refused: %v", text, err)
		} else if added, err := plain.AddHooks(c); added == nil {
			t.Fatalf("beside %q, no hooks were added: %v", text, err)
		}
		file, err := newFile(Location{Path: "h.json"}, text, Setup{Binary: self})
		if err != nil || strings.Contains(text, "tooltrail") {
			return
		}
		if _, err := file.AddHooks(c); err != nil {
			return
		}
		hooked := file.text()
		if again, _ := file.AddHooks(c); again != nil || c.format().eventsWithout(file.doc.hooks()) != nil {
			t.Fatalf("%q became:\n%s", text, hooked)
		}
		if _, err := file.RemoveHooks(); err != nil || file.text() != text {
			t.Fatalf("%q came back as %q (%v) from:\n%s", text, file.text(), err, hooked)
		}
	})
}
