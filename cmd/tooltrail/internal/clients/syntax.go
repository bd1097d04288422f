package clients

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
)

// A document is a JSON or TOML file, and where each of its values stands.
type document struct {
	text string // without a byte order mark
	toml bool
	// script is set for a plugin, whose text is not parsed.
	script bool
	root   *node
}

type kind int

const (
	kindOther kind = iota
	kindString
	kindList
	kindTable
)

// A node is a value. Its methods accept nil, which is a missing one.
type node struct {
	kind       kind
	text       string // a string's value, or the spelling of a number or boolean
	start, end int
	items      []*node  // a list's, or the members of a JSON object
	keys       []string // a table's, in order
	members    map[string]*node

	// keyStart is where a member's key starts, or a list's item. The name is the
	// last part of a dotted key. braced is set between braces.
	keyStart, nameStart, nameEnd int
	braced                       bool
}

func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	return n.members[key]
}

// at follows a path of keys.
func (n *node) at(keys []string) *node {
	for _, key := range keys {
		n = n.get(key)
	}
	return n
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

func (n *node) String() string {
	if n == nil {
		return ""
	}
	return n.text
}

func (n *node) names() []string {
	if n == nil {
		return nil
	}
	return n.keys
}

// children returns the items of a list.
func (n *node) children() []*node {
	if !n.is(kindList) {
		return nil
	}
	return n.items
}

// texts returns the text of each item of a list.
func (n *node) texts() (texts []string) {
	for _, item := range n.children() {
		texts = append(texts, item.text)
	}
	return texts
}

// set lets the last of several equal keys win, as the clients' JSON parsers do.
func (n *node) set(key string, value *node) {
	if n.members == nil {
		n.members = map[string]*node{}
	}
	if n.members[key] == nil {
		n.keys = append(n.keys, key)
	}
	n.members[key] = value
}

func parse(text string, isTOML bool) (d *document, err error) {
	d = &document{text: text, toml: isTOML}
	switch {
	case strings.Contains(text, "\x00"):
		err = errors.New("it is not UTF-8 text (UTF-16, perhaps): save it as UTF-8")
	case isTOML:
		d.root, err = parseTOML([]byte(text))
	case d.nestsTooDeep():
		err = fmt.Errorf("it is nested more than %d levels deep", maxDepth)
	case d.skipBlank(0) < len(text):
		d.root, err = parseJSON(text)
	}
	return d, err
}

// maxDepth protects the stack from hujson, which has no limit of its own.
const maxDepth = 10_000

func (d *document) nestsTooDeep() bool {
	depth := 0
	for at := d.skipBlank(0); at < len(d.text) && depth <= maxDepth; at = d.skipBlank(min(at+1, len(d.text))) {
		switch d.text[at] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '"':
			for at++; at < len(d.text) && d.text[at] != '"'; at++ {
				if d.text[at] == '\\' {
					at++
				}
			}
		}
	}
	return depth > maxDepth
}

func parseJSON(text string) (*node, error) {
	value, err := hujson.Parse([]byte(text + "\n")) // hujson needs a newline after a final comment
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return jsonNode(&value), nil
}

func jsonNode(v *hujson.Value) *node {
	n := &node{start: v.StartOffset, end: v.EndOffset, keyStart: v.StartOffset}
	switch value := v.Value.(type) {
	case *hujson.Object:
		n.kind = kindTable
		for _, m := range value.Members {
			member := jsonNode(&m.Value)
			member.keyStart, member.nameStart, member.nameEnd, member.braced = m.Name.StartOffset, m.Name.StartOffset, m.Name.EndOffset, true
			n.items = append(n.items, member)
			n.set(jsonNode(&m.Name).text, member)
		}
	case *hujson.Array:
		n.kind = kindList
		for i := range value.Elements {
			n.items = append(n.items, jsonNode(&value.Elements[i]))
		}
	case hujson.Literal:
		n.text = value.String()
		if value.Kind() == '"' {
			n.kind = kindString
		}
	}
	return n
}

func parseTOML(text []byte) (*node, error) {
	// The decoder finds what the parser lets by, such as a key given twice.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		message := strings.TrimPrefix(err.Error(), "toml: ")
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			message = fmt.Sprintf("line %d, column %d: %s", line, column, message)
		}
		return nil, errors.New(message)
	}
	var p unstable.Parser
	root := &node{kind: kindTable}
	table := root
	for p.Reset(text); p.NextExpression(); {
		switch expr := p.Expression(); expr.Kind {
		case unstable.KeyValue:
			addTOMLPair(table, expr, text, false)
		case unstable.Table:
			table = root
			for key := expr.Key(); key.Next(); {
				table = subtable(table, string(key.Node().Data))
				if key.IsLast() {
					table.nameStart, table.nameEnd = bounds(key.Node())
				}
			}
		case unstable.ArrayTable:
			table = &node{} // no client keeps servers in one
		}
	}
	return root, p.Error()
}

func subtable(parent *node, key string) *node {
	if parent.get(key) == nil {
		parent.set(key, &node{kind: kindTable})
	}
	return parent.get(key)
}

func addTOMLPair(table *node, pair *unstable.Node, text []byte, braced bool) {
	key := pair.Key()
	for key.Next() && !key.IsLast() {
		table = subtable(table, string(key.Node().Data))
	}
	name, value := key.Node(), pair.Value()
	nameStart, nameEnd := bounds(name)
	n := &node{text: string(value.Data), nameStart: nameStart, nameEnd: nameEnd, braced: braced}
	n.keyStart, n.end = bounds(pair)
	n.start = len(text) - len(bytes.TrimLeft(text[nameEnd:], " \t="))
	table.set(string(name.Data), n)
	switch value.Kind {
	case unstable.String:
		n.kind = kindString
	case unstable.InlineTable:
		n.kind = kindTable
		for child := value.Children(); child.Next(); {
			addTOMLPair(n, child.Node(), text, true)
		}
	case unstable.Array:
		n.kind = kindList
		for child := value.Children(); child.Next(); {
			item := &node{kind: kindString, text: string(child.Node().Data)}
			item.start, item.end = bounds(child.Node())
			n.items = append(n.items, item)
			if child.Node().Kind != unstable.String {
				n.kind = kindOther
			}
		}
	}
}

func bounds(n *unstable.Node) (start, end int) {
	return int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)
}

const blank = " \t\r\n"

// skipBlank returns the first offset from at that is neither white space nor in a comment.
func (d *document) skipBlank(at int) int {
	for {
		rest := strings.TrimLeft(d.text[at:], blank)
		at = len(d.text) - len(rest)
		switch {
		case d.toml && strings.HasPrefix(rest, "#"), strings.HasPrefix(rest, "//"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		default:
			return at
		}
		at = len(d.text) - len(rest)
	}
}

func (d *document) source(n *node) string { return d.text[n.start:n.end] }

// lineBreakBefore returns the line break and indentation before at, if nothing
// else stands between them.
func (d *document) lineBreakBefore(at int) (string, bool) {
	before, ok := strings.CutSuffix(strings.TrimRight(d.text[:at], " \t"), "\n")
	return d.text[len(strings.TrimSuffix(before, "\r")):at], ok
}

// quote spells s as a string that is valid in both JSON and TOML.
func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// quoteAll spells words as the items of a list.
func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, ", ")
}
