// Package findings says what about a trail needs attention. Most of that shows in
// one row, as a [Concern]. [Secrets] follows a secret from one call to another.
package findings

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Kind is a kind of finding.
type Kind string

// The kinds of findings that are worked out when the trail is read. [telemetry.Findings] has them all.
const (
	Tampering  Kind = "tampering"
	Secret     Kind = "secret"
	Risk       Kind = "risk"
	Definition Kind = "definition"
	Link       Kind = "link"
	Login      Kind = "login"
	Denial     Kind = "denial"
	Policy     Kind = "policy"
	Gap        Kind = "gap"
	Erasure    Kind = "erasure"
	Worker     Kind = "worker"
)

// A Concern is what one entry adds to a finding. Equal ones make one finding.
type Concern struct {
	Kind          Kind
	Title, Detail string
	Rule          string
	Secret        uint64 // the fingerprint of one that was sent
	Observed      bool
	// Tried says that the call was denied or declined.
	Tried bool
	// Session keeps the calls of different sessions apart, where it is set.
	Session string
	only    uint64 // the id of the entry, if it is not to be merged with others
}

// Key names the finding in a filter.
func (c Concern) Key() string {
	sum := fnv.New64a()
	fmt.Fprint(sum, c.Kind, "\x00", c.Title, "\x00", c.Detail, "\x00", c.only, c.Session)
	return index.FormatID(sum.Sum64())
}

// Severity is that of the concern's rule, or else of its kind.
func (c Concern) Severity() telemetry.FindingSeverity {
	return telemetry.FindingNamed(cmp.Or(c.Rule, string(c.Kind))).Severity
}

// HasName reports whether name is *, or the concern's severity, kind, rule or key.
func (c Concern) HasName(name string) bool {
	return name == "*" || name == string(c.Kind) || name == c.Rule || isSeverity(name) && name == string(c.Severity()) || isKey(name) && name == c.Key()
}

func isSeverity(name string) bool {
	return name == string(telemetry.High) || name == string(telemetry.Low)
}

func isKey(name string) bool { return len(name) == 16 && index.ParseID(name) != 0 }

// CheckName fails for a name that no Concern can have.
func CheckName(name string) error {
	var kinds, rules []string
	for _, f := range telemetry.Findings {
		if f.Name != f.Kind {
			rules = append(rules, f.Name)
		}
		if !slices.Contains(kinds, f.Kind) && f.Kind != string(Link) && f.Kind != string(Erasure) { // no row has these two kinds
			kinds = append(kinds, f.Kind)
		}
	}
	if name == "*" || isKey(name) || isSeverity(name) || slices.Contains(kinds, name) || slices.Contains(rules, name) {
		return nil
	}
	return fmt.Errorf("%.80q is not a finding: use *, high, low, one of %s, or one of the rules %s", name, strings.Join(kinds, " "), strings.Join(rules, " "))
}

// A Subject is a row of a table, with all that it refers to.
type Subject struct {
	Row    *index.Row
	Caller *index.Caller
	State  *index.State
	Tool   string
	Marks  []index.Mark
	// TrailDir is the absolute path of the trail's folder.
	TrailDir string
}

// Mark returns the subject's first mark of a kind, or the zero Mark.
func (it Subject) Mark(kind index.MarkKind) index.Mark {
	if i := slices.IndexFunc(it.Marks, func(mark index.Mark) bool { return mark.Kind == kind }); i >= 0 {
		return it.Marks[i]
	}
	return index.Mark{}
}

// Where returns the session and the project of a call, or of a record that names a session.
func (it Subject) Where() (session, project string) {
	c := it.Caller
	switch {
	case !it.State.Paired() && c.Day != "":
		return "", ""
	case c.Directory == "" || folders.IsUnder(c.Directory, c.Home):
		return c.SessionID(), c.Home
	}
	return c.SessionID(), c.Directory
}

// target names what the subject is a call to.
func (it Subject) target() string { return it.Caller.Server + "/" + it.Tool }

