package toolkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
)

// A Set is a server to which tools are added.
type Set struct {
	Server *mcp.Server
	// Forward, if set, gives each tool the argument machine, and takes the
	// calls that name one. The arguments that it gets lack that one.
	Forward func(ctx context.Context, machine, tool string, arguments jsontext.Value) (*mcp.CallToolResult, error)
}

// A fallible output can say that the call failed.
type fallible interface{ Failed() bool }

// ReadOnly is the hints of a tool that changes nothing.
func ReadOnly() *mcp.ToolAnnotations {
	return &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
}

// Destructive is the hints of a tool that can destroy something. It is open if
// it can reach beyond the workspace.
func Destructive(open bool) *mcp.ToolAnnotations {
	return &mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: &open}
}

// Add adds a tool whose schemas come from In and Out. An error of run's becomes
// a tool error. Unlike [mcp.AddTool], which decodes and encodes each value three
// times to validate it, this decodes the arguments once and trusts the output.
func Add[In, Out any](set Set, tool *mcp.Tool, run func(context.Context, In) (Out, error)) {
	input := schemaOf[In]()
	if set.Forward != nil {
		input.Properties["machine"] = &jsonschema.Schema{Type: "string", Description: "A worker's name from worker_list, to do this there. By default it is done here."}
	}
	tool.InputSchema, tool.OutputSchema = encoded(input), encoded(schemaOf[Out]())
	set.Server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments, err := splitArguments(req.Params.Arguments, input)
		if err != nil {
			return ErrorResult(err), nil
		}
		machine := arguments.values["machine"]
		delete(arguments.values, "machine")
		if machine != nil && !jsonrpc.IsString(machine) {
			return ErrorResult(arguments.wrongType("machine")), nil
		}
		if name := jsonrpc.Text(machine); name != "" {
			return set.Forward(ctx, name, tool.Name, arguments.join())
		}
		var in In
		if err := arguments.decode(&in); err != nil {
			return ErrorResult(err), nil
		}
		out, err := run(ctx, in)
		if err != nil {
			return ErrorResult(err), nil
		}
		return resultOf(out)
	})
}

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err) // a mistake in T's declaration
	}
	// For a pointer type the schema would allow null, and clients then reject the whole list of tools.
	schema.Type, schema.Types = "object", nil
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	return schema
}

// encoded spares the SDK from encoding a schema, which is slow, again for each tools/list.
func encoded(schema *jsonschema.Schema) jsontext.Value {
	data, _ := schema.MarshalJSON() // a schema derived from a type always marshals
	return data
}

// ErrorResult is the result of a call that failed.
func ErrorResult(err error) *mcp.CallToolResult {
	result := new(mcp.CallToolResult)
	result.SetError(err)
	return result
}

// resultOf leaves the text form of the output to the server's transport.
func resultOf(out any) (*mcp.CallToolResult, error) {
	data, err := json.Marshal(out, jsontext.AllowInvalidUTF8(true))
	failure, canFail := out.(fallible)
	return &mcp.CallToolResult{StructuredContent: jsontext.Value(data), IsError: canFail && failure.Failed()}, err
}

// arguments are a call's arguments, each still as JSON.
type arguments struct {
	values map[string]jsontext.Value
	schema *jsonschema.Schema
}

// splitArguments checks the arguments' names. A null counts as left out, since
// some models send one for each argument that they do not use.
func splitArguments(data []byte, schema *jsonschema.Schema) (arguments, error) {
	a := arguments{schema: schema}
	if len(data) > 0 {
		if err := json.Unmarshal(data, &a.values); err != nil {
			return a, fmt.Errorf("the arguments must be one JSON object, in valid Unicode and with no name twice: %w", err)
		}
	}
	maps.DeleteFunc(a.values, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	for name, value := range a.values {
		if value.Kind() == '0' && value.Format(jsontext.CanonicalizeRawFloats(true)) == nil {
			a.values[name] = value // to JSON Schema, 10.0 is an integer
		}
		if schema.Properties[name] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
			return a, fmt.Errorf("there is no argument %.64q: this tool takes [%s]", name, known)
		}
	}
	for _, name := range schema.Required {
		if a.values[name] == nil {
			return a, fmt.Errorf("the argument %s is missing. %s", name, schema.Properties[name].Description)
		}
	}
	return a, nil
}

func (a arguments) join() jsontext.Value {
	data, _ := json.Marshal(a.values) // the values were parsed from JSON, so they marshal
	return data
}

func (a arguments) decode(into any) error {
	err := json.Unmarshal(a.join(), into)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && a.values[wrong.JSONPointer.LastToken()] != nil {
		return a.wrongType(wrong.JSONPointer.LastToken())
	}
	return err
}

func (a arguments) wrongType(name string) error {
	property := a.schema.Properties[name]
	return fmt.Errorf("the argument %s must be of type %s. %s", name, cmp.Or(property.Type, strings.Join(property.Types, " or ")), property.Description)
}
