package restore

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/history"
)

// birthSlack covers the steps in which file times advance.
const birthSlack = 20 * time.Millisecond

// readElsewhere adds the files that are not to be restored, since one may have been moved to a path that is.
func (p *Plan) readElsewhere() {
	for _, c := range p.Elsewhere {
		if c.Before.HasContent() && p.To == "" {
			it := &Item{Path: c.Path, Want: c.Before}
			if it.Now, _, _ = p.store.Read(c.Path); !it.Now.Same(it.Want) {
				it.Left = "it was not asked for"
			}
			p.others = append(p.others, it)
		}
	}
}

// spareMoved keeps a file that was moved or copied, if it does not come back under its old name.
// That name may also be the same file, where names differ only in case.
func (p *Plan) spareMoved() {
	p.spareMovedFolders()
	for p.spareMovedFiles() { // one that stays may hold the place of another
	}
}

func (p *Plan) spareMovedFiles() (spared bool) {
	type identity struct {
		hash history.Hash
		size int64
	}
	stranded, safe, safeFiles, names := map[identity]string{}, map[identity]bool{}, map[uint64]bool{}, map[string]*Item{}
	for _, it := range slices.Concat(p.Items, p.others) {
		content := identity{it.Want.Hash, it.Want.Size}
		switch {
		case !it.Want.HasContent():
		case it.Left == "":
			safe[content], safeFiles[it.Want.Inode()] = it.Want.Hash != history.Hash{}, true
		case it.Want.Kind == history.File && it.Want.Size > 0:
			stranded[content] = it.Path
		}
	}
	for _, it := range p.others {
		if it.Left == "" && it.Now.Kind != history.Absent {
			names[strings.ToLower(it.Path)] = it
		}
	}
	for _, it := range p.Items {
		if it.Left != "" || it.done || it.Now.Kind == history.Absent {
			continue
		}
		content, twin := identity{it.Now.Hash, it.Now.Size}, names[strings.ToLower(it.Path)]
		old := cmp.Or(stranded[content], stranded[identity{size: it.Now.Size}])
		switch {
		case twin != nil && twin.Now.Stat == it.Now.Stat:
			it.Left = "only the case of its name has changed"
		case !it.Now.HasContent() || safe[content]:
		case old != "" && it.Now.Kind == history.File:
			it.Left = "it may be all that is left of " + history.Relative(p.Root, old)
		case !safeFiles[it.Now.Inode()] && isOnlyNameSince(it.Path, time.Unix(0, p.Began).Add(-birthSlack)):
			it.Left = "it was moved here, and cannot be put back where it came from"
		}
		spared = spared || it.Left != ""
	}
	return spared
}

// spareMovedFolders keeps all that is in a folder which was moved from where nothing was kept.
func (p *Plan) spareMovedFolders() {
	var stranded []*Item
	for _, it := range p.Items {
		if it.Left != "" && it.Want.Kind == history.Folder && it.Want.Unkept != 0 {
			stranded = append(stranded, it)
		}
	}
	spared := map[string]string{}
	for _, it := range p.Items {
		if at := slices.IndexFunc(stranded, func(old *Item) bool { return old.Want.IsSameFile(it.Now.Stat) }); at >= 0 {
			spared[it.Path] = "it may be all that is left of " + history.Relative(p.Root, stranded[at].Path)
		}
		if why := cmp.Or(spared[it.Path], spared[filepath.Dir(it.Path)]); why != "" && it.Want.Kind == history.Absent {
			it.Left, spared[it.Path] = cmp.Or(it.Left, why), why
		}
	}
}

// spareArchives removes no new file while something that the calls deleted cannot come back,
// since it may have been packed, dumped or converted into any of them.
func (p *Plan) spareArchives(changes []history.NetChange) {
	all := slices.Concat(changes, p.Elsewhere)
	at := slices.IndexFunc(all, func(c history.NetChange) bool {
		if !c.IsBeyondRepair() {
			return false
		}
		now, _ := history.Lstat(c.Path)
		return now.Kind == history.Absent
	})
	for _, it := range p.Items {
		if at >= 0 && !p.Unsure && it.Left == "" && it.Now.Kind == history.File && it.Want.Kind == history.Absent {
			it.Left = "it may hold what is left of " + history.Relative(p.Root, all[at].Path) + ": --unsure includes it"
		}
	}
}
