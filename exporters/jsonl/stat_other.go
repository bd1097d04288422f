//go:build !linux

package jsonl

var sizeIfSame = statIfSame
