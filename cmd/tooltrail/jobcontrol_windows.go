package main

import "github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"

// handleJobControl does nothing: Windows has no Ctrl-Z.
func handleJobControl(*writer.Recording) {}
