//go:build linux

package agents

import (
	"os"
	"strings"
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
		t.Errorf("the file has %q", text)
	}
}
