package query

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// NoteTime is how notes and findings write a time.
const NoteTime = "2006-01-02 15:04 MST"

// Notes says in sentences what the answer to q may lack. They are worded for
// the command line.
func (c Coverage) Notes(q Query, empty bool) []string {
	var n notes
	n.addReach(c)
	n.addFilters(c, q, empty)
	n.addLosses(c)
	return n
}

type notes []string

func (n *notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

func (n *notes) addReach(c Coverage) {
	from, archives := c.From.Local().Format(NoteTime), english.Plural(c.Archives, "archive", "")
	switch {
	case c.Unsearched:
		n.add("The search has not covered %s, where there may be more. Add --archives to search there too.", archives)
	case c.Archived > 0:
		n.add("%s more in the archives. Add --archives to list them too.", english.PluralWord(c.Archived, "There is 1", "There are "+humanize.Comma(int64(c.Archived))))
	case c.Pruned:
		n.add("The trail goes back to %s. Older records have been pruned or removed.", from)
	}
}

func (n *notes) addFilters(c Coverage, q Query, empty bool) {
	for _, filter := range c.names {
		if others := filter.Unmatched(); others != nil {
			n.add("No %s matches %q. Try one of these: %s.", filter.Kind, filter.Typed, strings.Join(others, ", "))
		}
	}
	if c.OtherRecords {
		n.add("The text is also in records that are not calls, which the event filter * lists.")
	}
	switch {
	case q.Grep != "" && looksSecret(q.Grep):
		n.add("The text looks like a secret, and so would have been masked. Give it to tooltrail log --secret, which finds it by its fingerprint.")
	case q.Grep != "" && empty:
		n.add("A text search finds neither content that was not recorded nor masked secrets. To find a secret, give it to tooltrail log --secret.")
	}
	if c.Withheld {
		n.add("Some calls were recorded without their arguments, so their files are not known, nor any risks beyond those that were found at the time.")
	}
	if c.Unconfirmed {
		n.add("The outcome of some commands is unknown, because their client did not say how they exited. Any of them may have failed.")
	}
	if c.CutLists {
		n.add("Some calls may have changed more files than their records list, and this path may be among them. The filter for changes lists those calls.")
	}
	if tests, err := q.Compile(q.Place); err == nil {
		*n = append(*n, tests.Caveats...)
	}
}

func (n *notes) addLosses(c Coverage) {
	if c.PrunedPayloads {
		n.add("Retention has pruned some large values. Their records keep only the hash, the size and the first bytes.")
	}
	if c.Erased > 0 {
		n.add("The content of %s was erased, and so could not be searched.", english.Plural(c.Erased, "record", ""))
	}
	if c.DamagedLines > 0 {
		n.add("%s could not be read. tooltrail verify says where.", english.Plural(c.DamagedLines, "damaged line", ""))
	}
	if c.Missing > 0 {
		n.add("%s missing from within the trail. tooltrail verify says why.", english.Plural(c.Missing, "record is", "records are"))
	}
	if c.Changed > 0 {
		n.add("The trail was changed at seq %d, so this answer may be false. tooltrail verify says more.", c.Changed)
	}
	if c.CutOff {
		n.add("The end of the trail seems to have been cut off, so the newest calls may be lacking. tooltrail verify says more.")
	}
	if c.Altered {
		n.add("A writer has found records gone, changed or replaced, so calls may be lacking. tooltrail verify says more.")
	}
	if c.Unwritten > 0 {
		n.add("The file missed %s, so calls may be lacking. The event trail.gap says when and why.", english.Plural(c.Unwritten, "record", ""))
	}
	for _, miss := range c.Unreadable {
		n.add("The answer may be incomplete: %s.", miss)
	}
}

func looksSecret(text string) bool {
	masker, _ := redact.New(redact.Config{}) // the built-in rules cannot fail
	var found redact.Findings
	masker.Text(text, &found)
	return len(found) > 0
}
