package encode

import (
	"encoding/hex"
	"strings"

	"go.opentelemetry.io/otel/log"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A record's attributes past these are dropped, and counted in the record.
// Tooltrail's own never come near them.
const (
	maxAttrs     = 64
	maxAttrBytes = 56 << 10
)

// addLog encodes a record with its attributes.
func (e *Encoder) addLog(r *record.Record, list attrs, to *Route, sampled bool) {
	level, at, event := to.Level, unixNano(r.Time()), r.Event()
	if strings.Contains(event, `\`) {
		event = skim.Text(`"` + event + `"`)
	} else if event == telemetry.EventTrailRepaired {
		level = telemetry.Metadata // the torn line may be another writer's
	}
	out, start := begin(e.Logs.data, fieldItem)
	if sampled {
		out = appendSampled(out, fieldLogFlags)
	}
	out = appendFixed64(appendFixed64(out, fieldLogTime, unixNano(r.Happened())), fieldLogObserved, at)
	out = appendBytes(appendVarint(out, fieldLogSeverity, severityNumber(r.Severity())), fieldLogSeverityText, r.Severity())
	out = appendID(appendID(out, fieldLogTraceID, r.TraceID(), traceIDBytes), fieldLogSpanID, r.SpanID(), spanIDBytes)
	out, body := begin(appendBytes(out, fieldLogEvent, event), fieldLogBody)
	if last := len(list) - 1; last >= 0 && list[last].name == record.KeyBody && level == telemetry.Full {
		e.values.limit = 0
		out = end(e.values.append(out, []byte(list[last].value)), body)
	} else { // log stores show and search the body, and not all of them keep the event's name
		out = end(appendBytes(out, fieldString, event), body)
	}
	var kept, dropped int
	for i := range list {
		a := &list[i]
		if a.Level > level || a.name == record.KeyBody {
			continue
		}
		if encoded := e.encode(a, e.Logs.ValueLimit); kept < maxAttrs && len(out)-body+len(encoded) <= maxAttrBytes {
			out = appendBytes(out, fieldLogAttr, encoded)
			kept++
		} else {
			dropped++
		}
	}
	if r.Seq > 0 {
		out = appendIntAttr(out, fieldLogAttr, "seq", r.Seq)
		out = appendStringAttr(appendStringAttr(out, fieldLogAttr, "hash", r.Hash()), fieldLogAttr, "log.record.uid", r.Hash())
	}
	if dropped > 0 {
		out = appendVarint(out, fieldLogDropped, uint64(dropped))
	}
	e.Logs.add(end(out, start), Item{route: to, Seq: r.Seq, Time: at, Gap: event == telemetry.EventTrailGap})
}

func severityNumber(text string) uint64 {
	if text == "INFO" {
		return uint64(log.SeverityInfo)
	}
	for s := log.SeverityTrace1; s <= log.SeverityFatal4; s++ {
		if s.String() == text {
			return uint64(s)
		}
	}
	return 0
}

const (
	traceIDBytes = 16
	spanIDBytes  = 8
)

// appendID appends an id that is given in hex, unless it is malformed.
func appendID(out []byte, number protowire.Number, text string, size int) []byte {
	if len(text) != 2*size {
		return out
	}
	with, err := hex.AppendDecode(append(out, bytesTag(number), byte(size)), skim.ReadOnly(text))
	if err != nil {
		return out
	}
	return with
}
