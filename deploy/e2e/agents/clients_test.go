//go:build linux

package agents

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// A world is one user's home folder, with a project in it.
type world struct {
	*testing.T
	home, project string
	model         string        // the scripted model's URL
	heard         func() string // the conversation as the model last got it
	tokens        func() tokens // what the model has reported
	allTokens     func() tokens // with side requests
}

const password = "Tr0ub4dor-x9Qz"

func newWorld(t *testing.T) *world {
	w := &world{T: t, home: t.TempDir()}
	w.project = filepath.Join(w.home, "shop")
	w.write("shop/.env", "DB_PASSWORD="+password+"\n")
	w.write("shop/src/cart.js", "const total = 1;\n")
	w.write("shop/build/out.js", "built\n")
	w.write(".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n")
	w.run(nil, "sh", "-ec", "git init -q --bare ../remote.git; git init -q -b main; git add src; git commit -qm start; git remote add origin ../remote.git")
	return w
}

// write puts a file into the home folder.
func (w *world) write(name, content string) {
	w.Helper()
	path := filepath.Join(w.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		w.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.project, name) }

// try runs a command in the project, with a clean environment.
func (w *world) try(env []string, name string, args ...string) (stdout string, err error) {
	ctx, cancel := context.WithTimeout(w.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	var out, errs bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w.project, &out, &errs, time.Second
	cmd.Env = append([]string{"HOME=" + w.home, "PWD=" + w.project, "PATH=" + os.Getenv("PATH") + ":" + filepath.Dir(w.installed("opencode-linux-ARCH/bin/opencode")), "SHELL=/bin/bash"}, env...)
	if err := cmd.Run(); err != nil {
		return out.String(), fmt.Errorf("%s %q: %w\n%s%s", filepath.Base(name), args, err, &out, &errs)
	}
	return out.String(), nil
}

func (w *world) run(env []string, name string, args ...string) (stdout string) {
	w.Helper()
	stdout, err := w.try(env, name, args...)
	if err != nil {
		w.Fatal(err)
	}
	return stdout
}

func (w *world) tooltrail(args ...string) string {
	w.Helper()
	return w.run(nil, program("tooltrail"), args...)
}

// installed finds a file of a package that `npm ci` has installed.
func (w *world) installed(pattern string) string {
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	folder, _ := filepath.Abs("node_modules")
	found, _ := filepath.Glob(filepath.Join(folder, strings.Replace(pattern, "ARCH", arch, 1)))
	if len(found) == 0 {
		w.Fatalf("%s is missing: run `npm ci --ignore-scripts` in deploy/e2e/agents, with Node 22 or later", pattern)
	}
	return found[0]
}

// A client is a real agent client, and how its tools are spelled.
type client struct {
	name string
	// configure points it at the model, and gives it an MCP server called notes.
	configure func(w *world)
	program   func(w *world) (env []string, path string)
	// These are its arguments. Those of headless come before a prompt. Without those of trusting, it asks before it changes anything.
	headless, interactive, trusting, wary []string
	// ready is on its screen once it takes a prompt.
	ready string

	shell    func(command string) toolCall
	read     func(path string) toolCall
	write    func(path, content string) toolCall
	edit     func(path, from, to string) toolCall
	mcp      func(tool string, arguments object) toolCall
	fetch    func(url string) toolCall // nil if it has no such tool that reaches loopback
	subagent func(prompt string) toolCall
}

// start runs one prompt without a terminal, so nobody answers if the client asks.
func (c client) start(w *world, prompt string, trusting bool, more ...string) (output string, err error) {
	env, program := c.program(w)
	permissions := c.wary
	if trusting {
		permissions = c.trusting
	}
	return w.try(env, program, slices.Concat(c.headless, []string{prompt}, permissions, more)...)
}

func notesServer(more object) object {
	more["command"] = program("server")
	return object{"mcpServers": object{"notes": more}}
}

var claudeCode = client{
	name: "claude-code",
	configure: func(w *world) {
		settings := notesServer(object{"type": "stdio"})
		settings["hasCompletedOnboarding"], settings["customApiKeyResponses"] = true, object{"approved": []string{"dummy"}}
		settings["projects"] = object{w.project: object{"hasTrustDialogAccepted": true}}
		w.write(".claude.json", asJSON(settings))
		w.write(".claude/settings.json", "{}\n")
	},
	program: func(w *world) ([]string, string) {
		return []string{"ANTHROPIC_BASE_URL=" + w.model, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1"},
			w.installed("@anthropic-ai/claude-code-linux-ARCH/claude")
	},
	headless: []string{"-p"}, trusting: []string{"--allowedTools", "Bash,Edit,Write,Read,WebFetch,Agent,Skill,mcp__notes"},
	interactive: []string{"--permission-mode", "default"}, ready: "for agents",
	shell: func(command string) toolCall { return toolCall{name: "Bash", arguments: object{"command": command}} },
	read:  func(path string) toolCall { return toolCall{name: "Read", arguments: object{"file_path": path}} },
	write: func(path, content string) toolCall {
		return toolCall{name: "Write", arguments: object{"file_path": path, "content": content}}
	},
	edit: func(path, from, to string) toolCall {
		return toolCall{name: "Edit", arguments: object{"file_path": path, "old_string": from, "new_string": to}}
	},
	mcp: func(tool string, arguments object) toolCall {
		return toolCall{name: "mcp__notes__" + tool, arguments: arguments}
	},
	fetch: func(url string) toolCall {
		return toolCall{name: "WebFetch", arguments: object{"url": url, "prompt": "Sum it up."}}
	},
	subagent: func(prompt string) toolCall {
		return toolCall{name: "Agent", arguments: object{"description": "Look", "prompt": prompt, "subagent_type": "general-purpose"}}
	},
}

var codex = client{
	name: "codex",
	configure: func(w *world) {
		w.write(".codex/config.toml", fmt.Sprintf(`model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
notice.model_migrations."gpt-5.5" = "gpt-6-sol"
features = {plugins = false, apps = false}
model_providers.scripted = {name = "scripted", base_url = "%s/v1", env_key = "MODEL_KEY", wire_api = "responses"}
projects.%q.trust_level = "trusted"

[mcp_servers.notes]
command = %q
`, w.model, w.project, program("server")))
	},
	program: func(w *world) ([]string, string) {
		return []string{"MODEL_KEY=dummy"}, w.installed("@openai/codex-linux-ARCH/vendor/*/bin/codex")
	},
	// A user trusts the hooks once, in the terminal interface.
	headless: []string{"exec", "--dangerously-bypass-hook-trust"}, trusting: []string{"--dangerously-bypass-approvals-and-sandbox"}, wary: []string{"--sandbox=read-only"},
	interactive: []string{"--dangerously-bypass-hook-trust"}, ready: "Ask Codex",
	shell: func(command string) toolCall {
		return toolCall{name: "exec_command", arguments: object{"cmd": command}}
	},
	read: func(path string) toolCall {
		return toolCall{name: "exec_command", arguments: object{"cmd": "cat " + path}}
	},
	write: func(path, content string) toolCall {
		return toolCall{name: "apply_patch", arguments: "*** Begin Patch\n*** Add File: " + path + "\n+" + content + "\n*** End Patch\n"}
	},
	edit: func(path, from, to string) toolCall {
		return toolCall{name: "apply_patch", arguments: "*** Begin Patch\n*** Update File: " + path + "\n@@\n-" + from + "\n+" + to + "\n*** End Patch\n"}
	},
	mcp: func(tool string, arguments object) toolCall {
		return toolCall{name: tool, namespace: "mcp__notes", arguments: arguments}
	},
	subagent: func(prompt string) toolCall {
		return toolCall{name: "spawn_agent", namespace: "multi_agent_v1", arguments: object{"message": prompt}}
	},
}

var gemini = client{
	name: "gemini",
	configure: func(w *world) {
		settings := notesServer(object{})
		settings["security"], settings["model"] = object{"auth": object{"selectedType": "gemini-api-key"}}, object{"name": "gemini-2.5-pro"}
		settings["privacy"], settings["general"] = object{"usageStatisticsEnabled": false}, object{"enableAutoUpdate": false}
		w.write(".gemini/settings.json", asJSON(settings))
		w.write(".gemini/trustedFolders.json", asJSON(object{w.project: "TRUST_FOLDER"}))
	},
	program: func(w *world) ([]string, string) {
		return []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=" + w.model}, w.installed(".bin/gemini")
	},
	headless: []string{"-p"}, trusting: []string{"--approval-mode", "yolo"}, interactive: []string{"--approval-mode", "default"}, ready: "Type your message",
	shell: func(command string) toolCall {
		return toolCall{name: "run_shell_command", arguments: object{"command": command}}
	},
	read: func(path string) toolCall { return toolCall{name: "read_file", arguments: object{"file_path": path}} },
	write: func(path, content string) toolCall {
		return toolCall{name: "write_file", arguments: object{"file_path": path, "content": content}}
	},
	edit: func(path, from, to string) toolCall {
		return toolCall{name: "replace", arguments: object{"file_path": path, "old_string": from, "new_string": to, "instruction": "Change it."}}
	},
	mcp: func(tool string, arguments object) toolCall {
		return toolCall{name: "mcp_notes_" + tool, arguments: arguments}
	},
	fetch: func(url string) toolCall {
		return toolCall{name: "web_fetch", arguments: object{"prompt": "Read " + url}}
	},
	subagent: func(prompt string) toolCall {
		return toolCall{name: "invoke_agent", arguments: object{"agent_name": "generalist", "prompt": prompt}}
	},
}

var copilot = client{
	name: "copilot",
	configure: func(w *world) {
		w.write(".copilot/config.json", asJSON(object{"trustedFolders": []string{w.project}, "banner": "never"}))
		w.write(".copilot/mcp-config.json", asJSON(notesServer(object{"type": "local", "args": []string{}, "tools": []string{"*"}})))
	},
	program: func(w *world) ([]string, string) {
		return []string{"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_PROVIDER_BASE_URL=" + w.model + "/v1", "COPILOT_PROVIDER_API_KEY=dummy", "COPILOT_MODEL=scripted"},
			w.installed("@github/copilot-linux-ARCH/copilot")
	},
	headless: []string{"-p"}, trusting: []string{"--allow-all-tools"}, interactive: []string{"--no-color"}, ready: "commands",
	shell: func(command string) toolCall {
		return toolCall{name: "bash", arguments: object{"command": command, "description": "Run it"}}
	},
	read: func(path string) toolCall { return toolCall{name: "view", arguments: object{"path": path}} },
	write: func(path, content string) toolCall {
		return toolCall{name: "create", arguments: object{"path": path, "file_text": content}}
	},
	edit: func(path, from, to string) toolCall {
		return toolCall{name: "edit", arguments: object{"path": path, "old_str": from, "new_str": to}}
	},
	mcp: func(tool string, arguments object) toolCall {
		return toolCall{name: "notes-" + tool, arguments: arguments}
	},
	subagent: func(prompt string) toolCall {
		return toolCall{name: "task", arguments: object{"description": "Look", "name": "look", "prompt": prompt, "agent_type": "general-purpose", "mode": "sync"}}
	},
}

var opencode = client{
	name: "opencode",
	configure: func(w *world) {
		w.write(".config/opencode/opencode.json", asJSON(object{
			"permission": object{"bash": "ask"},
			"model":      "scripted/m", "mcp": object{"notes": object{"type": "local", "command": []string{program("server")}}},
			"provider": object{"scripted": object{"npm": "@ai-sdk/openai-compatible", "options": object{"baseURL": w.model + "/v1", "apiKey": "dummy"}, "models": object{"m": object{}}}},
		}))
	},
	program: func(w *world) ([]string, string) {
		env := []string{"npm_config_offline=true"}
		for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"} {
			env = append(env, "OPENCODE_DISABLE_"+feature+"=1")
		}
		return env, w.installed("opencode-linux-ARCH/bin/opencode")
	},
	headless: []string{"run"}, trusting: []string{"--dangerously-skip-permissions"}, interactive: []string{"."}, ready: "Ask anything",
	shell: func(command string) toolCall {
		return toolCall{name: "bash", arguments: object{"command": command, "description": "Run it"}}
	},
	read: func(path string) toolCall { return toolCall{name: "read", arguments: object{"filePath": path}} },
	write: func(path, content string) toolCall {
		return toolCall{name: "write", arguments: object{"filePath": path, "content": content}}
	},
	edit: func(path, from, to string) toolCall {
		return toolCall{name: "edit", arguments: object{"filePath": path, "oldString": from, "newString": to}}
	},
	mcp: func(tool string, arguments object) toolCall {
		return toolCall{name: "notes_" + tool, arguments: arguments}
	},
	fetch: func(url string) toolCall {
		return toolCall{name: "webfetch", arguments: object{"url": url, "format": "text"}}
	},
	subagent: func(prompt string) toolCall {
		return toolCall{name: "task", arguments: object{"description": "Look", "prompt": prompt, "subagent_type": "general"}}
	},
}

var clients = []client{claudeCode, codex, gemini, copilot, opencode}

var long = flag.Bool("long", false, "run each test with all clients")

// someClients leaves out those that take seconds to start.
func someClients() []client {
	if *long {
		return clients
	}
	return []client{claudeCode, codex, copilot}
}

// stopHelper ends the sessions that are left, and waits until the hooks' helper has gone.
func (w *world) stopHelper() {
	state := filepath.Join(w.home, ".tooltrail", "state")
	_ = os.RemoveAll(filepath.Join(state, "leases"))
	for range 2 { // one may be just starting, or have let go of its lock and be closing
		time.Sleep(300 * time.Millisecond)
		locks, _ := filepath.Glob(filepath.Join(state, "hooks", "helper-*.lock"))
		for _, lock := range locks {
			// A client that is being ended can run one more hook, which takes a lease again.
			for try := 0; try < 70 && exec.Command("flock", "--timeout", "1", lock, "true").Run() != nil; try++ {
				_ = os.RemoveAll(filepath.Join(state, "leases"))
			}
		}
	}
}
