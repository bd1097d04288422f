// Package cmdline reads a command line as bash would, without running it, and
// lists the programs that it starts. Policy rules and findings match on those.
//
// It sees through lists, pipelines, substitutions, quoting, sh -c, prefixes such as
// sudo, and the variables that the line itself sets. It does not know what other
// variables hold, or what scripts on disk do.
package cmdline

import (
	"embed"
	"slices"
	"strings"
	"sync/atomic"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxBytes bounds the text that is read, counting it again each time that it is nested.
	// Its syntax tree can take 170 times as much memory.
	maxBytes = 1 << 20
	// maxDepth bounds how many prefixes and inner shells are seen through.
	maxDepth = 32
)

// Source is this package's code. Stored results are valid only while it is unchanged.
//
//go:embed *.go
var Source embed.FS

// A Script is what a command line would do, in any of its branches.
type Script struct {
	// Commands has both a prefix such as sudo and the command that it starts.
	Commands []Command
	// Reads and Writes are the files that redirections name.
	Reads  []File
	Writes []Write
	// TooLarge says that a limit on size or nesting kept a part of the line from being read.
	TooLarge bool
}

// A Place is where a part of a line runs.
type Place struct {
	// Dir is where the cd commands before it lead, as written and joined by slashes.
	// It is empty in the folder where the line began.
	Dir string
	// Remote is set on another host or in a container.
	Remote bool
}

// Elsewhere is the folder in which a command starts on another host.
var Elsewhere = Place{Dir: "$REMOTE", Remote: true}

// A File is a file's name as it was written.
type File struct {
	Name string
	Place
}

// A Write is a redirection to a file.
type Write struct {
	File
	Appends bool
	// The file gets the output of Commands[From:To].
	From, To int
}

// A Command is one simple command.
type Command struct {
	// Name is the program's base name. It is empty if that is only known when it runs.
	Name string
	// Args are its other words, unquoted. An expansion that is not known, such as $HOME, stays as it was written.
	Args []string
	// Env has the assignments that come before its name.
	Env []string
	// Opaque is set for code that cannot be read at all: text that does not parse,
	// a variable that may hold a whole command, or what is piped into a shell.
	Opaque bool
	// Piped is set if its input is the output of the command before it in a pipeline.
	Piped bool
	// Input is the text of its here-document or here-string.
	Input string
	// InputFile is the file that its input is redirected from, if any.
	InputFile File
	// Commands from index From up to this one feed it their output, by a pipe or a substitution.
	From int
	// Starts is set if it starts the commands that follow it, as sudo and sh -c do.
	Starts bool
	Place
}

// Read returns what a command line would do. It never fails: what cannot be
// read, or is over the limits, becomes an opaque command. The result must not be changed.
func Read(line string) Script {
	if last := lastRead.Load(); last != nil && last.line == line {
		return last.Script
	}
	r := &reader{budget: maxBytes}
	if len(line) > maxKept {
		r.script(line, input{})
		return r.Script
	}
	line = strings.Clone(line) // it may be a view of a buffer
	r.script(line, input{})
	lastRead.Store(&reading{line, r.Script})
	return r.Script
}

// lastRead caches the last result, since the policy, findings, masking and file history all read
// the same line.
var lastRead atomic.Pointer[reading]

// maxKept bounds the memory that lastRead holds on to.
const maxKept = 64 << 10

type reading struct {
	line string
	Script
}

type reader struct {
	Script
	budget, depth int
	Place
	variables *variables
	env       []string // of the command that is being read
}

// input is what a command gets on stdin.
type input struct {
	piped bool
	text  *string // of a here-document or here-string
	file  File
	from  int // as in Command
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

func (r *reader) opaque() {
	r.Commands = append(r.Commands, Command{Opaque: true, From: len(r.Commands)})
}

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
	outer := r.variables
	r.variables = &variables{source: source}
	// Here-documents are filled in only once the parser has finished, hence a second loop.
	for _, statement := range statements {
		r.statement(statement, source, in)
	}
	r.variables = outer
	if failure != nil {
		// The parser has a nesting limit too, which only the error's text tells from a syntax error.
		r.TooLarge = r.TooLarge || strings.Contains(failure.Error(), "nesting is deeper")
		r.opaque()
	}
}

// walk reads the statements within a node. None of them is sure to run.
func (r *reader) walk(root syntax.Node, source string, in input) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			r.branch([]*syntax.Stmt{node}, source, in)
		case *syntax.CmdSubst:
			r.branch(node.Stmts, source, in)
		case *syntax.IfClause:
			r.branch(slices.Concat(node.Cond, node.Then), source, in)
			if node.Else != nil {
				r.walk(node.Else, source, in)
			}
		case *syntax.WhileClause:
			r.branch(slices.Concat(node.Cond, node.Do), source, in)
		default:
			return r.budget >= 0
		}
		return false
	})
}

// branch reads statements that may not run, so that what they set is not known after them.
func (r *reader) branch(statements []*syntax.Stmt, source string, in input) {
	defer r.variables.forgetAfter(r.variables.count())
	for _, statement := range statements {
		r.statement(statement, source, in)
	}
}

