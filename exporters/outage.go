package exporters

import (
	"fmt"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxHeldBytes bounds the records that wait in memory for an outage to end.
const maxHeldBytes = 4 << 20

// An outage is a time in which the primary destination takes no records.
type outage struct {
	cause     error
	lost      int
	held      []record.Line
	heldBytes int
	cut       int // how many of held have lost their content
}

// noteFailureLocked accounts for lines that the primary did not take. They go
// to stderr all the same, without a seq, after one diagnostic for each outage.
func (p *Pipeline) noteFailureLocked(lines []record.Line, err error) {
	if p.outage == nil {
		p.outage = &outage{cause: err}
		p.copyUnchained([]record.Line{p.note(telemetry.EventDiagnostic, telemetry.KeyMessage.String("the trail cannot be written: "+err.Error()))})
	}
	p.copyUnchained(lines)
	for i := range lines {
		// A write to stderr that timed out may still arrive, so lines are held for a
		// retry only if the primary is the file.
		if p.trail == nil || !p.outage.hold(&lines[i]) {
			p.outage.lost++
			p.dropped.primary.Add(1)
		}
	}
}

func (p *Pipeline) copyUnchained(lines []record.Line) {
	if p.mirror == nil {
		return
	}
	for i := range lines {
		lines[i].Link = record.Link{}
	}
	p.mirror.Copy(lines)
}

// hold keeps a record of how something ended, to write it when the outage is
// over. Start records are not kept: their calls were refused, and a late start
// would say that they ran. Of a record with a payload only the metadata is kept,
// so that a disk with little room can take them all.
func (o *outage) hold(l *record.Line) bool {
	switch l.Event {
	case telemetry.EventCallEnd, telemetry.EventCallLate, telemetry.EventRequestEnd, telemetry.EventTaskEnd, telemetry.EventTurnEnd,
		telemetry.EventCommandEnd, telemetry.EventJobEnded, telemetry.EventServerExit, telemetry.EventSessionEnd:
	default:
		return false
	}
	level := telemetry.Full
	if len(l.Payloads) > 0 {
		level = telemetry.Metadata
	}
	clone := l.Clone(level)
	if o.heldBytes+clone.Size() > maxHeldBytes {
		return false
	}
	if level != telemetry.Full {
		o.cut++
	}
	o.held, o.heldBytes = append(o.held, clone), o.heldBytes+clone.Size()
	return true
}

func (p *Pipeline) outageGap() record.Line {
	reason := p.outage.cause.Error()
	if late := len(p.outage.held); late > 0 {
		reason += fmt.Sprintf("; the %d records after this one were held in memory meanwhile", late)
	}
	if p.outage.cut > 0 {
		reason += fmt.Sprintf(", %d of them without their content", p.outage.cut)
	}
	return p.gap(p.primaryName(), p.outage.lost, reason)
}
