// Package files reads, writes and lists files within the workspace.
package files

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

const (
	defaultPageBytes, maxPageBytes = 64 << 10, 4 << 20
	pageEntries                    = 500
	encodingBase64                 = "base64"
)

type tools struct {
	kit *toolkit.Kit
	// replacing keeps another write from coming between a file's hash and its replacement.
	replacing sync.Mutex
}

// Register adds file_read, file_write and file_list.
func Register(set toolkit.Set, kit *toolkit.Kit) {
	t := &tools{kit: kit}
	toolkit.Add(set, &mcp.Tool{
		Name: "file_read", Title: "Read a file", Annotations: toolkit.ReadOnly(),
		Description: "Read a file in the workspace, a page at a time. If the result has next_offset, pass that as offset to go on. " +
			"A page that is not UTF-8 text comes as base64.",
	}, t.read)
	toolkit.Add(set, &mcp.Tool{
		Name: "file_write", Title: "Write a file", Annotations: toolkit.Destructive(false),
		Description: "Create a file in the workspace, with any missing folders, or replace all its content. " +
			"The file changes in one step, and keeps its permissions.",
	}, t.write)
	toolkit.Add(set, &mcp.Tool{
		Name: "file_list", Title: "List a folder", Annotations: toolkit.ReadOnly(),
		Description: "List one folder of the workspace by name, hidden files included, 500 entries at a time. " +
			"If the result has next_offset, pass that as offset to go on.",
	}, t.list)
}

type pathInput struct {
	Path string `json:"path" jsonschema:"The file's path, relative to the workspace."`
}

type readInput struct {
	pathInput
	Offset int64 `json:"offset,omitempty" jsonschema:"The byte at which to start: 0 by default."`
	Limit  int64 `json:"limit,omitempty" jsonschema:"The most bytes to return: 65536 by default, and at most 4 MiB."`
}

type readOutput struct {
	Content    string `json:"content"`
	Encoding   string `json:"encoding,omitempty" jsonschema:"base64, if the content is in that form."`
	Size       int64  `json:"size" jsonschema:"Of the whole file, in bytes."`
	NextOffset int64  `json:"next_offset,omitzero" jsonschema:"Set if the file goes on."`
}

func (t *tools) read(ctx context.Context, in readInput) (out readOutput, err error) {
	if in.Offset < 0 || in.Limit < 0 {
		return out, errors.New("offset and limit count bytes, and cannot be negative")
	}
	place, err := t.kit.Workspace.Locate(in.Path)
	if err != nil {
		return out, err
	}
	defer place.Root.Close()
	file, info, err := place.OpenFile(os.O_RDONLY)
	if err != nil {
		return out, err
	}
	defer file.Close()
	out.Size = info.Size()
	if in.Offset > out.Size {
		return out, fmt.Errorf("offset %d is past the end of %q, which has %d bytes", in.Offset, in.Path, out.Size)
	}
	page := make([]byte, min(cmp.Or(in.Limit, defaultPageBytes), maxPageBytes, out.Size-in.Offset))
	n, err := file.ReadAt(page, in.Offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return out, toolkit.Explain(in.Path, err)
	}
	page = page[:n]
	if err == nil && in.Offset+int64(n) < out.Size {
		page = toolkit.TrimEnd(page)
		out.NextOffset = in.Offset + int64(len(page))
	}
	if utf8.Valid(page) {
		out.Content = string(page)
		return out, nil
	}
	telemetry.WithholdResult(ctx) // secrets in it could not be masked
	out.Content, out.Encoding = base64.StdEncoding.EncodeToString(page), encodingBase64
	return out, nil
}

type listInput struct {
	Path   string `json:"path,omitempty" jsonschema:"The folder's path, relative to the workspace. By default, the workspace."`
	Offset int    `json:"offset,omitempty" jsonschema:"How many entries to pass over."`
}

type listOutput struct {
	Entries    []entry `json:"entries"`
	Total      int     `json:"total"`
	NextOffset int     `json:"next_offset,omitzero" jsonschema:"Set if there are more entries."`
}

type entry struct {
	Name     string    `json:"name"`
	Type     string    `json:"type" jsonschema:"file, directory, symlink or other."`
	Size     *int64    `json:"size,omitempty" jsonschema:"Of a file, in bytes."`
	Modified time.Time `json:"modified"`
}

func (t *tools) list(_ context.Context, in listInput) (out listOutput, err error) {
	place, err := t.kit.Workspace.Locate(cmp.Or(in.Path, "."))
	if err != nil {
		return out, err
	}
	defer place.Root.Close()
	if info, err := place.Root.Stat(place.Name); err == nil && !info.IsDir() {
		return out, fmt.Errorf("%q is not a folder: read it with file_read", in.Path)
	}
	folder, err := place.Root.OpenRoot(place.Name)
	if err != nil {
		return out, toolkit.Explain(place.Name, err)
	}
	defer folder.Close()
	names, err := sortedNames(folder)
	if err != nil {
		return out, toolkit.Explain(place.Name, err)
	}
	out.Total = len(names)
	if in.Offset < 0 || in.Offset > out.Total {
		return out, fmt.Errorf("offset is %d: give 0 to %d", in.Offset, out.Total)
	}
	names = names[in.Offset:]
	if len(names) > pageEntries {
		names, out.NextOffset = names[:pageEntries], in.Offset+pageEntries
	}
	for _, name := range names {
		if info, err := folder.Lstat(name); err == nil { // an entry may have been removed just now
			out.Entries = append(out.Entries, entryOf(info))
		}
	}
	return out, nil
}

func sortedNames(folder *os.Root) ([]string, error) {
	file, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func entryOf(info fs.FileInfo) entry {
	e := entry{Name: info.Name(), Type: "other", Modified: info.ModTime().UTC().Truncate(time.Second)}
	switch info.Mode().Type() {
	case 0:
		e.Type, e.Size = "file", new(info.Size())
	case fs.ModeDir:
		e.Type = "directory"
	case fs.ModeSymlink:
		e.Type = "symlink"
	}
	return e
}
