package relay

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// Whatever passes must mean the same to a parser that ignores case and lets the last duplicate win.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		call("1", "a"), reply(`"x"`, `{"isError":true}`), "[" + call("1", "a") + "," + marker + "]",
		stateless("1", "resources/read", `"uri":"u"`, `,"traceparent":"t"`), `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","NAME":"b"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, isBatch, err := scan(nil, data)
		if !json.Valid(data) && err == nil {
			t.Fatal("invalid JSON was accepted")
		}
		if err != nil || isBatch || messages[0].flaw != "" {
			return
		}
		m := &messages[0]
		var o outline
		_, _ = o.Write(data)
		if outlined, _, err := scan(nil, o.text); len(data) < maxOutlineString && (err != nil || !bytes.Equal(outlined[0].id, m.id)) {
			t.Fatalf("the outline %s lost the id", o.text)
		}
		var other struct {
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		_ = json.Unmarshal(data, &other)
		if other.Method == "tools/call" != m.is("tools/call") {
			t.Fatalf("the method is %q or %s", other.Method, m.method)
		}
		if m.is("tools/call") && (other.Params.Name != string([]rune(text(m.name))) || !bytes.Equal(other.Params.Arguments, m.arguments)) {
			t.Fatalf("the call is %+v or %s %s", other.Params, m.name, m.arguments)
		}
	})
}

// eventData reads an event stream as the HTML standard describes, with no thought for speed.
func eventData(stream string) (all []string) {
	lines := regexp.MustCompile("\r\n|\r|\n").Split(strings.TrimPrefix(stream, "\ufeff"), -1)
	var data []string
	for _, line := range lines[:len(lines)-1] {
		if name, value, _ := strings.Cut(line, ":"); name == "data" {
			data = append(data, strings.TrimPrefix(value, " "))
		} else if line == "" && data != nil {
			all, data = append(all, strings.Join(data, "\n")), nil
		}
	}
	return all
}

func FuzzEventReader(f *testing.F) {
	for _, seed := range []string{
		"\ufeffdata: a\n\n", "id: 1\r\ndata:\r\n\r\n: hi\r\nevent: x\rdata:a\rdata\rdata:  b\r\r", "data: cut", "retry: 5\n\n",
		"data: " + strings.Repeat("x", 9000) + "\r\n" + strings.Repeat("y", 5000) + "\n\n", "data: " + strings.Repeat("x", 4090) + "\n\n",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, stream string, slowly bool) {
		reader := newEventReader(strings.NewReader(stream), 1<<20)
		if slowly {
			reader = newEventReader(iotest.OneByteReader(strings.NewReader(stream)), 1<<20)
		}
		var got []string
		var rewritten bytes.Buffer
		for e, err := reader.next(); err == nil; e, err = reader.next() {
			if e.data != nil {
				got = append(got, string(e.data))
			}
			_ = writeEvent(&rewritten, e.fields, e.data)
		}
		// What is written on must hold no message that was not seen.
		if want := eventData(stream); !slices.Equal(got, want) || !slices.Equal(eventData(rewritten.String()), want) {
			t.Fatalf("got %q, wrote %q, want %q", got, &rewritten, want)
		}
	})
}
