package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// A form is a way to call a program, as the tables in losses.go write it: the program, the
// operands that it starts with, and options. Each word is a glob, with | between alternatives.
// The operand … stands for any number of them, and ! marks an option that must not be there.
type form struct {
	operands  []glob.List // nil for …
	with, not []string    // each has alternatives between spaces
}

// runners take the name of a project's program or script as their first operand.
const runners = "npm pnpm yarn bun deno node python python3 php ruby sail symfony dotnet make just task"

// oneOf returns a test for the forms in a table, which has one on each line.
func oneOf(table string) func(*effects.Command) bool {
	byProgram := map[string][]string{}
	for line := range strings.Lines(table) {
		programs, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		for name := range strings.SplitSeq(programs, "|") {
			byProgram[name] = append(byProgram[name], rest)
		}
	}
	delete(byProgram, "")
	return func(c *effects.Command) bool {
		matches := func(program string, operands []string) bool {
			// Forms are parsed only when their program is run, since a hook needs few of them, if any.
			return slices.ContainsFunc(byProgram[program], func(text string) bool { return parseForm(text).matches(c, operands) })
		}
		program, _, _ := strings.Cut(c.Name, ".") // as in mkfs.ext4
		if matches(program, c.Operands) {
			return !isTrial(c)
		}
		if !glob.IsListed(runners, c.Name) {
			return false
		}
		operands := c.Operands
		if c.Operand(0) == "workspace" {
			operands = c.After(2)
		}
		if len(operands) > 0 && operands[0] == "run" {
			operands = operands[1:]
		}
		return len(operands) > 0 && (matches(path.Base(operands[0]), operands[1:]) || matches("SCRIPT", operands)) && !isTrial(c)
	}
}

// isTrial reports whether a command only says what it would do.
func isTrial(c *effects.Command) bool {
	return c.Has("--help --dry-run --dryrun --pretend") && !slices.Contains(c.Args, "--dry-run=none") && !slices.Contains(c.Args, "--dry-run=false") ||
		c.Operand(0) == "help" || len(c.Args) > 0 && glob.IsListed("-h -help help", c.Args[len(c.Args)-1])
}

func parseForm(text string) (f form) {
	for word := range strings.FieldsSeq(text) {
		switch {
		case word[0] == '!':
			f.not = append(f.not, strings.ReplaceAll(word[1:], "|", " "))
		case word[0] == '-':
			f.with = append(f.with, strings.ReplaceAll(word, "|", " "))
		case word == "…":
			f.operands = append(f.operands, nil)
		default:
			var alternatives glob.List
			for pattern := range strings.SplitSeq(word, "|") {
				alternatives = append(alternatives, glob.New(pattern))
			}
			f.operands = append(f.operands, alternatives)
		}
	}
	return f
}

func (f form) matches(c *effects.Command, operands []string) bool {
	// Some programs spell a long option with one dash, such as -destroy.
	has := func(names string) bool { return c.Has(names) || effects.AnyListed(names, c.Args) }
	lacks := func(names string) bool { return !has(names) }
	if slices.ContainsFunc(f.not, has) || slices.ContainsFunc(f.with, lacks) {
		return false
	}
	wanted, skipping := f.operands, false
	for _, operand := range operands[:min(len(operands), maxOperands)] {
		if len(wanted) > 0 && wanted[0] == nil {
			wanted, skipping = wanted[1:], true
		}
		switch {
		case len(wanted) == 0:
			return true
		case wanted[0].Match(strings.ToLower(operand)):
			wanted, skipping = wanted[1:], false
		case !skipping && !mayBeValue(c, operand):
			return false
		}
	}
	return len(wanted) == 0
}

// maxOperands is how far into a command its subcommands are looked for.
const maxOperands = 16

// mayBeValue reports whether an operand could belong to an option before it, which no table describes.
func mayBeValue(c *effects.Command, operand string) bool {
	at := slices.Index(c.Args, operand)
	return !c.IsKnown() && at > 0 && strings.HasPrefix(c.Args[at-1], "-") && !strings.Contains(c.Args[at-1], "=")
}
