package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// As a parent, the test binary runs itself with the first line of $CHILDREN, and passes the event on.
// Its own arguments are only there to be seen.
func init() {
	if len(os.Args) < 2 || os.Args[1] != "as-parent" {
		return
	}
	line, rest, _ := strings.Cut(os.Getenv("CHILDREN"), "\n")
	child := exec.Command(os.Args[0], strings.Fields(line)...)
	child.Env, child.Stdin = append(os.Environ(), "CHILDREN="+rest), os.Stdin
	output, _ := child.CombinedOutput()
	fmt.Print(string(output))
	os.Exit(0)
}

func TestAGeminiWithNoUserIsNotToldToAsk(t *testing.T) {
	const asks, denies = `"decision":"ask"`, "nobody can be asked"
	for _, c := range []struct{ parent, env, want string }{
		{"/bin/gemini -p task", "", denies},
		{"lib/bundle/gemini.js --prompt=task", "", denies},
		{"/bin/gemini task", "", denies}, // its input is a pipe
		{"/bin/gemini --acp", "CI=true", asks},
		{"/bin/gemini -yi task", "", asks},
		{"/bin/another -p task", "", asks},
		{"/bin/another", "CI=true", denies},
	} {
		for name, children := range map[string]string{"directly": "hook", "through a shell": "as-parent --client gemini\nhook"} {
			t.Run(c.parent+" "+name, func(t *testing.T) {
				if runtime.GOOS == "darwin" && c.parent == "/bin/gemini task" {
					t.Skip("macOS does not tell of a pipe")
				}
				h := newHome(t, append(strings.Fields(c.env), "CHILDREN="+children)...)
				h.useStarterPolicy("")
				cmd := h.command()
				cmd.Args = append([]string{os.Args[0], "as-parent"}, strings.Fields(c.parent)...)
				cmd.Stdin = strings.NewReader(`{"session_id":"s1","hook_event_name":"BeforeTool"` + calling("run_shell_command", args{"command": "sudo ls"}) + "}")
				output, err := cmd.Output()
				must(t, err)
				h.endSession()
				contains(t, string(output), c.want)
			})
		}
	}
}
