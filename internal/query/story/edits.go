package story

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An account is what a call's arguments and result say of its edits, for a record that has
// no diffs of its own. It is read once, since one call can change many files.
type account struct {
	project string
	// directory is where the call ran.
	directory string
	// alone says that the call changed only one file.
	isWrite, alone    bool
	arguments, result string
	patch             appliedPatch
}

func accountOf(e *query.Entry, alone bool, project string) *account {
	a := &account{project: cmp.Or(e.Get(telemetry.KeyFilesRoot), project), directory: e.Directory(), isWrite: e.Action() == telemetry.ActionWrite, alone: alone}
	if !a.isWrite {
		return a
	}
	// The end has the arguments only if they were changed before the call ran.
	a.arguments, _ = e.End.Whole(telemetry.KeyArguments) // the query's Coverage tells of a failure
	if a.arguments == "" {
		a.arguments, _ = e.Start.Whole(telemetry.KeyArguments)
	}
	a.result, _ = e.Whole(telemetry.KeyResult)
	a.patch = patchIn(a.arguments)
	return a
}

func (a *account) describe(change query.FileChange) (text, note string) {
	var hunks string
	if a.alone && skim.Member(a.result, "type") == `"create"` { // as Claude Code reports a new file
		change.How = "created"
	}
	if a.isWrite {
		hunks, note = a.hunks(change)
	} else if change.How != "deleted" {
		note = "a command did this, and the trail has only the file's name"
	}
	if hunks == "" {
		return "", cmp.Or(note, "the trail does not have what the file held")
	}
	if strings.Contains(hunks, query.MarkerPrefix) {
		note = strings.TrimPrefix(note+"; secrets in it are masked", "; ")
	}
	name := change.Path
	if relative, err := filepath.Rel(a.project, name); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	name = filepath.ToSlash(name)
	before, after := "a/"+name, "b/"+name
	if filepath.IsAbs(filepath.FromSlash(name)) {
		before, after = name, name
	}
	if change.How == "created" {
		before = "/dev/null"
	}
	return fmt.Sprintf("--- %s\n+++ %s\n%s", oneLine(before), oneLine(after), hunks), note
}

// oneLine keeps a file's name from passing for lines of the diff.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\n\r\t") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

const unplaced = "the trail has the edit, but not its place in the file"

// hunks prefers the tool's own account of a write to what it was asked for.
func (a *account) hunks(change query.FileChange) (hunks, note string) {
	arguments, result, alone := a.arguments, a.result, a.alone
	if arguments == "" && result == "" {
		return "", "the call's content was not recorded, or is gone"
	}
	if alone {
		hunks = cmp.Or(structuredHunks(skim.Member(result, "structuredPatch")), reportedHunks(result))
	}
	if hunks != "" {
		return hunks, ""
	}
	if a.patch != nil {
		return a.patch.hunks(change.Path, a.directory)
	}
	if hunks := editHunks(arguments, change.Path, alone); hunks != "" {
		return hunks, unplaced
	}
	content, whole := member(arguments, "content", "filetext", "contents")
	encoding, _ := member(arguments, "encoding")
	switch {
	case !whole || !alone || encoding == "base64":
		return "", ""
	case change.How != "created":
		return "", "it was written whole, and the call has the new content but not the old"
	case content == "":
		return "", "it is empty"
	}
	return creation(content), ""
}

// member returns the first string under any of the names. Clients spell one name as
// old_string or oldString, so case and underscores do not count.
func member(object string, names ...string) (text string, found bool) {
	for name, value := range skim.Members(object) {
		if value[0] == '"' && slices.Contains(names, strings.ToLower(strings.ReplaceAll(name, "_", ""))) {
			return skim.Text(value), true
		}
	}
	return "", false
}

// structuredHunks reads Claude Code's structuredPatch.
func structuredHunks(list string) string {
	var out strings.Builder
	for hunk := range skim.Elements(list) {
		number := func(name string) string { return oneLine(skim.Member(hunk, name)) }
		fmt.Fprintf(&out, "@@ -%s,%s +%s,%s @@\n", number("oldStart"), number("oldLines"), number("newStart"), number("newLines"))
		for line := range skim.Elements(skim.Member(hunk, "lines")) {
			out.WriteString(skim.Text(line) + "\n")
		}
	}
	return out.String()
}

