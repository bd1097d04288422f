package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

var findingLabels = [...]string{verify.Changed: "FAILED:", verify.Missing: "MISSING:", verify.Unproven: "UNPROVEN:"}

const maxListed = 100

// Verdict prints what verifying has found. No line is cut to the terminal's width, since hashes are copied from them.
func Verdict(w io.Writer, report *verify.Report) {
	// A finding can quote a record, which whoever changed the trail may have written.
	line := func(label, text string) { fmt.Fprintln(w, label, Clean(text)) }
	list := func(findings []verify.Finding, label func(verify.Finding) string) {
		for i, f := range findings {
			if i == maxListed {
				line(label(f), fmt.Sprintf("and %d more", len(findings)-i))
				return
			}
			line(label(f), f.String())
		}
	}
	list(report.Findings, func(f verify.Finding) string { return findingLabels[f.Kind] })
	list(report.Accepted, func(verify.Finding) string { return "ACCEPTED:" })
	if len(report.Findings) == 0 {
		count := func(n int64, what string) string {
			return humanize.Comma(n) + " " + english.PluralWord(int(n), what, "")
		}
		verdict := "The chain is whole:"
		if report.Acceptances > 0 {
			verdict = "Apart from what was accepted, no change was found in"
		} else if report.Untied {
			verdict = "No change was found in"
		}
		fmt.Fprintf(w, "%s %s and %s in %s. %s\n", verdict,
			count(report.Records, "record"), count(report.Payloads, "payload"), count(int64(report.Files), "file"), describeSeals(report))
	}
	if !report.Exported.IsZero() {
		line("Note:", "this is a copy that was exported at "+report.Exported.Local().Format(time.DateTime+" MST")+", so it has nothing later")
	}
	for _, note := range report.Notes {
		line("Note:", note)
	}
	if report.Records > 0 {
		fmt.Fprintf(w, "Head: seq %d, hash %s\n", report.HeadSeq, report.HeadHash)
	}
	if report.Origin != "" && len(report.Findings) == 0 {
		Anchor(w, report.Anchor())
	}
}

func describeSeals(report *verify.Report) (text string) {
	switch unsealed := int(report.HeadSeq - report.SealedTo); {
	case report.Origin == "":
		return "It has no seals, so a rewrite or a cut-off end would show only against a hash kept elsewhere."
	case unsealed > 0:
		text = fmt.Sprintf("The last %s not sealed yet, and could have been changed.", english.Plural(unsealed, "record is", "records are"))
	case report.Acceptances > 0:
		text = "Records that an accepted failure is about may be false."
	case report.Untied:
		text = "The older ones are of a format that cannot prove all of them."
	default:
		text = "All are sealed."
	}
	if report.Erased > 0 {
		text += fmt.Sprintf(" The content of %s was erased.", humanize.Comma(report.Erased))
	}
	return text
}

// Anchor prints the command that checks a trail against what it is now.
func Anchor(w io.Writer, anchor verify.Anchor) {
	fmt.Fprintf(w, "Keep this line on another machine. It will fail if the trail is ever replaced:\n  tooltrail verify --head %s\n", anchor)
}
