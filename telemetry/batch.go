package telemetry

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Journal is a log processor that can hold records back and then write them
// in one step. It exists because emitting a record returns no error. It must
// be its provider's only processor, and keep no value of up to 4 KiB past OnEmit.
type Journal interface {
	Begin() Transaction
}

// A Transaction is the records that a Journal holds for one Batch.
type Transaction interface {
	// Commit writes them, and leaves the transaction empty and usable. After
	// any error but ErrNotSynced, none of them was written.
	Commit() error
}

// ErrNotSynced says that records were written, but might not survive a power loss.
var ErrNotSynced = errors.New("records may not have reached the disk")

// A Batch gathers records until Commit. It belongs to one goroutine at a time,
// and can be used again after Commit.
type Batch struct {
	recorder *Recorder
	emitting emitContext
	labels   *Labels              // of the last call started
	attrs    []attribute.KeyValue // of the record being built
	found    redact.Findings      // likewise
	scratch  *attributes          // what attrs starts out in, until Commit
}

// attributes is room for most records' attributes. It is pooled, since each HTTP request has Batches of its own.
type attributes [8]attribute.KeyValue

var scratches = sync.Pool{New: func() any { return new(attributes) }}

// emitContext tells the journal whose record it is being given.
type emitContext struct {
	context.Context
	transaction Transaction
	labels      *Labels
}

type emitKey struct{}

func (c *emitContext) Value(key any) any {
	if key == (emitKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Emitting is for a Journal's OnEmit. It returns the transaction that a record
// belongs to and the labels that complete it, or nils for a record that no
// Batch emitted.
func Emitting(ctx context.Context) (Transaction, *Labels) {
	if c, ok := ctx.Value(emitKey{}).(*emitContext); ok {
		return c.transaction, c.labels
	}
	return nil, nil
}

// NewBatch returns an empty Batch.
func (r *Recorder) NewBatch() *Batch {
	b := &Batch{recorder: r}
	if r.config.Journal != nil {
		b.emitting.transaction = r.config.Journal.Begin()
	}
	return b
}

// Commit writes the batch's records to the primary destination.
func (b *Batch) Commit() error {
	if b.scratch != nil {
		clear(b.scratch[:])
		scratches.Put(b.scratch)
		b.scratch, b.attrs = nil, nil
	}
	if b.emitting.transaction == nil {
		return nil
	}
	return b.emitting.transaction.Commit()
}

// Event adds a record that belongs to the span in ctx and to the call or peer
// that ctx names, if any. Its attributes are masked.
func (b *Batch) Event(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	b.addMasked(attrs)
	b.emit(ctx, b.recorder.labelsFrom(ctx), event, Severity(event), time.Now())
}

func (b *Batch) add(attrs ...attribute.KeyValue) {
	if b.scratch == nil {
		b.scratch = scratches.Get().(*attributes)
		b.attrs = b.scratch[:0]
	}
	b.attrs = append(b.attrs, attrs...)
}

// addIfSet adds text that tooltrail itself wrote.
func (b *Batch) addIfSet(key attribute.Key, value string) {
	if value != "" {
		b.add(key.String(value))
	}
}

// emit sends the record that has been built, and starts the next.
func (b *Batch) emit(ctx context.Context, labels *Labels, event string, severity log.Severity, at time.Time) {
	r := b.recorder
	b.addFindings(labels)

	var record log.Record
	record.SetEventName(event)
	record.SetSeverity(severity)
	record.SetTimestamp(at)
	record.SetObservedTimestamp(at)
	if b.emitting.transaction == nil {
		record.AddAttributes(labels.Attributes...)
	} else {
		// The SDK copies attributes one at a time, which costs more than all
		// else here, so the journal takes the constant ones from the context.
		b.emitting.Context, b.emitting.labels = ctx, labels
		ctx = &b.emitting
	}
	record.AddAttributes(b.attrs...)
	r.logger.Emit(ctx, record)

	clear(b.attrs)
	b.attrs, b.found = b.attrs[:0], nil
}
