package main

import (
	"os"
	"runtime"
	"sync"
)

// limitProcessors runs the relay on a single processor, which is enough for over
// 10,000 calls a second. With more, the runtime wakes a second thread for most
// messages, and that costs a quarter of the CPU.
//
// Long work must not make calls wait, so delivery to a collector gets a processor
// of its own, as does any job while the function returned is told that it runs.
// It is nil if GOMAXPROCS is set.
func limitProcessors(shipping bool) (busy func(running bool)) {
	if os.Getenv("GOMAXPROCS") != "" {
		return nil
	}
	var mu sync.Mutex
	available, wanted := runtime.GOMAXPROCS(1), 1
	busy = func(running bool) {
		mu.Lock()
		defer mu.Unlock()
		if running {
			wanted++
		} else {
			wanted--
		}
		runtime.GOMAXPROCS(min(wanted, available))
	}
	if shipping {
		busy(true)
	}
	return busy
}
