package main

// handleJobControl does nothing: Windows has no Ctrl-Z.
func handleJobControl(*recording) {}
