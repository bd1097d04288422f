package history

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// clockTick is the longest step in which Windows advances file times.
const clockTick = 16 * time.Millisecond

func open(path string) (*os.File, error) { return os.Open(path) }

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// Lstat says what is at a path, which may be nothing.
func Lstat(path string) (Stat, error) {
	info, err := os.Lstat(path)
	if isMissing(err) {
		return Stat{}, nil
	} else if err != nil {
		return Stat{}, err
	}
	return statOf(info), nil
}

func statOf(info fs.FileInfo) Stat {
	s := Stat{Kind: Special, Mode: info.Mode().Perm(), Size: info.Size(), modified: info.ModTime().UnixNano(), changed: info.ModTime().UnixNano()}
	switch info.Mode().Type() {
	case 0:
		s.Kind = File
	case fs.ModeSymlink:
		s.Kind, s.Mode = Link, 0
	case fs.ModeDir:
		s.Kind = Folder
	}
	return s
}

// appendEntries reads up to n more entries.
func appendEntries(entries []entry, folder *os.File, n int) ([]entry, error) {
	infos, err := folder.Readdir(n)
	for _, info := range infos {
		entries = append(entries, entry{name: info.Name(), Version: Version{Stat: statOf(info)}})
	}
	return entries, err
}

// isAt never knows, since reading a folder is the quickest way here to learn of its files.
func (*folder) isAt(string) bool { return false }

// diskSpace returns how many bytes are free where dir lies, and how many there are in all.
func diskSpace(dir string) (free, total int64, err error) {
	var available, all uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, &all, nil)
	}
	return int64(available), int64(all), err
}
