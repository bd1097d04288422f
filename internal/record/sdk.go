package record

import (
	"go.opentelemetry.io/otel/attribute"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/telemetry"
)

// FromSDK encodes the records that an OpenTelemetry log exporter is given.
func FromSDK(records []sdklog.Record) []Line {
	var batch Batch
	for i := range records {
		from := &records[i]
		r := telemetry.Record{
			Time: from.Timestamp(), Event: from.EventName(), Severity: from.Severity(),
			Span: trace.NewSpanContext(trace.SpanContextConfig{TraceID: from.TraceID(), SpanID: from.SpanID()}),
		}
		if r.Time.IsZero() {
			r.Time = from.ObservedTimestamp()
		}
		ours := from.InstrumentationScope().Name == telemetry.Scope
		from.WalkAttributes(func(kv attribute.KeyValue) bool {
			if !ours {
				kv.Key = foreignKey(kv.Key)
			}
			r.Attributes = append(r.Attributes, kv)
			return true
		})
		if body := from.Body(); body.Type() != attribute.EMPTY {
			r.Attributes = append(r.Attributes, attribute.KeyValue{Key: KeyBody, Value: body})
		}
		batch.add(&r, ours)
	}
	return batch.Lines
}

// KeyBody is the member that holds the body of another program's record.
const KeyBody attribute.Key = "body"

// foreignKey escapes another program's key, and keeps it from posing as part of the format.
func foreignKey(key attribute.Key) attribute.Key {
	if key == KeyBody || key == KeySalt || key == "seal" || !IsAttribute(string(key)) {
		return "attribute." + key
	}
	quoted := appendString(nil, string(key))
	return attribute.Key(quoted[1 : len(quoted)-1])
}
