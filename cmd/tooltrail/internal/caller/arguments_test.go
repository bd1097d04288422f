package caller

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestValuesGetTheirSchemasTypes(t *testing.T) {
	var tool mcp.Tool
	if err := json.Unmarshal([]byte(`{"required": ["s"], "$defs": {"n": {"type": "number"}, "loop": {"$ref": "#/$defs/loop"}}, "properties": {
		"s": {"type": "string"}, "i": {"type": "integer"}, "b": {"type": ["boolean", "null"]}, "o": {"type": "object"}, "e": {"enum": ["1", "2"]},
		"maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "loop": {"$ref": "#/$defs/loop"}, "free": true,
		"ns": {"type": "array", "items": {"$ref": "#/$defs/n"}}, "ss": {"type": "array", "items": {"type": "string"}}}}`), &tool.InputSchema); err != nil {
		t.Fatal(err)
	}
	for words, want := range map[string]string{
		`s=007`: `{"s":"007"}`, `s=true`: `{"s":"true"}`, `s="a"=b`: `{"s":"\"a\"=b"}`, `s=`: `{"s":""}`, `e=1`: `{"e":"1"}`,
		`i=9007199254740993`: `{"i":9007199254740993}`, `b=false`: `{"b":false}`, `o={"k":1.50}`: `{"o":{"k":1.50}}`, `maybe=12`: `{"maybe":"12"}`,
		`ns=1 ns=2.5`: `{"ns":[1,2.5]}`, `ns=[1]`: `{"ns":[1]}`, `ss=1`: `{"ss":["1"]}`, `loop=1`: `{"loop":1}`, `free=a`: `{"free":"a"}`, `other=[]`: `{"other":[]}`,
		`i=1.5`: "write it as i=3", `b=yes`: "write it as b=true", `ns=x`: "the type number", `ss=[a,b]`: "not JSON", `s=a s=b`: "not a list", "s=\xff": "not UTF-8",
	} {
		arguments, err := Arguments(&tool, strings.Fields(words))
		got, _ := json.Marshal(arguments)
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && string(got) != want {
			t.Errorf("%s gives %s, %v; want %s", words, got, err, want)
		}
	}
	if got := Synopsis(&tool); !strings.HasPrefix(got, " s=string [b=boolean] [e=string] [free=any]") {
		t.Errorf("the synopsis is %q", got)
	}
}
