package story

import (
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// Whatever a call holds, what is made of it is hunks of whole lines.
func FuzzHunks(f *testing.F) {
	f.Add(`{"command":"*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Add File: b\n+z\n*** End Patch"}`)
	f.Add(`{"structuredPatch":[{"oldStart":1,"oldLines":1,"newStart":1,"newLines":1,"lines":["-x","+y"]}]}`)
	f.Add(`{"metadata":{"diff":"--- a\n@@ -1 +1 @@\n-x\n+y"},"content":[{"text":"diff\n@@ -1 +1 @@\n-x"}]}`)
	f.Add(`{"edits":[{"file_path":"a","old_string":"x\n","new_string":"y"}]}`)
	f.Fuzz(func(t *testing.T, value string) {
		patched, _ := patchIn(value).hunks("a", "")
		for _, hunks := range []string{patched, reportedHunks(value), editHunks(value, "a", false), structuredHunks(skim.Member(value, "structuredPatch"))} {
			if hunks != "" && (!strings.HasPrefix(hunks, "@@") || !strings.HasSuffix(hunks, "\n")) {
				t.Errorf("%q gave %q", value, hunks)
			}
		}
		// As the new text of an edit, or of a file that a patch adds, all of it is shown.
		text := strings.ToValidUTF8(value, "?") + "!\n"
		added := "+" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n+") + "\n"
		patched, _ = patchIn(skim.Quote("*** Begin Patch\n*** Add File: a\n"+added+"*** End Patch")).hunks("a", "")
		for _, hunks := range []string{patched, editHunks(`{"old_string":"","new_string":`+skim.Quote(text)+"}", "a", true)} {
			if !strings.HasSuffix(hunks, added) {
				t.Errorf("%q is shown as %q", text, hunks)
			}
		}
	})
}
