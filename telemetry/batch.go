package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Batch gathers records until Commit. It belongs to one goroutine at a time,
// and can be used again after Commit. Byte slices that it is given must stay
// unchanged until then.
type Batch struct {
	// Past is set while the records come from a transcript.
	Past Past

	recorder    *Recorder
	transaction Transaction     // nil without a journal
	lastLabels  *labels         // the labels of the last call that was started
	record      Record          // the record that is being built
	found       redact.Findings // the secrets that were masked in it
	secrets     redact.Scope    // masks the record
	writesFile  bool            // the record's call has a file's text among its arguments
	uncommitted int
}

// NewBatch returns an empty Batch.
func (r *Recorder) NewBatch() *Batch {
	b := &Batch{recorder: r, secrets: r.newScope()}
	if r.config.Journal != nil {
		b.transaction = r.config.Journal.Begin()
	}
	return b
}

// Commit stores the batch's records in the journal, if there is one.
func (b *Batch) Commit() error {
	b.secrets.Refresh()
	if b.transaction == nil {
		return nil
	}
	err := b.transaction.Commit()
	if call := b.recorder.onCommit.Load(); call != nil && b.uncommitted > 0 {
		(*call)()
	}
	if err == nil {
		b.uncommitted = 0
	}
	return err
}

// Uncommitted is how many records were added since the last Commit that succeeded.
func (b *Batch) Uncommitted() int { return b.uncommitted }

// Event adds a record that belongs to the span in ctx and to the call or peer
// that ctx names, if any. Its attributes are masked.
func (b *Batch) Event(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	b.learnFrom(ctx)
	b.judgeWithin(ctx, event, attrs)
	b.addMasked(b.addEventFindings(event, attrs)...)
	b.emit(ctx, b.recorder.labelsFrom(ctx), event, Severity(event), b.now())
}

// add adds attributes that hold no outside text, or are masked already.
func (b *Batch) add(attrs ...attribute.KeyValue) {
	if b.record.Attributes == nil {
		b.record.Attributes = make([]attribute.KeyValue, 0, 8) // enough for most records
	}
	b.record.Attributes = append(b.record.Attributes, attrs...)
}

func (b *Batch) addIfSet(key attribute.Key, value string) {
	if value != "" {
		b.add(key.String(value))
	}
}

// emit gives the record that has been built to the journal and to the user's
// logger, and starts the next.
func (b *Batch) emit(ctx context.Context, l *labels, event string, severity log.Severity, at time.Time) {
	b.addSecrets(l)
	at = b.addPast(at)
	record := &b.record
	record.Time, record.Event, record.Severity = at, event, severity
	record.Span, record.Labels = trace.SpanContextFromContext(ctx), l.attrs
	if b.transaction != nil {
		b.transaction.Add(record)
		b.uncommitted++
	}
	if b.recorder.logger != nil {
		b.recorder.log(ctx, record)
	}
	b.secrets.Finish(func() string { return record.Span.SpanID().String() })
	b.writesFile = false
	clear(record.Attributes)
	record.Attributes, b.found = record.Attributes[:0], nil
}

func (r *Recorder) log(ctx context.Context, record *Record) {
	var out log.Record
	out.SetEventName(record.Event)
	out.SetSeverity(record.Severity)
	out.SetTimestamp(record.Time)
	out.SetObservedTimestamp(record.Time)
	for kv := range record.all {
		if Describe(kv.Key).Level <= r.config.Level {
			out.AddAttributes(kv)
		}
	}
	r.logger.Emit(ctx, out)
}
