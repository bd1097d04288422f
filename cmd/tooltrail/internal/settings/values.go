package settings

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/trail"
)

// A Size is a size as people write it: 20000000, 20MB or 20MiB.
type Size int64

func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// The library skips commas, which would turn 1,5GB into 15 GB.
	if err != nil || size > math.MaxInt64/16 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size: write it as 20000000, 20MB or 20MiB", text)
	}
	*s = Size(size)
	return nil
}

func (s Size) String() string { return humanize.Bytes(uint64(s)) }

// A SyncInterval is a duration, or "always".
type SyncInterval time.Duration

func (s *SyncInterval) UnmarshalText(text []byte) error {
	interval, err := time.ParseDuration(string(text))
	switch {
	case string(text) == "always" || err == nil && interval == 0:
		interval = trail.SyncAlways
	case err != nil || interval < 0:
		return fmt.Errorf("%q is not an interval: write it as 1s or 200ms, or use always", text)
	}
	*s = SyncInterval(interval)
	return nil
}

func (s SyncInterval) String() string {
	if time.Duration(s) == trail.SyncAlways {
		return "always"
	}
	return time.Duration(s).String()
}

// A Path is a file name in which a leading ~ is the home folder. No shell is
// there to expand it when a client starts tooltrail.
type Path string

func (p *Path) UnmarshalText(text []byte) error {
	name, err := ExpandHome(string(text))
	*p = Path(name)
	return err
}

// ExpandHome replaces a leading ~ with the home folder.
func ExpandHome(name string) (string, error) {
	if name != "~" && !strings.HasPrefix(filepath.ToSlash(name), "~/") {
		return name, nil
	}
	home, err := os.UserHomeDir()
	if err != nil { // some clients clear the environment
		home = Account().HomeDir
	}
	if home == "" {
		return "", fmt.Errorf("the home folder is unknown: %w", err)
	}
	return filepath.Join(home, name[1:]), nil
}
