package clients

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func loadWrapped(t *testing.T, path string) *File {
	t.Helper()
	f, err := Load(Location{Path: path}, Setup{Binary: binary})
	if err != nil {
		t.Fatal(err)
	}
	if changes, err := f.Wrap(); len(changes) == 0 {
		t.Fatal("nothing was wrapped:", err)
	}
	return f
}

func TestSaveKeepsLinkAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and modes")
	}
	original, want := sample(t, "editor.json"), sample(t, "editor.json.wrapped")
	t.Chdir(t.TempDir())
	write(t, "dotfiles/mcp.json", original)
	must(t, os.Chmod("dotfiles/mcp.json", 0o664))
	must(t, os.Symlink("dotfiles/mcp.json", "mcp.json"))
	backup, err := loadWrapped(t, "mcp.json").Save("backups", masker)
	if err != nil {
		t.Fatal(err)
	}
	if read(t, "dotfiles/mcp.json") != want || read(t, backup) != original {
		t.Error("the file or its backup has the wrong content")
	}
	for path, want := range map[string]string{"dotfiles/mcp.json": "-rw-rw-r--", backup: "-rw-------", "backups": "drwx------", "mcp.json": "L"} {
		if info, _ := os.Lstat(path); !strings.HasPrefix(info.Mode().String(), want) {
			t.Errorf("%s is %s", path, info.Mode())
		}
	}
}

var masker, _ = redact.New(redact.Config{})

func TestABackupHasNoSecretInClear(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"c.json": `{"mcpServers": {"a": {"command": "a", "args": ["--token", "kq7Zs3cretW1", "postgres://me:kq7Zs3cretW2@db/x"], "env": {"API_KEY": "kq7Zs3cretW3"}},
			"b": {"url": "https://b.test/mcp?api_key=kq7Zs3cretW4", "headers": {"Authorization": "Bearer kq7Zs3cretW5"}}}}`,
		"unnamed.json": "\ufeff" + `{"mcpServers": {"a": {"command": "a", "args": ["https://a.test/s/kq7Zs3cretW1x9Bv4Ln2/sse"], "env": {"VENDOR": "kq7Zs3cretW2", "MODE": "production"}},
			"b": {"url": "https://b.test/mcp?key=kq7Zs3cretW3x9Bv4Ln2", "headers": {"X-Vendor": "kq7Zs3cretW4"}}}}`,
		"unnamed.toml": "[mcp_servers.a]\ncommand = 'a'\nenv = {VENDOR = 'kq7Zs3cretW1'}\n[mcp_servers.b]\nurl = 'https://b.test/kq7Zs3cretW2x9Bv4Ln2/mcp'\n" +
			"[mcp_servers.b.http_headers]\nX-Vendor = 'kq7Zs3cretW3'\n",
		"c.toml": "[mcp_servers.a]\ncommand = 'a'\nargs = ['--password=kq7Zs3cretW1']\n[mcp_servers.a.env]\nGITHUB_TOKEN = 'kq7Zs3cretW2'\n",
	} {
		write(t, name, text)
		backup, err := loadWrapped(t, name).Save("backups", masker)
		must(t, err)
		count := strings.Count(text, "s3cret")
		if kept := read(t, backup); strings.Count(kept, "[REDACTED:") != count || strings.Contains(kept, "s3cret") || strings.Count(read(t, name), "s3cret") != count {
			t.Errorf("the backup is %s", kept)
		}
	}
}

func TestSaveGivesUp(t *testing.T) {
	original := sample(t, "codex.toml")
	for want, meanwhile := range map[string]func(){
		"changed meanwhile": func() { write(t, "c.toml", original+"# the client's\n") },
		"read-only":         func() { must(t, os.Chmod("c.toml", 0o400)) },
		"back up":           func() { write(t, "backups", "a file in the way") },
	} {
		t.Chdir(t.TempDir())
		write(t, "c.toml", original)
		f := loadWrapped(t, "c.toml")
		meanwhile()
		before := read(t, "c.toml")
		if _, err := f.Save("backups", masker); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if left, _ := filepath.Glob(".tooltrail-*"); read(t, "c.toml") != before || left != nil {
			t.Errorf("%s: the file changed, or %q is left", want, left)
		}
	}
}

