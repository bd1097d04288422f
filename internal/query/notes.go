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

// Notes says in sentences what the answer to q may lack, the gravest first. A limit that
// holds for every answer is left to the manual. They are worded for the command line.
func (c Coverage) Notes(q Query, empty bool) []string {
	var n notes
	n.addDamage(c)
	n.addReach(c)
	n.addFilters(c, q)
	n.addLosses(c)
	if tests, err := q.Compile(q.Place); err == nil && empty && n == nil && tests.BlindSpot != "" {
		n = append(n, tests.BlindSpot)
	}
	return n
}

type notes []string

func (n *notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

// addDamage puts all that tooltrail verify explains into one sentence.
func (n *notes) addDamage(c Coverage) {
	var signs notes
	if c.Changed > 0 {
		signs.add("the trail was changed at seq %d", c.Changed)
	}
	if c.Altered {
		signs.add("a writer has found records gone, changed or replaced")
	}
	if c.Restarted {
		signs.add("the newest records are missing after a restart")
	} else if c.CutOff {
		signs.add("the end of the trail seems to have been cut off")
	}
	if c.Missing > 0 {
		signs.add("%s missing", english.Plural(c.Missing, "record is", "records are"))
	}
	if c.DamagedLines > 0 {
		signs.add("%s could not be read", english.Plural(c.DamagedLines, "damaged line", ""))
	}
	if signs != nil {
		n.add("This answer may be false, since %s: see tooltrail verify.", english.OxfordWordSeries(signs, "and"))
	}
	if c.Unreadable != nil {
		n.add("The answer may be incomplete: %s.", strings.Join(c.Unreadable, "; "))
	}
}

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

func (n *notes) addFilters(c Coverage, q Query) {
	for _, filter := range c.names {
		if others := filter.Unmatched(); others != nil {
			n.add("No %s matches %q. Try one of these: %s.", filter.Kind, filter.Typed, strings.Join(others, ", "))
		}
	}
	if c.OtherRecords {
		n.add("The text is also in records that are not calls, which the event filter * lists.")
	}
	if q.Grep != "" && looksSecret(q.Grep) {
		n.add("The text looks like a secret, which would be masked: give it to tooltrail log --secret.")
	}
	if c.Withheld {
		n.add("Some calls were recorded without their arguments, so their files and risks may be lacking.")
	}
	if c.Unconfirmed {
		n.add("More commands may have failed, since their client did not say how they exited.")
	}
	if c.CutLists {
		n.add("Some calls may have changed more files than their records list: --changed shows which.")
	}
}

func (n *notes) addLosses(c Coverage) {
	if c.Unwritten > 0 {
		n.add("The file missed %s: the event trail.gap says when and why.", english.Plural(c.Unwritten, "record", ""))
	}
	if c.Erased > 0 {
		n.add("The content of %s was erased, and so could not be searched.", english.Plural(c.Erased, "record", ""))
	}
	if c.PrunedPayloads {
		n.add("Retention has pruned some large values to their first bytes.")
	}
}

func looksSecret(text string) bool {
	masker, _ := redact.New(redact.Config{}) // the built-in rules cannot fail
	var found redact.Findings
	masker.Text(text, &found)
	return len(found) > 0
}
