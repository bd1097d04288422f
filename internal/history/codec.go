package history

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// A coder writes values or reads them, so that one method gives both directions of
// a format. JSON would be slower, and has no way to hold a name that is not UTF-8.
type coder struct {
	data    []byte
	reading bool
}

type coded interface{ code(*coder) }

func encode(value coded) []byte {
	var c coder
	value.code(&c)
	return c.data
}

// decode fills value with views of data. What data lacks is read as zero.
func decode(data []byte, value coded) { value.code(&coder{data: data, reading: true}) }

func number[N ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](c *coder, n *N) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*n))
		return
	}
	value, width := binary.Uvarint(c.data)
	*n, c.data = N(value), c.data[max(width, 0):]
}

func (c *coder) flag(flag *bool) {
	var n uint8
	if *flag {
		n = 1
	}
	number(c, &n)
	*flag = n != 0
}

// length codes a number of things that each take at least a byte.
func (c *coder) length(n int) int {
	if number(c, &n); c.reading {
		return min(max(n, 0), len(c.data))
	}
	return n
}

func (c *coder) text(text *string) {
	if n := c.length(len(*text)); c.reading {
		*text, c.data = skim.View(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *text...)
	}
}

func (c *coder) hash(hash *Hash) {
	if c.reading {
		c.data = c.data[copy(hash[:], c.data):]
	} else {
		c.data = append(c.data, hash[:]...)
	}
}

func (c *coder) texts(texts *[]string) {
	list(c, texts, func(text *string, c *coder) { c.text(text) })
}

func list[T any](c *coder, items *[]T, code func(*T, *coder)) {
	if n := c.length(len(*items)); c.reading && n > 0 {
		*items = slices.Grow((*items)[:0], n)[:n]
	}
	for i := range *items {
		code(&(*items)[i], c)
	}
}

// A table is a map of texts that can be coded.
type table map[string]string

func (t *table) code(c *coder) {
	keys := slices.Collect(maps.Keys(*t))
	if c.reading {
		*t = table{}
	}
	list(c, &keys, func(key *string, c *coder) {
		c.text(key)
		value := (*t)[*key]
		c.text(&value)
		(*t)[*key] = value
	})
}

func (s *Stat) code(c *coder) {
	number(c, &s.Kind)
	number(c, &s.Mode)
	number(c, &s.Size)
	number(c, &s.modified)
	number(c, &s.changed)
	number(c, &s.inode)
}

func (v *Version) code(c *coder) {
	v.Stat.code(c)
	c.hash(&v.Hash)
	number(c, &v.Unkept)
	number(c, &v.copy.pack)
	number(c, &v.copy.offset)
	c.flag(&v.racy)
	c.flag(&v.generated)
}

func (change *Change) code(c *coder) {
	c.text(&change.Path)
	change.Before.code(c)
	change.After.code(c)
	c.texts(&change.With)
	c.flag(&change.Unnamed)
	number(c, &change.At)
	number(c, &change.FirstAt)
	number(c, &change.LastSeen)
}
