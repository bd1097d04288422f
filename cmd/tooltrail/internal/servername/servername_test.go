package servername

import (
	"strings"
	"testing"
)

func TestDefaultServerName(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@1.2 /notes": "server-filesystem",
		"uvx --from git+https://example.test/x mcp-server-git":      "mcp-server-git",
		"node /srv/weather/dist/index.js":                           "weather",
		"python3.12 -m notes_server":                                "notes_server",
		"docker run -i -e TOKEN -v a:/b example/wiki-mcp:2":         "wiki-mcp",
		`cmd /c npx.cmd C:\servers\mail.js`:                         "mail",
		"./server --port 1":                                         "server",
		"node":                                                      "node",
	} {
		if got := FromCommand(strings.Fields(command)); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestAFlagsValueIsNeverACertainName(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y notes-mcp --token s3cret":                   "notes-mcp",
		"docker run --pull=always example/wiki-mcp":         "wiki-mcp",
		"docker run -u 1000 -i --rm example/wiki-mcp":       "wiki-mcp",
		"python3 -u notes.py --token s3cret":                "notes",
		"uvx --index-url https://s3cret@pypi.example notes": "",
		"npx -y --token s3cret notes-mcp":                   "",
		"docker run --platform linux/amd64 example/wiki":    "",
		"sh -c start": "",
	} {
		if got := Certain(strings.Fields(command)); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
