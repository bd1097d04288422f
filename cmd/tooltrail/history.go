package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/history/restore"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/internal/secrets"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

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

// readChanges opens the trail and its copies, for the changes at a path if one is given. It
// resolves the id "last".
func readChanges(g *globals, id *string, path settings.Path) (*reading, story.Copies, error) {
	r, err := (&filterFlags{Filter: query.Filter{Path: string(path)}}).read(g, true)
	if err != nil {
		return nil, story.Copies{}, err
	}
	copies, err := copiesIn(g, r.dir)
	if err == nil {
		err = r.resolveLast(id)
	}
	if err != nil {
		r.Close()
	}
	return r, copies, err
}

// copiesIn returns the file history in the trail's folder, masked as a record would be.
func copiesIn(g *globals, dir string) (story.Copies, error) {
	key, _ := trail.ReadKey(trail.KeyPath(dir)) // without the key, secrets get other fingerprints
	masker, err := writer.NewMasker(g, key)
	if err != nil {
		return story.Copies{}, err
	}
	recorder, err := telemetry.NewRecorder(telemetry.Config{Masker: masker, Provenance: &secrets.Provenance{Files: g.Settings.File.Mask.Files, Local: true}})
	if err != nil {
		return story.Copies{}, err
	}
	memory := &secrets.Store{Warn: func(error) {}}
	if key != nil {
		memory.Dir = dir
	}
	recorder.Remember(memory)
	// A reader does not know what room the writers have, so it must not evict.
	return story.Copies{Store: history.New(dir, math.MaxInt64/16), Mask: recorder.MaskFile}, nil
}

// resolveLast replaces the id "last" with that of the latest session in this project, or else in any.
func (r *reading) resolveLast(id *string) error {
	if *id != "last" {
		return nil
	}
	session, _, err := r.lastSession()
	if err == nil {
		*id = session.ID
	}
	return err
}

// resolveLastHere is resolveLast for a command that writes, which must not stray into another project.
func (r *reading) resolveLastHere(id *string) error {
	if *id != "last" {
		return nil
	}
	session, isHere, err := r.lastSession()
	if err != nil {
		return err
	} else if !isHere {
		return fmt.Errorf("no session is recorded in this project: the latest of all is %q, in %q, so go there or give that id", session.ID, session.Project)
	}
	*id = session.ID
	return nil
}

func (r *reading) lastSession() (session *query.Session, isHere bool, err error) {
	here, _ := os.Getwd() // without a working directory, as in a deleted project, all sessions count
	var projects []query.Query
	if here != "" {
		project := query.Query{Filter: query.Filter{Cwd: here}}
		if project.RealCwd = history.ProjectOf(here); history.RealPath(here) == here {
			project.Cwd = project.RealCwd
		}
		projects = append(projects, project)
	}
	const enough = 100
	for i, q := range append(projects, query.Query{}) {
		list, err := r.Sessions(context.Background(), q, enough)
		if err != nil {
			return nil, false, err
		}
		// If a restore counted, a second `restore last` would undo the first.
		if at := slices.IndexFunc(list.Sessions, func(s *query.Session) bool { return s.Client != restore.Client }); at >= 0 {
			return list.Sessions[at], i == 0, nil
		}
	}
	return nil, false, fmt.Errorf("there is no last session, since none is recorded in %s", r.dir)
}

// eraseInCopies finds the copies of files that hold the text which erase is asked for, and with apply overwrites them.
func eraseInCopies(r *reading, apply bool) (count int, err error) {
	texts := r.query.Secret
	// With further filters, only the selected calls are meant, and not every copy that has the text.
	if texts == nil && r.query.Grep != "" && r.query.Filter == (query.Filter{Grep: r.query.Grep}) {
		texts = []string{r.query.Grep}
	}
	count, err = history.New(r.dir, 0).EraseText(texts, apply)
	switch copies := english.Plural(count, "copy", "copies"); {
	case count == 0 || err != nil:
	case apply:
		r.out.Linef("Erased %s in file history.", copies)
	default:
		r.out.Linef("The text is in %s in file history, which can then not be restored.", copies)
	}
	return count, errors.Join(err, r.out.Flush())
}
