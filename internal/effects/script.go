package effects

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// fileCost is the bytes of work that passing a file on counts for.
const fileCost = 128

// A reading goes through a script's commands in order.
type reading struct {
	*Effects
	// Command is the one that is being read.
	*Command
	// copies has, for each file that the script has written, those whose content it may hold.
	copies map[string][]File
}

func (e *Effects) addScript(script cmdline.Script) {
	e.TooLarge = script.TooLarge
	r := &reading{Effects: e, copies: map[string][]File{}}
	for _, file := range script.Reads {
		e.Files = append(e.Files, r.locate(file, Read))
	}
	writes := slices.SortedStableFunc(slices.Values(script.Writes), func(a, b cmdline.Write) int { return a.To - b.To })
	for i := 0; ; i++ {
		for ; len(writes) > 0 && writes[0].To <= i; writes = writes[1:] {
			r.addRedirection(writes[0])
		}
		if i == len(script.Commands) {
			return
		}
		r.addCommand(newCommand(script.Commands[i]))
	}
}

func (r *reading) addCommand(c *Command) {
	r.Command = c
	if c.From < len(r.Commands) {
		c.carries = r.outputOf(r.Commands[c.From:])
	}
	if c.InputFile.Name != "" {
		r.carry(r.locate(c.InputFile, Read))
	}
	r.Commands = append(r.Commands, c)
	p := c.program
	r.add(Read, c.Values(p.readOptions)...)
	r.add(Written, c.Values(p.writeOptions)...)
	switch {
	case p.read != nil:
		p.read(r)
	case p.operands != Mentioned:
		r.addWithin(p.operands, r.extent(), r.fileOperands()...)
	case !c.Starts: // after a prefix such as sudo, the words belong to the command that it starts
		r.addMentions()
	}
	if p.sends != nil && p.sends(c) {
		r.send()
	}
}

// outputOf returns the files whose content may be in the output of some commands.
func (r *reading) outputOf(commands []*Command) (files []File) {
	for i := len(commands) - 1; i >= 0 && r.Spend(1+len(commands[i].carries)*fileCost); i-- {
		files = append(files, commands[i].carries...)
		if commands[i].From <= commands[0].From && commands[i].Piped { // a piped command already carries the files of those before it
			break
		}
	}
	return files
}

func (r *reading) addRedirection(to cmdline.Write) {
	file, commands := r.locate(to.File, Written), r.Commands[to.From:to.To]
	switch {
	case to.Appends:
		file.Use = Appended
	case len(commands) == 0 || len(commands) == 1 && commands[0].printsNothing():
		file.Use |= Emptied
	}
	r.Files = append(r.Files, file)
	content := r.outputOf(commands)
	r.copies[file.Path] = append(r.copies[file.Path], content...)
	if folder := path.Dir(path.Dir(file.Path)); (folder == "/dev/tcp" || folder == "/dev/udp") && !isLoopback(path.Base(path.Dir(file.Path))) && len(commands) > 0 {
		last := commands[len(commands)-1]
		last.Sends = true
		r.addSent(last, content)
	}
}

func (c *Command) printsNothing() bool {
	return glob.IsListed(": true", c.Name) || glob.IsListed("echo printf", c.Name) && strings.Join(c.Operands, "") == "" ||
		c.Name == "cat" && slices.Equal(c.Args, []string{"/dev/null"})
}

// locate resolves a word of the command line, after the cd commands that lead to it.
func (r *reading) locate(file cmdline.File, use Use) File {
	located := File{Path: Unknown, Use: use, Remote: file.Remote}
	start := r.Effects.Dir //nolint:staticcheck // the command has a Dir too
	if r.Spend(len(start) + len(file.Dir) + len(file.Name)) {
		located.Path = r.Resolve(file.Name, r.Resolve(file.Dir, start))
	}
	return located
}

// add notes a use of some of the command's words.
func (r *reading) add(use Use, names ...string) { r.addWithin(use, Itself, names...) }

func (r *reading) addWithin(use Use, extent Extent, names ...string) {
	for _, name := range names {
		if use == 0 || glob.IsListed("- {} ; +", name) || name == "" || strings.HasPrefix(name, "<(") || strings.HasPrefix(name, ">(") {
			continue
		}
		file := r.locate(cmdline.File{Name: name, Place: r.Place}, use)
		file.Extent, file.By = extent, r.Command
		r.Files = append(r.Files, file)
		if file.Is(Read) {
			r.carry(file)
		} else if file.Is(Written) && r.Spend(len(r.carries)*fileCost) {
			r.copies[file.Path] = append(r.copies[file.Path], r.carries...)
		}
	}
}

func (r *reading) carry(file File) {
	if r.Spend((1 + len(r.copies[file.Path])) * fileCost) {
		r.carries = append(append(r.carries, file), r.copies[file.Path]...)
	}
}

// send notes that all that the command has read or been given leaves the machine.
func (r *reading) send() {
	r.Sends = true
	r.addSent(r.Command, r.carries)
	r.carries = nil // its output is the other side's answer
}

func (r *reading) addSent(by *Command, files []File) {
	for _, file := range files {
		file.Use, file.By = Sent, by
		r.Files = append(r.Files, file)
	}
}

// fileOperands leaves out a subcommand, and a pattern, script or mode unless an option gave that.
func (r *reading) fileOperands() []string {
	skipped := r.program.skipped
	if r.Has(r.program.scriptOptions) {
		skipped--
	}
	return r.After(max(skipped, 0))
}

func (r *reading) extent() Extent {
	if r.Has(r.program.recursive) {
		return Tree
	}
	return Itself
}

// addMentions adds every word that could be a file's name as a mentioned file.
func (r *reading) addMentions() {
	for _, word := range r.Args {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if strings.ContainsAny(word, "./") && !strings.ContainsAny(word, "\n{(") && !strings.Contains(word, "://") {
			r.add(Mentioned, word)
		}
	}
}
