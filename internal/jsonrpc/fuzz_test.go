package jsonrpc

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// Whatever passes must mean the same to a parser that ignores case and lets the last duplicate win.
func FuzzScan(f *testing.F) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{}}}`
	for _, seed := range []string{
		call, `{"result":{"isError":true},"jsonrpc":"2.0","id":"x"}`, "[" + call + `,{"jsonrpc":"2.0","method":"marker"}]`,
		`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"u","_meta":{"traceparent":"t"}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","NAME":"b"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		name, _ := json.Marshal(string(data))
		frame, err := Scan([]byte(strings.Replace(call, `"a"`, string(name), 1)))
		if err != nil || !frame.Messages[0].Is("tools/call") || !bytes.Equal(frame.Messages[0].Name, name) {
			t.Fatalf("as a tool's name, it gave %+v, %v", frame, err)
		}
		frame, err = Scan(data)
		if !json.Valid(data) && err == nil {
			t.Fatal("invalid JSON was accepted")
		}
		if err != nil || frame.IsBatch || frame.Messages[0].Flaw != "" {
			return
		}
		m := &frame.Messages[0]
		if outlined := Outline(data).Messages; len(data) < maxOutlineString && (outlined == nil || !bytes.Equal(outlined[0].ID, m.ID)) {
			t.Fatalf("the outline of %s lost the id", data)
		}
		var other struct {
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		_ = json.Unmarshal(data, &other)
		if other.Method == "tools/call" != m.Is("tools/call") {
			t.Fatalf("the method is %q or %s", other.Method, m.Method)
		}
		if m.Is("tools/call") && (other.Params.Name != string([]rune(Text(m.Name))) || !bytes.Equal(other.Params.Arguments, m.Arguments)) {
			t.Fatalf("the call is %+v or %s %s", other.Params, m.Name, m.Arguments)
		}
	})
}
