package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneForReading keeps a small query from spending much of its time collecting,
// and a large one from taking twice the memory that it needs.
func tuneForReading() { allowGarbage(12 << 20) }

// tuneForImporting suits a process that holds little and goes through gigabytes.
func tuneForImporting() { allowGarbage(64 << 20) }

// allowGarbage lets garbage grow to the given bytes plus a tenth of the live heap. The
// runtime takes only a percentage, so that is set again after each collection.
func allowGarbage(bytes uint64) {
	const smallestHeap = 4 << 20 // the runtime's own minimum
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(10 + int(100*bytes/max(live[0].Value.Uint64(), smallestHeap)))
	runtime.AddCleanup(new(*byte), allowGarbage, bytes)
}
