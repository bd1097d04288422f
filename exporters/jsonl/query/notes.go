package query

import (
	"fmt"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// NoteTime is how notes and findings write a time.
const NoteTime = "2006-01-02 15:04 MST"

// Count writes a number of things, as in "1 call" and "2 calls".
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// Notes says in sentences what the answer to q may lack. They are worded for
// the command line, which alone can read everything.
func (c Coverage) Notes(q Query, empty bool) (notes []string) {
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	from := c.From.Local().Format(NoteTime)
	switch {
	case c.Archives > 0 && c.From.IsZero():
		add("The hot log is empty. Older records are in %s, which tooltrail log --archives reads.", Count(c.Archives, "archive"))
	case c.Archives > 0:
		add("The hot log goes back to %s. Older records are in %s, which --archives adds on the command line.", from, Count(c.Archives, "archive"))
	case c.Pruned:
		add("The trail goes back to %s. Older records have been pruned.", from)
	}
	if c.OtherRecords {
		add("The text is also in records that are not calls, which the event filter * lists.")
	}
	switch {
	case q.Grep != "" && looksSecret(q.Grep):
		add("The text looks like a secret, and so would have been masked. Give it to tooltrail log --secret, which finds it by its fingerprint.")
	case q.Grep != "" && empty:
		add("A text search finds neither content that was not recorded nor masked secrets. To find a secret, give it to tooltrail log --secret.")
	}
	if q.Changed && empty {
		add("What a command changes outside its workspace, in .git or in an ignored folder is not seen, and a server's word that a tool is read-only is believed.")
	}
	if c.DamagedLines > 0 {
		add("%s could not be read. tooltrail verify says where.", Count(c.DamagedLines, "damaged line"))
	}
	for _, miss := range c.Unreadable {
		add("The answer may be incomplete: %s.", miss)
	}
	return notes
}

func looksSecret(text string) bool {
	masker, _ := redact.New(redact.Config{}) // the built-in rules cannot fail
	var found redact.Findings
	masker.Text(text, &found)
	return len(found) > 0
}
