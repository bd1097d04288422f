package query

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// erasures lists all that the trail has ever had.
func (t *Trail) erasures() []seal.Checkpoint {
	erasures, err := seal.Erasures(t.snapshot.Dir)
	if err != nil {
		t.miss(fmt.Errorf("it cannot be told what was erased: %w", err))
	}
	return erasures
}

// LastErasure is when content was last erased, or zero.
func (t *Trail) LastErasure() (last time.Time) {
	for _, erasure := range t.erasures() {
		last = erasure.Time
	}
	return last
}

// addRemovedContent tells a query what content it had no way to look at. Beside
// text, an erasure takes paths, what the rules look at, and on request who called.
func (t *Trail) addRemovedContent(c *Coverage, m *matcher) {
	if !m.Columns.Has(filter.Content) || m.Scope != nil {
		return
	}
	var erased seal.Runs
	for _, erasure := range t.erasures() {
		erased = append(erased, erasure.Erased...)
	}
	c.Erased = erased.Merged().Count()
	for _, archive := range t.snapshot.Archives {
		c.PrunedPayloads = c.PrunedPayloads || m.searches != nil && m.Archives && m.overlaps(archive) && t.snapshot.LostPayloads(archive)
	}
}

// historyFindings are about the trail as a whole, so no filter hides them.
func (t *Trail) historyFindings(history trail.History) (list []Finding) {
	for _, erasure := range t.erasures() {
		list = append(list, Finding{
			Kind: findings.Erasure, Count: 1, Time: erasure.Time, Filter: Filter{Event: telemetry.EventTrailErased},
			Title:  "The content of " + english.Plural(erasure.Erased.Count(), "record", "") + " was erased",
			Detail: fmt.Sprintf("between seq %d and %d", erasure.Erased[0][0], erasure.Erased[len(erasure.Erased)-1][1]),
		})
	}
	acceptances, _ := seal.Acceptances(t.snapshot.Dir) // reading the erasures has told of a failure
	for _, accepted := range acceptances {
		list = append(list, Finding{
			Kind: findings.Tampering, Count: 1, Time: accepted.Time, Filter: Filter{Event: telemetry.EventTrailGap},
			Title:  "Somebody accepted failures of the trail",
			Detail: "an agent can run tooltrail verify --accept too, so make sure that it was you",
		})
	}
	if history.PrunedYoung() {
		list = append(list, Finding{
			Kind: findings.Gap, Count: 1, Time: history.PrunedTo, Filter: Filter{Event: telemetry.EventTrailPruned},
			Title:  "History was pruned unusually young",
			Detail: "records under a week old are gone: look for a flood of calls or a short --max-audit-age, or raise --max-audit-archive-bytes",
		})
	}
	return list
}
