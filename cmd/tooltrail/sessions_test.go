package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASessionOfHooksIsListedToldAndDiffed(t *testing.T) {
	h := newHome(t)
	project := filepath.Join(h.path, "shop")
	must(t, os.MkdirAll(filepath.Join(project, "src"), 0o700))
	cart := filepath.Join(project, "src", "cart.js")
	hook := func(event, members string) {
		t.Helper()
		cmd := h.command("hook", "--client", "claude-code")
		cmd.Stdin = strings.NewReader(`{"hook_event_name":"` + event + `","session_id":"run-7","transcript_path":"/.claude/projects/p/run-7.jsonl","cwd":"` + filepath.ToSlash(project) + `"` + members + `}`)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	const write = `,"tool_name":"Write","tool_use_id":"1","tool_input":{"file_path":"src/cart.js","content":"total()\u001b[2J\n"}`
	hook("UserPromptSubmit", `,"prompt":"Write the cart"`)
	hook("PreToolUse", write)
	must(t, os.WriteFile(cart, []byte("total()\x1b[2J\n"), 0o600))
	hook("PostToolUse", write+`,"tool_response":{"type":"create"}`)

	var followed lockedBuffer
	follower := h.command("show", "-f", "run")
	follower.Stdout = &followed
	must(t, follower.Start())
	defer func() { _ = follower.Process.Kill(); _ = follower.Wait() }()
	eventually(t, "the steps so far", func() bool { return strings.Contains(followed.String(), "cart.js") })
	const read = `,"tool_name":"Bash","tool_use_id":"2","tool_input":{"command":"cat .env"}`
	hook("PreToolUse", read)
	hook("PostToolUse", read+`,"tool_response":{"stdout":""}`)
	hook("Stop", `,"last_assistant_message":"All done"`)
	hook("SessionEnd", "")
	eventually(t, "the later steps", func() bool { return strings.Contains(followed.String(), "All done") })

	for _, told := range []string{followed.String(), h.run("show", "run-7")} {
		contains(t, told, "Write the cart", "cat .env", "! Read a file of credentials")
	}
	contains(t, h.run("sessions", "--json"), `"gen_ai.conversation.id":"run-7"`, `"prompt":"Write the cart"`, `"calls":2`, `"files_changed":1`, `"findings":1`)
	contains(t, h.run("diff", "run"), "--- /dev/null\n+++ b/src/cart.js\n@@ -0,0 +1 @@\n+total()\\x1b[2J\n")
	for _, path := range []string{"./src/cart.js", cart, "./src", "cart.js"} {
		log := h.command("log", "--path", path)
		log.Dir = project
		listed, err := log.Output()
		must(t, err)
		contains(t, string(listed), "Write")
		lacks(t, string(listed), "Bash")
	}
}
