package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// A File is the config file: settings under their flags' names, and two
// sections that have no flag.
type File struct {
	Path   string // empty if there is no home folder to have one in
	Mask   Mask
	Tokens []Token

	named         bool // by --config, so it must exist
	known         func(setting string) bool
	values        map[string]entry
	fixesDelivery bool
}

type entry struct {
	value   any // a string, or a list of them
	path    string
	line    int
	managed bool
}

// Mask is the user's own rules for masking.
type Mask struct {
	Names       []string `yaml:"names"`
	Patterns    []string `yaml:"patterns"`
	ExemptNames []string `yaml:"exempt-names"`
	Files       []string `yaml:"files"`
}

// A Token is a bearer token that the listener accepts.
type Token struct {
	User    string   `yaml:"user"`
	Token   string   `yaml:"token"` // may hold {env:NAME} or {file:PATH}
	Groups  []string `yaml:"groups"`
	Auditor bool     `yaml:"auditor"`
}

// IsNamed reports whether a flag or a variable chose the file.
func (f *File) IsNamed() bool { return f.named }

// Reread returns the file as it is now.
func (f *File) Reread() (*File, error) {
	fresh := &File{Path: f.Path, named: f.named, known: f.known}
	return fresh, fresh.loadWithManaged()
}

// ExpandedTokens returns the tokens with their references replaced by values.
func (f *File) ExpandedTokens() ([]Token, error) {
	tokens := slices.Clone(f.Tokens)
	for i, token := range tokens {
		secret, err := Expand(token.Token)
		if err != nil {
			return nil, fmt.Errorf("%s: the token of %s: %w", f.Path, token.User, err)
		}
		tokens[i].Token = secret
	}
	return tokens, nil
}

// eitherExtension returns path, which ends in .yaml, or the file beside it that ends in .yml.
func eitherExtension(path string) (string, error) {
	exists := func(name string) bool {
		_, err := os.Stat(name)
		return err == nil
	}
	short := strings.TrimSuffix(path, ".yaml") + ".yml"
	switch hasLong, hasShort := exists(path), exists(short); {
	case hasLong && hasShort:
		return path, fmt.Errorf("there are both %s and %s: keep one", short, path)
	case hasShort:
		return short, nil
	case hasLong:
		return path, nil
	}
	for _, saved := range []string{path + ".txt", short + ".txt"} { // Notepad and TextEdit add .txt
		if exists(saved) {
			return path, fmt.Errorf("%s is not read: rename it to %s", saved, filepath.Base(path))
		}
	}
	return path, nil
}

func (f *File) load() error {
	f.values = map[string]entry{}
	data, err := smallfile.Read(f.Path, smallfile.Limit)
	if !f.named && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w%s", f.Path, err, invisibleMistake(data))
		}
		if err := f.refuseCurlyQuotes(&document); err != nil {
			return err
		}
		if err := f.eachKey(document.Content[0], nil, f.set); err != nil {
			return fmt.Errorf("%w%s", err, invisibleMistake(data))
		}
	}
}

// refuseCurlyQuotes finds the quotes of a word processor, which YAML takes for
// part of the value. A pattern in them would mask nothing.
func (f *File) refuseCurlyQuotes(node *yaml.Node) error {
	first, _ := utf8.DecodeRuneInString(node.Value)
	if node.Kind == yaml.ScalarNode && node.Style == 0 && strings.ContainsRune("“”„‘’‚«»", first) {
		return f.errorAt(node, "curly quotes are not quotes in YAML: use straight ones, as in 'text'")
	}
	for _, child := range node.Content {
		if err := f.refuseCurlyQuotes(child); err != nil {
			return err
		}
	}
	return nil
}

// invisibleMistake names what looks right in an editor and is not YAML.
func invisibleMistake(data []byte) string {
	for i, line := range strings.Split(string(data), "\n") {
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") || strings.Contains(line, "\u00a0") {
			return fmt.Sprintf(" (line %d has a tab or a no-break space: use plain spaces)", i+1)
		}
	}
	return ""
}

