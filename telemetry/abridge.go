package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
)

// A request that is refused does nothing, and must not be able to fill the trail.
// Its record keeps about MaxRefusedBytes of each attribute, and maxRefusedMember
// of each argument, so that a large one leaves room for those after it.
const (
	MaxRefusedBytes  = 16 << 10
	maxRefusedMember = 4 << 10
)

// Refused is Event for a message that was refused. It keeps only the start of large attributes.
func (b *Batch) Refused(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	b.addMasked(attrs...)
	b.abridge()
	b.emit(ctx, b.recorder.labelsFrom(ctx), event, Severity(event), time.Now())
}

// abridge cuts the large attributes of the record being built. They have been
// masked whole, so the cut cannot leave a part of a secret.
func (b *Batch) abridge() {
	abridged := false
	for i, kv := range b.record.Attributes {
		var short attribute.KeyValue
		switch {
		case kv.Value.Type() == attribute.STRINGSLICE:
			short = kv.Key.StringSlice(abridgeList(kv.Value.AsStringSlice()))
		case kv.Value.Type() != attribute.STRING || len(kv.Value.AsString()) <= MaxRefusedBytes:
			continue
		case Describe(kv.Key).JSON:
			short = kv.Key.String(string(abridgeJSON([]byte(kv.Value.AsString()))))
		default:
			short = kv.Key.String(Cut(kv.Value.AsString(), MaxRefusedBytes))
		}
		abridged = abridged || short != kv
		b.record.Attributes[i] = short
	}
	if abridged {
		b.add(KeyAbridged.Bool(true))
	}
}

func abridgeList(texts []string) []string {
	size := 0
	for i, text := range texts {
		if size > MaxRefusedBytes {
			return texts[:i]
		}
		texts[i] = Cut(text, maxRefusedMember)
		size += len(texts[i]) + len(`"",`)
	}
	return texts
}

// abridgeJSON keeps an object's first members. A large value becomes a string that holds its start.
func abridgeJSON(value []byte) []byte {
	if !jsonrpc.IsObject(value) {
		return startOf(value, MaxRefusedBytes)
	}
	object := []byte("{")
	for name, member := range jsonrpc.Members(value) {
		if len(object) > MaxRefusedBytes {
			break
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = append(append(object, jsonrpc.Quote(Cut(string(name), maxNameBytes))...), ':')
		object = append(object, startOf(member, maxRefusedMember)...)
	}
	return append(object, '}')
}

func startOf(value []byte, limit int) []byte {
	if len(value) <= limit {
		return value
	}
	if jsonrpc.IsString(value) {
		value = jsonrpc.Unquote(value)
	}
	return jsonrpc.Quote(Cut(string(value[:min(len(value), limit+1)]), limit))
}