// newHome makes an empty machine, and returns its home folder.
func newHome(t *testing.T) string {
	home := filepath.Join(t.TempDir(), "a [home]")
	for _, name := range []string{"XDG_CONFIG_HOME", "LOCALAPPDATA", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("APPDATA", home+"/AppData/Roaming")
	t.Chdir(t.TempDir())
	agents.SystemRoot = t.TempDir()
	t.Cleanup(func() { agents.SystemRoot = "" })
	return home
}

func TestFind(t *testing.T) {
	home := newHome(t)
	t.Setenv("CODEX_HOME", home+"/elsewhere")
	apps, _ := os.UserConfigDir()
	want := []Location{
		{"Claude Desktop", apps + "/Claude/claude_desktop_config.json"},
		{"Claude Desktop", home + "/AppData/Local/Packages/Claude_x1/LocalCache/Roaming/Claude/claude_desktop_config.json"},
		{"Claude Code", home + "/.claude.json"},
		{"Codex", home + "/elsewhere/config.toml"},
		{"Gemini CLI", home + "/.gemini/settings.json"},
		{"Copilot CLI", home + "/.copilot/mcp-config.json"},
		{"opencode", home + "/.config/opencode/opencode.jsonc"},
		{"Cursor", home + "/.cursor/mcp.json"},
		{"VS Code", apps + "/Code/User/profiles/1a/mcp.json"},
		{"VS Code", home + "/.vscode-server/data/User/mcp.json"},
		{"Windsurf", home + "/.codeium/windsurf/mcp_config.json"},
		{"Windsurf", home + "/.codeium/windsurf-next/mcp_config.json"},
		{"Zed", home + "/.config/zed/settings.json"},
	}
	if _, err := Find("zed"); err == nil || !strings.Contains(err.Error(), "Zed has no config file") {
		t.Error(err)
	}
	for i := range want {
		want[i].Path = filepath.Clean(want[i].Path)
		write(t, want[i].Path, "{}")
	}
	shared := filepath.Join(home, ".mcp.json")
	write(t, shared, "{}")

	if got, err := Find(); !slices.Equal(got, want) {
		t.Errorf("Find() = %v, %v", got, err)
	}
	if got, err := Find("Cursor", shared, want[7].Path); !slices.Equal(got, []Location{want[7], {"", shared}}) {
		t.Errorf("named: %v, %v", got, err)
	}
	if got := ProjectFiles(home, nil); !slices.Equal(got, []Location{{"Claude Code", shared}}) {
		t.Errorf("ProjectFiles = %v", got)
	}
	if _, err := Find("emacs"); err == nil || !strings.Contains(err.Error(), "claude-desktop, claude-code") {
		t.Error(err)
	}
}

func TestAFileOfAnUnknownFormatIsRefused(t *testing.T) {
	newHome(t)
	for _, c := range []struct {
		name, text string
		known      bool
	}{
		{"other.json", `{"tools": {"a": {"command": "x"}}}`, false}, {"other.json", `{"mcpServers": [{"command": "x"}]}`, false},
		{"other.json", `{"mcpServers": {}}`, true}, {".gemini/settings.json", `{"theme": "dark"}`, true},
	} {
		f, err := newFile(Location{Path: c.name}, c.text, Setup{})
		must(t, err)
		if err := f.CheckFormat(); (err == nil) != c.known {
			t.Errorf("%s with %s: %v", c.name, c.text, err)
		}
	}
}

func TestAnEntryKeepsItsStandingWithTheClient(t *testing.T) {
	const original = `{"mcpServers": {"a": {"command": "x", "args": ["y"]}, "b": {"command": "z"}, "c": {"url": "https://c.test/mcp"}}}`
	for _, c := range []struct{ config, list, text, wrapped string }{
		{".claude.json", "~/.claude/settings.json", `{"deniedMcpServers": [{"serverCommand": ["x", "y"]}]}`, "b c"},
		{".claude.json", "~/.claude/settings.json", `{"deniedMcpServers": [{"serverCommand": ["${NO_SUCH:-x}", "y"]}, {"serverUrl": "https://*.test/*"}]}`, "b"},
		{".claude.json", "~/.claude/settings.json", `{"deniedMcpServers": [{"serverName": "a"}], "allowedMcpServers": [{"serverName": "b"}]}`, "a b c"},
		{".claude.json", "/etc/claude-code/managed-settings.d/1.json", `{"allowedMcpServers": [{"serverCommand": ["x", "y"]}, {"serverName": "c"}]}`, "b"},
		{".mcp.json", ".claude/settings.local.json", `{"deniedMcpServers": [{"serverCommand": ["z"]}]}`, "a c"},
		{".mcp.json", "/etc/vscode/policy.json", `{"ChatDeniedMcpServers": "[{\"serverCommand\": [\"z\"]}]"}`, "a c"},
		{".mcp.json", "~/.vscode-server/data/User/settings.json", `{"chat.mcp.allowedServers": [{"serverCommand": ["z"]},]}`, "a c"},
		{"cursor.json", "~/.claude/settings.json", `{"deniedMcpServers": [{"serverCommand": ["x", "y"]}]}`, "a b c"},
	} {
		home, setup := newHome(t), Setup{Binary: binary, Remote: true}
		wrap := func(text string) *File {
			f, err := newFile(Location{Path: c.config}, text, setup)
			must(t, err)
			_, err = f.Wrap()
			must(t, err)
			return f
		}
		earlier := wrap(original).text()
		write(t, strings.NewReplacer("~", home, "/etc", agents.SystemRoot+"/etc").Replace(c.list), c.text)
		for _, text := range []string{original, earlier} {
			var wrapped []string
			for _, s := range wrap(text).Servers {
				if s.Audited {
					wrapped = append(wrapped, s.Name)
				} else if !strings.Contains(s.Obstacle, filepath.Base(c.list)) {
					t.Errorf("%s: %s is left because %q", c.text, s.Name, s.Obstacle)
				}
			}
			if strings.Join(wrapped, " ") != c.wrapped {
				t.Errorf("%s: of %s, %q are wrapped", c.text, text, wrapped)
			}
		}
	}
}

func TestProblems(t *testing.T) {
	self, _ := os.Executable()
	here, gone := quote(self), quote(filepath.Join(t.TempDir(), "tooltrail"))
	for entry, want := range map[string][]string{
		`"command": ` + here + `, "args": ["wrap", "--ignore-env", "--", ` + here + `]`:                     nil,
		`"command": ` + here + `, "args": ["wrap", "--ignore-env", "--", "${userHome}/x"]`:                  nil,
		`"command": ` + here + `, "args": ["wrap", "--ignore-env", "--", "no-such-program"]`:                {"no-such-program cannot be found"},
		`"command": ` + gone + `, "args": ["serve"]`:                                                        {"is gone"},
		`"command": "no-such-program -x"`:                                                                   {"not wrapped", "no-such-program cannot be found"},
		`"command": ` + here + `, "args": ["wrap", "--", ` + here + `]`:                                     {"can switch its recording off"},
		`"command": "./relative"`:                                                                           {"not wrapped"},
		`"command": "no-such-program", "enabled": false`:                                                    nil,
		`"url": "https://wiki.example"`:                                                                     nil,
		`"command": ` + quote(filepath.Base(self)) + `, "env": {"PATH": ` + quote(filepath.Dir(self)) + `}`: {"not wrapped"},
	} {
		f, err := newFile(Location{Path: "c.json"}, `{"servers": {"a": {`+entry+`}}}`, Setup{Binary: self})
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Servers[0].Problems(f.Path); !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("%s: %q", entry, got)
		}
	}
}
