package secrets

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	// maxNames bounds the names in one text that are compared with the list of files.
	maxNames = 2000
	// maxNameBytes is more than a path in a command or a search's result has.
	maxNameBytes = 512
	// maxEdits bounds the edits that are tried on a file.
	maxEdits = 20
)

// namedIn returns the files that a command line reads or writes, and any word in it that
// may be one, as in a script for python -c.
func (c *call) namedIn(command string, does *effects.Effects) []string {
	paths := does.Paths(effects.AnyUse)
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=:,;()<>|&@`+"`", r) }) {
		if mayBePath(word) && len(paths) < maxNames && !strings.HasSuffix(word, "process.env") && !strings.HasSuffix(word, "meta.env") {
			paths = append(paths, c.absolute(word))
		}
	}
	return paths
}

// cutsUpCredentials reports whether all that a command line prints is taken from files of credentials.
func (c *call) cutsUpCredentials(does *effects.Effects) bool {
	printsMore := func(command *effects.Command) bool {
		showsVersion := command.Name == "git" && command.Operand(0) == "show" && len(command.Operands) == 2 && strings.Contains(command.Operand(1), ":")
		return !command.Starts && !showsVersion && !glob.IsListed("cd cat head tail grep egrep rg cut awk sed tr jq yq", command.Name)
	}
	readsOther := func(f effects.File) bool { return f.Is(effects.Read) && !c.holdsCredentials(f.Path) }
	return !slices.ContainsFunc(does.Commands, printsMore) && !slices.ContainsFunc(does.Files, readsOther)
}

// namedBy returns the arguments that may be paths, for a tool that is not known, and those paths and hosts as they are written.
func (c *call) namedBy(req *telemetry.Request) (paths []string, at places) {
	if !req.IsToolCall() && !strings.HasPrefix(req.Method, jsonrpc.MethodRead) {
		return nil, at
	}
	for name, value := range skim.Members(skim.View(req.Arguments)) {
		name = strings.ToLower(name)
		isPath := strings.Contains(name, "path") || strings.Contains(name, "file")
		if value[0] != '"' || len(value) >= maxNameBytes || !isPath && name != "uri" && name != "url" && name != "host" {
			continue
		}
		text := strings.TrimPrefix(skim.Text(value), "file://")
		if paths = append(paths, c.absolute(text)); strings.Contains(text, "://") {
			at.addURLs(text)
		} else if !strings.ContainsAny(text, "\n=") { // otherwise it is a file's content
			at.likely = append(at.likely, text)
		}
	}
	return paths, at
}