// reportedHunks finds the unified diff that Gemini CLI, opencode and the reference
// filesystem server put in their results.
func reportedHunks(result string) string {
	candidates := []string{skim.Member(skim.Member(result, "returnDisplay"), "fileDiff"), skim.Member(skim.Member(result, "metadata"), "diff")}
	for block := range skim.Elements(cmp.Or(skim.Member(result, "content"), result)) {
		if text := skim.Member(block, "text"); strings.HasPrefix(strings.TrimLeft(text, "\"`"), `diff\n`) {
			candidates = append(candidates, text)
		}
	}
	for _, candidate := range candidates {
		_, rest, found := strings.Cut(skim.Text(candidate), "\n@@ ")
		if !found {
			continue
		}
		var out strings.Builder
		for line := range strings.Lines("@@ " + rest) {
			if !strings.ContainsRune(`@ +-\`, rune(line[0])) {
				break
			}
			out.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
		return out.String()
	}
	return ""
}

// An appliedPatch is in the format of apply_patch. It has the parts by their files' base names.
type appliedPatch map[string][]*patchPart

// A patchPart is what a patch says of one file.
type patchPart struct {
	path  string
	added bool
	lines []string
}

// patchIn returns the patch of an apply_patch call, or nil.
func patchIn(arguments string) appliedPatch {
	text, _ := member(arguments, "command", "input", "patch", "patchtext")
	if strings.HasPrefix(arguments, `"`) {
		text = skim.Text(arguments)
	}
	if !strings.Contains(text, "*** Begin Patch") {
		return nil
	}
	parts, part := appliedPatch{}, new(patchPart)
	for line := range strings.Lines(text) {
		header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		kind, path, _ := strings.Cut(header, ": ")
		switch {
		case !isHeader || line[0] == ' ':
			part.lines = append(part.lines, strings.TrimSuffix(line, "\n")+"\n")
		case kind != "End of File":
			part = &patchPart{path: path, added: kind == "Add File"}
			parts[filepath.Base(path)] = append(parts[filepath.Base(path)], part)
		}
	}
	return parts
}

// canMean reports whether a path as a tool was given it can mean the file.
func canMean(given, file string) bool {
	given = filepath.Clean(filepath.FromSlash(given))
	return file == given || strings.HasSuffix(file, string(filepath.Separator)+given)
}

// partFor returns the part that names the file from dir. Where none does, as when a link leads
// there, it is the one that has the most of the file's path.
func (p appliedPatch) partFor(file, dir string) (best *patchPart) {
	for _, part := range p[filepath.Base(file)] {
		if absolute(dir, part.path) == file {
			return part
		}
		if canMean(part.path, file) && (best == nil || len(part.path) > len(best.path)) {
			best = part
		}
	}
	return best
}

// hunks returns one file's part.
func (p appliedPatch) hunks(file, dir string) (hunks, note string) {
	part := p.partFor(file, dir)
	if part == nil || len(part.lines) == 0 {
		return "", ""
	}
	hunks = strings.Join(part.lines, "")
	switch {
	case part.added:
		return fmt.Sprintf("@@ -0,0 +1,%d @@\n%s", len(part.lines), hunks), ""
	case !strings.HasPrefix(hunks, "@@"):
		hunks = "@@\n" + hunks
	}
	return hunks, unplaced
}

// editHunks writes replacements of text as hunks without line numbers.
func editHunks(arguments, file string, alone bool) string {
	edits := slices.AppendSeq([]string{arguments}, skim.Elements(cmp.Or(skim.Member(arguments, "edits"), skim.Member(arguments, "replacements"))))
	var out strings.Builder
	for _, edit := range edits {
		before, hasBefore := member(edit, "oldstring", "oldstr", "oldtext")
		after, hasAfter := member(edit, "newstring", "newstr", "newtext")
		path, _ := member(edit, "filepath")
		if hasBefore && hasAfter && (alone || canMean(path, file)) {
			out.WriteString("@@\n" + prefixed("-", before) + prefixed("+", after))
		}
	}
	return out.String()
}

func creation(content string) string {
	lines := prefixed("+", content)
	hunk := fmt.Sprintf("@@ -0,0 +1,%d @@\n%s", strings.Count(lines, "\n"), lines)
	if !strings.HasSuffix(content, "\n") {
		hunk += "\\ No newline at end of file\n"
	}
	return hunk
}

func prefixed(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}
