package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

// minFreeBytes is about what one large result takes.
const minFreeBytes = 1_000_000

// Trail checks that the trail in dir can be written, or made, and verifies it. The log may be nil.
func (c *Checkup) Trail(dir string, log *evidence.SystemLog) {
	const otherFolder = "or choose another folder with --dir"
	nearest := dir
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	free, known := freeBytes(nearest)
	if known && free < minFreeBytes {
		c.Problem("the disk of %s has %s left, and calls that cannot be recorded are refused: make room, %s", nearest, humanize.Bytes(free), otherFolder)
	}
	switch {
	case err != nil:
		c.Problem("%v: correct that, %s", err, otherFolder)
	case !info.IsDir():
		c.Problem("%s is not a folder: move it away, %s", nearest, otherFolder)
	case !writable(nearest):
		c.Problem("%s cannot be written by %s, so no server would start: change its owner or mode, %s", nearest, c.user, otherFolder)
	case nearest != dir:
		c.OK("%s will be made by the first call", dir)
		c.verify(dir, log)
	default:
		if how, remedy := disk.Exposure(dir); how != "" {
			c.Problem("%s is open to other users (%s): run %s", dir, how, fmt.Sprintf(remedy, terminal.ShellWord(dir)))
		}
		c.checkParts(dir)
		c.checkSegments(dir)
		c.verify(dir, log)
	}
}

// checkParts looks for what writers must change and cannot: a file that another
// account has left, or a link to a disk that is not there.
func (c *Checkup) checkParts(dir string) {
	for _, path := range layout.WrittenPaths(dir) {
		_, err := os.Stat(path)
		target, _ := os.Readlink(path) // empty unless path is a symbolic link
		switch {
		case err != nil && target != "":
			c.Problem("%s is a link to %s, which cannot be reached, so calls will be refused: mount that disk, or remove the link", path, target)
		case err == nil && !writable(path):
			c.Problem("%s cannot be written by %s, so calls will be refused: change its owner or mode", path, c.user)
		}
	}
}

func (c *Checkup) checkSegments(dir string) {
	snapshot, err := trail.Take(dir)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: give the folder's files back to %s", err, c.user)
	}
	if err != nil {
		c.Check(err)
		return
	}
	defer snapshot.Close()
	if len(snapshot.Segments()) == 0 {
		c.OK("%s has no records yet", dir)
		return
	}
	c.checkSize(dir)
	c.checkHistory(snapshot)
	c.OK("%s writing to it now", english.Plural(len(trail.LiveWriters(dir)), "process is", "processes are"))
}

// checkSize counts every file in the folder, and names what takes a hundredth of it or more.
func (c *Checkup) checkSize(dir string) {
	sizes, err := trail.Sizes(dir)
	c.Check(err)
	var total int64
	for _, size := range sizes {
		total += size
	}
	var shares []string
	for _, holds := range slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) }) {
		if sizes[holds] > total/100 {
			shares = append(shares, holds+" "+humanize.Bytes(uint64(sizes[holds])))
		}
	}
	c.OK("%s takes %s: %s", dir, humanize.Bytes(uint64(total)), strings.Join(shares, ", "))
}

func (c *Checkup) checkHistory(snapshot *trail.Snapshot) {
	history := snapshot.History()
	if !history.From.IsZero() {
		c.OK("it goes back to %s, %s", history.From.Local().Format(query.NoteTime), humanize.Time(history.From))
	}
	if history.PrunedYoung() {
		c.Note("history was pruned unusually young: records from as late as %s are gone; look for a flood of calls or a short --max-audit-age, or raise --max-audit-archive-bytes",
			history.PrunedTo.Local().Format(query.NoteTime))
	}
	if !snapshot.Sealed {
		c.Note("it has no seals yet: the next call will start them")
	}
}

func (c *Checkup) verify(dir string, log *evidence.SystemLog) {
	progress, clearProgress := terminal.Progress(os.Stderr, "Verifying the trail")
	report, err := evidence.Verify(dir, log, verify.Options{Progress: progress})
	clearProgress()
	switch {
	case errors.Is(err, verify.ErrNoTrail):
	case err != nil:
		c.Note("it could not be verified") // the cause has been reported
	case len(report.Findings) > 0:
		c.Problem("the trail does not verify: %s; run tooltrail verify for all of it", report.Findings[0])
	case report.Acceptances > 0:
		c.Note("it verifies only because somebody has accepted failures: tooltrail verify lists them")
	case report.Untied || report.Origin == "":
		c.Note("no change was found, but its older format cannot prove all records: tooltrail verify says which")
	case report.Records > 0:
		c.OK("its %s", english.Plural(int(report.Records), "record verifies", "records verify"))
	}
}
