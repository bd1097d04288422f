package trail

import (
	"io"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

const copyBuffer = 64 << 10

// compressor is made for the first archive and then kept, since a writer that
// fills one segment fills more. The caller holds t.upkeep.compressing.
func (t *Trail) compressor() *zstd.Encoder {
	if t.upkeep.encoder == nil {
		// The options are valid, so this cannot fail. The window is wide enough to reach
		// back to the previous version of a large source file.
		t.upkeep.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	}
	return t.upkeep.encoder
}

// archive writes a closed segment's archive: its payloads, and then its bytes unchanged.
func (t *Trail) archive(s *Segment) error {
	scratch, err := t.writeArchive(
		func(w io.Writer) error { return layout.CopyPayloads(w, s) },
		func(w io.Writer) error { return layout.CopyRecords(w, s) })
	if err != nil {
		return err
	}
	archive := &Segment{Path: filepath.Join(t.Dir, layout.ArchivesName, layout.ArchiveName(s)), Last: s.Last}
	t.upkeep.uncounted.Add((&Segment{Path: scratch}).Size())
	if err := disk.Publish(scratch, archive.Path); err != nil {
		return err
	}
	t.indexFresh(archive, s)
	return nil
}

// removeArchive removes an archive and its index for good.
func removeArchive(s *Segment) error {
	if err := removeIndex(s); err != nil {
		return err
	}
	return disk.Remove(s.Path)
}

// writeArchive writes a durable scratch file. That is in the archives' folder,
// which may be a link to another disk.
func (t *Trail) writeArchive(payloads, records func(io.Writer) error) (scratch string, err error) {
	scratch = hiddenScratchPath(filepath.Join(t.Dir, layout.ArchivesName), t.Writer)
	return scratch, disk.WriteNew(scratch, true, func(w io.Writer) error {
		t.upkeep.compressing.Lock() // the archive lock is a file lock, which does not order memory accesses
		defer t.upkeep.compressing.Unlock()
		return layout.WriteArchive(w, t.compressor(), payloads, records)
	})
}
