//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

// handleJobControl makes Ctrl-Z take effect outside the trail's locks, where
// it would hold up every other writer. Servers are in process groups of their
// own, so they are stopped and resumed from here.
func handleJobControl(r *writer.Recording) {
	stops, resumes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTSTP)
	signal.Notify(resumes, syscall.SIGCONT)
	go func() {
		for {
			select {
			case <-resumes: // ignore a SIGCONT that follows no stop
			case <-stops:
				stdio.SignalServers(syscall.SIGTSTP)
				r.Suspend(func() {
					if len(resumes) > 0 || syscall.Kill(os.Getpid(), syscall.SIGSTOP) != nil {
						return
					}
					// The stop may come only after Kill returns. And SIGCONT may never be
					// seen, since another Ctrl-Z discards one that is still pending.
					select {
					case <-resumes:
					case <-time.After(250 * time.Millisecond):
					}
				})
				stdio.SignalServers(syscall.SIGCONT)
			}
		}
	}()
}
