package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/telemetry"
)

// effects is what a call does, in the terms that the rules use.
type effects struct {
	place
	tool, arguments string
	commands        []command
	// read and written are files, and removed the folders that are deleted with all that they hold.
	// What is deleted or moved away counts as written.
	read, written, removed []string
	// spent counts the bytes that have been worked through, up to maxWork.
	spent int
	// unread says that the command line was too large to be read whole.
	unread bool
}

// maxWork bounds the work on one command line. Without it, a long folder or here-document
// that many commands share would take the square of the line's length.
const maxWork = 16 << 20

// spend reports whether so many more bytes may be worked through.
func (e *effects) spend(bytes int) bool {
	e.spent += bytes
	return e.spent <= maxWork
}

func isTooLarge(e *effects) string {
	if e.spent <= maxWork && !e.unread {
		return ""
	}
	return "the rules were applied only to its start"
}

// addPaths adds the files that the call names, or was seen to change.
func (e *effects) addPaths(call Call) {
	for _, name := range call.Paths {
		if call.Action == telemetry.ActionWrite {
			e.written = append(e.written, e.resolve(name, e.dir))
		} else {
			e.read = append(e.read, e.resolve(name, e.dir))
		}
	}
	for _, name := range call.Changed {
		e.written = append(e.written, e.resolve(name, clean(cmp.Or(call.Project, call.Dir))))
	}
}

func (e *effects) addScript(script cmdline.Script) {
	e.unread = script.TooLarge
	for _, file := range script.Reads {
		e.read = append(e.read, e.locate(file.Name, file.Dir))
	}
	for _, file := range script.Writes {
		e.written = append(e.written, e.locate(file.Name, file.Dir))
	}
	for _, simple := range script.Commands {
		c := newCommand(simple)
		for _, name := range c.reads() {
			c.read = append(c.read, e.locate(name, c.Dir))
		}
		e.read = append(e.read, c.read...)
		for _, name := range c.writes() {
			e.written = append(e.written, e.locate(name, c.Dir))
		}
		e.addCopies(c)
		for _, name := range c.removes() {
			e.removed = append(e.removed, e.locate(name, c.Dir))
		}
		e.commands = append(e.commands, c)
	}
}

// addCopies allows for a copy's target being a folder, in which each source keeps its name.
func (e *effects) addCopies(c command) {
	targets := c.writes()
	if c.program.writes != target || len(targets) == 0 || c.has("-d") && c.Name == "install" {
		return
	}
	folder := e.locate(targets[0], c.Dir)
	for _, source := range c.choose(sources) {
		if e.spend(len(folder)) {
			e.written = append(e.written, path.Join(folder, path.Base(source)))
		}
	}
}

// locate resolves a word of a command line, after the cd commands that lead to dir.
func (e *effects) locate(name, dir string) string {
	if !e.spend(len(e.dir) + len(dir) + len(name)) {
		return unknown
	}
	return e.resolve(name, e.resolve(dir, e.dir))
}

// writesElsewhere matches a write outside the project that no other rule tells of.
func writesElsewhere(e *effects) string {
	outside := slices.DeleteFunc(slices.Clone(e.written), func(name string) bool { return !e.isOutside(name) })
	told := map[string]bool{}
	for _, name := range e.removed {
		told[name] = true
	}
	for _, name := range outside {
		if known().named.match(name) {
			told[name], told[path.Dir(name)] = true, true // a copy names the folder too
		}
	}
	return first(outside, func(name string) bool { return !told[name] })
}

func deletesFolder(e *effects) string {
	return first(e.removed, func(name string) bool {
		whole := name
		if path.Base(name) == "*" {
			whole = path.Dir(name)
		}
		if e.project == "" {
			return e.isOutside(whole) || path.Dir(whole) == e.home
		}
		return e.isOutside(whole) || within(e.project, whole) || whole == e.project+"/.git"
	})
}

func readsCredentials(e *effects) string { return first(e.read, e.holdsCredentials) }

// sendsCredentials matches a program that sends what it reads, or what is piped
// into it, if that is a file of credentials.
func sendsCredentials(e *effects) string {
	file := ""
	for _, c := range e.commands {
		if !c.Piped && !c.hasSubstitution() {
			file = ""
		}
		if file == "" {
			file = first(c.read, e.holdsCredentials)
		}
		if file != "" && sends(c) {
			return file + " by " + c.String()
		}
	}
	return ""
}

// runsDownload matches a download that is piped into an interpreter, given to one
// as a substitution, or saved and then run.
func runsDownload(e *effects) string {
	saved := map[string]string{} // each downloaded file's name, with the command that saved it
	source := ""                 // the download that the current pipeline carries
	for _, c := range e.commands {
		switch {
		case isListed(downloaders, c.Name):
			source = c.String()
			for _, name := range c.downloads() {
				saved[strings.ToLower(cmdline.ProgramName(path.Base(name)))] = source
			}
		case source != "" && (c.runsInput() || c.runsSubstitution()):
			return source + " → " + c.String()
		case saved[c.script()] != "":
			return saved[c.script()] + " → " + c.String()
		case !c.Piped && !c.hasSubstitution():
			source = ""
		}
	}
	return ""
}

// isListed reports whether word is one of those in list, which spaces divide.
func isListed(list, word string) bool {
	if !strings.Contains(list, word) {
		return false
	}
	for listed := range strings.SplitSeq(list, " ") {
		if listed == word && word != "" {
			return true
		}
	}
	return false
}

func anyListed(list string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return isListed(list, word) })
}
