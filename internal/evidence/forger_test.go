package evidence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A forger has a trail's folder and its current keys, and one segment at hand.
type forger struct {
	*testing.T
	dir      string
	segment  *trail.Segment
	payloads string   // an archive's lines for them
	lines    []string // without newlines
}

func (f *forger) path(name string) string { return filepath.Join(f.dir, name) }

// check remembers true signatures from the time before, which must hide nothing.
func (f *forger) check(anchors ...verify.Anchor) *verify.Report {
	return get(Verify(f.dir, nil, verify.Options{Anchors: anchors, Repeated: true}))
}

func (f *forger) segments() []*trail.Segment {
	snapshot := get(trail.Take(f.dir))
	snapshot.Close()
	return snapshot.Segments()
}

var (
	encoder = get(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	decoder = get(zstd.NewReader(nil))
)

func (f *forger) open(s *trail.Segment) {
	text, _ := os.ReadFile(s.Path)
	if s.Archived {
		text, _ = decoder.DecodeAll(text, nil)
	}
	f.segment, f.payloads, f.lines = s, "", nil
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, `{"payload":`) {
			f.payloads += line
		} else {
			f.lines = append(f.lines, strings.TrimSuffix(line, "\n"))
		}
	}
}

func (f *forger) openActive() { f.open(&trail.Segment{Path: f.path(layout.ActiveName)}) }

func (f *forger) text() []byte {
	var text bytes.Buffer
	for _, line := range f.lines {
		fmt.Fprintln(&text, line)
	}
	return text.Bytes()
}

func (f *forger) save() {
	text := f.text()
	if f.segment.Archived {
		var archive bytes.Buffer
		write := func(text string) func(io.Writer) error {
			return func(w io.Writer) error { _, err := io.WriteString(w, text); return err }
		}
		must(f, layout.WriteArchive(&archive, encoder, write(f.payloads), write(string(text))))
		text = archive.Bytes()
		must(f, os.RemoveAll(f.segment.IndexPath()))
	}
	must(f, os.WriteFile(f.segment.Path, text, 0o600))
}

// hideInFrame appends the lines to the true archive, within a skippable frame, and points the list of frames at them.
func (f *forger) hideInFrame() {
	le, archive, hidden := binary.LittleEndian, get(os.ReadFile(f.segment.Path)), encoder.EncodeAll(f.text(), nil)
	trailer := slices.Clone(archive[max(len(archive)-16, 0):])
	archive = le.AppendUint32(le.AppendUint32(archive, 0x184d2a5f), uint32(len(hidden)))
	list := le.AppendUint64(le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, 0x184d2a51), 20), 0), uint64(len(archive)))
	must(f, os.WriteFile(f.segment.Path, slices.Concat(archive, hidden, le.AppendUint32(list, 16), trailer), 0o600))
	must(f, os.RemoveAll(f.segment.IndexPath()))
}

func (f *forger) link(i int) record.Link {
	link, _ := record.ParseLink([]byte(f.lines[i]))
	return link
}

func (f *forger) keys() *seal.Keys {
	if keys, err := seal.LoadKeys(f.dir); err == nil {
		return keys
	}
	return seal.NewKeys()
}

func (f *forger) saveKeys(keys *seal.Keys) {
	must(f, os.WriteFile(seal.Path(f.dir, seal.KeysName), seal.KeysText(keys), 0o600))
}

var (
	sealText = regexp.MustCompile(`,"seal":"[^"]*"`)
	linkText = regexp.MustCompile(`,"seq":\d+,"hash":"\w+"}$`)
)

func (f *forger) strip(from int) {
	for i := from; i < len(f.lines); i++ {
		f.lines[i] = sealText.ReplaceAllString(f.lines[i], "")
	}
}

// before is the link before lines[i].
func (f *forger) before(i int) record.Link {
	if i > 0 {
		return f.link(i - 1)
	}
	for _, c := range get(seal.Places(f.dir)) {
		if len(f.lines) > 0 && c.Seq+1 == f.link(0).Seq {
			return c.Link()
		}
	}
	return record.Genesis
}

// rewrite numbers and hashes the lines anew from lines[from] on and, given keys, seals each.
func (f *forger) rewrite(from int, keys *seal.Keys) { f.rewriteAfter(f.before(from), from, keys) }

func (f *forger) rewriteAfter(head record.Link, from int, keys *seal.Keys) {
	for i := from; i < len(f.lines); i++ {
		body, next := linkText.ReplaceAllString(f.lines[i], ""), record.Link{Seq: head.Seq + 1, Hash: record.Genesis.Hash}
		end := func() string { return fmt.Sprintf(`,"seq":%d,"hash":"%s"}`, next.Seq, next.Hash[:]) }
		next.Hash, _ = record.NewChainer().Hash(&head, []byte(body+end()))
		if keys != nil {
			body = sealText.ReplaceAllString(body, "") + fmt.Sprintf(`,"seal":"%s"`, keys.Record.Sign(seal.DigestOf(&next)))
			keys.CountTo(next.Seq)
		}
		f.lines[i], head = body+end(), next
	}
	if keys != nil {
		f.saveKeys(keys)
	}
	f.save()
}

// checkpoint adds one at a link with the current keys, and returns the keys that it names.
func (f *forger) checkpoint(at record.Link, c seal.Checkpoint) *seal.Keys {
	c.Time, c.Seq, c.Hash = time.Now(), at.Seq, string(at.Hash[:])
	line, next := f.keys().Close(c, 100)
	ledger, _ := os.ReadFile(seal.Path(f.dir, seal.LedgerName))
	must(f, os.WriteFile(seal.Path(f.dir, seal.LedgerName), append(ledger, line...), 0o600))
	f.saveKeys(next)
	return next
}

// declare adds a true checkpoint at the end of the trail.
func (f *forger) declare(c seal.Checkpoint) {
	active := forger{T: f.T, dir: f.dir}
	if active.openActive(); len(active.lines) > 0 {
		f.checkpoint(active.link(len(active.lines)-1), c)
	}
}

func (f *forger) erase(i int, declare bool) {
	r, _ := record.Parse([]byte(f.lines[i]))
	if !r.Exists() || r.Erase(false) == nil {
		return
	}
	f.lines[i] = string(r.Erase(false))
	if f.save(); declare {
		f.declare(seal.Checkpoint{Erased: seal.Runs{{r.Seq, r.Seq}}})
	}
}

// append adds a well-sealed record to the end of the trail.
func (f *forger) append(event, span string, attrs ...attribute.KeyValue) {
	id, _ := trace.SpanIDFromHex(span)
	var batch record.Batch
	batch.Add(&telemetry.Record{Time: time.Now(), Event: event, Attributes: attrs, Span: trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: id})})
	f.openActive()
	f.lines = append(f.lines, strings.TrimSpace(string(record.NewChainer().Append(nil, &record.Genesis, &batch.Lines[0], telemetry.Full))))
	f.rewrite(len(f.lines)-1, f.keys())
}

func (f *forger) goOn() {
	w := trailtest.Open(f, trail.Config{Dir: f.dir, MaxLogBytes: 6000}, "shell")
	for range 10 {
		w.Call("run_shell", `{"command":"date"}`, `"today"`)
	}
	w.Close()
}

func (f *forger) accept() {
	file := get(trail.Open(trail.Config{Dir: f.dir}))
	must(f, Accept(file, nil, verify.Options{Repeated: true}))
	must(f, file.Shutdown(f.Context()))
}
