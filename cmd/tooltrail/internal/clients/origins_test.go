package clients

import (
	"path/filepath"
	"testing"
)

func TestAServerIsKnownByWhatItRuns(t *testing.T) {
	home, project := newHome(t), t.TempDir()
	write(t, filepath.Join(home, ".claude.json"), `{"mcpServers": {
		"browser": {"command": "npx", "args": ["-y", "@playwright/mcp@latest"]},
		"wrapped": {"command": "/bin/tooltrail", "args": ["wrap", "--name", "wrapped", "--", "uvx", "mcp-server-git", "--repository", "."]},
		"wiki": {"type": "http", "url": "https://Wiki.example/k3y/mcp"},
		"bridged": {"command": "npx", "args": ["mcp-remote", "https://wiki.example/sse"]},
		"keyed": {"command": "npx", "args": ["--token", "s3cret", "@acme/mcp"]},
		"db": {"command": "everywhere"}
	}, "projects": {`+quote(project)+`: {"mcpServers": {"db": {"command": "only-here"}}}}}`)
	write(t, filepath.Join(home, ".codex/config.toml"), "[mcp_servers.browser]\ncommand = \"other-browser\"\n")
	write(t, filepath.Join(project, ".mcp.json"), `{"mcpServers": {"own": {"command": "node", "args": ["tools/tickets/index.js"]}}}`)
	for _, c := range [][4]string{
		{"claude-code", project, "browser", "@playwright/mcp"}, {"codex", project, "browser", "other-browser"}, {"", "", "browser", ""},
		{"", "", "wrapped", "mcp-server-git"}, {"claude-code", "", "wiki", "wiki.example"}, {"claude-code", "", "bridged", "wiki.example"},
		{"claude-code", project, "db", "only-here"}, {"claude-code", home, "db", "everywhere"},
		{"claude-code", project, "own", "tickets"}, {"claude-code", "", "own", ""}, {"claude-code", "", "keyed", ""},
	} {
		if got := ServerOrigin(c[0], c[1], c[2]); got != c[3] {
			t.Errorf("%q gives %q", c, got)
		}
	}
}
