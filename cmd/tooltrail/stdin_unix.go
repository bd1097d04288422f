//go:build unix

package main

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// pollableStdin returns stdin as a file that the runtime can wait for without
// tying up a thread, and the function that undoes that.
func pollableStdin() (*os.File, func()) {
	if term.IsTerminal(syscall.Stdin) || isStdin(os.Stdout) || isStdin(os.Stderr) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, func() {}
	}
	return os.NewFile(uintptr(syscall.Stdin), "stdin"), func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}

// isStdin is true under socat or inetd, whose one socket must stay blocking for writes.
func isStdin(output *os.File) bool {
	in, _ := os.Stdin.Stat() // a closed stdin matches no file
	out, _ := output.Stat()
	return os.SameFile(in, out)
}

// stdoutAbandoned returns a channel that is closed soon after stdout has lost its reader.
func stdoutAbandoned() <-chan struct{} {
	abandoned := make(chan struct{})
	time.AfterFunc(time.Second, func() { // delayed, since the wait takes a thread that start-up can do without
		stdout := []unix.PollFd{{Fd: int32(syscall.Stdout)}} // with no events asked for, only an error or a hang-up ends it
		_, err := unix.Poll(stdout, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(stdout, -1)
		}
		if stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			close(abandoned)
		}
	})
	return abandoned
}
