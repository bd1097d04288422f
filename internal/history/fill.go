package history

import (
	"maps"
	"path"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
)

// fillSteps is two rounds of the shards: first for what git lacks, and then for the rest.
const fillSteps = 2 * shardCount

// fill copies the files in the list that have no copy yet, until the deadline.
func (p *project) fill(index func() gitdir.Index, deadline time.Time) {
	if p.wide || p.store.room == 0 {
		p.backlog, p.garbage = 0, 0
		return
	}
	if p.isWasteful() {
		p.newPack()
	}
	if p.backlog == 0 && !p.cramped {
		return
	}
	// Some room is left for the versions to come.
	b := &budget{bytes: p.allowance() - p.store.room/16, deadline: deadline, maxFile: maxProjectFile}
	if p.cramped && b.bytes > p.roomLeft+p.store.room/64 { // as when a full disk has been cleared
		p.backlog, p.cramped = fillSteps, false
	}
	folders := map[int][]string{}
	for dir := range p.recent {
		folders[shardOf(dir)] = append(folders[shardOf(dir)], dir)
	}
	for ; p.backlog > 0; p.backlog-- {
		shard := (p.backlog - 1) % shardCount
		var spared gitdir.Index
		if p.backlog > shardCount {
			spared = index()
		}
		for _, dir := range slices.AppendSeq(folders[shard], maps.Keys(p.shard(shard))) {
			if p.fillFolder(dir, spared, b); time.Now().After(deadline) {
				return
			}
		}
	}
}

// isWasteful reports whether the pack should be made again, which needs a moment when no call depends on it.
func (p *project) isWasteful() bool {
	return len(p.accounts) == 0 && p.store.room > 0 && p.garbage > max(p.pack.size/2, p.store.room/16)
}

func (p *project) fillFolder(dir string, spared gitdir.Index, b *budget) {
	f, _ := p.folder(dir)
	changed := false
	for i := range f.entries {
		e := &f.entries[i]
		if !e.HasContent() || e.copy.pack == p.packID || e.Unkept == TooLarge || spared.SeemsClean(path.Join(dir, e.name), e.Size, e.modified/int64(time.Second)) {
			continue
		}
		was := e.Version
		e.racy = e.latest() >= time.Now().UnixNano()
		p.pack.copyIn(p.absolute(dir, e.name), &e.Version, b)
		// The file changed within a clock tick. Leave that for the next look to find.
		if was.Hash != (Hash{}) && e.Hash != was.Hash {
			e.Version = was
		}
		if e.Unkept == NoRoom {
			p.cramped, p.roomLeft = true, b.bytes
		}
		changed = changed || e.Version != was
	}
	if changed {
		p.setFolder(dir, f)
	}
}

// index reads git's index, if there is one.
func (p *project) index() gitdir.Index {
	if p.git == nil {
		return nil
	}
	return p.git.Index()
}
