package handover

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	renderer "github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/net/html"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

// documentOf has the text wherever a recorded one can be.
func documentOf(text string) *Document {
	file := &File{Name: text, FileReview: story.FileReview{How: "changed", Note: text, Lines: []story.DiffLine{{Mark: "+", Text: text}}}}
	call := story.Step{Kind: story.KindCall, Row: query.Row{ID: text, Tool: text, Summary: text, Outcome: "error", Error: text, Files: text}, Findings: []string{text}}
	return &Document{
		Title: text, Facts: []Fact{{"Client", text, true}}, Findings: []Finding{{Finding: query.Finding{Title: text, Detail: text}}}, Files: []*File{file}, Undone: []string{text}, Notes: []string{text},
		Turns: []*Turn{{Number: 1, Prompt: story.Step{Text: text}, Answer: story.Step{Text: text}, Steps: []story.Step{call, {Kind: story.KindRemark, Agent: text, Text: text}}}},
	}
}

// elementsOf lists a page's elements and their attributes' names, but for those that Markdown in an answer may make.
func elementsOf(t *testing.T, page []byte) (names []string) {
	root, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.Descendants() {
		inProse := false
		for above := range node.Ancestors() {
			inProse = inProse || slices.Contains(above.Attr, html.Attribute{Key: "class", Val: "prose"})
		}
		harmless := slices.Contains(strings.Fields("p h4 blockquote li hr em strong s table thead tbody tr td span code pre ol ul"), node.Data)
		if node.Type == html.ElementNode && (!inProse || !harmless) {
			names = append(names, node.Data)
		}
		for _, attribute := range node.Attr {
			if attribute.Key != "start" {
				names = append(names, attribute.Key)
			}
		}
	}
	return names
}

func FuzzRecordedTextStaysText(f *testing.F) {
	for _, text := range []string{
		"<script>alert(1)</script>", "` [a](http://b) `", "```\n# out\n![](http://b)\n````\n<img src=x>", "</summary></details>\n\n<b>", "a\r```\r<b>", "~~~\n@someone www.example.com\n",
		"\" onclick=\"x", "[a]: http://b\n\n[a] <http://b>", "a | b\n-|-\n<i> | `c`", "3. a\n\n   > b\n---", strings.Repeat("> ", 200) + "deep", "\\", "\x00\u202e\xff", " ",
	} {
		f.Add(text)
	}
	both := func(t *testing.T, text string) (markdown, page []string) {
		var source, rendered, whole bytes.Buffer
		d := documentOf(text)
		if err := d.Markdown(&source); err != nil {
			t.Fatal(err)
		}
		tree := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse(source.Bytes())
		if err := renderer.New(renderer.WithUnsafe(), renderer.WithExtensions(extension.NewGFMHTMLRenderer())).Render(&rendered, source.Bytes(), tree); err != nil {
			t.Fatal(err)
		}
		if err := d.HTML(&whole); err != nil {
			t.Fatal(err)
		}
		if last := text[strings.LastIndexByte(text, ' ')+1:]; !strings.Contains(rendered.String(), last) || !strings.Contains(whole.String(), last) {
			t.Errorf("the end of %q is not shown", text)
		}
		return elementsOf(t, rendered.Bytes()), elementsOf(t, whole.Bytes())
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 500 { // a longer one is left out of the Markdown in places
			t.Skip()
		}
		plainMarkdown, plainPage := both(t, "plain")
		markdown, page := both(t, text+" x")
		if !slices.Equal(markdown, plainMarkdown) || !slices.Equal(page, plainPage) {
			t.Errorf("the Markdown has\n%v, not\n%v\nand the HTML\n%v, not\n%v", markdown, plainMarkdown, page, plainPage)
		}
	})
}

func TestMarkdownFitsAPullRequestAndSaysWhatItLeftOut(t *testing.T) {
	d := documentOf("small")
	for range 100 {
		large := documentOf(strings.Repeat("word ", 200))
		large.Files[0].Name, large.Files[0].Note, large.Turns[0].Prompt.Text = "a.txt", "", "Do it"
		d.Files, d.Turns = append(d.Files, large.Files...), append(d.Turns, large.Turns...)
	}
	var out strings.Builder
	if err := d.Markdown(&out); err != nil {
		t.Fatal(err)
	}
	text := out.String()
	if len(text) > 65_536 || strings.Count(text, "<code>a.txt</code>") != 100 || strings.Count(text, "Do it") != 100 || !strings.Contains(text, "100 diffs, 100 lists of steps") {
		t.Errorf("it has %d bytes, and ends %s", len(text), text[len(text)-300:])
	}
}
