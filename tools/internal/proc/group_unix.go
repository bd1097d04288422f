//go:build unix

package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// group is the process groups of a tree: its own, and any that descendants made.
type group struct {
	mu  sync.Mutex
	ids map[int]bool
}

func (t *Tree) start() error {
	if t.cmd.SysProcAttr == nil || !t.cmd.SysProcAttr.Setsid { // a new session is a new group too
		t.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	watchdog.start()
	if err := t.cmd.Start(); err != nil {
		return err
	}
	t.ids = map[int]bool{t.PID(): true}
	watchdog.set(t.PID(), true)
	return nil
}

// Survey notes the descendants that have left the tree's process group. They
// can be found only on Linux, and only while their parents live.
func (t *Tree) Survey() {
	select {
	case <-t.exited:
		return
	default:
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for pids := []int{t.PID()}; len(pids) > 0 && t.ids != nil; pids = pids[1:] {
		if id, err := syscall.Getpgid(pids[0]); err == nil && !t.ids[id] && id != syscall.Getpgrp() {
			t.ids[id] = true
			watchdog.set(id, true)
		}
		pids = append(pids, children(pids[0])...)
	}
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may be gone
		for field := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// Signal sends a signal to the whole tree.
func (t *Tree) Signal(signal os.Signal) {
	t.Survey()
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range t.ids {
		_ = syscall.Kill(-id, signal.(syscall.Signal)) // the group may be gone
	}
}

// empty is asked only after the first process has been waited for.
func (t *Tree) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range t.ids {
		// As a container's first process, this one inherits the orphans.
		for {
			if pid, _ := syscall.Wait4(-id, nil, syscall.WNOHANG, nil); pid <= 0 {
				break
			}
		}
		if syscall.Kill(-id, 0) != nil || onlyZombies(id) {
			delete(t.ids, id)
			watchdog.set(id, false)
		}
	}
	return len(t.ids) == 0
}

// onlyZombies reports whether Linux shows a group whose members have all ended.
// They stay in it until the first process reaps them, which in a container may be never.
func onlyZombies(group int) (found bool) {
	const state, threads = 0, 17        // indexes into the fields of stat that follow the name
	processes, _ := os.ReadDir("/proc") // only Linux has /proc in this form
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil {
			continue
		}
		if id, _ := syscall.Getpgid(pid); id != group {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + process.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		found = len(fields) > threads && fields[state] == "Z" && fields[threads] == "1"
		if !found {
			return false
		}
	}
	return found
}

func (t *Tree) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range t.ids {
		watchdog.set(id, false)
	}
	t.ids = nil
}

// SignalAll sends a signal to every tree of this process.
func SignalAll(signal os.Signal) {
	watchdog.mu.Lock()
	defer watchdog.mu.Unlock()
	for id := range watchdog.groups {
		_ = syscall.Kill(-id, signal.(syscall.Signal)) // the group may be gone
	}
}
