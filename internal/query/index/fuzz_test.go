package index

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
)

// Whatever the columns hold, a table that is accepted is safe to use, and can be stored again.
func FuzzTable(f *testing.F) {
	separator := []byte("\xfe\xfe")
	keys, written := sampleTable().encode()
	var parts [][]byte
	for _, column := range written {
		parts = append(parts, column)
	}
	f.Add(keys, bytes.Join(parts, separator))
	sample := readersOf(written)
	if table, err := decode(keys, &sample); err != nil || len(table.Rows) != len(sampleTable().Rows) {
		f.Fatalf("the sample came back as %+v, %v", table, err)
	}
	f.Fuzz(func(t *testing.T, keys, joined []byte) {
		var c [columns]reader
		for i, part := range bytes.SplitN(joined, separator, columns) {
			c[i].data = part
		}
		table, err := decode(keys, &c)
		if err != nil {
			return
		}
		for i := range table.Rows {
			table.Extract(&table.Rows[i])
		}
		keys, written := table.encode()
		c = readersOf(written)
		if again, err := decode(keys, &c); err != nil || !reflect.DeepEqual(again.Rows, table.Rows) {
			t.Errorf("%+v came back as %+v, %v", table, again, err)
		}
	})
}

func FuzzOutline(f *testing.F) {
	f.Add([]byte("\x01\x01\x01\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeOutline(data)
		want := &Outline{Callers: []Caller{{Session: string(data)}}, Paths: []string{string(data), "a"}, Links: []uint64{uint64(len(data))}}
		if got, err := decodeOutline(want.encode()); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
	})
}
