//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/tooltrail/tooltrail/tools/relay"
)

// handleJobControl makes Ctrl-Z take effect outside the trail's locks, where
// it would hold up every other writer. Servers are in process groups of their
// own, so they are stopped and resumed from here.
func handleJobControl(r *recording) {
	stops, resumes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTSTP)
	signal.Notify(resumes, syscall.SIGCONT)
	go func() {
		for {
			select {
			case <-resumes: // with no stop before it
			case <-stops:
				relay.SignalServers(syscall.SIGTSTP)
				r.suspend(func() {
					if len(resumes) == 0 && syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
						<-resumes // the signal takes effect only after Kill returns
					}
				})
				relay.SignalServers(syscall.SIGCONT)
			}
		}
	}()
}