// Origin is the file and line that set a key, if one does.
func (f *File) Origin(key string) string {
	if setting, ok := f.values[key]; ok {
		return fmt.Sprintf("%s:%d", setting.path, setting.line)
	}
	return ""
}

// Text returns the value of a key that takes one.
func (f *File) Text(key string) string {
	text, _ := f.values[key].value.(string)
	return text
}

// PathOf returns the value of a key that names a file. Clients start servers
// anywhere, so a relative path starts at the folder of the file that gives it.
func (f *File) PathOf(key string) string {
	name, _ := ExpandHome(f.Text(key)) // without a home, parsing the flag fails
	if name == "" || filepath.IsAbs(name) {
		return cmp.Or(name, f.Text(key))
	}
	return filepath.Join(filepath.Dir(f.values[key].path), name)
}

func (f *File) errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d:%d: %s", f.Path, node.Line, node.Column, fmt.Sprintf(format, args...))
}

// eachKey visits a mapping, whose keys must be among allowed if that is given.
func (f *File) eachKey(mapping *yaml.Node, allowed []string, visit func(key, value *yaml.Node) error) error {
	if mapping.Tag == "!!null" {
		return nil
	}
	if mapping.Kind != yaml.MappingNode {
		return f.errorAt(mapping, "expected lines of the form `key: value`")
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if allowed != nil && !slices.Contains(allowed, pair[0].Value) {
			return f.errorAt(pair[0], "unknown key %q: use %s", pair[0].Value, strings.Join(allowed, ", "))
		}
		if pair[1].Kind == yaml.AliasNode {
			pair[1] = pair[1].Alias
		}
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) set(key, value *yaml.Node) error {
	if earlier, ok := f.values[key.Value]; ok {
		return f.errorAt(key, "%s is already set on line %d: remove one", key.Value, earlier.line)
	}
	setting := entry{path: f.Path, line: key.Line}
	f.values[key.Value] = setting
	switch {
	case key.Value == "mask":
		return f.decode(value, &f.Mask, "names", "patterns", "files", "exempt-names")
	case key.Value == "tokens":
		return f.setTokens(value)
	case !f.known(key.Value):
		meant := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key.Value, "-")), "_", "-")
		if f.known(meant) {
			return f.errorAt(key, "unknown key %q: write it as %s", key.Value, meant)
		}
		return f.errorAt(key, "unknown key %q: the keys are mask, tokens and the settings in tooltrail wrap --help", key.Value)
	case value.Tag == "!!null":
	case value.Kind == yaml.ScalarNode:
		setting.value = value.Value // as written, so that `off` is no boolean
	default:
		var list []any
		for _, item := range value.Content {
			if value.Kind != yaml.SequenceNode || item.Kind != yaml.ScalarNode {
				return f.errorAt(item, "%s takes text or a list of texts: put quotes around one that has a colon", key.Value)
			}
			list = append(list, item.Value)
		}
		setting.value = list
	}
	f.values[key.Value] = setting
	return nil
}

func (f *File) decode(mapping *yaml.Node, into any, keys ...string) error {
	if err := f.eachKey(mapping, keys, func(_, _ *yaml.Node) error { return nil }); err != nil {
		return err
	}
	if err := mapping.Decode(into); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

func (f *File) setTokens(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
		return f.errorAt(list, "tokens takes a list, each entry with a user and a token")
	}
	for _, item := range list.Content {
		var token Token
		if err := f.decode(item, &token, "user", "token", "groups", "auditor"); err != nil {
			return err
		}
		if token.User == "" || token.Token == "" {
			return f.errorAt(item, "each entry of tokens needs a user and a token")
		}
		f.Tokens = append(f.Tokens, token)
	}
	return nil
}
