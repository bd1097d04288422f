// Package present lays recorded values out for people, in a form that both the
// terminal and the web page draw.
package present

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxIndent keeps a deeply nested value from growing by the square of its depth.
const maxIndent = 24

const mediaFactor = 16

// A Section is one value that a caller or a server wrote.
type Section struct {
	Title string `json:"title"`
	Size  int    `json:"size"`
	Lines []Line `json:"lines"`
	// Cut says that Lines stops short of the value's end.
	Cut bool `json:"cut,omitzero"`
}

// A Line is a member, an element or a block of text. Members keep their order
// and their repeats, and numbers their digits.
type Line struct {
	Depth int    `json:"depth,omitzero"`
	Name  string `json:"name,omitempty"` // "-" for an element
	Text  string `json:"text,omitempty"` // empty for what opens an object or an array
	// Literal says that Text is JSON and not a string's content.
	Literal bool `json:"literal,omitzero"`
	// Media is the type of an image or a sound, whose base64 is in Text.
	// One that is too large has only its Size.
	Media string `json:"media,omitempty"`
	Size  int    `json:"size,omitzero"`
}

// Sections lays out an entry's content, each value within budget bytes.
// Its images and sounds may take mediaFactor times as much again.
func Sections(content []query.Field, budget int) []Section {
	sections := make([]Section, len(content))
	for i, f := range content {
		o := outliner{budget: budget, mediaBudget: min(budget, math.MaxInt/mediaFactor) * mediaFactor}
		if key := attribute.Key(f.Name); key == telemetry.KeyResult || key == telemetry.KeyErrorContent {
			o.result(f.Value)
		} else {
			o.value(f.Value, 0, "")
		}
		sections[i] = Section{Title: title(f.Name), Size: len(f.Value), Lines: o.lines, Cut: o.cut}
	}
	return sections
}

func title(name string) string {
	base, unread := strings.CutSuffix(name, telemetry.PayloadSuffix)
	if unread {
		return title(base) + " (only its size and first bytes)"
	}
	return cmp.Or(map[attribute.Key]string{
		telemetry.KeyArguments: "Arguments", telemetry.KeyParams: "Parameters", telemetry.KeyInputResponses: "Answers",
		telemetry.KeyResult: "Result", telemetry.KeyRequestResult: "Result", telemetry.KeyErrorContent: "Error",
		telemetry.KeyResourceURI: "Resource", telemetry.KeyText: "Text", telemetry.KeyURL: "URL",
		telemetry.KeyCommandLine: "Command", telemetry.KeyCommandArgs: "Command", telemetry.KeyDirectory: "Directory",
		telemetry.KeyFilesChanged: "Files changed", telemetry.KeyFilePath: "File", telemetry.KeyPaths: "Paths", telemetry.KeyFilesRoot: "Project",
		telemetry.KeyDefinition: "Definition", telemetry.KeyPreviousDefinition: "Previous definition",
	}[attribute.Key(name)], name)
}

type outliner struct {
	lines               []Line
	budget, mediaBudget int
	cut                 bool
}

// add reports whether there is room for more.
func (o *outliner) add(line Line) bool {
	const overhead = 64 // so that the number of lines is bounded too
	if o.cut = o.cut || o.budget <= 0; o.cut {
		return false
	}
	data := ""
	if line.Media != "" {
		data, line.Text, line.Size = line.Text, "", len(line.Text)*3/4
	}
	if len(line.Text)+len(line.Name) > o.budget {
		line.Text, line.Name, o.cut = telemetry.Cut(line.Text, o.budget), telemetry.Cut(line.Name, o.budget), true
	}
	o.budget -= len(line.Text) + len(line.Name) + len(line.Media) + overhead
	if data != "" && len(data) <= o.mediaBudget {
		line.Text = data
		o.mediaBudget -= len(data)
	}
	line.Depth = min(line.Depth, maxIndent)
	o.lines = append(o.lines, line)
	return !o.cut
}

