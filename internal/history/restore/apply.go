package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Client is the client's name in a restore's records.
const Client = "tooltrail restore"

// maxPaths is how many paths a restore's start names. With more, it names the project.
const maxPaths = 200

// Apply carries the plan out as a recorded call, whose id it returns. The request
// says who asks and with what arguments. After an error with no id, nothing was written.
func (p *Plan) Apply(recorder *telemetry.Recorder, writer string, request *telemetry.Request) (id string, err error) {
	keeper := p.store.NewKeeper(trail.NewID())
	for _, it := range p.todo() {
		if saved := it.Now; saved.HasContent() {
			if keeper.Save(it.Path, &saved); saved.Unkept != 0 {
				it.Left = "no copy of it could be made first: " + saved.Unkept.String()
			} else if saved.Hash != it.Now.Hash {
				it.Left = changedSince
			}
		}
	}
	// The start leads to all that is planned, so that a restore which is killed can be undone too.
	planned := p.report(p.todo())
	if err := errors.Join(keeper.List(planned), keeper.Sync()); err != nil {
		return "", fmt.Errorf("nothing was restored, since the files could not be copied first: %w", err)
	}
	watch := history.Call{Writer: writer, Project: planned.Root, Named: []history.Name{{Path: planned.Root, Reach: history.Deleted}}}
	if request.Paths = []string{planned.Root}; len(planned.Changes) <= maxPaths {
		watch.Named, request.Paths = nil, nil
		for _, c := range planned.Changes {
			watch.Named, request.Paths = append(watch.Named, history.Name{Path: c.Path}), append(request.Paths, c.Path)
		}
	}
	request.Peer.Client, request.Name, request.Action = Client, "restore", telemetry.ActionWrite
	request.Attributes = []attribute.KeyValue{telemetry.KeyFilesKept.String(planned.Kept)}
	batch := recorder.NewBatch()
	call := batch.Start(context.Background(), request)
	if err := batch.Commit(); err != nil {
		call.Abandon(err)
		return "", fmt.Errorf("nothing was restored, since that could not be recorded: %w", err)
	}
	watch.ID = call.ID()
	p.store.During(watch, func() { p.write(keeper) })

	done := p.report(slices.DeleteFunc(slices.Clone(p.Items), func(it *Item) bool { return !it.done }))
	err = keeper.List(done)
	result := &telemetry.Result{Outcome: telemetry.OK, Attributes: p.store.Attributes(done, recorder)}
	if _, left := p.Count(); left > 0 {
		result.Outcome, result.Reason = telemetry.Error, fmt.Sprintf("it left %d of %d paths alone", left, len(p.Items))
	}
	batch.End(call, result)
	return call.ID(), errors.Join(err, batch.Commit())
}

func (p *Plan) todo() []*Item {
	return slices.DeleteFunc(slices.Clone(p.Items), func(it *Item) bool { return it.Left != "" })
}

func (p *Plan) report(items []*Item) *history.Report {
	r, now := &history.Report{Root: p.Root}, time.Now().UnixNano()
	if p.To != "" {
		r.Root = p.To
	}
	for _, it := range items {
		r.Changes = append(r.Changes, history.Change{Path: it.Path, Before: it.Now, After: it.Want, At: now, FirstAt: now})
	}
	return r
}

// write brings files back before it removes any that are not in the way, so that one which was moved is always there.
func (p *Plan) write(keeper *history.Keeper) {
	if p.To != "" {
		_ = os.MkdirAll(p.To, 0o700) // if this fails, each file reports its own error
	}
	items, replaced := p.todo(), map[string]bool{}
	for _, it := range items {
		replaced[it.Path] = replaced[filepath.Dir(it.Path)] || isSwap(it.Now, it.Want)
	}
	for _, it := range slices.Backward(items) {
		if replaced[it.Path] && it.Now.Kind != history.Absent {
			p.step(it, it.Now, (*os.Root).Remove)
		}
	}
	for _, it := range items {
		now := it.Now
		if replaced[it.Path] {
			now = history.Version{}
		}
		switch {
		case it.Left != "":
		case it.Want.HasContent():
			p.put(it, now, keeper)
		case it.Want.Kind == history.Folder && now.Kind == history.Absent:
			p.step(it, now, func(folder *os.Root, name string) error {
				if err := folder.Mkdir(name, 0o700); err != nil {
					return err
				}
				adopt(folder, name, ".")
				return folder.Chmod(name, it.Want.Mode|0o700) // a read-only folder gets its real mode at the end
			})
		}
	}
	p.spareMoved() // in case one has failed to come back
	for _, it := range slices.Backward(items) {
		switch {
		case it.Left != "":
		case it.Want.Kind == history.Absent && !replaced[it.Path]:
			p.step(it, it.Now, (*os.Root).Remove)
		case it.Want.Kind == history.Folder:
			p.step(it, history.Version{Stat: history.Stat{Kind: history.Folder}}, func(folder *os.Root, name string) error { return folder.Chmod(name, it.Want.Mode) })
		}
	}
}

