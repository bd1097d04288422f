// Package named finds the value that follows a secret's name, in any language or format.
//
// mention.go starts at a name, screen.go rules most names out, and afterName tells the forms
// apart that the other files read. A new way for a value to follow its name starts there.
package named

import (
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A region is a range of bytes in the text.
type region = syntax.Region

// Rules are those for names, at work on one text.
type Rules struct {
	*scan.Scan
	// UserInfoEnd is the end of the last user and password in a URL, whose colon assigns nothing.
	UserInfoEnd int

	// How far rules have read. Any rule that can read far starts again only
	// beyond its mark, which keeps the scan linear on repetitive input.
	read struct {
		name, block, pair, header, heading, row, scripts int
		expression, entries, section, beside, variable   int

		container [chars.MaxDepth + 1]int
	}
}
