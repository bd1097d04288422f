package main

import "time"

// ownCPU is what a wrapper's CPU time includes of its server's. On Windows, nothing.
func ownCPU() time.Duration { return 0 }
