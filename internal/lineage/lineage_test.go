package lineage

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAProcessIsGoneOnceItHasEnded(t *testing.T) {
	if os.Getenv("LINEAGE_CHILD") != "" {
		fmt.Println(Ancestors()[0])
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	child := exec.Command(os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "LINEAGE_CHILD=1")
	_, _ = child.StdinPipe()
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	own, _ := look(os.Getpid())
	s, err := look(child.Process.Pid)
	if Process(strings.TrimSpace(line)) != name(os.Getpid(), own) || s.parent != os.Getpid() || err != nil {
		t.Errorf("the child names %q as its parent, and is %+v (%v)", line, s, err)
	}
	running, earlier := name(child.Process.Pid, s), name(child.Process.Pid, status{started: s.started - 1})
	if running.Gone() || !earlier.Gone() {
		t.Error("it runs, and an earlier process with its id does not")
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if !running.Gone() || (running + "elsewhere").Gone() || Process("").Gone() {
		t.Error("it is gone, and of other places nothing is known")
	}
	host, _ := os.Hostname()
	if Process(strings.TrimSuffix(string(running), "@"+host)+"@another").Gone() || !strings.HasSuffix(string(running), host) {
		t.Errorf("%s would count as gone on another machine", running)
	}
}
