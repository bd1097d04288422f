package query

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Verify is the one judge of whether a trail is intact. It checks the records,
// which needs no index, and also that each index says what its archive does.
func Verify(dir string, options verify.Options) (*verify.Report, error) {
	indexes := make(chan *verify.Report, 1)
	go func() { indexes <- checkIndexes(dir) }()
	report, err := verify.Trail(dir, options)
	ofIndexes := <-indexes
	if err == nil {
		report.Findings, report.Notes = append(report.Findings, ofIndexes.Findings...), append(report.Notes, ofIndexes.Notes...)
	}
	return report, err
}

func checkIndexes(dir string) *verify.Report {
	report := new(verify.Report)
	snapshot, err := trail.Take(dir)
	if err != nil {
		return report // the check of the records fails too
	}
	defer snapshot.Close()
	for _, archive := range snapshot.Archives {
		name, _ := filepath.Rel(dir, archive.IndexPath()) // it is in there
		switch err := index.Check(archive); {
		case errors.Is(err, index.ErrForged):
			report.Findings = append(report.Findings, verify.Finding{File: name, Problem: err.Error() + ": delete it, and it is made again"})
		case err != nil:
			report.Notes = append(report.Notes, fmt.Sprintf("%s is not used, since %v: delete it, and it is made again", name, err))
		}
	}
	return report
}

// erasures lists all that the trail has ever had.
func (t *Trail) erasures() []seal.Checkpoint {
	erasures, err := seal.Erasures(t.snapshot.Dir)
	if err != nil {
		t.miss(fmt.Errorf("it cannot be told what was erased: %w", err))
	}
	return erasures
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
	if history.PrunedYoung() {
		list = append(list, Finding{
			Kind: findings.Gap, Count: 1, Time: history.PrunedTo, Filter: Filter{Event: telemetry.EventTrailPruned},
			Title:  "History was pruned unusually young",
			Detail: "records under a week old are gone: look for a flood of calls or a short --max-audit-age, or raise --max-audit-archive-bytes",
		})
	}
	return list
}
