package policy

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

// A condition is a rule's compiled "when".
type condition struct {
	text    string
	program cel.Program
	tree    *ast.AST
	// Which of the variables it names.
	readsArguments, readsCommands, readsClaims bool
}

func compileCondition(text string) (*condition, error) {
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
	when := &condition{text: text, tree: checked}
	for _, reference := range when.tree.ReferenceMap() {
		when.readsArguments = when.readsArguments || reference.Name == "args"
		when.readsCommands = when.readsCommands || reference.Name == "commands"
		when.readsClaims = when.readsClaims || reference.Name == "claims"
	}
	when.program, err = c.env.PlanProgram(checked, cel.CostLimit(costLimit), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	return when, err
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

// A truth is the value of a condition.
type truth int

const (
	isFalse truth = iota
	isTrue
	// isUnknown means that it depends on a part of a command line which cannot be read.
	isUnknown
)

// A conditionFailure denies the call. Only its detail can quote the arguments.
type conditionFailure struct{ reason, detail string }

func (c *condition) eval(input *conditionInput) (truth, *conditionFailure) {
	// Arguments that a server could read differently deny the call, unless the
	// condition is about commands or claims alone. Those are spared the decoding.
	needsArguments := c.readsArguments || !c.readsCommands && !c.readsClaims
	if needsArguments {
		input.addArguments()
	}
	if c.readsCommands {
		input.addCommands()
	}
	if c.readsClaims {
		input.addClaims()
	}
	if needsArguments && input.failure != nil {
		return isFalse, input.failure
	}
	value, _, err := c.program.Eval(input.variables)
	var cancelled interpreter.EvalCancelledError
	switch {
	case needsArguments && input.failure != nil:
		return isFalse, input.failure
	case errors.As(err, &cancelled):
		return isFalse, &conditionFailure{"the condition passed its cost limit", err.Error()}
	case err != nil:
		return isFalse, &conditionFailure{"the condition could not be evaluated", err.Error()}
	case types.IsUnknown(value):
		return isUnknown, nil
	case value == types.True:
		return isTrue, nil
	case value == types.False:
		return isFalse, nil
	}
	return isFalse, &conditionFailure{"the condition is neither true nor false", "its type is " + value.Type().TypeName()}
}
