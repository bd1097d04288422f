package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/trail"
)

const (
	// skippableFrame opens the file, so that zstd passes over it among the archives.
	skippableFrame = 0x184d2a52
	// share is the most that an index is to take of its archive's size, as a divisor.
	share = 5
	// maxColumnBytes bounds the memory that a forged index can make a reader use.
	maxColumnBytes = 1 << 30
)

// The sections of a file, which follow its header in this order.
const (
	keysSection    = iota
	columnsSection // each a zstd frame
	outlineSection // a zstd frame
	sieveSection
	sections
)

type header struct {
	Magic, Rest, Version uint32
	// Archive is the archive as it was when it was indexed.
	Archive     trail.Stamp
	Tally       Tally
	Blobs       bool
	Columns     [columns]uint32 // their sizes, decompressed
	Sizes, Sums [sections]uint32
	Sum         uint32 // of all the above
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func encodeFile(t *Table, sieve *text.Sieve, archive trail.Stamp) []byte {
	h, parts := encodeSections(t, sieve, archive)
	return h.join(parts)
}

// encodeSections shrinks the sieve to the room that the table leaves.
func encodeSections(t *Table, sieve *text.Sieve, archive trail.Stamp) (h header, parts [sections][]byte) {
	h = header{Magic: skippableFrame, Version: version(), Archive: archive, Tally: t.Tally, Blobs: sieve.Blobs}
	// The options are valid, so this cannot fail.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10),
		zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false))
	keys, columns := t.encode()
	parts[keysSection] = keys
	for i, column := range columns {
		h.Columns[i] = uint32(len(column))
		parts[columnsSection] = encoder.EncodeAll(column, parts[columnsSection])
	}
	parts[outlineSection] = encoder.EncodeAll(t.Outline().encode(), nil)
	sieve.Shrink(int(archive.Size/share) - binary.Size(h) - len(keys) - len(parts[columnsSection]) - len(parts[outlineSection]))
	parts[sieveSection] = sieve.Bits
	return h, parts
}

// join completes the header, and returns the file.
func (h header) join(parts [sections][]byte) []byte {
	size := binary.Size(h)
	h.Rest = uint32(size - 8)
	for i, part := range parts {
		h.Sizes[i], h.Sums[i] = uint32(len(part)), checksum(part)
		h.Rest += h.Sizes[i]
	}
	head, _ := binary.Append(nil, binary.LittleEndian, h) // its size is fixed
	binary.LittleEndian.PutUint32(head[size-4:], checksum(head[:size-4]))
	return append(head, slices.Concat(parts[:]...)...)
}

// A File is an archive's index, open for reading.
type File struct {
	header
	file *os.File
	keys []byte
}

// Open fails unless the archive has an index of this version that was made from it as it is now.
func Open(archive *trail.Segment) (*File, error) {
	file, err := archive.OpenIndex()
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if err := f.readHeader(archive); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) readHeader(archive *trail.Segment) error {
	head := make([]byte, binary.Size(f.header))
	if _, err := io.ReadFull(f.file, head); err != nil {
		return err
	}
	_, _ = binary.Decode(head, binary.LittleEndian, &f.header) // head has exactly the right size
	if f.Version != version() || f.Archive != archive.Stamp() {
		return errors.New("it is out of date, or another archive's")
	}
	size := int64(len(head))
	for _, section := range f.Sizes {
		size += int64(section)
	}
	info, err := f.file.Stat()
	if err == nil && (info.Size() != size || f.Sum != checksum(head[:len(head)-4])) {
		return errDamaged
	}
	return err
}

// Close releases the file. What was read from it stays valid.
func (f *File) Close() { _ = f.file.Close() } // it was only read

func (f *File) section(n int) ([]byte, error) {
	offset := int64(binary.Size(f.header))
	for _, size := range f.Sizes[:n] {
		offset += int64(size)
	}
	data := make([]byte, f.Sizes[n])
	if _, err := f.file.ReadAt(data, offset); err != nil {
		return nil, err
	}
	if checksum(data) != f.Sums[n] {
		return nil, errDamaged
	}
	return data, nil
}

func (f *File) readKeys() (err error) {
	if f.keys == nil {
		f.keys, err = f.section(keysSection)
	}
	return err
}

// Has reports whether wanted accepts the ID and Trace of any row.
func (f *File) Has(wanted func(id uint64, trace uint32) bool) (bool, error) {
	err := f.readKeys()
	for keys := f.keys; len(keys) >= keyBytes; keys = keys[keyBytes:] {
		if wanted(rowKey(keys)) {
			return true, nil
		}
	}
	return false, err
}

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxColumnBytes)) // the options are valid
	return d
})

func (f *File) readColumns() (c [columns]reader, err error) {
	compressed, err := f.section(columnsSection)
	if err != nil {
		return c, err
	}
	size := 0
	for _, n := range f.Columns {
		size += int(n)
	}
	// The spare room lets the decoder copy in whole words.
	data, err := decoder().DecodeAll(compressed, make([]byte, 0, min(size, maxColumnBytes)+64))
	if err != nil || len(data) != size {
		return c, errDamaged
	}
	for i, n := range f.Columns {
		c[i].data, data = data[:n], data[n:]
	}
	return c, nil
}

// Table reads the archive's table.
func (f *File) Table() (*Table, error) {
	columns, err := f.readColumns()
	if err := errors.Join(err, f.readKeys()); err != nil {
		return nil, err
	}
	t, err := decode(f.keys, &columns)
	if err == nil {
		t.Tally = f.Tally
	}
	return t, err
}

// Sieve reads what rules text out of the archive. If that is damaged, it rules out nothing.
func (f *File) Sieve() *text.Sieve {
	data, err := f.section(sieveSection)
	if err != nil || bits.OnesCount(uint(len(data))) != 1 {
		return new(text.Sieve)
	}
	return &text.Sieve{Bits: data, Blobs: f.Blobs}
}

// agrees reports whether the file says what was just found in its archive. It
// fails if the file is damaged, since readers then pass it over.
func (f *File) agrees(t *Table, sieve *text.Sieve) (bool, error) {
	stored, err := f.Table()
	outline, outlineErr := f.Outline()
	if err := errors.Join(err, outlineErr); err != nil {
		return false, err
	}
	if !bytes.Equal(outline.encode(), t.Outline().encode()) {
		return false, nil
	}
	storedKeys, storedColumns := stored.encode()
	keys, columns := t.encode()
	sameColumns := slices.EqualFunc(storedColumns[:], columns[:], func(a, b column) bool { return bytes.Equal(a, b) })
	return sameColumns && bytes.Equal(storedKeys, keys) && stored.Tally == t.Tally && f.Sieve().Covers(sieve), nil
}
