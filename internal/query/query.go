package query

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// maxFilterBytes bounds each filter but the text, since all of its alternatives are tried.
const maxFilterBytes = 8 << 10

// A Filter is what people and models ask for, as they type it. Its zero value
// selects all tool calls, and each field that is set narrows that down.
//
// Names are globs, in which * stands for any text, and case does not matter.
// Several, separated by commas, match what any of them does. A name in double
// quotes stands for exactly itself.
type Filter struct {
	Since   string `json:"since,omitempty" jsonschema:"Start of the time range: 2h, 3d, yesterday, 2027-01-31 or an RFC 3339 time."`
	Until   string `json:"until,omitempty" jsonschema:"End of the time range, in the same forms. A day is included whole."`
	Server  string `json:"server,omitempty" jsonschema:"Server name. Here and in other names, * stands for any text and commas separate alternatives."`
	Tool    string `json:"tool,omitempty" jsonschema:"Tool name."`
	User    string `json:"user,omitempty" jsonschema:"User name."`
	Client  string `json:"client,omitempty" jsonschema:"Client name."`
	Session string `json:"session,omitempty" jsonschema:"Session id, or its start."`
	Cwd     string `json:"cwd,omitempty" jsonschema:"Absolute path of the folder in or under which the server or command ran."`
	Address string `json:"address,omitempty" jsonschema:"The caller's IP address, or a CIDR range."`
	Outcome string `json:"outcome,omitempty" jsonschema:"ok, error, denied, declined, timeout, cancelled, interrupted, input_required, task, running or unknown. failed means error, denied, timeout or interrupted."`
	Trace   string `json:"trace,omitempty" jsonschema:"Trace id, or its start."`
	Machine string `json:"machine,omitempty" jsonschema:"Name of the remote worker; * for any."`
	Action  string `json:"action,omitempty" jsonschema:"What the tool does, whatever it is called: shell, read, write, search, fetch, agent or other."`
	Path    string `json:"path,omitempty" jsonschema:"Calls that read, wrote or changed this file or something in this folder. A relative path may start in any folder."`
	Changed bool   `json:"changed,omitempty" jsonschema:"Only calls that changed files, or may have."`
	Grep    string `json:"grep,omitempty" jsonschema:"Text to find in arguments, results and errors, in either case. Not a pattern. Masked secrets are not found."`
	Event   string `json:"event,omitempty" jsonschema:"List records with this event name instead of calls: auth.failure, link for all link events, or * for all."`
	Finding string `json:"finding,omitempty" jsonschema:"Only what a report counts under this kind of finding: risk, secret, denial, gap, worker, login, policy, definition or tampering; the id of a rule, such as force-push; or * for any."`
	Calls   bool   `json:"calls,omitempty" jsonschema:"Only tool calls, where other filters would add requests or records."`
}

// A Query is a Filter, and what the program adds to it.
type Query struct {
	Filter
	// Scope, if set, hides all that lies outside it.
	Scope *Scope
	// Secret selects every record that holds one of these, such as those of [SecretForms].
	Secret []string
	// Requests adds the requests that are not tool calls.
	Requests bool
	// Everything adds those too, and all other records, and a hook's record of a call that a wrapper
	// also saw. It reads the records themselves, and trusts no index.
	Everything bool
	// Turns adds the records of prompts and last words.
	Turns bool
	// InFull gives entries their directory, files and findings, which takes longer.
	InFull bool
	// RealCwd and RealPath are Cwd and Path without symbolic links, under which they may be recorded too.
	RealCwd, RealPath string
	// Except is the id of an entry to leave out, such as the call that is asking.
	Except string
	// Zone is where times are read that name none. The default is this machine's.
	Zone *time.Location
	// Archives lets the query open archives, to list or search their records.
	// Without it, they are only counted.
	Archives bool
	// Count has [Trail.Latest] go on past its page, to count all that match.
	Count bool
	// Patience, if set, has [Trail.Latest] give a short page when archives take longer.
	Patience time.Duration
	// Progress, if set, is told how many bytes of archives have been read.
	Progress func(done, total int64)

	id      string // the start of an entry's
	records bool   // adds the records that are no request's start or end
}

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

func (f *Filter) checkSizes() error {
	for _, text := range []string{f.Since, f.Until, f.Server, f.Tool, f.User, f.Client, f.Session, f.Cwd, f.Address, f.Outcome, f.Trace, f.Machine, f.Event, f.Finding, f.Action, f.Path} {
		if len(text) > maxFilterBytes {
			return Usagef("the filter that starts with %.32q is over %d bytes: use * in names, or ask in several parts", text, maxFilterBytes)
		}
	}
	return nil
}

func parseOutcomes(text string) (outcomes []telemetry.Outcome, err error) {
	known := []telemetry.Outcome{
		telemetry.OK, telemetry.Error, telemetry.Denied, telemetry.Declined, telemetry.Timeout, telemetry.Cancelled, telemetry.Interrupted,
		telemetry.InputRequired, telemetry.Task, telemetry.Running, telemetry.Unknown,
	}
	for _, name := range names.Alternatives(text) {
		before := len(outcomes)
		for _, outcome := range known {
			if name == string(outcome) || name == "failed" && outcome.Failed() {
				outcomes = append(outcomes, outcome)
			}
		}
		if len(outcomes) == before {
			return nil, Usagef("%q is not an outcome: use failed or one of %s", name, strings.Trim(fmt.Sprint(known), "[]"))
		}
	}
	return outcomes, nil
}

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
