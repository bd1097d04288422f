// Package attention gathers what a report says needs attention.
package attention

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/jsondiff"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Finding is something that needs attention. Repeats make one finding.
type Finding struct {
	Kind findings.Kind `json:"kind"`
	// Rule is the name of the rule that found it, if one did.
	Rule string `json:"rule,omitempty"`
	// Severity is that of its rule or kind. A Watch fills it in.
	Severity telemetry.FindingSeverity `json:"severity"`
	// Tried says that the calls were denied or declined.
	Tried bool `json:"tried,omitzero"`
	// Observed says, of a denial, that a policy in observe mode let the calls run.
	Observed bool   `json:"observed,omitzero"`
	Title    string `json:"title"`
	Detail   string `json:"detail,omitempty"`
	// Count is how often it happened, and Entries how many entries tell of that.
	// One record can stand for many failed logins or lost records.
	Count   int `json:"count"`
	Entries int `json:"entries,omitzero"`
	// Time, ID, Session and Project are those of the latest entry that it is about, if there is one.
	Time    time.Time `json:"time,omitzero"`
	ID      string    `json:"id,omitempty"`
	Session string    `json:"session,omitempty"`
	Project string    `json:"project,omitempty"`
	// Filter, if set, lists the entries that it is about.
	Filter filter.Filter `json:"filter,omitzero"`
	// Difference is how a definition changed.
	Difference []jsondiff.Difference `json:"difference,omitempty"`
}

// A Watch gathers findings from rows that come newest first.
type Watch struct {
	filter filter.Filter
	found  map[findings.Concern]*Finding
	// listed counts the findings of secrets and of each rule, by their catch-all.
	listed  map[findings.Concern]int
	secrets findings.Secrets
}

// NewWatch returns a Watch for the rows that picks selects. Each finding's own filter narrows that one.
func NewWatch(picks filter.Filter) *Watch {
	return &Watch{filter: picks, found: map[findings.Concern]*Finding{}, listed: map[findings.Concern]int{}}
}

// Add takes a row that the query has picked.
func (w *Watch) Add(row findings.Subject) {
	for c := range row.Concerns {
		w.note(row, c)
	}
}

// Follow takes a row that has secrets, and whether the query picked it and has it in its time range.
func (w *Watch) Follow(row findings.Call, picked, inRange bool) { w.secrets.Add(row, picked, inRange) }

// Waiting reports whether a row from before the time range could still make a finding.
func (w *Watch) Waiting() bool { return w.secrets.Waiting() }

// Passed reports whether a secret that a picked row was sent had come from another server.
func (w *Watch) Passed(sent findings.Sending) bool { return w.secrets.Passed(sent) }

func (w *Watch) note(it findings.Subject, c findings.Concern) {
	f := w.found[c]
	if f == nil && (c.Kind == findings.Secret || c.Kind == findings.Risk) {
		rest := findings.Concern{Kind: c.Kind, Rule: strings.Clone(c.Rule), Title: "Earlier calls have findings of this kind too", Detail: "a shorter time range lists them"}
		w.listed[rest]++
		if w.listed[rest] > findings.MaxAlike {
			w.found[rest] = cmp.Or(w.found[rest], &Finding{Kind: rest.Kind, Rule: rest.Rule, Title: rest.Title, Detail: rest.Detail})
			w.found[rest].Count++
			return
		}
	}
	if f == nil {
		// The strings are cloned so that their table can be freed.
		c.Detail, c.Rule, c.Session = strings.Clone(c.Detail), strings.Clone(c.Rule), strings.Clone(c.Session)
		f = new(Of(it, c))
		f.Count, f.Entries, f.Filter = 0, 0, w.filter
		f.Filter.Finding = c.Key()
		if text := it.Mark(index.Differences).Text; text != "" {
			_ = json.Unmarshal(skim.ReadOnly(text), &f.Difference, jsontext.AllowInvalidUTF8(true)) // without it, the finding still stands
		}
		w.found[c] = f
	}
	f.Entries++
	f.Count += int(max(it.Mark(index.Count).Number, 1))
}

// List returns all findings in order, with those that are already known.
func (w *Watch) List(known []Finding) []Finding {
	list := slices.Clone(known)
	passings, more := w.secrets.Passings()
	for _, p := range passings {
		list = append(list, Finding{
			Kind: findings.Secret, Rule: telemetry.FindingSecretPassed, Tried: p.Tried, Title: p.Title, Detail: p.Detail, Count: 1,
			Time: p.Time, ID: p.ID, Session: p.Session, Project: p.Project, Filter: filter.Filter{Grep: p.Fingerprint},
		})
	}
	if more > 0 {
		list = append(list, Finding{Kind: findings.Secret, Rule: telemetry.FindingSecretPassed, Title: "Earlier secrets passed between servers too", Detail: "a shorter time range lists them", Count: more})
	}
	provenances := map[uint64]string{0: ""} // one secret can be in all the findings
	for c, f := range w.found {
		if _, known := provenances[c.Secret]; !known {
			provenances[c.Secret] = w.secrets.Provenance(c.Secret)
		}
		f.Detail += provenances[c.Secret]
		list = append(list, *f)
	}
	for i, f := range list {
		list[i].Severity = findings.Concern{Kind: f.Kind, Rule: f.Rule}.Severity()
	}
	slices.SortFunc(list, Compare)
	return list
}

// Of returns the finding that one concern of one row makes.
func Of(it findings.Subject, c findings.Concern) Finding {
	session, project := it.Where()
	return Finding{
		Kind: c.Kind, Rule: c.Rule, Severity: c.Severity(), Tried: c.Tried, Observed: c.Observed, Title: c.Title, Detail: c.Detail, Count: 1, Entries: 1,
		Time: it.Row.Time(), ID: index.FormatID(it.Row.ID), Session: strings.Clone(session), Project: strings.Clone(project),
	}
}

// Compare puts the serious findings first, and among those of one severity the latest.
// Tampering leads, since it puts all else in doubt.
func Compare(a, b Finding) int {
	group := func(f Finding) int {
		return slices.Index([]bool{f.Kind == findings.Tampering, f.Severity == telemetry.High, true}, true)
	}
	rank := func(f Finding) int { return telemetry.FindingRank(cmp.Or(f.Rule, string(f.Kind))) }
	if order := cmp.Or(group(a)-group(b), b.Time.Compare(a.Time)); order != 0 {
		return order
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Title, b.Title), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Session, b.Session))
}
