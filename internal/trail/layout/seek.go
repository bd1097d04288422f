package layout

import (
	"io"

	"github.com/tooltrail/tooltrail/internal/record"
)

// seekBuffer is how near seek comes to its target. The caller reads through the rest.
const seekBuffer = 8 << 10

// seek returns an offset in a hot segment, at the start of a line, before which
// no record has a seq above after. It lets a follower resume without reading
// the segment from its start.
func (s *Segment) seek(after uint64) int64 {
	low, high := int64(0), s.size
	for after >= s.First && high-low > seekBuffer {
		middle := low + (high-low)/2
		scanner := NewScanner(io.NewSectionReader(s.file, middle, s.size-middle), seekBuffer/2)
		scanner.Next() // skip the rest of the line that middle falls in
		scanner.Next()
		if link, ok := record.ParseLink(scanner.Line()); ok && link.Seq <= after {
			low = middle + scanner.offset
		} else {
			high = middle
		}
	}
	return low
}