func (r *reader) statement(statement *syntax.Stmt, source string, in input) {
	if r.budget < 0 {
		return
	}
	if !in.piped {
		in.from = len(r.Commands)
	}
	var outputs []int // indexes into Writes
	for _, redirect := range statement.Redirs {
		r.walk(redirect, source, input{})
		before := len(r.Writes)
		if in = r.redirect(redirect, source, in); len(r.Writes) > before {
			outputs = append(outputs, before)
		}
	}
	if _, isList := statement.Cmd.(*syntax.BinaryCmd); isList || statement.Background {
		defer r.variables.forgetAfter(r.variables.count())
	}
	r.compound(statement.Cmd, source, in)
	for _, i := range outputs {
		r.Writes[i].From, r.Writes[i].To = in.from, len(r.Commands)
	}
}

func (r *reader) compound(command syntax.Command, source string, in input) {
	switch command := command.(type) {
	case nil:
	case *syntax.BinaryCmd:
		r.list(command, source, in)
	case *syntax.CallExpr:
		r.call(command, source, in)
	case *syntax.Block:
		r.branch(command.Stmts, source, in)
	case *syntax.Subshell:
		dir := r.Dir
		r.branch(command.Stmts, source, in)
		r.Dir = dir
	case *syntax.ForClause:
		r.loop(command, source, in)
	case *syntax.DeclClause: // export, local and their like
		r.walk(command, source, in)
		declaration := Command{Name: command.Variant.Value, From: in.from, Place: r.Place}
		for _, assignment := range command.Args {
			declaration.Args = append(declaration.Args, textOf(assignment, source))
		}
		r.Commands = append(r.Commands, declaration)
		if !slices.ContainsFunc(command.Args, func(a *syntax.Assign) bool { return a.Naked }) { // an option can change what is stored
			r.assign(command.Args, source)
		}
	default:
		r.walk(command, source, in)
	}
}

// list reads a && b, a || b or a pipeline. Variables that a sets are known to b only with &&.
func (r *reader) list(list *syntax.BinaryCmd, source string, in input) {
	known := r.variables.count()
	if inner, ok := list.X.Cmd.(*syntax.BinaryCmd); ok && inner.Op == syntax.AndStmt && list.Op == syntax.AndStmt {
		r.list(inner, source, in)
	} else {
		r.statement(list.X, source, in)
	}
	if list.Op != syntax.AndStmt {
		r.variables.forgetAfter(known)
	}
	if list.Op == syntax.Pipe || list.Op == syntax.PipeAll {
		in = input{piped: true, from: in.from}
	}
	r.statement(list.Y, source, in)
}

func (r *reader) call(call *syntax.CallExpr, source string, in input) {
	dir := r.Dir // a cd in a substitution ends with it
	r.walk(call, source, in)
	r.Dir = dir
	if len(call.Args) == 0 {
		r.assign(call.Assigns, source)
		return
	}
	words := r.fields(call.Args[0], source)
	for _, arg := range call.Args[1:] {
		for _, alternative := range r.expandBraces(arg) {
			words = append(words, r.fields(alternative, source)...)
		}
	}
	r.env = nil
	for _, assignment := range call.Assigns {
		if text := textOf(assignment, source); r.spend(len(text)) {
			r.env = append(r.env, text)
		}
	}
	r.command(words, in)
}

// redirect notes a redirection, and returns the statement's input after it.
func (r *reader) redirect(redirect *syntax.Redirect, source string, in input) input {
	target := r.unquote(redirect.Word, source)
	isStdin := redirect.N == nil || redirect.N.Value == "0"
	redirected := input{from: in.from}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		redirected.text = new(r.hereDocument(redirect, source))
	case syntax.WordHdoc:
		redirected.text = &target.text
	case syntax.RdrIn:
		redirected.piped, redirected.file = target.process, File{target.text, r.Place}
		r.Reads = append(r.Reads, redirected.file)
	case syntax.DplIn:
		return in
	default:
		isDescriptor := redirect.Op == syntax.DplOut && strings.Trim(target.text, "0123456789-") == ""
		if !isDescriptor {
			r.Writes = append(r.Writes, Write{File: File{target.text, r.Place}, Appends: redirect.Op == syntax.AppOut || redirect.Op == syntax.AppAll || redirect.Op == syntax.RdrInOut})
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
	command := Command{Name: words[0].programName(), Args: texts(words[1:]), Env: r.env, Piped: in.piped, InputFile: in.file, From: in.from, Place: r.Place}
	if in.text != nil {
		command.Input = *in.text
	}
	r.Commands = append(r.Commands, command)
	count := len(r.Commands)
	r.depth++
	if r.spend(len(words)) {
		r.started(command.Name, words[1:], in)
	}
	r.depth--
	r.Commands[count-1].Starts = len(r.Commands) > count
}

// changeDir follows cd, pushd and popd. After popd or cd -, the folder is unknown and written as
// $OLDPWD.
func (r *reader) changeDir(name string, args []word) {
	target := "~"
	if _, rest := (prefix{}).options(args); len(rest) > 0 {
		target = rest[0].text
	}
	if name == "popd" || len(args) > 0 && args[len(args)-1].text == "-" {
		target = "$OLDPWD"
	}
	r.enter(target)
}

func (r *reader) enter(dir string) {
	if r.spend(len(r.Dir)) {
		r.Place = r.In(dir)
	}
}

// In returns the place that cd would lead to.
func (p Place) In(dir string) Place {
	hasDrive := len(dir) > 2 && dir[1] == ':'
	if p.Dir != "" && strings.IndexAny(dir, "/~$") != 0 && !hasDrive {
		dir = p.Dir + "/" + dir
	}
	return Place{dir, p.Remote}
}
