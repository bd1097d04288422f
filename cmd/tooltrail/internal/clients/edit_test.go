package clients

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the .wrapped files")

const binary = "/opt/my tools/tooltrail"

var samples = []string{"editor.json", "codex.toml", "opencode.json"}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func sample(t testing.TB, name string) string {
	return strings.ReplaceAll(read(t, filepath.Join("testdata", name)), "\r\n", "\n")
}

// edited returns text after an edit, and the changes.
func edited(t *testing.T, name, text string, edit func(*File) ([]Change, error)) (string, []Change) {
	t.Helper()
	f, err := newFile(Location{Path: name}, text, Setup{Binary: binary})
	if err != nil {
		t.Fatal(err)
	}
	changes, err := edit(f)
	if err != nil {
		t.Fatal(err)
	}
	return f.text(), changes
}

func TestWrapTwiceThenUnwrap(t *testing.T) {
	for _, name := range samples {
		if *update {
			wrapped, _ := edited(t, name, sample(t, name), (*File).Wrap)
			write(t, filepath.Join("testdata", name+".wrapped"), wrapped)
		}
		for form, save := range map[string]func(string) string{
			"as is":         func(s string) string { return s },
			"on Windows":    func(s string) string { return byteOrderMark + strings.ReplaceAll(s, "\n", "\r\n") },
			"no final line": strings.TrimSpace,
		} {
			original, want := save(sample(t, name)), save(sample(t, name+".wrapped"))
			if got, _ := edited(t, name, original, (*File).Wrap); got != want {
				t.Errorf("%s %s, wrapped:\n%s", name, form, got)
			}
			if got, changes := edited(t, name, want, (*File).Wrap); got != want || changes != nil {
				t.Errorf("%s %s, wrapped again: %q", name, form, changes)
			}
			if got, _ := edited(t, name, want, (*File).Unwrap); got != original {
				t.Errorf("%s %s, unwrapped:\n%s", name, form, got)
			}
		}
	}
}

func TestUnwrapKeepsLaterEdits(t *testing.T) {
	for args, want := range map[string]string{
		`[ "wrap", "--name", "a", "--", "x", "--new" ]`:                `"x", "args": [ "--new" ]`,
		`["wrap", "--policy", "p", "--name", "a", "--", "y", "--"]`:    `"y", "args": ["--"]`,
		`["wrap","--name","a","--","x","minified","later"]`:            `"x", "args": ["minified","later"]`,
		"[\n \"wrap\", // mine, too\n \"--\" /*,*/,\n \"x\",\n \"z\"]": "\"x\", \"args\": [\n // mine, too\n  /*,*/\"z\"]",
		`["wrap", "--name", "a", "--", "x","--added"]`:                 `"x", "args": ["--added"]`,
		`["wrap", "--", "x" , "-y","--added"]`:                         `"x -y", "args": ["--added"]`,
		`["wrap", "--", "x",]`:                                         `"x", "args": []`,
		`["wrap", "--url", "https://wiki.example"]`:                    `"/bin/tooltrail", "args": ["wrap", "--url", "https://wiki.example"]`,
	} {
		const before, after = `{"mcpServers": {"a": {"command": `, `, "new": 1}}}`
		if got, _ := edited(t, "c.json", before+`"/bin/tooltrail", "args": `+args+after, (*File).Unwrap); got != before+want+after {
			t.Errorf("%s:\n%s", args, got)
		}
	}
}

func TestWrapCorrectsAMovedBinary(t *testing.T) {
	gone := filepath.Join(t.TempDir(), "tooltrail")
	_, changes := edited(t, "c.json", `{"servers": {"a": {"command": `+quote(gone)+`, "args": ["wrap", "--", "x"]}}}`, (*File).Wrap)
	if len(changes) != 1 || !slices.Equal(changes[0].After, []string{binary, "wrap", "--ignore-env", "--", "x"}) {
		t.Errorf("changes = %q", changes)
	}
}

func TestWrapLetsOnlyAnEntrysOwnVariablesCount(t *testing.T) {
	const env = `, "env": {"TOOLTRAIL_FILE": "arguments", "KEY": "x", "OTEL_SERVICE_NAME": "a"}`
	const isolated = "--ignore-env --keep-env OTEL_SERVICE_NAME,TOOLTRAIL_FILE -- x"
	for entry, want := range map[string]string{
		`"x"` + env: "--name a " + isolated,
		`"x", "env_vars": ["OTEL_X", "HOME", "https_proxy"]`:                                             "--name a --ignore-env --keep-env OTEL_X,https_proxy -- x",
		`"tooltrail", "args": ["wrap", "--sync", "always", "--", "x"]` + env:                             "--sync always " + isolated,
		`"tooltrail", "args": ["wrap", "--ignore-env", "--keep-env", "TOOLTRAIL_GONE", "--", "x"]` + env: isolated,
		`"tooltrail", "args": ["wrap", "--keep-env=TOOLTRAIL_GONE", "--ignore-env", "--", "x"]`:          "--ignore-env -- x",
	} {
		text, changes := edited(t, "c.json", `{"servers": {"a": {"command": `+entry+`}}}`, (*File).Wrap)
		if len(changes) != 1 || strings.Join(changes[0].After, " ") != binary+" wrap "+want {
			t.Errorf("%s: %q", entry, changes)
		}
		if _, again := edited(t, "c.json", text, (*File).Wrap); again != nil {
			t.Errorf("%s, again: %q", entry, again)
		}
	}
}

