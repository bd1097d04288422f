package index

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// markRisks judges a call, whose secrets and paths are the marks from first on.
// It takes the labels of its first record and its end, and where its writer ran,
// and returns Sends if that applies.
func (b *Builder) markRisks(call *record.Call, l, end *labels, home string, first uint32) Flags {
	judged := risk.Call{Action: telemetry.Action(l.text(actionField)), Tool: l.text(toolField), Dir: cmp.Or(l.text(directoryField), home)}
	if folders.IsUnder(judged.Dir, home) {
		judged.Project = home
	}
	for root := range skim.Elements(call.Start.Raw(telemetry.KeyRoots)) {
		judged.Roots = append(judged.Roots, skim.Text(root))
	}
	var secrets []Mark
	for _, mark := range b.table.marks[first:] {
		switch mark.Kind {
		case NamedPath:
			judged.Paths = append(judged.Paths, mark.Text)
		case ChangedPath:
			judged.Changed = append(judged.Changed, mark.Text)
			judged.Project = cmp.Or(call.End.Get(telemetry.KeyFilesRoot), judged.Project)
		case Sent:
			secrets = append(secrets, mark)
		}
	}
	if judged.Action == telemetry.ActionShell || len(call.Within) > 0 {
		judged.Command = commandOf(call)
	} else if !l.is(fromServerField) {
		judged.Arguments = argumentsToJudge(&call.Start, l)
	}
	assessed := risk.Assess(judged)
	for _, hit := range assessed.Hits {
		if call.End.Number(telemetry.KeyFilesUnnamed) > 0 && !strings.Contains(l[findingsField], `"`+hit.Rule+`"`) && strings.Contains(end[findingsField], `"`+hit.Rule+`"`) {
			hit.Words += whileItRan // only its changes have tripped the rule
		}
		b.mark(Risk, hit.Rule+" "+hit.Words, 0)
	}
	// What was found when the call was made may have told someone, so it stands whatever today's rules say.
	names := assessed.Names()
	for _, recorded := range []string{l[findingsField], end[findingsField]} {
		for item := range skim.Elements(recorded) {
			if name := skim.Text(item); !slices.Contains(names, name) && len(names) < 2*len(telemetry.Findings) {
				names = append(names, name)
				b.markRecorded(name, append([]record.Record{call.End}, call.Within...)...)
			}
		}
	}
	if judged.Command != "" { // the files of other tools are in their records
		b.markUses(assessed.Effects)
	}
	if secrets == nil {
		return 0
	}
	sent := slices.DeleteFunc(slices.Clone(secrets), func(secret Mark) bool { return !assessed.Sends(FormatFingerprint(secret.Number)) })
	if len(sent) == 0 && slices.Contains(names, telemetry.FindingSecretSent) {
		sent = secrets
	}
	for _, secret := range sent {
		b.mark(SentOut, secret.Text, secret.Number)
	}
	return flagIf(len(sent) > 0, Sends)
}

// markRecorded notes a finding that was made with a call, with what its records say of it.
func (b *Builder) markRecorded(name string, records ...record.Record) {
	words := ""
	for i := 0; i < len(records) && words == "" && name == telemetry.FindingLostWork; i++ {
		words = lostIn(&records[i])
	}
	b.mark(Risk, name+" "+words, 0)
}

// lostIn says which files a record tells of that git cannot give back.
func lostIn(r *record.Record) string {
	count := int(r.Number(telemetry.KeyFilesLost))
	if count == 0 {
		return ""
	}
	listing, _ := r.Whole(telemetry.KeyFilesChanged) // the Store tells of a failure
	var names []string
	for item := range skim.Elements(skim.Member(skim.Member(listing, "lost"), "paths")) {
		names = append(names, skim.Text(item))
	}
	words := strings.Join(names[:min(len(names), 3)], ", ")
	if count > min(len(names), 3) {
		words = strings.TrimSuffix(english.Plural(count, "file", "")+", such as "+words, ", such as ")
	}
	if words = telemetry.Cut(words, promptBytes); skim.Member(skim.Member(listing, "lost"), "unnamed") == "true" {
		words += whileItRan
	}
	return words
}

const whileItRan = " (or something else did while it ran)"

func (b *Builder) markUses(e *effects.Effects) {
	for _, kind := range []struct {
		mark MarkKind
		uses effects.Use
	}{{ReadPath, effects.Read}, {WrittenPath, effects.Changes}, {MentionedPath, effects.Staged | effects.Mentioned}} {
		for _, path := range e.Paths(kind.uses) {
			b.mark(kind.mark, path, 0)
		}
	}
}

// FormatFingerprint writes the Number of a secret's mark as records do.
func FormatFingerprint(fingerprint uint64) string { return fmt.Sprintf("%012x", fingerprint) }

// Hit reads a mark of the kind Risk.
func (m Mark) Hit() (hit risk.Hit) {
	hit.Rule, hit.Words, _ = strings.Cut(m.Text, " ")
	return hit
}

// commandOf also looks within the call, where an earlier version recorded the command alone.
func commandOf(call *record.Call) string {
	line, _ := call.Start.Whole(telemetry.KeyCommandLine) // the Store tells of a failure
	for i := 0; line == "" && i < len(call.Within); i++ {
		line, _ = call.Within[i].Whole(telemetry.KeyCommandLine)
	}
	return skim.Text(line)
}

// argumentsToJudge reads a payload only if it starts like a database's, since
// most are files.
func argumentsToJudge(start *record.Record, l *labels) string {
	if l[largeArgumentsField] == "" {
		return l[argumentsField]
	}
	arguments := start.Inline(telemetry.KeyArguments)
	if strings.Contains(arguments, `"sql"`) || strings.Contains(arguments, `"statement"`) || strings.Contains(arguments, `"query"`) {
		arguments, _ = start.Whole(telemetry.KeyArguments) // the Store tells of a failure
	}
	return arguments
}