// imageType returns the type of the image that text is the base64 of, if it is.
// Clients and servers put images under many names.
func imageType(text string) string {
	const headLength = 32
	head, err := base64.StdEncoding.DecodeString(text[:min(len(text), headLength)])
	if err != nil || len(text) < 2*headLength || strings.ContainsAny(text, " \n") {
		return ""
	}
	if kind := http.DetectContentType(head); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return kind
	}
	return ""
}

func lenient() jsontext.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// result shows a tool's content blocks as what they are, and then the result's
// other members. One of any other shape is shown as any value is.
//
// Most tools give their answer twice, as text and as structured content. Where
// the two say the same, it is shown once.
func (o *outliner) result(value string) {
	var result struct {
		Content    []jsontext.Value `json:"content"`
		Structured jsontext.Value   `json:"structuredContent"`
		Rest       jsontext.Value   `json:",embed"` //nolint:staticcheck // it knows the option by an older name
	}
	if json.Unmarshal([]byte(value), &result) != nil || len(result.Content) == 0 {
		o.value(value, 0, "")
		return
	}
	structured := canonical(string(result.Structured))
	repeats := func(text string) bool {
		return result.Structured != nil && structured != "" && canonical(text) == structured
	}
	for _, raw := range result.Content {
		var block struct {
			Type     string         `json:"type"`
			Text     string         `json:"text"`
			Data     string         `json:"data"`
			MIMEType string         `json:"mimeType"`
			Rest     jsontext.Value `json:",embed"` //nolint:staticcheck // as above
		}
		switch err := json.Unmarshal(raw, &block); {
		case err == nil && block.Data == "" && repeats(block.Text):
			o.value(string(result.Structured), 0, "")
			result.Structured = nil
		case err == nil && block.Text != "" && block.Data == "":
			o.add(Line{Text: block.Text})
			if wrapped, _ := json.Marshal(map[string]string{"content": block.Text}); repeats(string(wrapped)) {
				result.Structured = nil
			}
		case err == nil && block.Data != "" && block.MIMEType != "" && block.Text == "":
			o.add(Line{Text: block.Data, Media: block.MIMEType})
		default:
			o.value(string(raw), 0, "-")
			continue
		}
		if len(block.Rest) > len("{}") { // the block's other members, such as annotations
			o.value(string(block.Rest), 1, "")
		}
	}
	if result.Structured != nil {
		o.value(string(result.Structured), 0, "structuredContent")
	}
	if len(result.Rest) > len("{}") {
		o.value(string(result.Rest), 0, "")
	}
}

// canonical is the same whatever the spacing, escapes and order of members, but
// keeps a number's digits. It is empty for what is not JSON.
func canonical(text string) string {
	formatted, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true))
	if err != nil {
		return ""
	}
	return string(formatted)
}

// value adds a JSON value. An object or array without a name gets no line of its own.
func (o *outliner) value(value string, depth int, name string) {
	decoder := jsontext.NewDecoder(strings.NewReader(value), lenient())
	if err := o.next(decoder, depth, name); err != nil {
		o.add(Line{Text: value, Literal: true}) // damaged JSON is shown as it is
	}
}

func (o *outliner) next(decoder *jsontext.Decoder, depth int, name string) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind != '{' && kind != '[' {
		line := Line{Depth: depth, Name: name, Text: token.String(), Literal: kind != '"'}
		if kind == '"' {
			line.Media = imageType(line.Text)
		}
		if line.Text == "" {
			line.Text, line.Literal = `""`, true
		}
		o.add(line)
		return nil
	}
	closer := kind + 2 // in ASCII, } and ] come two after { and [
	if decoder.PeekKind() == closer {
		o.add(Line{Depth: depth, Name: name, Text: string([]byte{byte(kind), byte(closer)}), Literal: true})
	} else if name != "" {
		o.add(Line{Depth: depth, Name: name})
		depth++
	}
	for !o.cut && decoder.PeekKind() != closer {
		name = "-"
		if kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				return err
			}
			name = cmp.Or(token.String(), `""`)
		}
		if err := o.next(decoder, depth, name); err != nil {
			return err
		}
	}
	if !o.cut {
		_, err = decoder.ReadToken()
	}
	return err
}
