// Package restore puts files back as they were before some calls. It is the only
// code that writes into a project.
//
// It replaces or removes a file only while that is exactly as the calls left it, and
// only once a copy of it is safe on the disk. It follows no link, and never removes
// a folder that has anything in it.
package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/history"
)

// Options choose what is restored, and where.
type Options struct {
	// Root is the project.
	Root string
	// To, if set, is an absolute folder that gets the earlier versions in place of the project.
	To string
	// Unsure includes the changes that someone else may have made.
	Unsure bool
	// Began is when the first of the calls did, in Unix nanoseconds.
	Began int64
	// Elsewhere are the calls' changes that are not to be undone.
	Elsewhere []history.NetChange
}

// A Plan is what a restore will do, or has done.
type Plan struct {
	Options
	// Items have a folder before what is in it.
	Items []*Item
	// Already counts the files that are as they were.
	Already int

	store *history.Store
	// others are the paths that are as they were, and those of Elsewhere, which are Left if they are not.
	others []*Item
}

// An Item is one path that is not as it was.
type Item struct {
	Path string
	// Now is what is there, and Want what is to be.
	Now, Want history.Version
	// Left says why it is left alone, if it is.
	Left string
	// Unnamed says that it changed while a call ran which did not name it.
	Unnamed bool

	kept *history.Kept
	done bool
}

// Verb says what restoring does to the path.
func (it *Item) Verb() string {
	switch {
	case it.Now.Kind == history.Absent:
		return "bring back"
	case it.Want.Kind == history.Absent:
		return "remove"
	}
	return "put back"
}

const changedSince = "it has changed since"

// New plans the undoing of changes, which are sorted by path. It writes nothing.
func New(store *history.Store, changes []history.NetChange, options Options) *Plan {
	p := &Plan{Options: options, store: store}
	if p.To != "" {
		p.To = history.RealPath(p.To)
	}
	byPath := map[string]*Item{}
	for _, c := range changes {
		if p.To != "" && !p.redirect(&c) {
			continue
		}
		it := &Item{Path: c.Path, Want: c.Before, Unnamed: c.Unnamed && p.To == "", kept: c.First}
		var err error
		switch blocker := nonFolderAbove(c.Path); {
		case c.First == nil:
			it.Left = "it has no copy: file history was off, or the copy has been removed or erased"
		case blocker == "":
			it.Now, _, err = store.Read(c.Path)
		case it.Want.Kind == history.Absent: // it is not there
		case byPath[blocker] == nil || byPath[blocker].Left != "" || byPath[blocker].Want.Kind != history.Folder:
			it.Left = blocker + " is no longer a folder"
		}
		switch {
		case err != nil:
			it.Left = "it cannot be read: " + cause(err)
		case it.Left != "":
		case it.Now.Same(it.Want) && (it.Want.Kind != history.Folder || it.Want.Unkept == 0 || c.After.Kind == history.Folder):
			if p.others = append(p.others, it); it.Now.Kind != history.Folder && c.After.Kind != history.Folder {
				p.Already++
			}
			continue
		default:
			it.Left = p.objection(&c, it)
		}
		p.Items, byPath[it.Path] = append(p.Items, it), it
	}
	p.readElsewhere()
	p.spareMoved()
	p.spareArchives(changes)
	p.spareFolders(byPath)
	return p
}

// redirect rewrites a change as a deletion of its path under To, so that undoing it writes the file
// there. It reports whether there is anything to write.
func (p *Plan) redirect(c *history.NetChange) bool {
	name := filepath.FromSlash(history.Relative(p.Root, c.Path))
	wanted := c.Path != p.Root && (c.First == nil || c.Before.Kind != history.Absent)
	c.Path = filepath.Join(p.To, name[len(filepath.VolumeName(name)):])
	c.After, c.With, c.Interleaved = history.Version{}, nil, false
	return wanted
}

// nonFolderAbove returns the first link or file on the way to a path, or "".
func nonFolderAbove(path string) string {
	parent := filepath.Dir(path)
	if parent == path {
		return ""
	} else if blocker := nonFolderAbove(parent); blocker != "" {
		return blocker
	}
	if stat, _ := history.Lstat(parent); stat.Kind != history.Folder && stat.Kind != history.Absent {
		return parent
	}
	return ""
}

// objection says why a change must not or cannot be undone, if that is so.
func (p *Plan) objection(c *history.NetChange, it *Item) string {
	defer c.First.Close()
	_, lacks := c.First.Content(it.Want)
	if it.Want.Kind == history.Folder && c.After.Kind != history.Folder {
		lacks = it.Want.Unkept
	}
	switch {
	case lacks != 0:
		return "it was not kept: " + lacks.String()
	case it.Want.Kind == history.Special || it.Now.Kind == history.Special:
		return "it is a pipe, a socket or a device"
	case !it.Now.Same(c.After) && p.To != "":
		return "something else is there"
	case !it.Now.Same(c.After) && (it.Now.Kind != history.Absent || !isSwap(it.Want, c.After)): // a kill can leave a swap half done
		return changedSince
	case it.Now.HasContent() && it.Now.Hash == history.Hash{}:
		return "it is too large to keep a copy of first"
	case c.Interleaved:
		return "something else changed it between two of the calls: --to writes the earlier version elsewhere"
	case c.With != nil && !p.Unsure:
		return fmt.Sprintf("%s may have done this: --unsure includes it", history.Others(c.With))
	}
	return ""
}

// isSwap reports whether one is a folder and the other a file, so that neither can replace the other in one step.
func isSwap(a, b history.Version) bool {
	return a.Kind != history.Absent && b.Kind != history.Absent && (a.Kind == history.Folder) != (b.Kind == history.Folder)
}

// spareFolders keeps each folder that will still have something in it.
func (p *Plan) spareFolders(byPath map[string]*Item) {
	for _, it := range slices.Backward(p.Items) {
		if it.Left != "" || it.Now.Kind != history.Folder || it.Want.Kind == history.Folder {
			continue
		}
		inside, err := os.ReadDir(it.Path)
		if err != nil || slices.ContainsFunc(inside, func(e os.DirEntry) bool {
			inner := byPath[filepath.Join(it.Path, e.Name())]
			return inner == nil || inner.Left != "" || inner.Want.Kind != history.Absent
		}) {
			it.Left = "it is a folder with other things in it"
		}
	}
}

// Count returns how many items are to be restored or have been, and how many are left alone.
func (p *Plan) Count() (restored, left int) {
	for _, it := range p.Items {
		if it.Left == "" {
			restored++
		}
	}
	return restored, len(p.Items) - restored
}
