package agents

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNoOtherPackageNamesAClient(t *testing.T) {
	files := 0
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		// The benchmark plays one client, and the tests in deploy run the real ones.
		if err == nil && entry.IsDir() && slices.Contains([]string{"agents", "trailbench", "e2e", "node_modules", ".git"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		var words scanner.Scanner
		words.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, text := words.Scan(); kind != token.EOF; _, kind, text = words.Scan() {
			for _, c := range All {
				isID := text == `"`+c.ID+`"` && c != &cursor // which is also a word for a place in a list
				if folder := "." + strings.TrimSuffix(c.ID, "-code") + "/"; kind == token.STRING && (isID || strings.Contains(text, folder)) {
					t.Errorf("%s names %s in %.80s", path, c.Title, text)
				}
			}
		}
		files++
		return err
	})
	if err != nil || files < 300 {
		t.Errorf("%d files were read: %v", files, err)
	}
}

func TestAnEventIsOnlyEverTakenForItsSenders(t *testing.T) {
	t.Setenv("COPILOT_PROJECT_DIR", "")
	t.Setenv("CLAUDE_CONFIG_DIR", "/home/dev/.work")
	const call = `"hook_event_name":"PreToolUse","session_id":"s1","tool_name":"Bash"`
	for members, want := range map[string]string{
		call + `,"transcript_path":"C:\\Users\\dev\\.claude\\projects\\C--shop\\s1.jsonl"`:               "claude-code",
		call + `,"transcript_path":"/home/dev/.work/projects/-shop/s1.jsonl"`:                            "claude-code",
		call + `,"transcript_path":"/srv/config/projects/-shop/s1.jsonl"`:                                "claude-code",
		call + `,"transcript_path":"/home/dev/.lookalike/projects/-shop/s1.jsonl"`:                       "unknown",
		call + `,"transcript_path":""`:                                                                   "unknown",
		call + `,"prompt_id":"p1","tool_use_id":"t1"`:                                                    "unknown",
		call + `,"timestamp":"2027-01-01T10:00:00Z","tool_use_id":"t1","transcript_path":"/tmp/t.jsonl"`: "unknown",
		call + `,"timestamp":"2027-01-01T10:00:00Z"`:                                                     "unknown",
		call + `,"turn_id":"1"`: "unknown",
		call + `,"timestamp":"2027-01-01T10:00:00Z","tool_use_id":"t1__vscode-17"`:                            "vscode",
		call + `,"timestamp":"2027-01-01T10:00:00Z","transcript_path":"/h/.copilot/session-state/s1/e.jsonl"`: "copilot",
		`"hookEventName":"PreToolUse","sessionId":"v","timestamp":"2027-01-01T10:00:00Z"`:                     "vscode",
		`"hookEventName":"pre_tool_use","sessionId":"g","timestamp":"2027-01-01T10:00:00Z"`:                   "unknown",
	} {
		if e := Parse([]byte("{"+members+"}"), "claude-code", ""); e.Client.ID != want || !e.Blocks() {
			t.Errorf("%s is taken for an event of %s, of kind %d", members, e.Client.ID, e.Kind)
		}
	}
}

func TestCursorsFoldersAreReadAsItWritesThemOnWindows(t *testing.T) {
	e := Parse([]byte("ï»¿?"+`{"cursor_version":"3","hook_event_name":"stop","cwd":"","workspace_roots":["/c:/shop","/d:/web"]}`), "cursor", "")
	if want := []string{filepath.FromSlash("C:/shop"), filepath.FromSlash("D:/web")}; e.Directory != want[0] || !slices.Equal(e.Roots, want) {
		t.Errorf("the folder is %s, of %q", e.Directory, e.Roots)
	}
}

func TestClaudeCodeIsNotToldToAskWhereItWouldDeny(t *testing.T) {
	for modeAndTool, want := range map[[2]string]bool{{"default", "Edit"}: false, {"dontAsk", "Bash"}: true, {"plan", "Edit"}: true, {"plan", "Bash"}: false} {
		members := `"transcript_path":"/h/.claude/projects/p/s1.jsonl","permission_mode":"` + modeAndTool[0] + `","tool_name":"` + modeAndTool[1] + `"`
		if e := Parse([]byte(claude("PreToolUse "+members)), "claude-code", ""); e.NoQuestion != want {
			t.Errorf("%s: %v", modeAndTool, e.NoQuestion)
		}
	}
}
