//go:build linux

package agents

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const describeFiles = "find . -path ./.git -prune -o -printf '%p %m %l\\n' -type f -exec cksum {} + | grep -v '/\\.[a-z]*/' | sort"

func TestOneCommandUndoesWhatAClientsShellDestroyed(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			remove := "rm -rf data"
			if c.name == "codex" {
				remove = "rm -r data" // it never runs rm -f
			}
			w := setUp(t, c, func(*world) map[string]script {
				return map[string]script{"Clean up": {{c.shell(remove)}, {c.shell("sh edit.sh")}}}
			})
			w.write("shop/.gitignore", "data\n")
			w.write("shop/data/deep/dev.sqlite", "\x00rows")
			w.write("shop/edit.sh", "sed -i s/1/2/ src/cart.js; echo new > src/new.js")
			before := w.run(nil, "sh", "-c", describeFiles)
			if _, err := c.start(w, "Clean up", true); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(w.path("data")); err == nil || !strings.Contains(w.tooltrail("diff", "last", "--net"), "+const total = 2;") {
				t.Fatalf("the client has not done its damage:\n%s", w.tooltrail("show", "last"))
			}
			w.tooltrail("restore", "last", "--yes")
			if after := w.run(nil, "sh", "-c", describeFiles); after != before || !strings.Contains(after, "dev.sqlite") {
				t.Errorf("there was\n%s\nand there is\n%s", before, after)
			}
		})
	}
}

func TestAnEditWhileClaudeCodeAsksIsNotUndone(t *testing.T) {
	w := setUp(t, claudeCode, func(*world) map[string]script {
		return map[string]script{"Run the script": {{claudeCode.shell("sh edit.sh")}}}
	})
	w.write("shop/edit.sh", "echo agent >> src/cart.js")
	term := w.open(claudeCode, claudeCode.wary...)
	term.enter("Run the script")
	term.await("Do you want to proceed?")
	w.write("shop/src/cart.js", "mine\n")
	time.Sleep(3 * time.Second) // a person reads the question
	term.press("Enter")
	term.await(lastWord)
	w.tooltrail("restore", "last", "--yes")
	if text, _ := os.ReadFile(w.path("src/cart.js")); string(text) != "mine\n" {
		t.Errorf("the file has %q after\n%s%s", text, w.tooltrail("diff", "last"), w.tooltrail("log", "--event", "*"))
	}
}

// Nothing tells of the end of either, so their processes have to.
func TestAKilledClientAndAnEndedJobMakeNoChangeUnsure(t *testing.T) {
	w := setUp(t, claudeCode, func(*world) map[string]script {
		return map[string]script{
			"Hang":        {{claudeCode.shell("touch begun; sleep 20")}},
			"Run the job": {{claudeCode.shell("sh -c 'sleep 0.5' > /dev/null &\necho started")}, {claudeCode.shell("sleep 2")}, {claudeCode.shell("sh edit.sh")}},
		}
	})
	w.write("shop/edit.sh", "echo agent >> src/cart.js")
	term := w.open(claudeCode, "--allowedTools", "Bash")
	term.enter("Hang")
	w.eventually(func() bool { _, err := os.Stat(w.path("begun")); return err == nil }, term.screen)
	client, err := strconv.Atoi(strings.TrimSpace(w.run(nil, "tmux", "-S", term.socket, "display-message", "-p", "#{pane_pid}")))
	if err != nil || syscall.Kill(client, syscall.SIGKILL) != nil {
		t.Fatalf("the client %d was not killed: %v", client, err)
	}
	if _, err := claudeCode.start(w, "Run the job", true); err != nil {
		t.Fatal(err)
	}
	if told := w.tooltrail("show", "last"); !strings.Contains(told, "sh edit.sh  → changed while it ran: src/cart.js") {
		t.Errorf("the story is %s%s%s", told, w.tooltrail("diff", "last"), w.tooltrail("log"))
	}
}
