package findings

import (
	"slices"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/telemetry"
)

// risks yields the rules that a call trips, and the secrets that it sent to the network.
func (it Subject) risks(yield func(Concern) bool) {
	s := it.State
	concern := func(name, more, detail string) Concern {
		found := telemetry.FindingNamed(name)
		c := Concern{Kind: Kind(found.Kind), Rule: name, Title: found.Title + more, Detail: detail, Session: it.Caller.SessionID()}
		switch {
		case found.Name == found.Kind:
			c.Rule = ""
		case found.Attempt == "" || !s.Paired():
		case s.Outcome == telemetry.Denied || s.Outcome == telemetry.Declined:
			c.Title, c.Tried = "Tried to "+found.Attempt+more+", and was "+string(s.Outcome), true
		case s.Outcome == telemetry.Running:
			c.Title = "Is trying to " + found.Attempt + more
		case s.Outcome == telemetry.Unknown:
			c.Title += " (or only tried to: the outcome is not known)"
		}
		return c
	}
	var tripped []string // a call's start and end are judged apart if they lie in two tables
	for _, mark := range it.Marks {
		var hit risk.Hit
		switch {
		case mark.Kind == index.Risk:
			hit = mark.Hit()
		case mark.Kind == index.SentOut:
			c := concern(telemetry.FindingSecretSent, " by "+it.target(), mark.Text+":"+index.FormatFingerprint(mark.Number))
			if c.Secret = mark.Number; !yield(c) {
				return
			}
		case mark.Kind == index.ChangedPath || mark.Kind == index.WrittenPath || mark.Kind == index.NamedPath && s.Action == telemetry.ActionWrite:
			// This is checked here because a trail can be moved, so no index knows its folder.
			if folders.IsUnder(mark.Text, it.TrailDir) {
				hit = risk.Hit{Rule: telemetry.FindingOwnFiles, Words: mark.Text}
			}
		}
		// Those about secrets are told of with their fingerprints.
		if hit.Rule == "" || hit.Rule == telemetry.FindingSecretSent || hit.Rule == telemetry.FindingSecretPassed || slices.Contains(tripped, hit.Rule) {
			continue
		}
		tripped = append(tripped, hit.Rule)
		if !yield(concern(hit.Rule, "", hit.Words)) {
			return
		}
	}
}