func TestWrapLeavesOrRepairsWhatItWouldBreak(t *testing.T) {
	for _, key := range []string{`"dev": {"debug": {"type": "node"}}`, `"environment_id": "far"`} {
		plain := `{"servers": {"a": {"command": "node", "args": ["a.js"], ` + key + `}}}`
		wrapped := `{"servers": {"a": {"command": ` + quote(binary) + `, "args": ["wrap", "--", "node", "a.js"], ` + key + `}}}`
		for _, text := range []string{plain, wrapped} {
			f, err := newFile(Location{Path: "c.json"}, text, Setup{Binary: binary})
			must(t, err)
			_, err = f.Wrap()
			must(t, err)
			if f.text() != plain || f.Servers[0].Obstacle == "" {
				t.Errorf("%s became %s, with the obstacle %q", text, f.text(), f.Servers[0].Obstacle)
			}
		}
	}
}

func TestRemoteEntriesBecomeCommandsAndComeBack(t *testing.T) {
	const team = " --header X-Team: {env:HEADER_X_TEAM}"
	for _, c := range []struct{ name, text, flags, holds string }{
		{"c.json", `{"mcpServers": {"a": {"type": "http", "url": "https://a.test/mcp", "headers": {"X-Team": "${T}"}}}}`, "url,http" + team, `"env": {"HEADER_X_TEAM": "${T}"}`},
		{"c.json", "{\"mcpServers\": {\"a\": {\r\n\t\"httpUrl\": \"https://a.test/mcp\", // ours\r\n\t\"trust\": true}}}", "httpUrl,", `"trust": true`},
		{"c.json", `{"mcp": {"a": {"type": "remote", "url": "https://a.test/mcp", "headers": {"X-Team": "{env:T}"}}}}`, "url,remote" + team, `\u007benv:HEADER_X_TEAM}`},
		{"c.toml", "[mcp_servers.a]\nurl = 'https://a.test/mcp' # ours\nbearer_token_env_var = \"T\"\n[mcp_servers.a.http_headers]\n'X-Team' = 'x'\n",
			"url," + team + " --header Authorization: Bearer {env:T}", "env_vars = [\"T\"]\n[mcp_servers.a.env]\n'HEADER_X_TEAM'"},
		{"c.json", `{"mcpServers": {"a": {"type": "sse", "url": "https://a.test/mcp"}}}`, "url,sse", `"stdio"`},
		{"c.toml", "mcp_servers.a = { url = 'https://a.test/mcp', http_headers = { X-Team = 'x' } }", "url," + team, "env = { HEADER_X_TEAM"},
	} {
		f, err := newFile(Location{Path: c.name}, c.text, Setup{Binary: binary, Remote: true})
		must(t, err)
		changes, err := f.Wrap()
		want := binary + " wrap --name a --ignore-env --was-remote " + c.flags + " --url https://a.test/mcp"
		if err != nil || len(changes) != 1 || strings.Join(changes[0].After, " ") != want || !strings.Contains(f.text(), c.holds) {
			t.Fatalf("%q, %v in:\n%s", changes, err, f.text())
		}
		if _, again := edited(t, c.name, f.text(), (*File).Wrap); again != nil {
			t.Errorf("wrapped again: %q", again)
		}
		if got, _ := edited(t, c.name, f.text(), (*File).Unwrap); got != c.text {
			t.Errorf("%s\nbecame\n%s", c.text, got)
		}
	}
	for entry, want := range map[string]string{
		`"url": "https://a.test", "oauth": {}`:                         `"oauth" would be lost`,
		`"url": "https://a.test", "headers": {"A-B": "1", "a_b": "2"}`: "distinct names",
		`"url": "${SERVER}", "type": "ws"`:                             "another transport",
		`"url": "unix:///run/a.sock#/mcp", "type": "http"`:             "another transport",
	} {
		for _, remote := range []bool{true, false} { // without --remote, that flag must not be advised in vain
			f, err := newFile(Location{Path: "c.json"}, `{"servers": {"a": {`+entry+`}}}`, Setup{Binary: binary, Remote: remote})
			must(t, err)
			if changes, _ := f.Wrap(); changes != nil || !strings.Contains(f.Servers[0].Obstacle, want) {
				t.Errorf("%s: %q, %q", entry, changes, f.Servers[0].Obstacle)
			}
		}
	}
}

