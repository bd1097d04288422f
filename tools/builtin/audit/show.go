package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

const (
	pageBytes = 8 << 10
	maxEvents = 50
)

type showInput struct {
	ID     string `json:"id" jsonschema:"The call's id, or its first few digits."`
	Name   string `json:"name,omitempty" jsonschema:"The name of one item of content, to get only that."`
	Offset int    `json:"offset,omitempty" jsonschema:"With name: the next_offset of the page before."`
}

type showOutput struct {
	Call       query.Row         `json:"call"`
	Attributes map[string]string `json:"attributes,omitempty" jsonschema:"Who called, what was decided, and ids."`
	Content    []excerpt         `json:"content" jsonschema:"The arguments, and the result or error."`
	Events     []query.Row       `json:"events,omitempty" jsonschema:"What was recorded within the call, oldest first. Each id can be shown in turn."`
	Notes      []string          `json:"notes,omitempty"`
}

// An excerpt is one page of a value.
type excerpt struct {
	Name       string `json:"name"`
	Text       string `json:"text" jsonschema:"JSON, or a page of it."`
	Size       int    `json:"size" jsonschema:"Of the whole value, in bytes."`
	NextOffset int    `json:"next_offset,omitzero" jsonschema:"Set if there is more."`
}

func (c Config) show(ctx context.Context, in showInput) (*showOutput, error) {
	trail, q, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	defer trail.Close()
	detail, err := trail.Show(ctx, q, in.ID)
	if missing, ok := errors.AsType[*query.NotFoundError](err); ok {
		return nil, fmt.Errorf("%w; take one from audit_tail. %s", err, strings.Join(forModel(missing.Notes(q, true), q), " "))
	} else if err != nil {
		return nil, err
	}
	out := &showOutput{Call: detail.Row(q), Content: []excerpt{}}
	attributes, content := detail.Parts()
	out.Notes = detail.Coverage().Notes(q, false) // after Parts, which reads the payloads
	if in.Name != "" {
		return out, out.addPage(content, in.Name, in.Offset)
	}
	if in.Offset != 0 {
		return nil, errors.New("offset needs name, to say which item of content it is in")
	}
	out.Attributes = map[string]string{}
	for _, f := range attributes {
		out.Attributes[f.Name] = f.Text()
	}
	for _, f := range content {
		out.Content = append(out.Content, excerptOf(f, 0))
	}
	for _, e := range detail.Events[:min(len(detail.Events), maxEvents)] {
		out.Events = append(out.Events, e.Row(q))
	}
	if len(detail.Events) > maxEvents {
		out.Notes = append(out.Notes, fmt.Sprintf(`There are more events: use audit_search with {"trace":%q,"event":"*"}.`, detail.Trace()))
	}
	return out, nil
}

func (out *showOutput) addPage(content []query.Field, name string, offset int) error {
	var names []string
	for _, f := range content {
		switch {
		case f.Name != name:
			names = append(names, f.Name)
		case offset < 0 || offset >= len(f.Value):
			return fmt.Errorf("offset %d is outside %s, which has %d bytes", offset, name, len(f.Value))
		default:
			out.Content = append(out.Content, excerptOf(f, offset))
			return nil
		}
	}
	return fmt.Errorf("the call has no content named %.64q: it has %q", name, names)
}

func excerptOf(f query.Field, offset int) excerpt {
	end := offset + pageBytes
	if end >= len(f.Value) {
		return excerpt{Name: f.Name, Text: f.Value[offset:], Size: len(f.Value)}
	}
	page := toolkit.TrimEnd([]byte(f.Value[offset:end]))
	return excerpt{Name: f.Name, Text: string(page), Size: len(f.Value), NextOffset: offset + len(page)}
}
