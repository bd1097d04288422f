//go:build !linux && !darwin

package lineage

func all() []int { return nil }

func directory(int) string { return "" }
