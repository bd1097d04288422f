package secrets

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	// maxFileBytes is far more than a file of settings has.
	maxFileBytes = 1 << 20
	// maxFiles bounds the files that are read for one record.
	maxFiles = 64
	// maxOthers and maxOtherBytes bound the other files that are read for a command.
	maxOthers, maxOtherBytes = 16, 128 << 10
)

// Provenance finds the files of credentials that a call reads, names or changes. It is a [telemetry.Provenance].
type Provenance struct {
	// Files are the user's own patterns for the ends of such files' paths.
	Files []string
	// Local says that calls run on this machine, so that their files can be read here.
	// Otherwise their secrets are taken from the calls alone.
	Local bool
}

func (p *Provenance) holdsCredentials(path string) bool {
	path = filepath.ToSlash(path)
	return risk.HoldsCredentials(path, "") || slices.ContainsFunc(p.Files, func(pattern string) bool {
		pattern = strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(filepath.ToSlash(pattern), "~"), "./"))
		return matchesEnd(pattern, strings.ToLower(path))
	})
}

// matchesEnd reports whether a pattern matches the last names of a path, or a folder in it if the pattern ends in a slash.
func matchesEnd(pattern, path string) bool {
	if strings.HasSuffix(pattern, "/") {
		pattern += "*"
	}
	return glob.New("*/" + strings.TrimPrefix(pattern, "/")).Match("/" + path)
}

// OfFile is part of [telemetry.Provenance].
func (p *Provenance) OfFile(path, text string) redact.Source {
	if p.holdsCredentials(path) && len(text) <= maxFileBytes {
		return redact.Source{Text: text, Kind: redact.CredentialsFile}
	}
	return redact.Source{Text: text, Kind: redact.OtherFile}
}

// A call is what is kept of one, to find its sources before it runs and after.
type call struct {
	*Provenance
	action    telemetry.Action
	directory string
	// files are the files of credentials that it names, and onlyThose says that it shows nothing else.
	files     []string
	onlyThose bool
	// named are all the paths that a command may use, and opened those that it surely reads.
	named, opened []string
	// searched are the folders in which it looks for files, and then shows them without their names.
	searched []string
	// given is what it is to write, and its files as they were at first.
	given []redact.Source
}

// OfCall is part of [telemetry.Provenance].
func (p *Provenance) OfCall(req *telemetry.Request) telemetry.Sources {
	c := &call{Provenance: p, action: req.Action, directory: req.Directory}
	named := req.Paths
	var at places
	var does *effects.Effects // nil unless it is a command
	switch req.Action {
	case telemetry.ActionShell:
		home, _ := os.UserHomeDir() // if there is none, effects guesses it from the folder
		command := strings.Clone(req.Command)
		does = effects.Of(effects.Call{Command: command, Dir: c.directory, Home: home})
		named = c.namedIn(command, does)
		c.named, c.opened, c.searched = named, does.Paths(effects.Read), c.searchedBy(does)
		c.given, at = []redact.Source{{Text: command, Kind: redact.CommandLine, Supplied: true}}, c.placesIn(command, does)
	case "", telemetry.ActionOther, telemetry.ActionFetch:
		named, at = c.namedBy(req)
	}
	for _, path := range append(slices.Clip(req.Paths), req.Directory) {
		if !strings.ContainsAny(path, "\n=\"") { // otherwise it is text that was mistaken for a path
			at.sure = append(at.sure, path)
		}
	}
	for _, path := range named {
		c.add(path)
	}
	if c.files != nil && does != nil {
		c.onlyThose = c.cutsUpCredentials(does)
	} else if c.files != nil {
		c.onlyThose = !slices.ContainsFunc(req.Paths, func(path string) bool { return !slices.Contains(c.files, path) })
	}
	switch {
	case req.Action == telemetry.ActionWrite:
		c.given = append(c.written(skim.View(req.Arguments), req.Paths), redact.Source{Text: skim.View(req.Arguments), Kind: redact.Arguments, Supplied: true})
	case req.Action == telemetry.ActionShell && c.files != nil:
		c.given = append(c.given, supplied(writtenByCommand(req.Command))...)
	case req.Action != telemetry.ActionShell && req.Action != telemetry.ActionSearch && c.files == nil:
		if req.Paths == nil && at.likely == nil {
			return nil
		}
		sources := at.sources()
		return func([]byte) []redact.Source { return sources }
	case c.files != nil:
		c.given = supplied(excerpts("", skim.View(req.Arguments), redact.CredentialsExcerpt, nil))
	}
	c.given = slices.Concat(c.given, c.read(c.files), at.sources())
	for i := range c.given {
		c.given[i].Text = strings.Clone(c.given[i].Text)
	}
	return c.sources
}

func supplied(sources []redact.Source) []redact.Source {
	for i := range sources {
		sources[i].Supplied = true
	}
	return sources
}

