package main

import (
	"os"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
)

// historyRoom is the room for copies of files. A trail that is to have no results gets none unless it is asked to.
func (f *recordFlags) historyRoom() int64 {
	switch {
	case f.File == telemetry.Off:
		return 0
	case f.MaxFileHistoryBytes != nil:
		return int64(*f.MaxFileHistoryBytes)
	case f.File < telemetry.Full:
		return 0
	}
	return history.DefaultRoom
}

// defaultHistory keeps a listener from copying its callers' files unless it is asked to.
func (f *servingFlags) defaultHistory() {
	if f.HTTP.Listen != "" && f.Record.MaxFileHistoryBytes == nil {
		f.Record.MaxFileHistoryBytes = new(settings.Size)
	}
}

// scratchHistory finds the names of changed files where there is no trail's folder to keep the list in.
func scratchHistory() (store *history.Store, remove func()) {
	dir, err := os.MkdirTemp("", "tooltrail-")
	if err != nil {
		return history.New(os.DevNull, 0), func() {} // each command's record then says that its changes are not known
	}
	return history.New(dir, 0), func() { _ = os.RemoveAll(dir) }
}