// step runs do in the item's folder, if what is expected is still there.
func (p *Plan) step(it *Item, expected history.Version, do func(folder *os.Root, name string) error) {
	p.inFolder(it, func(folder *os.Root, name string) error {
		if err := p.check(it.Path, expected); err != nil {
			return err
		}
		return do(folder, name)
	})
}

func (p *Plan) inFolder(it *Item, do func(folder *os.Root, name string) error) {
	err := disk.Change("restore", it.Path, func() error {
		folder, err := openFolder(filepath.Dir(it.Path))
		if err != nil {
			return err
		}
		defer folder.Close()
		return do(folder, filepath.Base(it.Path))
	})
	if it.done = it.done || err == nil; err != nil {
		it.Left = cause(err)
	}
}

func (p *Plan) check(path string, expected history.Version) error {
	now, _, err := p.store.Read(path)
	if err == nil && !now.Same(expected) && (now.Kind != history.Folder || expected.Kind != history.Folder) {
		return errors.New(changedSince)
	}
	return err
}

// put writes a file or a link under another name, and renames it.
func (p *Plan) put(it *Item, expected history.Version, keeper *history.Keeper) {
	defer it.kept.Close()
	content, lacks := it.kept.Content(it.Want)
	if lacks != 0 {
		it.Left = "it was not kept: " + lacks.String()
		return
	}
	keeper.Add(content)
	p.inFolder(it, func(folder *os.Root, name string) (err error) {
		staged, owner := ".tooltrail-"+trail.NewID(), "."
		defer folder.Remove(staged) //nolint:errcheck // it is only there after a failure
		if expected.Kind != history.Absent {
			owner = name
		}
		if it.Want.Kind == history.Link {
			if err = p.check(it.Path, expected); err == nil {
				err = folder.Symlink(string(content), staged)
				adopt(folder, staged, owner)
			}
		} else {
			err = writeWhole(folder, staged, func(file *os.File) error {
				_, err := file.Write(content)
				adoptFile(file, folder, owner)
				if err = cmp.Or(err, file.Chmod(safeMode(it.Want.Mode, folder))); err == nil && expected.Kind != history.Absent {
					err = file.Sync() // without this, a power loss could leave neither version
				}
				return cmp.Or(err, p.check(it.Path, expected))
			})
		}
		if err != nil {
			return err
		}
		return disk.Patiently(func() error { return folder.Rename(staged, name) })
	})
}

// openFolder opens a folder to which no link leads, and makes it if it is missing.
func openFolder(dir string) (*os.Root, error) {
	if blocker := nonFolderAbove(filepath.Join(dir, "inside")); blocker != "" {
		return nil, errors.New(blocker + " is no longer a folder")
	}
	folder, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		var parent *os.Root
		if parent, err = openFolder(filepath.Dir(dir)); err != nil {
			return nil, err
		}
		defer parent.Close()
		if err = parent.Mkdir(filepath.Base(dir), 0o777); err == nil {
			adopt(parent, filepath.Base(dir), ".")
			folder, err = parent.OpenRoot(filepath.Base(dir))
		}
	}
	if err != nil {
		return nil, err
	}
	// A link could have been put in the way for just the moment of opening.
	opened, _ := folder.Stat(".")
	if named, err := os.Lstat(dir); err != nil || !os.SameFile(opened, named) || nonFolderAbove(dir) != "" {
		return nil, errors.Join(errors.New(dir+" has been replaced"), folder.Close())
	}
	return folder, nil
}

// writeNamed is writeWhole where a file cannot be written without a name.
func writeNamed(folder *os.Root, name string, fill func(*os.File) error) error {
	file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// cause leaves out the path, which the item has.
func cause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// adopt gives what was made the owner of another name in its folder.
func adopt(folder *os.Root, made, like string) {
	if user, group, ok := ownerOf(folder, like); ok {
		_ = folder.Lchown(made, user, group) // the file is restored even if this fails
	}
}

func adoptFile(made *os.File, folder *os.Root, like string) {
	if user, group, ok := ownerOf(folder, like); ok {
		_ = made.Chown(user, group) // the file is restored even if this fails
	}
}

// safeMode keeps root from making a program that runs as root out of one that any user could have put there.
func safeMode(mode fs.FileMode, folder *os.Root) fs.FileMode {
	if info, err := folder.Stat("."); os.Geteuid() == 0 && (err != nil || info.Mode()&0o022 != 0) {
		return mode &^ (fs.ModeSetuid | fs.ModeSetgid)
	}
	return mode
}
