//go:build unix

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// watchdogScript keeps the last list of process groups that it was sent, and
// ends them when its input ends, which it does when this process dies.
const watchdogScript = `while read -r line; do groups=$line; done
[ -z "$groups" ] || { kill -s TERM -- $groups; kill -s CONT -- $groups; sleep 2; kill -s KILL -- $groups; }`

// watchdog is one shell that ends all trees if this process is killed. The
// kernel's parent-death signal would reach only a launcher, not the server behind it.
var watchdog watchdogProcess

type watchdogProcess struct {
	once   sync.Once
	mu     sync.Mutex
	input  *os.File // nil without a shell, as in a container, whose exit ends all its processes anyway
	groups map[int]bool
}

func (w *watchdogProcess) start() {
	w.once.Do(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.groups = map[int]bool{}
		read, write, err := os.Pipe()
		if err != nil {
			return
		}
		defer read.Close()
		cmd := exec.Command("/bin/sh", "-c", watchdogScript, "tooltrail-watchdog")
		cmd.Stdin, cmd.Dir, cmd.Env = read, "/", []string{"PATH=/usr/bin:/bin"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a kill aimed at our group
		if cmd.Start() != nil {
			_ = write.Close()
			return
		}
		w.input = write
	})
}

func (w *watchdogProcess) set(id int, running bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[id] = true
	if !running {
		delete(w.groups, id)
	}
	if w.input == nil {
		return
	}
	var list []byte
	for id := range w.groups {
		list = fmt.Appendf(list, "-%d ", id)
	}
	_ = w.input.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = w.input.Write(append(list, '\n')) // without the watchdog, trees still end on a clean exit
}