// add notes the files of credentials that a path leads to. It may be a pattern or a folder.
func (c *call) add(path string) {
	paths := []string{path}
	// Wildcards further up could make a walk of the whole disk.
	if c.Local && strings.ContainsAny(path, "*?[") && !strings.ContainsAny(filepath.Dir(filepath.Dir(path)), "*?[") &&
		(!strings.ContainsAny(filepath.Dir(path), "*?[") || c.holdsCredentials(path)) {
		paths, _ = filepath.Glob(path) // a malformed pattern names nothing
	}
	for _, path := range paths {
		if len(c.files) < maxFiles && !slices.Contains(c.files, path) && c.holdsCredentials(path) {
			c.files = append(c.files, strings.Clone(path))
		}
	}
}

func (c *call) sources(result []byte) []redact.Source {
	if len(result) == 0 {
		return c.given
	}
	after := *c
	after.files = slices.Clone(c.files)
	if c.action == telemetry.ActionShell || c.action == telemetry.ActionSearch {
		for _, name := range filesShown(skim.View(result)) {
			after.add(c.absolute(name))
		}
	}
	others := after.readOthers()
	if after.files == nil {
		return slices.Concat(c.given, others)
	}
	now := after.read(after.files)
	// A result can have what the file does not: an older version, or one on another machine.
	kind := redact.CredentialsOutput
	if c.onlyThose && c.action != telemetry.ActionShell && (c.action == telemetry.ActionWrite || now == nil) {
		kind = redact.CredentialsExcerpt
	}
	shown := excerpts("", skim.View(result), kind, nil)
	if c.onlyThose && c.action == telemetry.ActionShell {
		shown = append(shown, notFrom(now, shown)...)
	}
	now = slices.DeleteFunc(now, func(source redact.Source) bool { return slices.Contains(c.given, source) })
	return slices.Concat(c.given, now, others, shown)
}

// notFrom returns the lines of a command's output that its files do not have now, as excerpts of other versions of them.
func notFrom(files, output []redact.Source) (rest []redact.Source) {
	searched := 0
	for _, source := range output {
		lines := slices.DeleteFunc(strings.Split(source.Text, "\n"), func(line string) bool {
			return slices.ContainsFunc(files, func(file redact.Source) bool {
				searched += len(file.Text)
				return searched <= maxFiles*maxFileBytes && strings.Contains(file.Text, strings.TrimSpace(line))
			})
		})
		// A plain word is a secret if it is a file's whole line, but cut ends any value with a line break.
		rest = append(rest, redact.Source{Text: strings.TrimSpace(strings.Join(lines, "\n")), Kind: redact.CredentialsExcerpt})
	}
	return rest
}

// readOthers returns the ordinary files that a command names, since cut or jq can show a value without the
// name that gives it away. It adds the files of credentials behind a link, or in a folder that the command reads.
func (c *call) readOthers() (sources []redact.Source) {
	if !c.Local {
		return nil
	}
	for _, folder := range c.opened[:min(len(c.opened), maxOthers)] {
		for _, file := range c.within(folder) {
			c.add(file)
		}
	}
	c.addBelow(c.searched)
	var seen []string
	for _, path := range c.named {
		if len(seen) == maxOthers || slices.Contains(seen, path) || slices.Contains(c.files, path) {
			continue
		}
		seen = append(seen, path)
		if _, err := os.Stat(path); err != nil { // most words name no file, and Stat is cheaper than following links
			continue
		}
		if target, err := filepath.EvalSymlinks(path); err == nil && c.holdsCredentials(target) {
			c.add(target)
		} else if text := skim.View(smallfile.Regular(path, maxOtherBytes)); text != "" && !strings.Contains(text, "\x00") {
			sources = append(sources, redact.Source{Text: text, Kind: redact.OtherFile})
		}
	}
	return sources
}

// within returns the files of credentials that are directly in a folder.
func (c *call) within(folder string) (files []string) {
	if !isFolder(folder) {
		return nil
	}
	entries, _ := os.ReadDir(folder) // what cannot be read here cannot be shown either
	for _, entry := range entries {
		if file := filepath.Join(folder, entry.Name()); c.holdsCredentials(file) {
			files = append(files, file)
		}
	}
	return files
}

// read returns the files that are there, and those that are directly in any that is a folder.
func (c *call) read(paths []string) (sources []redact.Source) {
	if !c.Local {
		return nil
	}
	for _, path := range paths {
		for _, file := range append(c.within(path), path) {
			if len(sources) == maxFiles {
				return sources
			}
			if text := smallfile.Regular(file, maxFileBytes); len(text) > 0 {
				sources = append(sources, redact.Source{Text: skim.View(text), Kind: redact.CredentialsFile})
			}
		}
	}
	return sources
}

func (c *call) absolute(name string) string {
	for _, home := range []string{"~", "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(name, home+"/"); ok {
			folder, _ := os.UserHomeDir() // without it, the file is not found
			return filepath.Join(folder, rest)
		}
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(c.directory, name)
}