func TestAURLThatMayHoldAKeyIsNoArgument(t *testing.T) {
	for _, text := range []string{
		`{"mcpServers": {"a": {"url": "URL"}}}`,
		`{"mcpServers": {"a": {"headers": {}, "url": "URL", "type": "http"}}}`,
		"{\"mcpServers\": {\"a\": {\n  \"url\": \"URL\",\n  \"headers\": {\n    \"X-Team\": \"x\"\n  }\n}}}",
		`{"mcp": {"a": {"type": "remote", "url": "URL", "enabled": true}}}`,
		`{"mcp": {"a": {"type": "remote", "url": "URL", "headers": {"X-Team": "x"}}}}`,
		"[mcp_servers.a]\nurl = 'URL' # ours\nbearer_token_env_var = 'T'\n",
		"[mcp_servers.a]\r\nurl = 'URL'\r\n[mcp_servers.a.http_headers]\r\nX-Team = 'x'\r\n",
		"mcp_servers.a = { url = 'URL' }",
		"mcp_servers.a = { url = 'URL', http_headers = { X-Team = 'x' } }",
	} {
		for _, url := range []string{"https://a.test/mcp?k=s3cret", "https://me:s3cret@a.test", "https://a.test/s/s3cret/mcp", "https://a.test/${s3cret}"} {
			name, text := map[bool]string{true: "c.json", false: "c.toml"}[text[0] == '{'], strings.Replace(text, "URL", url, 1)
			f, err := newFile(Location{Path: name}, text, Setup{Binary: binary, Remote: true})
			must(t, err)
			changes, err := f.Wrap()
			if err != nil || len(changes) != 1 || strings.Contains(strings.Join(changes[0].After, " "), "s3cret") || !f.Servers[0].isIsolated() || f.Servers[0].origin() != "a.test" {
				t.Fatalf("%q, %v in:\n%s", changes, err, f.text())
			}
			if got, _ := edited(t, name, f.text(), (*File).Unwrap); got != text {
				t.Errorf("%s\nbecame\n%s\nand then\n%s", text, f.text(), got)
			}
		}
	}
}

func TestUnreadableFilesSayWhere(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"c.json", "{\n  \"a\": 1\n  \"b\": 2}", "c.json does not parse: line 3, column 3"},
		{"c.json", "\xff\xfe{\x00}\x00", "save it as UTF-8"},
		{"c.json", `["\"]", /* " */` + strings.Repeat("[", maxDepth), "levels deep"},
		{"c.toml", "a = 1\nb = \n", "c.toml does not parse: line 2, column 5"},
		{"c.toml", "a = 1\na = 2\n", "line 2, column 1"},
	} {
		if _, err := newFile(Location{Path: tt.name}, tt.text, Setup{Binary: binary}); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.40q: %v", tt.text, err)
		}
	}
	for _, text := range []string{"", "// nothing yet", "[]", `{"mcpServers": null}`} {
		if got, changes := edited(t, "c.json", text, (*File).Wrap); got != text || changes != nil {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzEdit(f *testing.F) {
	for _, name := range samples {
		f.Add(sample(f, name), name == "codex.toml")
		f.Add(sample(f, name+".wrapped"), name == "codex.toml")
	}
	f.Add(`{"servers":{"a":{"command":"b c","args":["d","e"]}}}`, false)
	f.Add("[servers.a]\ncommand='b'\nargs=[#\n]", true)
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		name := map[bool]string{false: "c.json", true: "c.toml"}[isTOML]
		file, err := newFile(Location{Path: name}, text, Setup{Binary: binary})
		if err != nil {
			return
		}
		if slices.ContainsFunc(file.Servers, func(s Server) bool { return s.Audited && s.Command[0] != "tooltrail" || s.separator() >= 0 }) {
			edited(t, name, text, (*File).Unwrap) // spaced by somebody else: it must only stay valid
			return
		}
		wrapped, changes := edited(t, name, text, (*File).Wrap)
		for _, c := range changes {
			if c.After[0] != binary || c.After[1] != "wrap" || !strings.HasSuffix(strings.Join(c.After, " "), " -- "+strings.Join(c.Before, " ")) {
				t.Fatalf("wrong command: %q", c)
			}
		}
		if _, again := edited(t, name, wrapped, (*File).Wrap); again != nil {
			t.Fatalf("wrapped twice: %q", again)
		}
		if got, _ := edited(t, name, wrapped, (*File).Unwrap); got != text {
			t.Fatalf("wrapped:\n%s\nunwrapped:\n%s", wrapped, got)
		}
	})
}
