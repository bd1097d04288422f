package telemetry

import (
	"fmt"
	"slices"
)

// Level says how much of a record a destination gets.
type Level int

const (
	// Off sends nothing.
	Off Level = iota
	// Metadata is names, ids, sizes and the fingerprints of masked secrets.
	Metadata
	// Arguments adds what callers sent, command text and paths.
	Arguments
	// Full adds results, error messages and all else that servers wrote.
	Full
)

var levelNames = []string{"off", "metadata", "arguments", "full"}

func (l Level) String() string { return levelNames[l] }

// MarshalText writes a level by its name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level by its name.
func (l *Level) UnmarshalText(text []byte) error {
	i := slices.Index(levelNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a level: use off, metadata, arguments or full", text)
	}
	*l = Level(i)
	return nil
}
