//go:build !linux && !darwin && !windows

package hooks

// inspectProcess knows nothing here.
func inspectProcess(int) process { return process{} }
