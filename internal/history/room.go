package history

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// Half of the room is for the projects' packs and half for the calls', so that neither can push the other out.
const (
	// maxAge is how long a call's copies are kept, and an unused project's.
	maxAge = 30 * 24 * time.Hour
	// idleTime is how long a project must have been unused before another may take its room.
	idleTime = time.Hour
	// spareWeight is how many times sooner a spare pack goes.
	spareWeight = 1000
)

// onDisk rounds a file's size up to whole blocks.
func onDisk(size int64) int64 { return (size + 4095) &^ 4095 }

// freeSpace is how much may be written before the disk is nearly full, when the trail needs what is left.
func (s *Store) freeSpace() int64 {
	free, total, _ := diskSpace(s.trail) // none, if that is not known
	return free - min(total/10, 2<<30)
}

func (s *Store) callBudget(deadline time.Time) *budget {
	return &budget{bytes: min(s.room/ownShare, s.freeSpace()/2), deadline: deadline, maxFile: maxNamedFile}
}

// allowance is how much the project's pack may grow. If that is little, idle projects lose their packs.
func (p *project) allowance() int64 {
	type other struct {
		pack string
		size int64
		used time.Time
	}
	var others []other
	left := p.store.room/2 - p.pack.size
	folders, _ := os.ReadDir(filepath.Dir(p.dir))
	for _, folder := range folders {
		dir := filepath.Join(filepath.Dir(p.dir), folder.Name())
		if !folder.IsDir() || dir == p.dir {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, packName)); err == nil {
			others, left = append(others, other{filepath.Join(dir, packName), info.Size(), lastUse(dir)}), left-info.Size()
		}
	}
	slices.SortFunc(others, func(a, b other) int { return a.used.Compare(b.used) })
	for _, o := range others {
		if left < p.store.room/4 && time.Since(o.used) > idleTime && disk.Remove(o.pack) == nil {
			left += o.size
		}
	}
	return min(left, p.store.freeSpace()/2)
}

// lastUse is when a project's folder was last written to, which each look does.
func lastUse(dir string) time.Time {
	info, err := os.Stat(dir)
	if err != nil {
		return time.Now()
	}
	return info.ModTime()
}

// count notes that a call's packs have grown, and makes room if that is due.
func (s *Store) count(bytes int64, id string) {
	_ = s.updateRunning(func(r *running) { // if this fails, the next tidy counts the bytes
		if r.used += bytes; r.used > s.room/2 || time.Since(time.Unix(0, r.tidied)) > time.Hour {
			s.tidy(r, id)
		}
	})
}

// tidy removes what is too old, and then packs until there is room. The largest
// and oldest go first, so that no flood of output pushes out a person's few lines.
func (s *Store) tidy(r *running, newest string) {
	projects, _ := os.ReadDir(s.path(projectsName))
	for _, project := range projects {
		if dir := s.path(projectsName, project.Name()); project.IsDir() && time.Since(lastUse(dir)) > maxAge {
			_, _ = disk.Remove(dir), disk.Remove(dir+".lock") // a failure is retried next time
		}
	}
	var packs []fs.FileInfo
	r.used, r.tidied = 0, time.Now().UnixNano()
	files, _ := os.ReadDir(s.path(callsName))
	for _, file := range files {
		id, _, _ := strings.Cut(file.Name(), ".")
		info, err := file.Info()
		switch isNamed := strings.HasSuffix(file.Name(), namedSuffix); {
		case err != nil || isNamed && (id == newest || r.find(id) != nil || time.Since(info.ModTime()) < time.Minute):
		case isNamed || time.Since(info.ModTime()) > maxAge:
			_ = disk.Remove(s.path(callsName, file.Name())) // a failure is retried next time
		default:
			if r.used += onDisk(info.Size()); id != newest {
				packs = append(packs, info)
			}
		}
	}
	if r.used <= s.room/2 || s.room == 0 {
		return
	}
	now := time.Now()
	burden := func(pack fs.FileInfo) float64 {
		burden := float64(onDisk(pack.Size())) * (now.Sub(pack.ModTime()) + time.Minute).Seconds()
		if strings.HasSuffix(pack.Name(), spareSuffix) {
			burden *= spareWeight
		}
		return burden
	}
	slices.SortFunc(packs, func(a, b fs.FileInfo) int { return cmp.Compare(burden(b), burden(a)) })
	for _, pack := range packs {
		if r.used > s.room/2*9/10 && disk.Remove(s.path(callsName, pack.Name())) == nil {
			r.used -= onDisk(pack.Size())
		}
	}
}
