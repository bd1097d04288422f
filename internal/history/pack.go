package history

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// A pack is a file of frames. Each is a length, a hash, and the content that has
// this hash, compressed and encrypted. A frame means the same in any pack.
type pack struct {
	store *Store
	path  string
	// id is what places in it have as their pack.
	id   uint32
	file *os.File // nil until it is needed
	// size includes what is not yet written.
	size      int64
	unwritten []byte
}

// A place is where a frame lies. The zero value is nowhere.
type place struct {
	pack   uint32
	offset int64
}

const (
	frameHeaderBytes = 4 + len(Hash{})
	// maxProjectFile bounds a file that is copied because it is in a project, and maxNamedFile one that a call names.
	maxProjectFile, maxNamedFile = 10_000_000, 100_000_000
	maxFrameBytes                = 2 * maxNamedFile
)

func (s *Store) pack(path string, id uint32) *pack {
	p := &pack{store: s, path: path, id: id}
	if info, err := os.Stat(path); err == nil {
		p.size = info.Size()
	}
	return p
}

func (p *pack) open() (err error) {
	if p.file == nil {
		p.file, err = disk.Open(p.path, os.O_RDWR)
	}
	return err
}

func (s *Store) seal(hash Hash, content []byte) []byte {
	frame := s.aead.Seal(append(make([]byte, 4), hash[:]...), nil, snappy.Encode(nil, content), hash[:])
	binary.BigEndian.PutUint32(frame, uint32(len(frame)))
	return frame
}

// unseal returns a frame's content, if the frame is whole and has that hash.
func (s *Store) unseal(hash Hash, frame []byte) ([]byte, bool) {
	if len(frame) < frameHeaderBytes {
		return nil, false
	}
	content, err := s.aead.Open(nil, nil, frame[frameHeaderBytes:], hash[:])
	if err == nil {
		content, err = snappy.Decode(nil, content)
	}
	return content, err == nil
}

// add appends a frame. Whether it could be written shows at the next flush, or when it is read.
func (p *pack) add(frame []byte) place {
	at := place{p.id, p.size}
	p.size, p.unwritten = p.size+int64(len(frame)), append(p.unwritten, frame...)
	if len(p.unwritten) > 1<<20 {
		_ = p.flush() // a frame that is missing fails to be read
	}
	return at
}

func (p *pack) flush() (err error) {
	data := p.unwritten
	if p.unwritten = data[:0]; len(data) == 0 {
		return nil
	}
	if p.file == nil {
		if err := disk.MakeDir(filepath.Dir(p.path)); err != nil {
			return err
		}
		if p.file, err = disk.Create(p.path); err != nil {
			return err
		}
	}
	return disk.WriteAt(p.file, data, p.size-int64(len(data)))
}

// close may be followed by more use.
func (p *pack) close() error {
	err := p.flush()
	if p.file != nil {
		err, p.file = errors.Join(err, p.file.Close()), nil
	}
	return err
}

// frame returns the frame at an offset, or nil.
func (p *pack) frame(offset int64) []byte {
	var header [4]byte
	if offset >= p.size-int64(len(p.unwritten)) && p.flush() != nil || p.open() != nil {
		return nil
	}
	_, _ = p.file.ReadAt(header[:], offset) // a failed read leaves the length 0
	frame := make([]byte, min(int64(binary.BigEndian.Uint32(header[:])), maxFrameBytes, max(p.size-offset, 0)))
	if _, err := p.file.ReadAt(frame, offset); err != nil {
		return nil
	}
	return frame
}

// frames yields the hash and the offset of each frame, as far as the pack is whole.
func (p *pack) frames(yield func(Hash, int64) bool) {
	if p.open() != nil {
		return
	}
	reader, header := bufio.NewReaderSize(nil, 16<<10), make([]byte, frameHeaderBytes)
	for offset := int64(0); ; {
		if reader.Buffered() == 0 {
			reader.Reset(io.NewSectionReader(p.file, offset, p.size-offset))
		}
		_, err := io.ReadFull(reader, header)
		length := int(binary.BigEndian.Uint32(header))
		if err != nil || length < frameHeaderBytes || offset+int64(length) > p.size || !yield(Hash(header[4:]), offset) {
			return
		}
		_, _ = reader.Discard(min(length-frameHeaderBytes, reader.Buffered())) // the rest is skipped by Reset
		offset += int64(length)
	}
}

// A budget bounds some copying.
type budget struct {
	bytes    int64
	deadline time.Time
	// maxFile bounds each file.
	maxFile int64
}

// copyIn reads the file or link at path into the pack, and completes its version.
func (p *pack) copyIn(path string, v *Version, b *budget) {
	switch {
	case p.store.room == 0:
		v.Unkept = Off
	case v.Size > b.maxFile:
		v.Unkept = TooLarge
	case v.Size > b.bytes:
		v.Unkept = NoRoom
	case time.Now().After(b.deadline):
		v.Unkept = NoTime
	default:
		content, err := readContent(path, v.Stat)
		if v.Unkept = Unreadable; err == nil {
			v.Hash = p.store.hash(content)
			frame := p.store.seal(v.Hash, content)
			v.copy, v.Unkept, b.bytes = p.add(frame), 0, b.bytes-int64(len(frame))
		} else if errors.Is(err, errChanging) {
			v.Unkept = NoTime
		}
	}
}

var errChanging = errors.New("it changed while it was read")

// readContent returns a file's bytes or a link's target, if it stays as stat says.
func readContent(path string, stat Stat) (content []byte, err error) {
	if stat.Kind == Link {
		var target string
		target, err = os.Readlink(path)
		content = []byte(target)
	} else if file, openErr := open(path); openErr != nil {
		err = openErr
	} else {
		defer file.Close()
		content = make([]byte, stat.Size)
		_, err = io.ReadFull(file, content)
	}
	if now, _ := Lstat(path); now != stat {
		return nil, errChanging
	}
	return content, err
}
