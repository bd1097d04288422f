package effects

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// A Command is a simple command with its words sorted out. Its name is in lower case.
type Command struct {
	cmdline.Command
	// Operands are its words that are neither options nor their values.
	Operands []string
	// Sends is set if it can send its words or its input to another host.
	Sends bool

	options []option
	program *program
	// carries are the files whose content may be in its output.
	carries []File
}

// An option's name has its dashes. Each letter of -rf is an option.
type option struct{ name, value string }

func newCommand(simple cmdline.Command) *Command {
	simple.Name = strings.ToLower(simple.Name)
	c := &Command{Command: simple, program: cmp.Or(programs()[simple.Name], &otherProgram)}
	for args := c.Args; len(args) > 0; {
		word := args[0]
		args = args[1:]
		switch {
		case word == "--":
			c.Operands = append(c.Operands, args...)
			return c
		case c.program.isOption(word):
			args = c.addOptions(word, args)
		default:
			if c.Operands == nil && c.program.subcommands {
				c.program = cmp.Or(programs()[c.Name+" "+word], c.program)
			}
			c.Operands = append(c.Operands, word)
		}
	}
	return c
}

func (p *program) isOption(word string) bool {
	switch {
	case p.style == assignments:
		return word != ""
	case p.slashes && len(word) == 2 && word[0] == '/':
		return true
	}
	return len(word) > 1 && word[0] == '-'
}

// addOptions adds the options in one word, and returns the words that they have not taken as values.
func (c *Command) addOptions(word string, rest []string) []string {
	p := c.program
	withNext := func(name string) []string {
		if glob.IsListed(p.pairs, name) && len(rest) > 0 { // skip the name, which comes before the value
			rest = rest[1:]
		}
		if len(rest) > 0 {
			c.options, rest = append(c.options, option{name, rest[0]}), rest[1:]
		}
		return rest
	}
	if strings.HasPrefix(word, "--") || word[0] == '/' || p.style != letters {
		name, value, joined := strings.Cut(word, "=")
		if p.style == words || word[0] == '/' {
			name = strings.ToLower(name)
		}
		if !joined && p.takesValue(name) {
			return withNext(name)
		}
		c.options = append(c.options, option{name, value})
		return rest
	}
	for i := 1; i < len(word); i++ {
		name, value := "-"+word[i:i+1], word[i+1:]
		switch {
		case p.takesValue(name) && value == "":
			return withNext(name)
		case glob.IsListed(p.suffixes, name) && value == "" && len(rest) > 0 && isSuffix(rest[0]):
			return withNext(name)
		case p.takesValue(name) || glob.IsListed(p.attached, name) || glob.IsListed(p.suffixes, name):
			c.options = append(c.options, option{name, value})
			return rest
		}
		c.options = append(c.options, option{name: name})
	}
	return rest
}

// isSuffix reports whether a word is what BSD's sed takes after -i. No script looks like one.
func isSuffix(word string) bool {
	return word == "" || word == "~" || word[0] == '.' && !strings.ContainsAny(word[1:], "/. ")
}

func (c *Command) String() string { return strings.Join(append([]string{c.Name}, c.Args...), " ") }

// Has reports whether the command has one of the options, which spaces divide.
func (c *Command) Has(names string) bool {
	return slices.ContainsFunc(c.options, func(o option) bool { return glob.IsListed(names, o.name) })
}

// Values returns those that the options were given.
func (c *Command) Values(names string) (values []string) {
	for _, o := range c.options {
		if o.value != "" && glob.IsListed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// Operand returns the ith, or nothing.
func (c *Command) Operand(i int) string {
	if i >= len(c.Operands) {
		return ""
	}
	return c.Operands[i]
}

// After returns the operands that follow the first few.
func (c *Command) After(count int) []string { return c.Operands[min(count, len(c.Operands)):] }

// IsKnown reports whether the table of programs says what the command does with its operands.
func (c *Command) IsKnown() bool { return c.program.operands != Mentioned }

// AnyListed reports whether one of the words is in the list.
func AnyListed(list string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return glob.IsListed(list, word) })
}
