// Package celexpr compiles and evaluates the conditions of a policy, which are in the Common Expression Language.
package celexpr

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"cel.dev/cel-go/parser"

	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

// costLimit bounds one evaluation, in CEL's units: about one for an operation,
// or for ten bytes of a string that is searched.
const costLimit = 2_000_000

// A compiler turns the text of conditions into programs. It calls CEL's hand-written
// parser and the checker itself, since the environment's own parser takes 3 ms to
// start, in every hook.
type compiler struct {
	env          *cel.Env
	parser       *parser.Parser
	declarations *checker.Env
}

// sharedCompiler is built for the first condition, so a policy without any never pays for it.
var sharedCompiler = sync.OnceValues(func() (*compiler, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	env, err := cel.NewEnv(
		cel.Variable("args", object),
		cel.Variable("claims", object),
		cel.Variable("commands", cel.ListType(object)),
		cel.Variable("server", cel.StringType),
		cel.Variable("user", cel.StringType),
		cel.Variable("method", cel.StringType),
		cel.Variable("tool", cel.StringType),
		cel.Function("cleanPath", cel.Overload("cleanPath_string",
			[]*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(cleanPath))),
	)
	if err != nil {
		return nil, err
	}
	p, parserErr := parser.NewParser(parser.EnablePrattParser(true), parser.EnableIdentEscapeSyntax(true), parser.Macros(env.Macros()...))
	declarations, err := declare(env)
	return &compiler{env, p, declarations}, errors.Join(parserErr, err)
})

// declare tells a checker of an environment's variables and functions.
func declare(env *cel.Env) (*checker.Env, error) {
	declarations, err := checker.NewEnv(env.Container, env.CELTypeProvider(), checker.CrossTypeNumericComparisons(true))
	if err != nil {
		return nil, err
	}
	err = declarations.AddIdents(env.Variables()...)
	for _, function := range env.Functions() {
		if !function.IsDeclarationDisabled() {
			err = errors.Join(err, declarations.AddFunctions(function))
		}
	}
	return declarations, err
}

// cleanPath works on the text alone: the files are the server's, not ours.
func cleanPath(v ref.Val) ref.Val {
	return types.String(path.Clean(strings.ReplaceAll(string(v.(types.String)), `\`, "/")))
}

// Compile is a [condition.Compiler].
func Compile(text string) (*condition.Condition, error) {
	c, err := sharedCompiler()
	if err != nil {
		return nil, err
	}
	checked, err := c.check(common.NewTextSource(text))
	if err != nil {
		return nil, err
	}
	if t := checked.GetType(checked.Expr().ID()); !t.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it must be true or false, but its type is %s", t)
	}
	program, err := c.env.PlanProgram(checked, cel.CostLimit(costLimit), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	if err != nil {
		return nil, err
	}
	when := &condition.Condition{Text: text, Warnings: func() []string { return warnings(checked.Expr()) }}
	for _, reference := range checked.ReferenceMap() {
		when.ReadsArguments = when.ReadsArguments || reference.Name == "args"
		when.ReadsCommands = when.ReadsCommands || reference.Name == "commands"
		when.ReadsClaims = when.ReadsClaims || reference.Name == "claims"
	}
	when.Eval = func(in *condition.Input) (condition.Truth, *condition.Failure) {
		return eval(when, program, newInput(in))
	}
	return when, nil
}

func (c *compiler) check(source common.Source) (*ast.AST, error) {
	tree, mistakes := c.parser.Parse(source)
	if len(mistakes.GetErrors()) == 0 {
		tree, mistakes = checker.Check(tree, source, c.declarations)
	}
	if found := mistakes.GetErrors(); len(found) > 0 {
		return nil, describeMistake(found[0])
	}
	return tree, nil
}

func describeMistake(mistake *common.Error) error {
	return fmt.Errorf("%s (at %d:%d of the condition)", mistake.Message, mistake.Location.Line(), mistake.Location.Column()+1)
}

func eval(c *condition.Condition, program cel.Program, in input) (condition.Truth, *condition.Failure) {
	// Arguments that a server could read differently deny the call, unless the
	// condition is about commands or claims alone. Those are spared the decoding.
	needsArguments := c.ReadsArguments || !c.ReadsCommands && !c.ReadsClaims
	if needsArguments {
		in.addArguments()
	}
	if c.ReadsCommands {
		in.addCommands()
	}
	if c.ReadsClaims {
		in.addClaims()
	}
	if needsArguments && in.Failure != nil {
		return condition.False, in.Failure
	}
	value, _, err := program.Eval(in.Variables)
	var cancelled interpreter.EvalCancelledError
	switch {
	case needsArguments && in.Failure != nil:
		return condition.False, in.Failure
	case errors.As(err, &cancelled):
		return condition.False, &condition.Failure{Reason: "the condition passed its cost limit", Detail: err.Error()}
	case err != nil:
		return condition.False, &condition.Failure{Reason: "the condition could not be evaluated", Detail: err.Error()}
	case types.IsUnknown(value):
		return condition.Unknown, nil
	case value == types.True:
		return condition.True, nil
	case value == types.False:
		return condition.False, nil
	}
	return condition.False, &condition.Failure{Reason: "the condition is neither true nor false", Detail: "its type is " + value.Type().TypeName()}
}
