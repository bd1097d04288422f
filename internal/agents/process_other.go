//go:build !linux && !darwin && !windows

package agents

// inspectProcess knows nothing here.
func inspectProcess(int) process { return process{} }
