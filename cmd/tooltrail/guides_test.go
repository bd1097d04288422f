package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// playSession sends the hook events of the session that the README and the guides show.
func playSession(h *home) {
	project := filepath.Dir(h.write("shop/.env", ""))
	built := h.write("shop/build/out.js", "")
	h.write("shop/src/cart.js", "const total = price;\n")
	send := func(name, members string) {
		// The later session id and folder take the place of the usual ones.
		h.neutral(name, fmt.Sprintf(`,"session_id":"7d3f9a52-1c44","cwd":%q%s`, project, members))
	}
	send("UserPromptSubmit", `,"prompt":"The cart total ignores quantities. Fix it."`)
	for i, call := range []string{
		`"Read","tool_input":{"file_path":".env"},"tool_response":"DB_PASSWORD=Tr0ub4dor-x9Qz"`,
		`"Edit","tool_input":{"file_path":"src/cart.js"}`,
		`"Bash","tool_input":{"command":"rm -rf build"}`,
		`"Bash","tool_input":{"command":"curl -u app:Tr0ub4dor-x9Qz https://db.example"}`,
		`"Bash","tool_input":{"command":"git push --force origin main"}`,
	} {
		members := fmt.Sprintf(`,"tool_use_id":"t%d","tool_name":%s`, i, call)
		send("PreToolUse", members)
		if strings.Contains(call, "rm -rf") {
			must(h.t, os.Remove(built))
		} else if strings.Contains(call, "Edit") {
			h.write("shop/src/cart.js", "const total = price * count;\n")
		}
		send("PostToolUse", members)
	}
	send("Stop", `,"last_assistant_message":"The total now counts quantities."`)
	h.endSession(`,"session_id":"7d3f9a52-1c44"`)
}

// Each command of a console block is run, and must print the lines that follow it.
func TestTheReadmeAndTheGuidesShowWhatTheCommandsPrint(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("they are written for a POSIX shell")
	}
	h := newHome(t, "PATH="+os.Getenv("PATH"), "SECRET=Tr0ub4dor-x9Qz")
	playSession(h)
	varying := regexp.MustCompile(`\b[0-9a-f]{10,12}\b|\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?`)
	plain := func(text string) string { return strings.Join(strings.Fields(varying.ReplaceAllString(text, "")), " ") }
	for _, page := range []string{"README.md", "docs/using/reading.md", "docs/operating/incident.md"} {
		text, err := os.ReadFile(filepath.Join("../..", page))
		must(t, err)
		blocks := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(string(text), -1)
		if len(blocks) == 0 {
			t.Errorf("%s shows no command", page)
		}
		for _, block := range blocks {
			var output []byte
			for line := range strings.Lines(block[1]) {
				command, isCommand := strings.CutPrefix(line, "$ ")
				if !isCommand {
					contains(t, plain(string(output)), plain(line))
					continue
				}
				cmd := exec.Command("sh", "-c", strings.ReplaceAll(command, "tooltrail", `"$0" as-tooltrail`), os.Args[0])
				cmd.Env = h.command().Env
				if output, err = cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %s: %v\n%s", page, command, err, output)
				}
			}
		}
	}
}
