// Package cmdline reads a command line as bash would, without running it, and
// lists the programs that it starts. Policy rules and findings match on those.
//
// It sees through lists, pipelines, substitutions, quoting, sh -c and prefixes
// such as sudo. It does not know what variables hold or what scripts on disk do.
package cmdline

import (
	"embed"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxBytes bounds the text that is read, counting it again each time that it is nested.
	// Its syntax tree can take 170 times as much memory.
	maxBytes = 1 << 20
	// maxDepth bounds how many prefixes and inner shells are seen through.
	maxDepth = 32
)

// Source is this package's code. What is kept of its results holds only while that is the same.
//
//go:embed *.go
var Source embed.FS

// A Script is what a command line would do, in any of its branches.
type Script struct {
	// Commands has both a prefix such as sudo and the command that it starts.
	Commands []Command
	// Reads and Writes are the files that redirections name.
	Reads, Writes []File
	// TooLarge says that a limit on size or nesting kept a part of the line from being read.
	TooLarge bool
}

// A File is a file's name as it was written, and the folder that it is relative to.
type File struct{ Name, Dir string }

// A Command is one simple command.
type Command struct {
	// Name is the program's base name. It is empty if that is only known when it runs.
	Name string
	// Args are its other words, unquoted. An expansion such as $HOME stays as it was written.
	Args []string
	// Opaque is set for code that cannot be read at all: text that does not parse,
	// a variable that may hold a whole command, or what is piped into a shell.
	Opaque bool
	// Piped is set if its input is the output of the command before it in a pipeline.
	Piped bool
	// Input is the text of its here-document or here-string.
	Input string
	// Dir is where the cd commands before it lead, as written and joined by slashes.
	// It is empty in the folder where the line began.
	Dir string
}

// Read returns what a command line would do. It never fails: what cannot be
// read, or is over the limits, becomes an opaque command.
func Read(line string) Script {
	r := &reader{budget: maxBytes}
	r.script(line, input{})
	return r.Script
}

type reader struct {
	Script
	budget, depth int
	dir           string
}

// input is what a command gets on stdin.
type input struct {
	piped bool
	text  *string // of a here-document or here-string
}

// spend reports whether so many more bytes may be read, and notes the first refusal.
func (r *reader) spend(bytes int) bool {
	if r.budget >= 0 && bytes > r.budget {
		r.TooLarge = true
		r.opaque()
	}
	r.budget -= bytes
	return r.budget >= 0
}

func (r *reader) opaque() { r.Commands = append(r.Commands, Command{Opaque: true}) }

func (r *reader) script(source string, in input) {
	if !r.spend(len(source)) {
		return
	}
	// A shell runs the statements that come before a mistake, so those count.
	var statements []*syntax.Stmt
	var failure error
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if err != nil {
			failure = err
			break
		}
		statements = append(statements, statement)
	}
	for _, statement := range statements { // only now are their here-documents filled in
		r.walk(statement, source, in)
	}
	if failure != nil {
		// The parser has a limit of its own, and tells it from a mistake only in words.
		r.TooLarge = r.TooLarge || strings.Contains(failure.Error(), "nesting is deeper")
		r.opaque()
	}
}

func (r *reader) walk(root syntax.Node, source string, in input) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if statement, ok := node.(*syntax.Stmt); ok {
			r.statement(statement, source, in)
			return false
		}
		return r.budget >= 0
	})
}

func (r *reader) statement(statement *syntax.Stmt, source string, in input) {
	for _, redirect := range statement.Redirs {
		r.walk(redirect, source, input{})
		in = r.redirect(redirect, source, in)
	}
	switch command := statement.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		r.statement(command.X, source, in)
		if command.Op == syntax.Pipe || command.Op == syntax.PipeAll {
			in = input{piped: true}
		}
		r.statement(command.Y, source, in)
	case *syntax.CallExpr:
		dir := r.dir // a cd in a substitution ends with it
		r.walk(command, source, in)
		r.dir = dir
		words := make([]word, len(command.Args))
		for i, arg := range command.Args {
			words[i] = r.unquote(arg, source)
		}
		r.command(words, in)
	case *syntax.Subshell:
		dir := r.dir
		r.walk(command, source, in)
		r.dir = dir
	case *syntax.DeclClause: // export, local and their like
		r.walk(command, source, in)
		declaration := Command{Name: command.Variant.Value}
		for _, assignment := range command.Args {
			declaration.Args = append(declaration.Args, textOf(assignment, source))
		}
		r.Commands = append(r.Commands, declaration)
	default:
		r.walk(command, source, in)
	}
}

// redirect notes a redirection, and returns the statement's input after it.
func (r *reader) redirect(redirect *syntax.Redirect, source string, in input) input {
	target := r.unquote(redirect.Word, source)
	isStdin := redirect.N == nil || redirect.N.Value == "0"
	var redirected input
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		redirected.text = new(r.hereDocument(redirect, source))
	case syntax.WordHdoc:
		redirected.text = &target.text
	case syntax.RdrIn:
		redirected.piped = target.process
		r.Reads = append(r.Reads, File{target.text, r.dir})
	case syntax.DplIn:
		return in
	default:
		isDescriptor := redirect.Op == syntax.DplOut && strings.Trim(target.text, "0123456789-") == ""
		if !isDescriptor {
			r.Writes = append(r.Writes, File{target.text, r.dir})
		}
		return in
	}
	if !isStdin {
		return in
	}
	return redirected
}

// command lists a simple command, and then those that it starts.
func (r *reader) command(words []word, in input) {
	if len(words) == 0 || r.budget < 0 {
		return
	}
	if words[0].splits || r.depth == maxDepth {
		r.TooLarge = r.TooLarge || r.depth == maxDepth
		r.opaque()
		return
	}
	command := Command{Name: words[0].programName(), Args: texts(words[1:]), Piped: in.piped, Dir: r.dir}
	if in.text != nil {
		command.Input = *in.text
	}
	r.Commands = append(r.Commands, command)
	r.depth++
	if r.spend(len(words)) {
		r.started(command.Name, words[1:], in)
	}
	r.depth--
}

// changeDir follows cd, pushd and popd. Where they go back, the folder is left as a variable.
func (r *reader) changeDir(name string, args []word) {
	target := "~"
	if _, rest := (prefix{}).options(args); len(rest) > 0 {
		target = rest[0].text
	}
	switch {
	case name == "popd" || len(args) > 0 && args[len(args)-1].text == "-":
		r.dir = "$OLDPWD"
	case r.dir == "" || strings.IndexAny(target, "/~$") == 0:
		r.dir = target
	case r.spend(len(r.dir)):
		r.dir += "/" + target
	}
}
