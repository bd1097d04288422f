package index

import (
	"encoding/binary"
	"errors"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// A table is stored as columns, which compress far better than rows. Each is a
// series of varints and of strings that follow their length.
const (
	listsColumn = iota // everything that belongs to no single row
	seqColumn          // each as a difference from the one before
	endColumn          // as a difference from the row's own seq
	timeColumn         // each as a difference from the one before
	tookColumn
	callerColumn
	toolColumn
	stateColumn
	marksColumn   // how many each row has
	markColumn    // each mark's kind and text
	numbersColumn // each mark's number; a seq is counted from its row's
	columns
)

// keyBytes is the room that a row's ID and Trace take. They do not compress, and
// are stored apart, so that a search for an id reads nothing else.
const keyBytes = 8 + TraceDigits/2

var errDamaged = errors.New("it is damaged")

type column []byte

func (c *column) putNumber(n uint64) { *c = binary.AppendUvarint(*c, n) }

func (c *column) putTexts(texts ...*string) {
	for _, text := range texts {
		c.putNumber(uint64(len(*text)))
		*c = append(*c, *text...)
	}
}

// markBase is what a mark's number is stored relative to.
func markBase(kind MarkKind, r *Row) uint64 {
	if kind == Within || kind == Kept {
		return r.Seq
	}
	return 0
}

func (t *Table) encode() (keys []byte, c [columns]column) {
	t.encodeLists(&c[listsColumn])
	keys = make([]byte, 0, len(t.Rows)*keyBytes)
	previous := new(Row)
	for i := range t.Rows {
		r := &t.Rows[i]
		keys = append(binary.BigEndian.AppendUint64(keys, r.ID), byte(r.Trace>>16), byte(r.Trace>>8), byte(r.Trace))
		c[seqColumn].putNumber(r.Seq - previous.Seq)
		if r.EndSeq == 0 {
			c[endColumn].putNumber(0)
		} else {
			c[endColumn].putNumber(r.EndSeq - r.Seq + 1)
		}
		c[timeColumn] = binary.AppendVarint(c[timeColumn], r.At-previous.At)
		c[tookColumn].putNumber(uint64(r.Took))
		c[callerColumn].putNumber(uint64(r.Caller))
		c[toolColumn].putNumber(uint64(r.Tool))
		c[stateColumn].putNumber(uint64(r.State))
		c[marksColumn].putNumber(uint64(r.marks))
		for _, mark := range t.Marks(r) {
			c[markColumn].putNumber(uint64(mark.Kind))
			c[markColumn].putTexts(&mark.Text)
			c[numbersColumn].putNumber(mark.Number - markBase(mark.Kind, r))
		}
		previous = r
	}
	return keys, c
}

func (t *Table) encodeLists(c *column) {
	for _, count := range []int{len(t.Callers), len(t.Tools), len(t.States), len(t.Relayed), len(t.marks)} {
		c.putNumber(uint64(count))
	}
	for i := range t.Callers {
		c.putTexts(t.Callers[i].texts()...)
		c.putNumber(uint64(t.Callers[i].Flags))
	}
	for i := range t.Tools {
		c.putTexts(&t.Tools[i])
	}
	for i := range t.States {
		c.putTexts(t.States[i].texts()...)
		c.putNumber(uint64(t.States[i].Flags))
	}
	for i := range t.Relayed {
		c.putTexts(&t.Relayed[i])
	}
}

// A reader reads a column. Past its end, or after damage, it gives zeros and has failed.
type reader struct {
	data   []byte
	at     int
	failed bool
}

func (r *reader) number() uint64 {
	if r.at < len(r.data) && r.data[r.at] < 0x80 {
		r.at++
		return uint64(r.data[r.at-1])
	}
	n, size := binary.Uvarint(r.data[r.at:])
	r.at, r.failed = r.at+max(size, 0), r.failed || size <= 0
	return n
}

// below reads a number that must be under limit.
func (r *reader) below(limit int) uint32 {
	n := r.number()
	if n >= uint64(limit) {
		n, r.failed = 0, true
	}
	return uint32(n)
}

// text returns a view of the column.
func (r *reader) text() string {
	size := r.number()
	if size > uint64(len(r.data)-r.at) {
		size, r.failed = 0, true
	}
	r.at += int(size)
	return skim.View(r.data[r.at-int(size) : r.at])
}

func (r *reader) texts(texts []*string) {
	for _, text := range texts {
		*text = r.text()
	}
}

func rowKey(key []byte) (id uint64, trace uint32) {
	return binary.BigEndian.Uint64(key), binary.BigEndian.Uint32(key[keyBytes-4:]) & (1<<(4*TraceDigits) - 1)
}

func decode(keys []byte, c *[columns]reader) (*Table, error) {
	t := &Table{Rows: make([]Row, len(keys)/keyBytes)}
	t.decodeLists(&c[listsColumn], len(c[markColumn].data))
	var seq uint64
	var at int64
	for i := range t.Rows {
		r := &t.Rows[i]
		r.ID, r.Trace = rowKey(keys[i*keyBytes:])
		seq += c[seqColumn].number()
		step := c[timeColumn].number()
		at += int64(step>>1) ^ -int64(step&1) // as binary.Varint does
		r.Seq, r.At, r.Took = seq, at, int64(c[tookColumn].number())
		if end := c[endColumn].number(); end > 0 {
			r.EndSeq = seq + end - 1
		}
		r.Caller, r.Tool, r.State = c[callerColumn].below(len(t.Callers)), c[toolColumn].below(len(t.Tools)), c[stateColumn].below(len(t.States))
		r.firstMark, r.marks = uint32(len(t.marks)), c[marksColumn].below(cap(t.marks)-len(t.marks)+1)
		for range r.marks {
			kind := MarkKind(c[markColumn].number())
			t.marks = append(t.marks, Mark{kind, c[markColumn].text(), c[numbersColumn].number() + markBase(kind, r)})
		}
	}
	for i := range c {
		if c[i].failed {
			return nil, errDamaged
		}
	}
	return t, nil
}

// decodeLists reads the lists column. maxMarks bounds the number of marks.
func (t *Table) decodeLists(c *reader, maxMarks int) {
	limit := len(c.data)
	t.Callers, t.Tools, t.States = make([]Caller, c.below(limit)), make([]string, c.below(limit)), make([]State, c.below(limit))
	t.Relayed, t.marks = make([]string, c.below(limit)), make([]Mark, 0, c.below(maxMarks+1))
	for i := range t.Callers {
		c.texts(t.Callers[i].texts())
		t.Callers[i].Flags = Flags(c.number())
	}
	for i := range t.Tools {
		t.Tools[i] = c.text()
	}
	for i := range t.States {
		c.texts(t.States[i].texts())
		t.States[i].Flags = Flags(c.number())
	}
	for i := range t.Relayed {
		t.Relayed[i] = c.text()
	}
}
