package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Errors are masked before they are printed, so "--secret needs a key" would lose the word "needs".
func TestNoMessageReadsAsASecret(t *testing.T) {
	masker, _ := redact.New(redact.Config{})
	files, checked := token.NewFileSet(), 0
	check := func(node ast.Node) bool {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			return true
		}
		checked++
		text, _ := strconv.Unquote(literal.Value)
		text = strings.ReplaceAll(text, "%s", "something")
		if masked := masker.Text(text, nil); masked != text {
			t.Errorf("%s is printed as %q", files.Position(literal.Pos()), masked)
		}
		return true
	}
	for _, folder := range []string{".", "../../tools", "../../exporters", "../../internal"} {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err == nil {
				ast.Inspect(file, check)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if checked < 1000 {
		t.Errorf("only %d strings were found", checked)
	}
}
