package main

import (
	"sync/atomic"
	"time"
)

// reloadInterval is how stale a reloading value may get.
const reloadInterval = time.Second

// reloading returns a function that gives a value read from files, such as
// rotated tokens. It reads them again when it is used, so nothing polls. If
// that fails, the last good value stays and one diagnostic says why.
func reloading[T any](recording *recording, first T, load func() (T, error)) func() T {
	type state struct {
		value   T
		loaded  time.Time
		failure string
	}
	var current atomic.Pointer[state]
	current.Store(&state{value: first, loaded: time.Now()})
	return func() T {
		old := current.Load()
		if time.Since(old.loaded) < reloadInterval {
			return old.value
		}
		fresh := &state{loaded: time.Now()}
		var err error
		if fresh.value, err = load(); err != nil {
			fresh.value, fresh.failure = old.value, err.Error()
		}
		if current.CompareAndSwap(old, fresh) && err != nil && fresh.failure != old.failure {
			recording.Diagnose("the earlier value stays in force: %v", err)
		}
		return fresh.value
	}
}
