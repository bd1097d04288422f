package writer

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/query/when"
	"github.com/tooltrail/tooltrail/telemetry"
)

// AsideFlags are for a command that adds a few records to a trail which others
// keep. It does not know their limits, so it must not prune.
func AsideFlags(collector CollectorFlags) *Flags {
	const unlimited = math.MaxInt64 / 16
	return &Flags{
		File: telemetry.Full, Stderr: new(telemetry.Off), OTLP: telemetry.Metadata, CollectorFlags: collector,
		MaxAuditLogBytes: unlimited, MaxAuditArchiveBytes: archiveLimit{Size: unlimited},
	}
}

// An archiveLimit is a size that remembers whether it was given without a unit.
type archiveLimit struct {
	settings.Size
	bare bool
}

func (l *archiveLimit) UnmarshalText(text []byte) error {
	l.bare = strings.Trim(string(text), "0123456789. ") == ""
	return l.Size.UnmarshalText(text)
}

// check refuses a bare number that was hardly meant as bytes, since it would
// remove every archive. A segment is half the log, and seldom shrinks twentyfold.
func (l archiveLimit) check(logBytes settings.Size) error {
	if l.bare && l.Size > 0 && l.Size <= max(logBytes/40, 1024) {
		return settings.Usagef("--max-audit-archive-bytes is %[1]d bytes, too small to hold an archive, so all would be removed: give a unit, as in %[1]dMB", l.Size)
	}
	return nil
}

// A maxAge is how long records are kept, as in 90d. Zero is no limit.
type maxAge time.Duration

func (a *maxAge) UnmarshalText(text []byte) error {
	typed := strings.ToLower(strings.TrimSpace(string(text)))
	age, ok := when.Age(typed)
	switch {
	case typed == "0" || typed == "0s" || typed == "":
	case !ok:
		return fmt.Errorf("%q is not an age: write it as 90d, 12w or 36h, or 0 for no limit", text)
	case strings.HasSuffix(typed, "m"): // if 3m meant months, reading it as minutes would remove almost everything
		return fmt.Errorf("%q could be minutes or months: write it in days, as in 90d, or with min", text)
	}
	*a = maxAge(age)
	return nil
}

func (a maxAge) String() string {
	const day = 24 * time.Hour
	if age := time.Duration(a); age == 0 || age%day != 0 {
		return age.String()
	}
	return fmt.Sprint(int64(time.Duration(a)/day), "d")
}

// Oldest is the time of the oldest thing that is kept now, or zero.
func (a maxAge) Oldest() time.Time {
	if a == 0 {
		return time.Time{}
	}
	return time.Now().Add(-time.Duration(a))
}
