//go:build !linux || !(amd64 || arm64)

package jsonl

import "os"

func rawLock(*os.File) bool                   { return false }
func rawUnlock(*os.File) bool                 { return false }
func (*activeSegment) rawUnchanged() bool     { return false }
func rawWriteAt(*os.File, []byte, int64) bool { return false }
