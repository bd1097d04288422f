//go:build unix

package main

import (
	"os"
	"syscall"

	"golang.org/x/term"
)

// pollableStdin returns stdin as a file that the runtime can wait for without
// tying up a thread, and the function that undoes that.
func pollableStdin() (*os.File, func()) {
	if term.IsTerminal(syscall.Stdin) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, func() {}
	}
	return os.NewFile(uintptr(syscall.Stdin), "stdin"), func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}
