package celexpr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

const reasonAmbiguous = "the arguments have a repeated key, or one spelled in another case"

// An input decodes the parts of a request as conditions ask for them.
type input struct{ *condition.Input }

func newInput(in *condition.Input) input {
	if in.Variables == nil {
		in.Variables = map[string]any{"server": in.Server, "user": in.User, "method": in.Method, "tool": in.Name}
	}
	return input{in}
}

func (in input) addClaims() {
	if in.Variables["claims"] == nil {
		claims := map[string]any{}
		_ = json.Unmarshal([]byte(in.Claims), &claims) // without a JWT there are none
		in.Variables["claims"] = claims
	}
}

func (in input) addArguments() {
	if in.Variables["args"] != nil || in.Failure != nil {
		return
	}
	args, err := in.decodeArguments()
	if err != nil && in.Failure == nil {
		in.Failure = &condition.Failure{Reason: "the arguments are not a JSON object", Detail: err.Error()}
	}
	in.Variables["args"] = args
}

func (in input) decodeArguments() (ref.Val, error) {
	if in.Method == jsonrpc.MethodRead {
		return in.newObject(map[string]any{"uri": in.Name}, map[string]string{"uri": "uri"}), nil
	}
	if len(in.Arguments) == 0 {
		return in.newObject(nil, nil), nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(in.Arguments), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	value, err := in.decode(dec)
	switch {
	case err != nil:
		return nil, err
	case value.Type() == types.NullType:
		return in.newObject(nil, nil), nil
	case value.Type() == types.StringType && in.Action == telemetry.ActionWrite: // some clients send a patch as a bare string
		return in.newObject(map[string]any{"input": value}, nil), nil
	case value.Type() != types.MapType:
		return nil, errors.New("their type is " + value.Type().TypeName())
	}
	return value, nil
}

// decode reads one value. The decoder limits the depth.
func (in input) decode(dec *jsontext.Decoder) (ref.Val, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return in.decodeObject(dec)
	case '[':
		return in.decodeList(dec)
	case '"':
		return types.String(token.String()), nil
	case '0':
		return number(token.String()), nil
	case 'n':
		return types.NullValue, nil
	}
	return types.Bool(token.Bool()), nil
}

func (in input) decodeList(dec *jsontext.Decoder) (ref.Val, error) {
	var items []ref.Val
	for dec.PeekKind() != ']' {
		item, err := in.decode(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := dec.ReadToken()
	return types.NewRefValList(types.DefaultTypeAdapter, items), err
}

func (in input) decodeObject(dec *jsontext.Decoder) (ref.Val, error) {
	members, spellings := map[string]any{}, map[string]string{}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		folded := glob.Fold(key)
		if earlier, ok := spellings[folded]; ok {
			in.Failure = &condition.Failure{Reason: reasonAmbiguous, Detail: fmt.Sprintf("%q follows %q", key, earlier)}
			return nil, errors.New(reasonAmbiguous)
		}
		spellings[folded] = key
		if members[key], err = in.decode(dec); err != nil {
			return nil, err
		}
	}
	_, err := dec.ReadToken()
	return in.newObject(members, spellings), err
}

// number makes an exact int of a whole number, whether written 100, 100.0 or 1e2.
func number(text string) ref.Val {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range gives an infinity, which compares rightly
	if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		return types.Int(f)
	}
	return types.Double(f)
}

// An object is a CEL map that notices when a condition asks for "path" and the
// caller sent "Path": absent to the condition, but present to many servers.
type object struct {
	traits.Mapper
	spellings map[string]string // by folded key
	input     input
}

func (in input) newObject(members map[string]any, spellings map[string]string) *object {
	return &object{types.NewStringInterfaceMap(types.DefaultTypeAdapter, members), spellings, in}
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	o.checkSpelling(key)
	return o.Mapper.Find(key)
}

func (o *object) Get(key ref.Val) ref.Val {
	o.checkSpelling(key)
	return o.Mapper.Get(key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	o.checkSpelling(key)
	return o.Mapper.Contains(key)
}

func (o *object) checkSpelling(key ref.Val) {
	wanted, _ := key.(types.String)
	if sent, ok := o.spellings[glob.Fold(string(wanted))]; ok && sent != string(wanted) {
		o.input.Failure = &condition.Failure{Reason: reasonAmbiguous, Detail: fmt.Sprintf("the condition reads %q, and the call has %q", wanted, sent)}
	}
}
