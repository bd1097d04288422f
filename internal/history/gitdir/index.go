package gitdir

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// maxIndexBytes is room for some millions of files.
const maxIndexBytes = 512 << 20

// An Index is the files that git tracks, in the order of their paths.
type Index []tracked

type tracked struct {
	path string
	// These are the file's size and time when git last looked at it.
	size, modified uint32
}

// IndexStamp changes whenever the index does.
func (r *Repository) IndexStamp() string {
	info, err := os.Stat(filepath.Join(r.own, "index"))
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// Index reads the index. Of a damaged one it returns the start.
func (r *Repository) Index() Index {
	idBytes := r.newHash().Size()
	data := smallfile.Regular(filepath.Join(r.own, "index"), maxIndexBytes)
	index := parseIndex(data, idBytes)
	// A split index has only the latest entries, and the id of the file with the others. Those that it deletes are kept here.
	files, _ := os.ReadDir(r.own) // none, if it has gone
	for _, file := range files {
		if id, err := hex.DecodeString(strings.TrimPrefix(file.Name(), "sharedindex.")); err == nil && len(id) == idBytes && bytes.Contains(data, id) {
			index = append(index, parseIndex(smallfile.Regular(filepath.Join(r.own, file.Name()), maxIndexBytes), idBytes)...)
			slices.SortStableFunc(index, func(a, b tracked) int { return strings.Compare(a.path, b.path) })
		}
	}
	return index
}

// parseIndex reads versions 2 to 4 of gitformat-index(5).
func parseIndex(data []byte, idBytes int) (index Index) {
	const headerBytes, statBytes, modifiedAt, sizeAt, extendedFlag = 12, 40, 8, 36, 0x4000
	if len(data) < headerBytes || string(data[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	data, index = data[headerBytes:], make(Index, 0, min(int64(count), int64(len(data)/statBytes)))
	var path string
	for range count {
		at := statBytes + idBytes + 2
		if len(data) < at+4 {
			break
		}
		if binary.BigEndian.Uint16(data[at-2:])&extendedFlag != 0 {
			at += 2
		}
		shared := 0 // how much of the previous path this one starts with
		if version == 4 {
			drop, width := offsetVarint(data[at:])
			shared, at = max(len(path)-drop, 0), at+width
		}
		length := bytes.IndexByte(data[at:], 0)
		if length < 0 || shared+length > folders.MaxPathBytes {
			break
		}
		path = path[:shared] + string(data[at:at+length])
		index = append(index, tracked{path, binary.BigEndian.Uint32(data[sizeAt:]), binary.BigEndian.Uint32(data[modifiedAt:])})
		if at += length + 1; version != 4 {
			at = (at + 7) &^ 7
		}
		data = data[min(at, len(data)):]
	}
	return index
}

// offsetVarint reads a number below folders.MaxPathBytes in git's own encoding.
func offsetVarint(data []byte) (n, width int) {
	if data[0] < 0x80 {
		return int(data[0]), 1
	}
	return (int(data[0]&0x7f)+1)<<7 | int(data[1]&0x7f), 2
}

func (index Index) search(path string) (int, bool) {
	return slices.BinarySearchFunc(index, path, func(t tracked, path string) int { return strings.Compare(t.path, path) })
}

// Tracks reports whether git tracks a file, a submodule or anything within a folder.
func (index Index) Tracks(path string) bool {
	_, exact := index.search(path)
	at, _ := index.search(path + "/")
	return exact || at < len(index) && strings.HasPrefix(index[at].path, path+"/")
}

// SeemsClean reports whether a file has the size and the time, in seconds, that git last saw.
func (index Index) SeemsClean(path string, size, modified int64) bool {
	at, found := index.search(path)
	return found && index[at].size == uint32(size) && index[at].modified == uint32(modified)
}

// FoldersSum changes when the folders that hold tracked files do.
func (index Index) FoldersSum() (sum uint32) {
	seen := map[string]bool{}
	for _, t := range index {
		if folder := t.path[:strings.LastIndexByte(t.path, '/')+1]; !seen[folder] {
			seen[folder], sum = true, crc32.Update(sum, crc32.IEEETable, []byte(folder))
		}
	}
	return sum
}
