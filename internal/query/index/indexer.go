package index

import (
	"cmp"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxSieveBytes is enough for an archive of the default size, payloads included.
const maxSieveBytes = 2 << 20

// Indexer implements [trail.Indexer].
type Indexer struct{}

// Current reports whether an archive has an index that is up to date.
func (Indexer) Current(archive *trail.Segment) bool {
	f, err := Open(archive)
	if err == nil {
		f.Close()
	}
	return err == nil
}

// Index returns the content of an archive's index. It reads source, which is the archive or the segment that it was made of.
func (Indexer) Index(archive, source *trail.Segment) ([]byte, error) {
	stamp := archive.Stamp()
	table, sieve, err := read(source, stamp)
	if err != nil {
		return nil, err
	}
	return encodeFile(table, sieve, stamp), nil
}

// ErrForged says that an index would give answers that its archive does not.
var ErrForged = errors.New("it does not say what its archive does, so answers from it are wrong")

// Check makes an archive's index again, and compares. It returns nil if there is
// no index that a reader would use, or if the archive itself cannot be read.
func Check(archive *trail.Segment) error {
	f, err := Open(archive)
	if err != nil {
		return nil
	}
	defer f.Close()
	table, sieve, err := read(archive, f.Archive)
	if err != nil || archive.Stamp() != f.Archive {
		return nil
	}
	agrees, err := f.agrees(table, sieve)
	if err == nil && !agrees {
		return ErrForged
	}
	return err
}

func read(source *trail.Segment, archive trail.Stamp) (*Table, *text.Sieve, error) {
	sieve := text.NewSieve(int(min(archive.Size/share, maxSieveBytes)))
	if err := source.EachHotPayload(func(p *trail.Payload) error { return sieve.AddStream(p) }); err != nil {
		return nil, nil, err
	}
	builder := Builder{Store: &Payloads{Segment: source}, search: sieve.Add}
	scanner := source.Scan()
	defer scanner.Close()
	for scanner.Next() {
		if scanner.Payload() == nil {
			builder.Add(scanner.Line())
		} else if err := sieve.AddStream(scanner.Payload()); err != nil {
			return nil, nil, err
		}
	}
	return builder.Table(), sieve, scanner.Err()
}

// IsSearched reports whether a text search looks at an attribute. It leaves out
// the ids, sizes and labels, which would match by chance or in every record, and
// have filters of their own.
func IsSearched(name string) bool {
	switch key := attribute.Key(name); key {
	case telemetry.KeyTool, telemetry.KeyPrompt, telemetry.KeyRule, telemetry.KeyReason, telemetry.KeyMessage,
		telemetry.KeySecrets, telemetry.KeyJob, telemetry.KeyLinkID:
		return true
	default:
		return telemetry.Describe(key).Level > telemetry.Metadata
	}
}

// fewPayloads is how many of an archive's payloads are fetched one by one.
const fewPayloads = 4

// Payloads implements [record.PayloadStore] for a segment. An archive's payloads can only
// be read from the start, so fetching each by itself would take time by the
// square of their number. After a few, it holds them all.
type Payloads struct {
	Segment *trail.Segment

	values map[string]string
	whole  bool
	err    error
}

// Payload returns a value by its hash.
func (p *Payloads) Payload(sha256 string) (string, error) {
	if !p.Segment.Archived {
		value, err := p.Segment.Payload(sha256)
		return skim.View(value), err
	}
	if _, known := p.values[sha256]; !known && !p.whole {
		p.load(sha256)
	}
	value, known := p.values[sha256]
	if !known {
		return "", fmt.Errorf("%s: %w", p.Segment.Path, cmp.Or(p.err, errors.New("it lacks payload "+sha256)))
	}
	return value, nil
}

func (p *Payloads) load(wanted string) {
	if p.values == nil {
		p.values = map[string]string{}
	}
	all := len(p.values) >= fewPayloads
	scanner := p.Segment.Scan()
	defer scanner.Close()
	for scanner.Next() && scanner.Payload() != nil {
		payload := scanner.Payload()
		if !all && payload.SHA256 != wanted {
			continue
		}
		value, err := payload.ReadAll()
		if err != nil {
			p.err = err
			return
		}
		p.values[payload.SHA256] = skim.View(value)
		if !all {
			return
		}
	}
	p.whole, p.err = all, scanner.Err()
}
