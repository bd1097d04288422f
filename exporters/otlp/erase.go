package otlp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
)

var (
	_ = trail.Own(trail.Part{Name: "state/" + trail.DeliveryState, Holds: trail.HoldsState, Erase: eraseAllStarts})
	_ = trail.Own(trail.Part{Name: "state/" + serverState, Holds: trail.HoldsState})
)

// erasePatience is how long an erasure waits for a delivery to end.
const erasePatience = 30 * time.Second

// eraseAllStarts erases the copies that delivery keeps of the start records of open calls.
func eraseAllStarts(e *trail.Erasure) error {
	ledgers, err := ledger.All(e.Trail.Dir)
	for _, l := range ledgers {
		err = errors.Join(err, eraseStarts(l, e.Line))
	}
	return err
}

func eraseStarts(l ledger.Ledger, erase func(*record.Record) []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), erasePatience)
	defer cancel()
	lock, err := l.Lock(ctx)
	for errors.Is(err, ledger.ErrBusy) && ctx.Err() == nil {
		lock, err = l.Lock(ctx)
	}
	if err != nil {
		return fmt.Errorf("the cursor of the destination %s may still have the start of an open call: %w", l.ID, err)
	}
	defer lock.Release()
	return lock.ReplaceStarts(erase)
}
