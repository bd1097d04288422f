// Package query reads the trail back. It is the one engine behind the command
// line, the web page and the audit tools.
//
// [Open] takes a [Trail] as it is at that moment. A [Query] selects its
// entries, each a call with its two records joined or another record alone:
// [Trail.Latest] gives a page of them, [Trail.Each] all in order, and
// [Trail.Follow] those still to come. [Trail.Show] gives one in full, and
// [Trail.Report] sums many up.
//
// Every query selects from the tables of package index, by the tests of package
// filter (match.go). The tables are loaded in parallel, an archive's from its
// index and the hot log's from its records (batch.go), and stitched together
// where a call lies in two (walk.go). A query for a session or a file passes
// over the archives whose outlines lack it (narrow.go).
// Records are then read only for the rows that are listed (fetch.go), or to
// search their text (search.go).
//
// Recorded text is handed on as it was written. Making it safe for a terminal,
// a page or a spreadsheet is the caller's job.
package query