// Concerns yields what about the subject needs attention.
func (it Subject) Concerns(yield func(Concern) bool) {
	s := it.State
	if !s.Paired() {
		if c := it.recordConcern(); c.Kind != "" {
			yield(c)
		} else if it.Mark(index.Risk).Text != "" && s.Event != telemetry.EventCallLate { // the record names findings of its own
			it.risks(yield)
		}
		return
	}
	if s.Flags.Has(index.Second) { // any other findings are on the call's own row
		if s.Disputes() {
			yield(Concern{Kind: Gap, Title: it.target() + " has two ends that disagree", Detail: fmt.Sprintf("the first says %s and the second %s, so one may be forged", s.Subject, s.Outcome), only: it.Row.ID})
		}
		return
	}
	rule := func() string {
		if s.Rule != "" {
			return "by rule " + s.Rule
		}
		return s.Reason
	}
	more := true
	switch {
	case s.Outcome == telemetry.Denied:
		more = yield(Concern{Kind: Denial, Title: it.target() + " was denied", Detail: rule()})
	case s.Flags.Has(index.WouldDeny):
		more = yield(Concern{Kind: Denial, Title: it.target() + " would have been denied", Detail: rule() + ", but the policy only observes", Observed: true})
	}
	isSubscription := s.Event == index.EventRequest && it.Tool == jsonrpc.MethodListen // one is always open when a client is killed
	if more && s.Outcome == telemetry.Unknown && !s.Flags.Has(index.Unconfirmed) && !isSubscription {
		more = yield(Concern{Kind: Gap, Title: it.target() + " has no known outcome", Detail: cmp.Or(s.Reason, "its client, or the process that recorded it, stopped before its end was recorded")})
	}
	if more && s.Machine != "" {
		more = yield(Concern{Kind: Worker, Title: "Calls ran on the remote worker " + s.Machine})
	}
	if more && len(it.Marks) > 0 {
		it.risks(yield)
	}
}

func (it Subject) recordConcern() Concern {
	s, from := it.State, it.Caller
	switch s.Event {
	case telemetry.EventAuthFailure:
		return Concern{Kind: Login, Title: fmt.Sprintf("Failed login to %s from %s", from.Server, cmp.Or(from.Address, "other addresses")), Detail: s.Reason}
	case telemetry.EventToolsChanged:
		if s.Subject != "new" { // each change has its own difference
			return Concern{Kind: Definition, Title: it.target() + " changed its definition", only: it.Row.ID}
		}
	case telemetry.EventPolicyRejected:
		return Concern{Kind: Policy, Title: "An edit to the policy of " + from.Server + " was rejected", Detail: "the rules before it stayed in force"}
	case telemetry.EventTrailGap:
		return gapConcern(s)
	case telemetry.EventTrailRepaired:
		return Concern{Kind: Gap, Title: "A torn record was repaired", Detail: s.Reason}
	case telemetry.EventWorkerInvited, telemetry.EventWorkerRegistered, telemetry.EventWorkerConnected, telemetry.EventWorkerRevoked:
		return Concern{Kind: Worker, Title: "The worker " + s.Machine + " was " + strings.TrimPrefix(s.Event, "worker.")}
	}
	return Concern{}
}

// gapConcern tells a destination's outage from a trail that a writer found changed.
func gapConcern(s *index.State) Concern {
	c := Concern{Kind: Tampering, Detail: s.Reason}
	switch s.Subject {
	case "":
		// Stderr gets only a copy of what the trail has, and many clients never read it.
		if s.Destination == "stderr" {
			return Concern{}
		}
		c.Kind, c.Title = Gap, "Records did not reach "+s.Destination
	case trail.ChangeLost:
		c.Kind, c.Title = Gap, "Records were missing after a restart"
	case trail.ChangeShortened:
		c.Title = "The end of the trail was cut off"
	case trail.ChangeAltered:
		c.Title = "The trail failed a check in the background"
	case trail.ChangeAccepted:
		c.Title = "tooltrail verify --accept was run"
	case trail.ChangeUnsealed:
		c.Title = "The key that seals the trail was removed"
	default:
		c.Title = "The trail was deleted or replaced"
	}
	return c
}
