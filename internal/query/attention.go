package query

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/query/stats"
	"github.com/tooltrail/tooltrail/internal/skim"
)

// A Kind is a kind of Finding.
type Kind = findings.Kind

// A Finding is something that needs attention. Repeats make one finding.
type Finding struct {
	Kind Kind `json:"kind"`
	// Rule is the id of the rule of package risk that found it, if one did.
	Rule string `json:"rule,omitempty"`
	// Observed says, of a denial, that a policy in observe mode let the calls run.
	Observed bool   `json:"observed,omitzero"`
	Title    string `json:"title"`
	Detail   string `json:"detail,omitempty"`
	// Count is how often it happened, and Entries how many entries tell of that.
	// One record can stand for many failed logins or lost records.
	Count   int `json:"count"`
	Entries int `json:"entries,omitzero"`
	// Time and ID are those of the latest entry that it is about, if there is one.
	Time time.Time `json:"time,omitzero"`
	ID   string    `json:"id,omitempty"`
	// Filter, if set, lists the entries that it is about.
	Filter Filter `json:"filter,omitzero"`
	// Difference is how a definition changed.
	Difference []Difference `json:"difference,omitempty"`
}

func (it item) subject() findings.Subject {
	return findings.Subject{Row: it.Row, Caller: it.caller(), State: it.state(), Tool: it.tool(), Marks: it.marks(), TrailDir: it.trail.dir}
}

func (m *matcher) addFindings() error {
	wanted := names.Alternatives(m.Finding)
	for _, name := range wanted {
		if err := findings.CheckName(name); err != nil {
			return usageError(err.Error())
		}
	}
	passings := slices.ContainsFunc(wanted, findings.Concern{Kind: findings.Secret}.HasName)
	if passings {
		m.askForSources()
	}
	if wanted != nil {
		m.rowTests = append(m.rowTests, func(it item) bool {
			for c := range it.subject().Concerns {
				if slices.ContainsFunc(wanted, c.HasName) {
					return true
				}
			}
			return passings && m.sources.PassedTo(it.subject())
		})
	}
	return nil
}

// A watch gathers findings from batches that come newest first.
type watch struct {
	*matcher
	found map[findings.Concern]*Finding
	// listed counts the findings of secrets and of each rule, by their catch-all.
	listed  map[findings.Concern]int
	secrets *secretTracker
}

func newWatch(m *matcher, tools *stats.Counter) *watch {
	return &watch{matcher: m, found: map[findings.Concern]*Finding{}, listed: map[findings.Concern]int{}, secrets: newSecretTracker(tools)}
}

func (w *watch) add(b *batch) {
	for it, picked := range b.newestFirst {
		w.secrets.add(w.matcher, it, picked)
		if picked {
			for c := range it.subject().Concerns {
				w.note(it, c)
			}
		}
	}
}

func (w *watch) note(it item, c findings.Concern) {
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
		c.Detail, c.Rule = strings.Clone(c.Detail), strings.Clone(c.Rule) // so that its table can go
		f = &Finding{Kind: c.Kind, Rule: c.Rule, Observed: c.Observed, Title: c.Title, Detail: c.Detail, Time: it.Time(), ID: it.id(), Filter: w.Filter}
		f.Filter.Finding = c.Key()
		if text := it.Mark(it.Row, index.Differences).Text; text != "" {
			_ = json.Unmarshal(skim.ReadOnly(text), &f.Difference, jsontext.AllowInvalidUTF8(true)) // without it, the finding still stands
		}
		w.found[c] = f
	}
	f.Entries++
	f.Count += int(max(it.Mark(it.Row, index.Count).Number, 1))
}

// list returns all findings in order, with those that are already known.
func (w *watch) list(c Coverage, known []Finding) []Finding {
	list := slices.Clone(known)
	passings, more := w.secrets.Passings()
	for _, p := range passings {
		list = append(list, Finding{Kind: findings.Secret, Title: p.Title, Detail: p.Detail, Count: 1, Time: p.Time, ID: p.ID, Filter: Filter{Grep: p.Fingerprint}})
	}
	if more > 0 {
		list = append(list, Finding{Kind: findings.Secret, Title: "Earlier secrets passed between servers too", Detail: "a shorter time range lists them", Count: more})
	}
	provenances := map[uint64]string{0: ""} // one secret can be in all the findings
	for c, f := range w.found {
		if _, known := provenances[c.Secret]; !known {
			provenances[c.Secret] = w.secrets.Provenance(c.Secret)
		}
		f.Detail += provenances[c.Secret]
		list = append(list, *f)
	}
	if c.DamagedLines > 0 {
		list = append(list, Finding{Kind: findings.Gap, Title: "Lines of the trail are damaged", Detail: "tooltrail verify says where", Count: c.DamagedLines})
	}
	if c.Missing > 0 {
		list = append(list, Finding{Kind: findings.Gap, Title: "Records are missing from within the trail", Detail: "tooltrail verify says why", Count: c.Missing})
	}
	if c.CutOff {
		list = append(list, Finding{Kind: findings.Tampering, Title: "The end of the trail seems to have been cut off", Detail: "tooltrail verify says more", Count: 1})
	}
	for _, miss := range c.Unreadable {
		list = append(list, Finding{Kind: findings.Gap, Title: "A part of the trail could not be read", Detail: miss, Count: 1})
	}
	slices.SortFunc(list, func(a, b Finding) int {
		return cmp.Or(findings.Compare(a.Kind, b.Kind, a.Rule, b.Rule), b.Time.Compare(a.Time), cmp.Compare(a.Title, b.Title), cmp.Compare(a.Detail, b.Detail))
	})
	return list
}