func mayBePath(word string) bool { return len(word) < maxNameBytes && strings.ContainsAny(word, `./\`) }

// filesShown returns the files of which a result has lines, as grep -r, git diff and head name them.
func filesShown(result string) (names []string) {
	for open := strings.IndexByte(result, '"'); open >= 0; open = strings.IndexByte(result, '"') {
		end := skim.StringEnd(result, open)
		for line := range strings.SplitSeq(result[open+1:max(end-1, open+1)], `\n`) {
			name := fileOfLine(line[:min(len(line), maxNameBytes)])
			if name != "" && len(names) < maxNames && (names == nil || name != names[len(names)-1]) {
				names = append(names, name)
			}
		}
		result = result[end:]
	}
	return names
}

func fileOfLine(line string) string {
	for _, heading := range [...]string{"+++ b/", "--- a/", "File: ", "==> ", `==\u003e `} {
		if rest, ok := strings.CutPrefix(line, heading); ok {
			name, _, _ := strings.Cut(rest, " ")
			return name
		}
	}
	if end := strings.IndexAny(line, ": (\\"); end > 0 && line[end] == ':' && mayBePath(line[:end]) {
		return line[:end]
	}
	return ""
}

// textMembers hold a file's text in the arguments and results of the clients' tools.
var textMembers = []string{"content", "text", "output", "stdout", "result", "string", "str", "llm"}

// excerpts returns the strings in a JSON value that may be the text of a file.
func excerpts(name, value string, kind redact.SourceKind, found []redact.Source) []redact.Source {
	switch {
	case value == "" || len(value) > 4*maxFileBytes || len(found) >= maxNames || strings.Count(name, "/") > 8:
	case value[0] == '{':
		for member, inner := range skim.Members(value) {
			found = excerpts(name+"/"+strings.ToLower(member), inner, kind, found)
		}
	case value[0] == '[':
		for inner := range skim.Elements(value) {
			found = excerpts(name+"/", inner, kind, found)
		}
	case value[0] == '"':
		member := strings.TrimRight(name, "/")
		if member == "" || strings.Contains(value, `\n`) || strings.Contains(value, "=") || slices.ContainsFunc(textMembers, func(end string) bool { return strings.HasSuffix(member, end) }) {
			found = append(found, redact.Source{Text: skim.Text(value), Kind: kind})
		}
	}
	return found
}

// writtenByCommand returns what a command line may put into a file: its here-documents, and the variables among its words.
func writtenByCommand(command string) (sources []redact.Source) {
	for _, c := range cmdline.Read(command).Commands {
		if c.Input != "" && (c.Name == "cat" || c.Name == "tee") {
			sources = append(sources, redact.Source{Text: c.Input, Kind: redact.CredentialsExcerpt})
		}
		for _, word := range c.Args {
			switch {
			case c.Name == "echo" || c.Name == "printf":
				if word = strings.ReplaceAll(word, `\n`, "\n"); !strings.HasPrefix(word, "-") {
					sources = append(sources, redact.Source{Text: word, Kind: redact.CredentialsExcerpt})
				}
			case strings.HasSuffix(c.Name, "sed") || c.Name == "perl":
				if _, script, ok := strings.Cut(word, "s"); ok && script != "" {
					if parts := strings.Split(script[1:], script[:1]); len(parts) == 3 {
						sources = append(sources, redact.Source{Text: parts[1], Kind: redact.CredentialsExcerpt})
					}
				}
			}
		}
	}
	return sources
}

// written returns what a call is to write, and its files as its edits leave them or found them.
// An edit can hold a value without its name, and only the lines around it then say what it is.
func (c *call) written(arguments string, paths []string) (sources []redact.Source) {
	for _, source := range excerpts("", arguments, redact.CredentialsExcerpt, nil) {
		if !strings.Contains(source.Text, patchHeading) {
			if c.onlyThose {
				sources = append(sources, source)
			}
			continue
		}
		for section := range strings.SplitSeq(source.Text, patchHeading) {
			heading, lines, _ := strings.Cut(section, "\n")
			if _, name, ok := strings.Cut(heading, " File: "); ok && c.holdsCredentials(c.absolute(strings.TrimSpace(name))) {
				sources = append(sources, redact.Source{Text: lines, Kind: redact.CredentialsExcerpt})
			}
		}
	}
	if sources = supplied(sources); !c.Local {
		return sources
	}
	edits := replacements(arguments)
	for _, path := range paths[:min(len(paths), maxEdits)] {
		text := skim.View(smallfile.Regular(filepath.FromSlash(path), maxFileBytes))
		before, after := text, text
		for _, edit := range edits {
			before, after = strings.Replace(before, edit.new, edit.old, 1), strings.Replace(after, edit.old, edit.new, 1)
		}
		for _, version := range slices.Compact([]string{before, text, after}) {
			if version != "" {
				source := c.OfFile(path, version)
				source.Supplied = version != text && version != before
				sources = append(sources, source)
			}
		}
	}
	return sources
}

// patchHeading starts each file's part in the format of the apply_patch tool.
const patchHeading = "\n*** "

type replacement struct{ old, new string }

// replacements finds the old and new texts in the arguments of any client's edit tool.
func replacements(arguments string) (found []replacement) {
	top := skim.ObjectOf(arguments)
	all := []skim.Object{top}
	for element := range skim.Elements(top.JSON("edits", "replacements")) {
		all = append(all, skim.ObjectOf(element))
	}
	for _, p := range all[:min(len(all), maxEdits)] {
		edit := replacement{p.Text("old_string", "oldString", "old_str", "oldText"), p.Text("new_string", "newString", "new_str", "newText")}
		if edit.old != "" && edit.new != "" {
			found = append(found, edit)
		}
	}
	return found
}
