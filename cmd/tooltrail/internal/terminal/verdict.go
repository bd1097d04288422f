package terminal

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

var findingLabels = [...]string{verify.Changed: "FAILED:", verify.Missing: "MISSING:", verify.Unproven: "UNPROVEN:"}

// Verdict prints what verifying has found. No line is cut to the terminal's width, since hashes are copied from them.
func Verdict(w io.Writer, report *verify.Report) {
	// A finding can quote a record, which whoever changed the trail may have written.
	line := func(label, text string) { fmt.Fprintln(w, label, Clean(text)) }
	for _, finding := range report.Findings {
		line(findingLabels[finding.Kind], finding.String())
	}
	if report.MoreFindings > 0 {
		fmt.Fprintf(w, "FAILED: and %d more\n", report.MoreFindings)
	}
	if len(report.Findings) == 0 {
		count := func(n int64, what string) string {
			return humanize.Comma(n) + " " + english.PluralWord(int(n), what, "")
		}
		verdict := "The chain is whole:"
		if report.Untied {
			verdict = "No change was found in"
		}
		fmt.Fprintf(w, "%s %s and %s in %s. %s\n", verdict,
			count(report.Records, "record"), count(report.Payloads, "payload"), count(int64(report.Files), "file"), describeSeals(report))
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
	case report.Untied:
		text = "Not all of their seals can be tied to the trail's first key."
	case unsealed > 0:
		text = fmt.Sprintf("The last %s not sealed yet, and could have been changed.", english.Plural(unsealed, "record is", "records are"))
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
