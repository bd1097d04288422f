package main

import (
	"os"
	"runtime"
)

// limitProcessors gives the relay of one client a single processor. With more,
// the runtime wakes a second thread for most messages, which costs a fifth of
// the CPU and much of the latency. Delivery to a collector gets a processor of
// its own, and so does compression, while the function returned says that it runs.
func limitProcessors(shipping bool) (compressing func(bool)) {
	available, base := runtime.GOMAXPROCS(0), 1
	if os.Getenv("GOMAXPROCS") != "" {
		return nil
	}
	if shipping {
		base++
	}
	compressing = func(running bool) {
		wanted := base
		if running {
			wanted++
		}
		runtime.GOMAXPROCS(min(wanted, available))
	}
	compressing(false)
	return compressing
}
