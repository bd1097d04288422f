package celexpr

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

func warnings(root ast.Expr) (reasons []string) {
	if root.AsLiteral() == types.False {
		return []string{"its condition is always false"}
	}
	commandVariables := map[string]bool{}
	fieldOfCommand := func(e ast.Expr) string {
		if e.Kind() == ast.SelectKind && commandVariables[e.AsSelect().Operand().AsIdent()] {
			return e.AsSelect().FieldName()
		}
		return ""
	}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		switch field := fieldOfCommand(e); {
		case e.Kind() == ast.ComprehensionKind && e.AsComprehension().IterRange().AsIdent() == "commands":
			commandVariables[e.AsComprehension().IterVar()] = true
		case field != "" && field != "name" && field != "args":
			reasons = append(reasons, fmt.Sprintf("a command has name and args, but no %s: reading that denies the call", field))
		case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Equals:
			sides := e.AsCall().Args()
			for i, side := range sides {
				if name, _ := sides[1-i].AsLiteral().(types.String); fieldOfCommand(side) == "name" && strings.ContainsAny(string(name), "/ ") {
					reasons = append(reasons, fmt.Sprintf("a command's name is the program's base name alone, which %q is not", name))
				}
			}
		}
	}))
	return reasons
}
