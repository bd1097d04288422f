// Package proc runs a process so that it and all its descendants can be ended,
// even if this process is killed first.
package proc

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// KillDelay is how long a tree has between being asked to end and being killed.
const KillDelay = 2 * time.Second

// A Tree is a running process and its descendants.
type Tree struct {
	cmd    *exec.Cmd
	exited chan struct{}
	group
}

// Start starts cmd. Its standard streams should be files or nil: with anything
// else, a descendant that holds one open would delay Exited. Call Stop in the end.
func Start(cmd *exec.Cmd) (*Tree, error) {
	t := &Tree{cmd: cmd, exited: make(chan struct{})}
	if err := t.start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Status reports the exit
		close(t.exited)
	}()
	return t, nil
}

// PID is the first process's id.
func (t *Tree) PID() int { return t.cmd.Process.Pid }

// Exited is closed when the first process has ended.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Status waits for the first process, and returns its exit status as a shell
// would give it and the name of the signal that ended it, if one did.
func (t *Tree) Status() (code int, signal string) {
	<-t.exited
	if status, ok := t.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), status.Signal().String()
	}
	return t.cmd.ProcessState.ExitCode(), ""
}

// Stop gives the tree grace to end by itself, then sends it SIGTERM, and kills
// it after KillDelay. It returns once all are gone, and may be called again,
// also at the same time.
func (t *Tree) Stop(grace time.Duration) {
	defer t.release()
	if t.endsWithin(grace) {
		return
	}
	t.Signal(syscall.SIGTERM)
	if t.endsWithin(KillDelay) {
		return
	}
	t.Signal(os.Kill)
	t.endsWithin(KillDelay)
}

func (t *Tree) endsWithin(limit time.Duration) bool {
	deadline := time.After(limit)
	select {
	case <-t.exited:
	case <-deadline:
		select {
		case <-t.exited:
			return t.empty()
		default:
			return false
		}
	}
	// Nothing announces the end of a process that is not our child.
	for pause := time.Millisecond; !t.empty(); pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-deadline:
			return false
		case <-time.After(pause):
		}
	}
	return true
}
