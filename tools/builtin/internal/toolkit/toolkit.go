// Package toolkit is what the built-in tools have in common: how a tool is
// declared, the workspace, and the rule that nothing happens unrecorded.
package toolkit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Kit is what a tool works with.
type Kit struct {
	*telemetry.Recorder
	Workspace *Workspace
	// Trail keeps state between runs. It is nil if the file is off.
	Trail *trail.Trail
	// History finds and keeps what commands change.
	History *history.Store
	// RunUnrecorded lets a tool act although that could not be recorded.
	RunUnrecorded bool
}

// Before records what is about to be done. If it fails, that must not be done.
func (k *Kit) Before(ctx context.Context, event string, attrs ...attribute.KeyValue) error {
	return k.Refusal(k.Event(ctx, event, attrs...))
}

// Refusal turns a failure to record into the reason not to act, or into nil if
// the settings say to act anyway.
func (k *Kit) Refusal(err error) error {
	if err == nil || k.RunUnrecorded {
		return nil
	}
	return fmt.Errorf("nothing was done, because it could not be recorded: %w", err)
}

// Hash is the hex SHA-256 of data. Tokens are kept only in this form, which can
// also be compared in variable time.
func Hash[T string | []byte](data T) string {
	sum := sha256.Sum256([]byte(data))
	return hex.EncodeToString(sum[:])
}

// CopyHashed copies a file, and returns its size and its [Hash]. That can take
// minutes, so it gives up when ctx ends.
func CopyHashed(ctx context.Context, to io.Writer, from io.Reader) (size int64, hash string, err error) {
	sum := sha256.New()
	for ctx.Err() == nil {
		n, err := io.CopyN(io.MultiWriter(to, sum), from, 4<<20)
		size += n
		if errors.Is(err, io.EOF) {
			return size, hex.EncodeToString(sum.Sum(nil)), nil
		} else if err != nil {
			return 0, "", err
		}
	}
	return 0, "", ctx.Err()
}

// Seconds rounds up, so that only 0 gives 0, which stands for a default or for no limit.
func Seconds(seconds float64) time.Duration {
	return time.Duration(math.Ceil(seconds * float64(time.Second)))
}
