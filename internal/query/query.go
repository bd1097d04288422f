package query

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Filter is what people and models ask for, as they type it.
type Filter = filter.Filter

// A Query is a Filter, and what the program adds to it.
type Query struct {
	Filter
	filter.Place
	// Rows and Columns are wanted beside those that the Filter needs.
	Rows    filter.Rows
	Columns filter.Columns
	// Scope, if set, hides all that lies outside it.
	Scope *Scope
	// Secret selects every record that holds one of these, such as those of [SecretForms].
	Secret []string
	// Except is the id of an entry to leave out, such as the call that is asking.
	Except string
	// Archives lets the query open archives, to list or search their records.
	// Without it, they are only counted.
	Archives bool
	// Count has [Trail.Latest] go on past its page, to count all that match.
	Count bool
	// Patience, if set, has [Trail.Latest] give a short page when archives take longer.
	Patience time.Duration
	// Progress, if set, is told how many bytes of archives have been read.
	Progress func(done, total int64)

	id string // the start of an entry's id
	// ownCallsOnly follows no secret into the calls that are not picked.
	ownCallsOnly bool
}

// MatchesPath reports whether a recorded path is the query's Path, or lies in it.
func (q *Query) MatchesPath(recorded string) bool { return q.Filter.MatchesPath(recorded, q.Place) }

// A Scope is one user's own records of one server.
type Scope struct {
	Server  string
	BuiltIn bool
	// Workspace is the fingerprint that the server's writer records give.
	Workspace string
	// User counts only together with Transport: on stdio it is an account of
	// this machine, and on HTTP whatever a token says.
	User, Transport string
}

// For narrows a server's scope to what peer may read. It is nil for an auditor.
func (s Scope) For(peer telemetry.Peer) *Scope {
	if peer.Auditor {
		return nil
	}
	s.User, s.Transport = peer.User, peer.Transport
	return &s
}

func (s *Scope) holds(c *index.Caller) bool {
	return c.Flags.Has(index.Introduced) && s.Transport != "" && c.Server == s.Server && c.User == s.User && c.Transport == s.Transport &&
		c.Flags.Has(index.BuiltIn) == s.BuiltIn && c.Workspace == s.Workspace
}

// SecretForms returns what stands for a secret in the trail that masker wrote:
// its fingerprint, those of its parts, as of the password in a URL, and the
// secret itself, for where it was not recognised.
func SecretForms(masker *redact.Masker, secret string) []string {
	forms := []string{secret, masker.Fingerprint(secret)}
	if inUTF16 := masker.FingerprintInUTF16(secret); inUTF16 != forms[1] {
		forms = append(forms, inUTF16)
	}
	var parts redact.Findings
	masker.Text(secret, &parts)
	for _, part := range parts {
		if !slices.Contains(forms, part.Fingerprint) {
			forms = append(forms, part.Fingerprint)
		}
	}
	return forms
}

// Check returns the error that running the query would, if it is not valid.
func (q Query) Check() error {
	_, err := newMatcher(q)
	return err
}

// ErrUsage is wrapped by the errors that a different query would avoid.
var ErrUsage = errors.New("invalid query")

type usageError string

func (e usageError) Error() string      { return string(e) }
func (usageError) Is(target error) bool { return target == ErrUsage }

// Usagef returns an error that wraps ErrUsage.
func Usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// noCursor is the position that all entries come before.
const noCursor = math.MaxInt64

// A cursor is the position of a page's oldest entry.
func formatCursor(position int64) string { return strconv.FormatInt(position, 36) }

func parseCursor(text string) (int64, error) {
	position, err := strconv.ParseInt(text, 36, 64)
	if err != nil {
		return 0, Usagef("%.64q is not a cursor: use the one that came with the page before", text)
	}
	return position, nil
}
