package present

import (
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	extended "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
)

// A Prose is a piece of what an agent wrote in Markdown: a text, or an HTML element
// without attributes. So nothing in it can run, load or lead anywhere.
type Prose struct {
	Tag      string  `json:"tag,omitempty"`
	Text     string  `json:"text,omitempty"`
	Children []Prose `json:"children,omitempty"`
	// Start is the number of an ordered list's first item.
	Start int `json:"start,omitzero"`
}

var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.New(parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser()))
})

// Markdown lays out a text. HTML in it stays text, and a link or an image shows its address.
func Markdown(text string) []Prose {
	source := []byte(text)
	return proseWithin(markdownParser().Parse(source), source, 0)
}

func proseWithin(parent ast.Node, source []byte, depth int) (list []Prose) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		piece := proseOf(node, source)
		if within := proseWithin(node, source, depth+1); within != nil && depth >= maxIndent {
			list = append(list, within...)
		} else if within != nil {
			piece.Children = append(within, piece.Children...)
			list = append(list, piece)
		} else {
			list = append(list, piece)
		}
	}
	return list
}

// proseOf converts a node without its children. Any Children that it returns are placed
// after the node's own.
func proseOf(node ast.Node, source []byte) Prose {
	textIn := func(tag, text string) Prose { return Prose{Tag: tag, Children: []Prose{{Text: text}}} }
	switch n := node.(type) {
	case *ast.Text:
		if n.SoftLineBreak() || n.HardLineBreak() {
			return Prose{Text: n.Value.Value(source) + "\n"}
		}
		return Prose{Text: n.Value.Value(source)}
	case *ast.RawHTML:
		return Prose{Text: n.Value.Str(source)}
	case *ast.AutoLink:
		return Prose{Text: n.Label.Str(source)}
	case *ast.Link:
		return textIn("span", " ("+n.Destination.Value(source)+")")
	case *ast.Image:
		return textIn("span", " ("+n.Destination.Value(source)+")")
	case *ast.LinkReferenceDefinition:
		return textIn("p", "["+n.Label.Str(source)+"]: "+n.Destination.Str(source))
	case *ast.CodeSpan:
		return textIn("code", n.Value.Value(source))
	case *ast.CodeBlock:
		return textIn("pre", n.Value.Str(source))
	case *ast.HTMLBlock:
		return textIn("pre", n.Value.Str(source))
	case *ast.List:
		if n.IsOrdered() {
			return Prose{Tag: "ol", Start: n.Start}
		}
		return Prose{Tag: "ul"}
	}
	tags := map[ast.NodeKind]string{
		ast.KindParagraph: "p", ast.KindHeading: "h4", ast.KindBlockquote: "blockquote", ast.KindListItem: "li", ast.KindThematicBreak: "hr",
		ast.KindEmphasis: "em", ast.KindStrong: "strong", extended.KindStrikethrough: "s",
		extended.KindTable: "table", extended.KindTableHeader: "thead", extended.KindTableBody: "tbody", extended.KindTableRow: "tr", extended.KindTableCell: "td",
	}
	if tag, known := tags[node.Kind()]; known {
		return Prose{Tag: tag}
	}
	return Prose{Tag: "span"}
}
