//go:build unix

package main

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// writable asks without writing.
func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func isClosedPipe(err error) bool { return errors.Is(err, unix.EPIPE) }

// shellWord quotes text, if need be, for a command that people are to paste.
func shellWord(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\n'\"\\$`!*?[]{}()<>|&;#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
