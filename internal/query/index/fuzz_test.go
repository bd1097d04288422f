package index

import (
	"bytes"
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
