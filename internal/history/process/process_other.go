//go:build !linux && !darwin

package process

import "time"

func onClock(time.Time) int64           { return 0 }
func space() string                     { return "" }
func describe(int) (Process, int, bool) { return Process{}, 0, false }
func all() []int                        { return nil }
func directory(int) string              { return "" }
