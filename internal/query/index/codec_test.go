package index

import (
	"reflect"
	"testing"
)

func sampleTable() *Table {
	return &Table{
		Rows: []Row{
			{Seq: 7, EndSeq: 9, At: 1_800_000_000_000_000, Took: 12, ID: 1<<64 - 1, Trace: 0xabcdef, Tool: 1, marks: 2},
			{Seq: 8, At: -5, ID: 2, State: 1, firstMark: 2, marks: 1},
		},
		Callers: []Caller{{Server: "files", Home: "/shop", Flags: Introduced}}, Tools: []string{"", "read"},
		States: []State{{Event: EventCall, Flags: Started | Ended}, {Event: "writer"}}, Relayed: []string{"start"},
		marks: []Mark{{Within, "", 8}, {Sent, "github", 0xfeed}, {NamedPath, "/shop/a", 0}},
	}
}

func readersOf(written [columns]column) (c [columns]reader) {
	for i := range written {
		c[i].data = written[i]
	}
	return c
}

func TestATableComesBackAsItWas(t *testing.T) {
	keys, written := sampleTable().encode()
	c := readersOf(written)
	if got, err := decode(keys, &c); err != nil || !reflect.DeepEqual(got, sampleTable()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// Whoever forges an index can also give it the right checksums.
func TestAForgedColumnIsRefusedOrSafeToUse(t *testing.T) {
	refused := 0
	keys, original := sampleTable().encode()
	for i := range original {
		for at := range original[i] {
			for _, value := range []byte{0, 1, 3, 0x7f, 0xff} {
				_, written := sampleTable().encode()
				written[i][at] = value
				c := readersOf(written)
				table, err := decode(keys, &c)
				if err != nil {
					refused++
					continue
				}
				for r := range table.Rows {
					table.Extract(&table.Rows[r]) // which follows every reference
				}
			}
		}
	}
	if refused == 0 {
		t.Error("nothing was refused")
	}
}
