package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/smallfile"
)

const (
	byteOrderMark = "\ufeff"
	// maxFileBytes leaves room for clients that keep their history in the same file.
	maxFileBytes = 64 << 20
)

// A Setup says how clients are to start tooltrail.
type Setup struct {
	Binary string // an absolute path
	// Flags are for every hook and wrapper: pairs of a flag and its value.
	Flags []string
	// HookFlags are further words for hooks alone.
	HookFlags []string
	// Home is the user's home folder, unless it is the account's, which --ignore-env finds by itself.
	Home string
	// Remote has Wrap turn remote entries into commands.
	Remote bool
	// RunUnrecorded lets a client's own calls go on if the binary is missing.
	RunUnrecorded bool
	// Shared makes new files and folders readable by all users.
	Shared bool
}

// A File is a config file as it was read, with the edits made since.
type File struct {
	Location
	Servers []Server

	setup          Setup
	lists          []serverList
	original       string
	doc            *document
	isNew, removed bool
	hooksAdded     bool
}

// A Change is what an edit did to one server's command line, or its URL.
type Change struct {
	Server        string
	Before, After []string
	// Reason says why Wrap has unwrapped the server, if it has.
	Reason string
}

// Load reads a config file: TOML or a script if its name says so, else JSON with comments.
func Load(at Location, setup Setup) (*File, error) {
	text, err := smallfile.Read(at.Path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return newFile(at, string(text), setup)
}

// LoadOrNew is Load for a file that Save may have to make.
func LoadOrNew(at Location, setup Setup) (*File, error) {
	if _, err := os.Lstat(at.Path); !errors.Is(err, fs.ErrNotExist) {
		return Load(at, setup)
	}
	f, err := newFile(at, "", setup)
	if err == nil {
		f.isNew = true
	}
	return f, err
}

func newFile(at Location, text string, setup Setup) (*File, error) {
	doc, err := parseFile(at.Path, text)
	if err != nil {
		return nil, fmt.Errorf("%s does not parse: %w", at.Path, err)
	}
	f := &File{Location: at, setup: setup, lists: listsFor(at.Path, doc), original: text}
	f.setDocument(doc)
	return f, nil
}

func parseFile(path, text string) (*document, error) {
	text = strings.TrimPrefix(text, byteOrderMark)
	extension := strings.ToLower(filepath.Ext(path))
	if extension == ".js" {
		return &document{text: text, script: true}, nil
	}
	return parse(text, extension == ".toml")
}

func readDocument(path string) (*document, error) {
	text, err := smallfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return parseFile(path, string(text))
}

func (f *File) setDocument(doc *document) {
	f.doc, f.Servers = doc, doc.servers(f.setup)
	f.applyLists()
}

// CheckFormat refuses a file that is not known to be a client's, in which
// finding no servers would prove nothing.
func (f *File) CheckFormat() error {
	hasServers := func(key string) bool { return f.doc.root.get(key).is(kindTable) }
	if len(f.Servers) > 0 || slices.ContainsFunc(serverKeys, hasServers) || isClientFile(f.Path) {
		return nil
	}
	return fmt.Errorf("%s is not in a format that tooltrail knows: it lists no servers under %s or mcp; put tooltrail wrap -- before each server's command by hand",
		f.Path, strings.Join(serverKeys, ", "))
}

// Wrap puts tooltrail in front of each server that can have it, brings earlier
// entries up to date, and unwraps those that wrapping has broken. Save writes the result.
func (f *File) Wrap() ([]Change, error) { return f.edit(f.wrap) }

func (f *File) wrap(s Server) []splice {
	switch {
	case s.harm != "":
		return f.doc.unwrap(s)
	case s.pinnedBy != "":
		return nil
	case s.Audited:
		return f.doc.upgrade(s, f.setup)
	case s.url != "":
		return f.doc.wrapRemote(s, f.setup)
	}
	return f.doc.wrap(s, f.setup)
}

// Unwrap undoes Wrap, and keeps all other edits made since. Save writes the result.
func (f *File) Unwrap() ([]Change, error) { return f.edit(f.doc.unwrap) }

func (f *File) splices(change func(Server) []splice) (splices []splice) {
	for _, s := range f.Servers {
		if s.Obstacle == "" {
			splices = append(splices, change(s)...)
		}
	}
	return splices
}

// edit reads the changes back from the new text, so they show what a client will see.
func (f *File) edit(change func(Server) []splice) ([]Change, error) {
	before := f.Servers
	if err := f.apply(f.splices(change)); err != nil {
		return nil, err
	}
	target := func(s Server) []string {
		if s.url != "" {
			return []string{s.url}
		}
		return s.Command
	}
	var changes []Change
	for i, s := range f.Servers {
		if !slices.Equal(target(before[i]), target(s)) {
			changes = append(changes, Change{s.Label(), target(before[i]), target(s), before[i].harm})
		}
	}
	return changes, nil
}

func (f *File) apply(splices []splice) error {
	if len(splices) == 0 {
		return nil
	}
	doc, err := parseFile(f.Path, f.doc.apply(splices))
	if err != nil {
		return fmt.Errorf("%s cannot be edited safely: %w", f.Path, err)
	}
	f.setDocument(doc)
	return nil
}

func (f *File) text() string {
	if strings.HasPrefix(f.original, byteOrderMark) {
		return byteOrderMark + f.doc.text
	}
	return f.doc.text
}

// Is reports whether path leads to this file.
func (f *File) Is(path string) bool { return f.Path == path || sameFile(f.Path, path) }
