package main

import (
	"errors"

	"golang.org/x/sys/windows"
)

// writable asks without writing: it only opens the file or folder for that.
func writable(path string) bool {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.FILE_WRITE_DATA, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	return err == nil && windows.CloseHandle(handle) == nil
}

func isClosedPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

// shellWord quotes text, if need be, for a command that people are to paste.
func shellWord(text string) string { return windows.EscapeArg(text) }
