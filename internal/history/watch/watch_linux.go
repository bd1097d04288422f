package watch

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A write through a memory map has no event of its own, but the closing of its file has.
const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB |
	unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

// A Project is the watch on one project. It uses inotify directly, since the kernel
// queues an event before the change returns: an empty queue proves that none is on its way.
type Project struct {
	root     string
	onChange func()

	mu      sync.Mutex
	fd      int
	file    *os.File // of fd; nil once the project cannot be watched
	buf     []byte
	folders map[int32]string // by watch descriptor
	// top is what root was, and epoch changes whenever events may have been missed.
	top   os.FileInfo
	epoch string
	// changed has the round in which each was last noted. Each question ends a round.
	changed map[change]uint64
	round   uint64
}

type change struct {
	folder string
	tree   bool
}

// New returns a watch with no folders yet. It calls onChange after events, which must be quick.
func New(root string, onChange func()) *Project {
	p := &Project{root: root, onChange: onChange, buf: make([]byte, 64<<10), folders: map[int32]string{}}
	p.lose()
	var err error
	if p.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return p
	}
	p.file = os.NewFile(uintptr(p.fd), "inotify")
	if raw, err := p.file.SyscallConn(); err == nil {
		go func() { _ = raw.Read(p.follow) }() // until the file is closed
	}
	return p
}

// follow keeps the kernel's queue short.
func (p *Project) follow(uintptr) (done bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file != nil && p.drain() {
		p.onChange()
	}
	return p.file == nil
}

// lose makes all tokens so far worthless.
func (p *Project) lose() { p.epoch, p.changed = rand.Text(), map[change]uint64{} }

func (p *Project) drain() (some bool) {
	for {
		n, err := unix.Read(p.fd, p.buf)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return some
		}
		some = true
		for data := p.buf[:n]; len(data) > 0; {
			wd, mask, end := binary.NativeEndian.Uint32(data), binary.NativeEndian.Uint32(data[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(data[12:])
			p.note(int32(wd), mask, bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00"))
			data = data[end:]
		}
	}
}

// maxChanged bounds the memory for a project that changes while nobody asks.
const maxChanged = 100_000

func (p *Project) note(wd int32, mask uint32, name []byte) {
	folder, known := p.folders[wd]
	switch {
	case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 || len(p.changed) > maxChanged:
		p.lose()
	case !known:
	case len(name) == 0 && folder == ".":
		p.changed[change{folder, true}] = p.round
	case mask&unix.IN_ISDIR != 0 && len(name) > 0:
		p.changed[change{path.Join(folder, string(name)), true}] = p.round
		fallthrough
	default:
		p.changed[change{folder, false}] = p.round
	}
	if mask&unix.IN_IGNORED != 0 {
		delete(p.folders, wd)
	}
}

// Since watches some more folders, and reports what has changed since token was
// given out. A folder that was not watched until now counts as changed. What came
// before the token is forgotten, so only one list of the project can be kept up.
func (p *Project) Since(token string, add []string) Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	top, err := os.Lstat(p.root)
	if p.file == nil || err != nil {
		p.top = nil
		return Report{}
	}
	p.drain()
	if p.top == nil || !os.SameFile(top, p.top) { // a folder above it may have been renamed
		p.top = top
		p.lose()
	}
	for _, folder := range add {
		if !p.add(folder) {
			// Closing frees the watches for other programs. It waits for follow, so it runs in the
			// background.
			go p.file.Close()
			p.file = nil
			return Report{}
		}
	}
	epoch, number, _ := strings.Cut(token, " ")
	since, _ := strconv.ParseUint(number, 10, 64)
	p.round++
	report := Report{Token: p.epoch + " " + strconv.FormatUint(p.round, 10), Complete: epoch == p.epoch}
	for c, round := range p.changed {
		switch {
		case round < since || !report.Complete:
			delete(p.changed, c)
		case c.tree:
			report.Trees = append(report.Trees, c.folder)
		default:
			report.Folders = append(report.Folders, c.folder)
		}
	}
	return report
}

// add reports whether the watch is still of use.
func (p *Project) add(folder string) bool {
	full := filepath.Join(p.root, folder)
	wd, err := unix.InotifyAddWatch(p.fd, full, events)
	if err != nil {
		// A folder that has gone or cannot be read has an event in its parent when that changes.
		p.changed[change{folder, false}] = p.round
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
	}
	if p.folders[int32(wd)] == folder {
		return true
	}
	p.folders[int32(wd)], p.changed[change{folder, false}] = folder, p.round
	var system unix.Statfs_t
	return unix.Statfs(full, &system) != nil || !isShared(uint32(system.Type))
}

// isShared reports whether another machine can change a kind of file system, of which this kernel hears nothing.
func isShared(kind uint32) bool {
	switch kind {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC:
		return true
	}
	return false
}

// Close ends the watch.
func (p *Project) Close() {
	p.mu.Lock()
	file := p.file
	p.file = nil
	p.mu.Unlock()
	if file != nil {
		_ = file.Close() // nothing was written
	}
}
