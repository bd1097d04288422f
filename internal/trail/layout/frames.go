package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// An archive's records are in zstd frames of about frameBytes, each of whole
// lines, so that one record can be read without the others. A skippable frame
// before the trailer lists them, and ends in the size of that list.
const (
	frameBytes     = 256 << 10
	frameListMagic = 0x184d2a51
)

// A frame starts at Offset, and holds the records that follow seq After.
type frame struct{ After, Offset uint64 }

// A frameWriter compresses lines, and starts a new frame whenever one is full.
type frameWriter struct {
	encoder *zstd.Encoder
	out     *countingWriter
	frames  []frame
	written int
}

// begin starts a frame. The one before it must be closed.
func (f *frameWriter) begin(after uint64) {
	f.frames, f.written = append(f.frames, frame{after, f.out.count}), 0
	f.encoder.Reset(f.out)
}

func (f *frameWriter) Write(data []byte) (int, error) {
	end := bytes.LastIndexByte(data, '\n')
	link, ok := record.ParseLink(data[:max(end, 0)])
	f.written += len(data)
	if !ok || f.written < frameBytes {
		return f.encoder.Write(data)
	}
	_, err := f.encoder.Write(data[:end+1])
	if err := errors.Join(err, f.encoder.Close()); err != nil {
		return 0, err
	}
	f.begin(link.Seq)
	n, err := f.encoder.Write(data[end+1:])
	return end + 1 + n, err
}

// Close ends the last frame, and writes the list of them.
func (f *frameWriter) Close() error {
	if err := f.encoder.Close(); err != nil {
		return err
	}
	size := uint32(binary.Size(f.frames))
	list, _ := binary.Append(nil, binary.LittleEndian, []uint32{frameListMagic, size + 4}) // the sizes are fixed
	list, _ = binary.Append(list, binary.LittleEndian, f.frames)
	_, err := f.out.Write(binary.LittleEndian.AppendUint32(list, size))
	return err
}

// frames are the sections of an open archive, including that of the payloads. Every reader
// goes through them, so a forged list cannot show different readers different content.
type frames struct {
	file    *os.File
	decoder *zstd.Decoder
	list    []frame
	end     int64 // where the last section ends
	at      int
}

var frameDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(false)) // the options are valid
	return decoder
}}

func openFrames(path string) (*frames, error) {
	file, err := disk.Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f := &frames{file: file, decoder: frameDecoders.Get().(*zstd.Decoder), list: []frame{{}}, end: info.Size()}
	if list := readList(file, info.Size()); list != nil && list[0].Offset > 0 {
		f.list = append(f.list, list...)
	} else if list != nil {
		f.list = list
	}
	return f, nil
}

// readList returns nil unless the archive ends in a list that is in order. Without one,
// as from an earlier version, the whole file is one section.
func readList(file *os.File, size int64) []frame {
	var length, magic [4]byte
	end := size - int64(trailerSize+len(length))
	_, _ = file.ReadAt(length[:], end) // a list that cannot be read counts as none
	start := end - int64(binary.LittleEndian.Uint32(length[:]))
	_, _ = file.ReadAt(magic[:], start-8)
	if binary.LittleEndian.Uint32(magic[:]) != frameListMagic {
		return nil
	}
	list := make([]frame, (end-start)/int64(binary.Size(frame{})))
	if binary.Read(io.NewSectionReader(file, start, end-start), binary.LittleEndian, list) != nil || len(list) == 0 || list[0].After != 0 {
		return nil
	}
	for i, f := range list {
		if f.Offset > uint64(start) || i > 0 && (f.Offset < list[i-1].Offset || f.After < list[i-1].After) {
			return nil
		}
	}
	return list
}

// open starts on a section. The last runs to the end of the file, so no byte is left unread.
func (f *frames) open(i int) error {
	from, to := int64(f.list[i].Offset), f.end
	if f.at = i; i+1 < len(f.list) {
		to = int64(f.list[i+1].Offset)
	}
	return f.decoder.Reset(io.NewSectionReader(f.file, from, to-from))
}

// of returns the section in which the list says that a record is.
func (f *frames) of(seq uint64) int {
	i, _ := slices.BinarySearchFunc(f.list, max(seq, 1), func(f frame, seq uint64) int { return cmp.Compare(f.After, seq) })
	return i - 1
}

func (f *frames) Close() error {
	_ = f.decoder.Reset(nil) // makes the decoder let go of the file
	frameDecoders.Put(f.decoder)
	return f.file.Close()
}

// Find calls visit with the lines that have the given seqs, which must be sorted,
// and reads little else. It can miss a line that is not in its place.
func (s *Segment) Find(seqs []uint64, visit func(line []byte)) error {
	if s.Archived {
		return s.findArchived(seqs, visit)
	}
	for len(seqs) > 0 {
		start := s.seek(seqs[0] - 1)
		scanner := s.ScanRange(start, s.size+1)
		// Records this far apart are found sooner by seeking again.
		const far = 200
		n := 1
		for n < len(seqs) && seqs[n]-seqs[n-1] < far {
			n++
		}
		err := visitSeqs(scanner, seqs[:n], visit)
		scanner.Close()
		if err != nil {
			return err
		}
		seqs = seqs[n:]
	}
	return nil
}

func (s *Segment) findArchived(seqs []uint64, visit func(line []byte)) error {
	scanner := s.scanArchive(copyBuffer)
	defer scanner.Close()
	for i := 0; i < len(seqs) && scanner.Err() == nil; i++ {
		// The record before is read too, since this one's hash depends on it.
		if section := scanner.frames.of(seqs[i] - 1); section > scanner.frames.at {
			scanner.openSection(section)
		}
		_ = visitSeqs(scanner, seqs[i:i+1], visit) // the scanner keeps its error
	}
	return scanner.Err()
}

// visitSeqs reads up to the last of seqs.
func visitSeqs(scanner *Scanner, seqs []uint64, visit func(line []byte)) error {
	for scanner.Next() {
		link, _ := record.ParseLink(scanner.Line())
		if _, wanted := slices.BinarySearch(seqs, link.Seq); wanted {
			visit(scanner.Line())
		}
		if link.Seq >= seqs[len(seqs)-1] {
			break
		}
	}
	return scanner.Err()
}
