// Package redact replaces secrets with [REDACTED:kind:fingerprint] and leaves
// the text around them as it was.
//
// This package writes the markers and keeps JSON valid. Finding the secrets is the
// job of those under internal, and a new rule goes into one of them:
//
//   - shapes: a provider's token, as a row in a table
//   - names: a name that secrets go by
//   - judge: a value that is no secret, whatever its name
//   - rules/named: a way in which a value follows its name
//   - rules/commands: a command that takes a password, as a row in a table
//   - rules/formats: a place in a file format or an output
//   - credentials: a way in which a file of credentials holds its values
//   - views: something that a tool puts before each line, or another way to show a file
//
// Package rules runs them all. Beneath them, anchors finds where they are to look, scan
// collects what they find, syntax reads words, strings and lines for them, and chars
// reads text through its escapes.
package redact

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/shapes"
)

// TokenPrefix starts every token that tooltrail issues.
const TokenPrefix = shapes.OwnPrefix

// NewToken returns a random, URL-safe token that is masked by its shape.
func NewToken() string { return TokenPrefix + rand.Text() }

// IsToken reports whether text has the form of one from NewToken.
func IsToken(text string) bool {
	random, ok := strings.CutPrefix(text, TokenPrefix)
	return ok && len(random) >= 26 && strings.Trim(random, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// Config adjusts the built-in rules. The zero value is ready to use.
type Config struct {
	// Key is the HMAC key of fingerprints. If empty, a random one is used.
	Key []byte
	// Names are further names of secrets. They match the last words of a name,
	// in any case and separator style.
	Names []string
	// Patterns are regular expressions. The first group is masked, or the whole
	// match if there is no group.
	Patterns []string
	// ExemptNames match like Names and are never a reason to mask. Their values
	// are still masked by shape, by value and by pattern.
	ExemptNames []string
}

// A Finding identifies a masked secret. Kind is one of a fixed set of words.
type Finding struct{ Kind, Fingerprint string }

// Findings holds each Finding once, in order of appearance, up to 1,000; any
// more are masked all the same. A secret inside a masked value follows that value.
// Methods that take a *Findings add to it, and accept nil.
type Findings []Finding

const maxFindings = 1000

// MaxListed is how many Findings a record lists. A secret inside a masked value has no
// marker while it is among those. Later it gets one after that value's, so that it is not lost.
const MaxListed = 100

// A Masker masks secrets. It is safe for concurrent use.
type Masker struct {
	key     []byte
	hashers sync.Pool
	// base leaves out the learned values. Learning scans with it, or each secret
	// in an environment would have the index built again.
	base    *rules.Set
	current atomic.Pointer[rules.Set] // nil after Learn, until it is needed

	mu      sync.Mutex
	learned map[string]bool
}

// New returns a Masker, or an error that names the setting at fault.
func New(c Config) (*Masker, error) {
	m := &Masker{key: bytes.Clone(c.Key), learned: map[string]bool{}}
	if len(m.key) == 0 {
		m.key = []byte(rand.Text())
	}
	var err error
	if m.base, err = rules.New(c.Names, c.ExemptNames, c.Patterns); err != nil {
		return nil, err
	}
	m.current.Store(m.base)
	return m, nil
}

// ForProcess is New for a Masker that also knows the secrets in this process's
// environment and command line.
func ForProcess(c Config) (*Masker, error) {
	m, err := New(c)
	if err == nil {
		m.LearnEnv(os.Environ())
		m.LearnArgs(os.Args)
	}
	return m, err
}

// JSON masks src, which must be one syntactically valid JSON value. The result
// is valid JSON on one line, with invalid UTF-8 and lone surrogates replaced by
// U+FFFD. If nothing changes it is src itself; src is never modified.
func (m *Masker) JSON(src []byte, found *Findings) []byte {
	return m.rewriteJSON(src, m.currentRules().InJSON(chars.String(src)), found)
}

// Text masks plain text. The result is valid UTF-8.
func (m *Masker) Text(text string, found *Findings) string {
	return m.rewriteText(text, m.currentRules().InText(text), found)
}

// Named masks the value of a header, variable or attribute.
func (m *Masker) Named(name, value string, found *Findings) string {
	return m.rewriteText(value, m.currentRules().InValue(name, value), found)
}

// Args returns a masked copy of an argument vector.
func (m *Masker) Args(args []string, found *Findings) []string {
	var masked []string
	_ = json.Unmarshal(m.JSON(argsJSON(args), found), &masked) // masking keeps strings strings
	return masked
}

// argsJSON lets the rules for argument arrays in messages serve for real ones.
func argsJSON(args []string) []byte {
	array, _ := json.Marshal(args) // strings always marshal
	return array
}

// Lines masks a stream line by line. It remembers when it is inside a private key,
// and a name whose value has yet to come. It is not safe for concurrent use.
type Lines struct {
	masker *Masker
	stream rules.Stream
}

// NewLines returns a Lines for one stream.
func (m *Masker) NewLines() *Lines { return &Lines{masker: m} }

// Mask masks the next line of the stream.
func (l *Lines) Mask(line string, found *Findings) string {
	return l.masker.rewriteText(line, l.stream.NextLine(l.masker.currentRules(), line), found)
}
