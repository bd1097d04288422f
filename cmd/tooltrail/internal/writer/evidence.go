package writer

import (
	"context"
	"path/filepath"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/evidence"
)

// SystemLogOf returns nil for all but the account's default folder. Any other may be
// a copy or a trial, which its user is free to delete.
func SystemLogOf(dir string) *evidence.SystemLog {
	if home := settings.Account().HomeDir; home == "" || dir != filepath.Join(home, filepath.Base(settings.DefaultDir)) {
		return nil
	}
	return &evidence.SystemLog{Socket: evidence.JournalSocket}
}

// VerifyInBackground is for a process that stays. It goes on until stop is called.
func (r *Recording) VerifyInBackground() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	if file := r.Pipeline.Trail(); file != nil {
		go evidence.Watch(ctx, file, SystemLogOf(file.Dir), func(err error) { r.Diagnose("%v", err) })
	}
	return stop
}
