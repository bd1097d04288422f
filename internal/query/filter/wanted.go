package filter

import (
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Rows is a set of kinds of row. A query is for tool calls, and for the kinds that
// it or its filters add.
type Rows uint16

// The kinds of row.
const (
	Calls        Rows = 1 << iota
	Requests          // the requests that are not tool calls
	Turns             // prompts and last words
	LateFailures      // the ends of jobs and tasks that failed after their call had ended well
	Responses         // the responses of models
	LateChanges       // what calls changed in the background
	Breaks            // where a session began, was resumed or was compacted
	Records           // all that stand by themselves, which includes the five kinds above
	Nested            // the records within a call, which otherwise speaks for them
	Relayed           // a hook's record of a call that a wrapper recorded too

	// Distinct is all that happened, once each.
	Distinct = Calls | Requests | Records | Nested
	AllRows  = Distinct | Relayed
)

// Has reports whether any of the kinds is in the set.
func (r Rows) Has(kinds Rows) bool { return r&kinds != 0 }

// RowsOf returns the kinds that a row in a state is of.
func RowsOf(s *index.State) Rows {
	switch {
	case s.Flags.Has(index.Relayed):
		return Relayed
	case s.Flags.Has(index.Second) && !s.Disputes():
		return Records
	case s.Event == index.EventCall:
		return Calls
	case s.Paired():
		return Requests
	case s.Flags.Has(index.Nested):
		return Nested
	case s.Event == telemetry.EventTurnStart || s.Event == telemetry.EventTurnEnd || s.Event == telemetry.EventTurnLate || s.Event == telemetry.EventTurnInput:
		return Records | Turns
	case s.Event == telemetry.EventFilesChanged:
		return Records | LateChanges
	case s.Event == telemetry.EventSessionStart || s.Event == telemetry.EventCompacted:
		return Records | Breaks
	case s.Event == telemetry.EventModelResponse:
		return Records | Responses
	case s.Outcome.Failed() && (s.Event == telemetry.EventTaskEnd || s.Event == telemetry.EventCommandEnd && s.Flags.Has(index.Job)):
		return Records | LateFailures
	}
	return Records
}

// Columns is a set of things that a query needs to know of its rows. Each either takes
// time to find, or can be lacking in a way that the answer has to mention.
type Columns uint16

// The columns.
const (
	Writer    Columns = 1 << iota // what the writer's record says, such as where it ran
	Marks                         // secrets, paths and findings
	Findings                      // the same, for an answer that only shows them
	Sources                       // which servers returned which secrets
	Content                       // what an erasure can remove
	ExitCodes                     // exit codes, which some clients do not report
	Halves                        // a call's start and end as rows of their own, which no index has
	Lines                         // the records of all rows that are picked, since all will be listed
	Firsthand                     // every column from the records, and none from an index
	Unpicked                      // every column for the rows that are not picked too, even before the time range
)

// Has reports whether any of the columns is in the set.
func (c Columns) Has(columns Columns) bool { return c&columns != 0 }
