package files

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

type writeInput struct {
	pathInput
	Content  string `json:"content" jsonschema:"All that the file is to hold."`
	Encoding string `json:"encoding,omitempty" jsonschema:"base64, if the content is in that form. By default it is text."`
}

type writeOutput struct {
	Path       string `json:"path"`
	Size       int    `json:"size"`
	Hash       string `json:"sha256" jsonschema:"A keyed hash, to compare with other results of this tool. It is not what sha256sum prints."`
	HashBefore string `json:"sha256_before,omitempty" jsonschema:"Missing if the file is new."`
}

func (in writeInput) decode() ([]byte, error) {
	switch strings.ToLower(in.Encoding) {
	case "", "utf-8", "utf8", "text":
		return []byte(in.Content), nil
	case encodingBase64:
		content, err := base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return nil, fmt.Errorf("content is not base64, so leave encoding out if it is text: %w", err)
		}
		return content, nil
	}
	return nil, fmt.Errorf("encoding is %.32q: give base64, or leave it out for text", in.Encoding)
}

// write gets the new content ready, records the write, and only then makes it.
func (t *tools) write(ctx context.Context, in writeInput) (out writeOutput, err error) {
	content, err := in.decode()
	if err != nil {
		return out, err
	}
	if strings.HasSuffix(in.Path, "/") {
		return out, fmt.Errorf("%q names a folder: add the file's name", in.Path)
	}
	place, err := t.kit.Workspace.Locate(in.Path)
	if err != nil {
		return out, err
	}
	defer place.Root.Close()
	out = writeOutput{Path: place.Name, Size: len(content), Hash: t.kit.Masker().FileHash(toolkit.Hash(content))}
	staged, err := atomicfile.Stage(place.Root, place.Name, bytes.NewReader(content), atomicfile.Options{})
	if err != nil {
		return out, toolkit.Explain(in.Path, err)
	}
	defer staged.Discard()

	t.replacing.Lock()
	defer t.replacing.Unlock()
	out.HashBefore, err = t.hashOf(ctx, place)
	if err != nil {
		return out, err
	}
	if ctx.Err() != nil {
		return out, errors.New("the call ended before the file was written")
	}
	if err := t.record(ctx, out); err != nil {
		return out, err
	}
	return out, toolkit.Explain(in.Path, staged.Commit())
}

func (t *tools) record(ctx context.Context, out writeOutput) error {
	attrs := []attribute.KeyValue{telemetry.KeyFilePath.String(out.Path), telemetry.KeyFileSize.Int(out.Size), telemetry.KeyFileHash.String(out.Hash)}
	change := history.Listing{Created: []string{out.Path}}
	if out.HashBefore != "" {
		attrs, change = append(attrs, telemetry.KeyFileHashBefore.String(out.HashBefore)), history.Listing{Changed: change.Created}
	}
	if out.HashBefore == out.Hash { // restore would otherwise miss the copies of a change that has none
		change = history.Listing{}
	}
	return t.kit.Before(ctx, telemetry.EventFileWritten, append(attrs, change.Attributes()...)...)
}

// hashOf is empty if there is no file. It opens the file for writing too,
// because a rename would replace even one that is read-only.
func (t *tools) hashOf(ctx context.Context, place toolkit.Place) (string, error) {
	file, _, err := place.OpenFile(os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	_, hash, err := toolkit.CopyHashed(ctx, io.Discard, file)
	return t.kit.Masker().FileHash(hash), toolkit.Explain(place.Name, err)
}
