package trail

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// The tests are in a package of their own, since they verify what they write.

const (
	MaxBacklog = maxBacklog
)

var (
	BeforeChange = &disk.BeforeChange
	LeasePath    = leasePath
)

func (t *Trail) AwaitUpkeep()    { t.upkeep.wait() }
func (t *Trail) LockHolder() int { return t.lock.Holder() }

func (t *Trail) Note(event string, attrs ...attribute.KeyValue) record.Line {
	return t.note(event, attrs...)
}

type SealPace = sealPace

func (p *sealPace) Allows(lines []record.Line, now time.Time) bool { return p.allows(lines, now) }

func (c Config) WithClock(clock func() time.Time) Config {
	c.clock = clock
	return c
}
