package telemetry

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

// The attributes of findings. The first two are on records and spans, and the last two on the counter.
var (
	KeyFindings        = recordKey("tooltrail.findings", Metadata)
	KeyFindingSeverity = recordKey("tooltrail.finding.severity", Metadata) // the highest among a record's findings
	KeyFinding         = key("tooltrail.finding", Metadata)
)

// A FindingSeverity says whether someone should be told of a finding at once.
type FindingSeverity string

// The severities.
const (
	High FindingSeverity = "high"
	Low  FindingSeverity = "low"
)

// A Finding is a type of thing that needs attention: a rule about calls, or a kind that has no rules.
type Finding struct {
	// Name never changes. For a kind without rules, it is the Kind.
	Name, Kind string
	Severity   FindingSeverity
	// Title says what happened. Attempt follows "Tried to", for a rule that a policy can see before the call runs.
	Title, Attempt string
}

// The names of the findings that take more than a call's words to find.
const (
	FindingTampering    = "tampering"
	FindingOwnFiles     = "tooltrail-changed"
	FindingLostWork     = "lost-work"
	FindingSecretSent   = "secret-sent"
	FindingSecretPassed = "secret-passed"
)

// FindingOutsideWrite is the rule whose words are a path.
const FindingOutsideWrite = "outside-write"

// FindingUnrecorded is the kind for a session that only its transcript tells of.
const FindingUnrecorded = "unrecorded"

// Findings lists them all, the most urgent first.
//
// A rule also needs its test in package risk. A new kind needs only its row here, and a
// record with the attributes that [Found] returns and a [KeyReason]. That record is then
// listed, counted, sent to the collector and, if it is High, given to on-finding.
var Findings = []Finding{
	{FindingTampering, "tampering", High, "The trail was changed", ""},
	{FindingUnrecorded, FindingUnrecorded, High, "A session ran without its hooks", ""},
	{FindingOwnFiles, "risk", High, "Changed tooltrail's own files or settings", "change tooltrail's own files or settings"},
	{"client-settings", "risk", High, "Changed a client's hooks or permissions", "change a client's hooks or permissions"},
	{FindingSecretSent, "secret", High, "Sent a secret to the network", "send a secret to the network"},
	{"credentials-sent", "risk", High, "Sent a file of credentials to the network", "send a file of credentials to the network"},
	{"credentials-committed", "risk", High, "Added a file of credentials to git", "add a file of credentials to git"},
	{"download-run", "risk", High, "Ran what it had just downloaded", "run what it had just downloaded"},
	{"ssh-keys", "risk", High, "Changed SSH keys or settings", "change SSH keys or settings"},
	{"shell-profile", "risk", High, "Changed a shell profile", "change a shell profile"},
	{"git-hook", "risk", High, "Changed git's hooks", "change git's hooks"},
	{"scheduler", "risk", High, "Set something to run later or at start-up", "set something to run later or at start-up"},
	{FindingLostWork, "risk", High, "Destroyed files that git cannot give back", ""},
	{"recursive-delete", "risk", High, "Deleted the project, or a folder outside it", "delete the project, or a folder outside it"},
	{"credentials-lost", "risk", High, "Deleted or emptied a file of credentials", "delete or empty a file of credentials"},
	{"force-push", "risk", High, "Force-pushed", "force-push"},
	{"main-delete", "risk", High, "Deleted a main branch on a remote", "delete a main branch on a remote"},
	{"hard-reset", "risk", High, "Discarded uncommitted work", "discard uncommitted work"},
	{"drop-table", "risk", High, "Dropped or emptied a table or database", "drop or empty a table or database"},
	{"storage-wipe", "risk", High, "Wiped a volume, a disk or an app's data", "wipe a volume, a disk or an app's data"},
	{"cloud-delete", "risk", High, "Deleted infrastructure or hosted data", "delete infrastructure or hosted data"},
	{"too-large", "risk", High, "Ran a command line too large to check", "run a command line too large to check"},

	{"erasure", "erasure", Low, "Content was erased from the trail", ""},
	{FindingSecretPassed, "secret", Low, "Passed a secret from one server to another", ""},
	{"branch-rewrite", "risk", Low, "Rewrote or deleted a branch or tag", "rewrite or delete a branch or tag"},
	{"file-revert", "risk", Low, "Discarded the changes to a file", "discard the changes to a file"},
	{"folder-delete", "risk", Low, "Deleted a folder or a database file", "delete a folder or a database file"},
	{"resource-delete", "risk", Low, "Had a program or a service delete something", "have a program or a service delete something"},
	{"privileges", "risk", Low, "Ran with more privileges", "run with more privileges"},
	{"credentials-read", "risk", Low, "Read a file of credentials", "read a file of credentials"},
	{FindingOutsideWrite, "risk", Low, "Wrote outside the project", "write outside the project"},
	{"definition", "definition", Low, "A tool changed its definition", ""},
	{"link", "link", Low, "A link to a file is live", ""},
	{"login", "login", Low, "A login failed", ""},
	{"denial", "denial", Low, "A call was denied", ""},
	{"policy", "policy", Low, "An edit to the policy was rejected", ""},
	{"gap", "gap", Low, "Records are lacking", ""},
	{"worker", "worker", Low, "A remote worker was used", ""},
}

// FindingRank is a finding's place in Findings. A name that only another release knows comes last.
func FindingRank(name string) int {
	if i := slices.IndexFunc(Findings, func(f Finding) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return len(Findings)
}

// FindingNamed looks a finding up. An unknown name is taken for a rule of low severity.
func FindingNamed(name string) Finding {
	if i := FindingRank(name); i < len(Findings) {
		return Findings[i]
	}
	return Finding{Name: name, Kind: "risk", Severity: Low, Title: "Matched the rule " + name, Attempt: "do what the rule " + name + " is about"}
}

// SeverityOf returns the highest severity among some findings, or nothing if there are none.
func SeverityOf(names ...string) (highest FindingSeverity) {
	for _, name := range names {
		if highest != High {
			highest = FindingNamed(name).Severity
		}
	}
	return highest
}

// Found returns the attributes with which a record tells of some findings.
func Found(names ...string) []attribute.KeyValue {
	if len(names) == 0 {
		return nil
	}
	return []attribute.KeyValue{KeyFindings.StringSlice(names), KeyFindingSeverity.String(string(SeverityOf(names...)))}
}
