// Package condition is what a policy knows of a rule's "when". The language is in package
// celexpr, which a program may leave out, since its initialisers slow the start of a process.
package condition

import "github.com/tooltrail/tooltrail/telemetry"

// A Compiler makes a Condition of its text.
type Compiler func(text string) (*Condition, error)

// A Condition is a rule's compiled "when".
type Condition struct {
	Text string
	// Which of the variables it names.
	ReadsArguments, ReadsCommands, ReadsClaims bool

	Eval func(*Input) (Truth, *Failure)
	// Warnings says why it may not do what its author meant.
	Warnings func() []string
}

// An Input is one request, for all the conditions that it meets.
type Input struct {
	Server, User, Method, Name string
	Action                     telemetry.Action
	Command, Claims            string
	Arguments                  []byte

	// Variables has what earlier conditions have decoded.
	Variables map[string]any
	// Failure is set once it is known that a server could read the arguments differently.
	Failure *Failure
}

// A Truth is the value of a Condition.
type Truth int

const (
	False Truth = iota
	True
	// Unknown means that it depends on a part of a command line which cannot be read.
	Unknown
)

// A Failure denies the call. Only its Detail can quote the arguments.
type Failure struct{ Reason, Detail string }
