//go:build unix

package writer

import (
	"os/signal"
	"syscall"
)

// ignoreJobControl lets a hook finish when its client is stopped, by Ctrl-Z or for
// using the terminal in the background. It would otherwise stop with its locks held.
func ignoreJobControl() { signal.Ignore(syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU) }
