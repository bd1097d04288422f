package hooks

import (
	"os"
	"path/filepath"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/changes"
)

// watchesFolder holds, for each running command, the files as they were before it.
func watchesFolder(dir string) string { return trail.StatePath(dir, "hooks/watches") }

func (r *recording) watchPath(open *openCall) string {
	return filepath.Join(watchesFolder(r.Dir), open.SpanID)
}

func (r *recording) dropWatch(open *openCall) {
	_ = os.Remove(r.watchPath(open)) // or the helper will
}

// watchFiles notes how things are before a write or a command of the client's own.
func (r *recording) watchFiles(open *openCall, req *telemetry.Request, directory string) {
	if !open.changesFiles() {
		return
	}
	for _, other := range r.session.Open {
		if other != open && other.changesFiles() {
			other.Overlapped++
			open.Overlapped++
		}
	}
	if open.Action == telemetry.ActionWrite {
		for _, path := range req.Paths {
			open.Existed = append(open.Existed, exists(path))
		}
		return
	}
	r.afterwards = func() {
		saved, _ := changes.Start(projectOf(directory), []string{r.Dir}).MarshalBinary() // it cannot fail
		// Without the file, the call's end says that it was not watched.
		if os.MkdirAll(watchesFolder(r.Dir), 0o700) == nil {
			_ = os.WriteFile(r.watchPath(open), saved, 0o600)
		}
	}
}

func (c *openCall) changesFiles() bool {
	return c.Name == c.Tool && (c.Action == telemetry.ActionShell || c.Action == telemetry.ActionWrite) // not through MCP
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// projectOf returns the git work tree that holds dir, or else dir. A home folder
// is no project, even if its dot files are in git.
func projectOf(dir string) string {
	home, _ := os.UserHomeDir()
	for at := dir; at != home && at != filepath.Dir(at); at = filepath.Dir(at) {
		if exists(filepath.Join(at, ".git")) {
			return at
		}
	}
	return dir
}

// changedFiles describes what a call has changed. The paths are relative to the
// folder that the attributes name.
func (r *recording) changedFiles(open *openCall, c *agents.Call) []attribute.KeyValue {
	switch {
	case !open.changesFiles():
		return nil
	case open.Action == telemetry.ActionShell:
		return r.changedByCommand(open, c)
	case c.Outcome != telemetry.OK:
		return nil
	}
	req, directory := r.newRequest(open, c)
	if len(req.Paths) == 0 {
		return nil
	}
	var changed changes.Changes
	project := projectOf(directory)
	for i, path := range req.Paths {
		list := &changed.Changed
		if !exists(path) {
			list = &changed.Deleted
		} else if len(open.Existed) == len(req.Paths) && !open.Existed[i] {
			list = &changed.Created
		}
		if relative, err := filepath.Rel(project, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		*list = append(*list, filepath.ToSlash(path))
	}
	return append(changed.Attributes(), telemetry.KeyFilesRoot.String(project))
}

func (r *recording) changedByCommand(open *openCall, c *agents.Call) []attribute.KeyValue {
	saved, err := os.ReadFile(r.watchPath(open))
	r.dropWatch(open)
	var watch changes.Watch
	if err != nil || c.Outcome == telemetry.Declined || watch.UnmarshalBinary(saved) != nil {
		return nil
	}
	changed := watch.Finish()
	changed.Unfinished = c.Unfinished || inBackground(c)
	attrs := append(changed.Attributes(), telemetry.KeyFilesRoot.String(watch.Dir()))
	if open.Overlapped > 0 {
		attrs = append(attrs, telemetry.KeyFilesConcurrent.Int(open.Overlapped))
	}
	return attrs
}

// inBackground reports whether a command may go on after its call has ended.
func inBackground(c *agents.Call) bool {
	arguments := skim.ObjectOf(c.Arguments)
	return arguments.Is("run_in_background", "is_background", "isBackground", "detach") || arguments.Text("mode") == "async" ||
		skim.ObjectOf(c.Content).Has("backgroundTaskId")
}
