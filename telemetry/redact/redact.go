// Package redact replaces secrets with [REDACTED:kind:fingerprint].
package redact

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// TokenPrefix starts every token that tooltrail issues.
const TokenPrefix = "ttk_"

// NewToken returns a random, URL-safe token that is masked by its shape.
func NewToken() string { return TokenPrefix + rand.Text() }

// Config adjusts the built-in rules.
type Config struct {
	Key                          []byte
	Names, Patterns, ExemptNames []string
}

// A Finding names one masked secret.
type Finding struct{ Kind, Fingerprint string }

// Findings holds each Finding once.
type Findings []Finding

// A Masker masks secrets. It is safe for concurrent use.
type Masker struct {
	config Config
	known  sync.Map
	shapes *regexp.Regexp
}

// New returns a Masker.
func New(c Config) (*Masker, error) {
	if len(c.Key) == 0 {
		c.Key = []byte(rand.Text())
	}
	shapes, err := regexp.Compile(strings.Join(append([]string{`(?:ttk_|gh[pousr]_|sk-|xox[bp]-|AKIA|eyJ)[\w.-]{16,}`}, c.Patterns...), "|"))
	if err != nil {
		return nil, fmt.Errorf("mask.patterns: %w", err)
	}
	return &Masker{config: c, shapes: shapes}, nil
}

// Fingerprint returns a short keyed hash of secret.
func (m *Masker) Fingerprint(secret string) string {
	h := hmac.New(sha256.New, m.config.Key)
	h.Write([]byte(secret))
	return hex.EncodeToString(h.Sum(nil)[:6])
}

func (m *Masker) marker(kind, secret string, found *Findings) string {
	f := Finding{kind, m.Fingerprint(secret)}
	if found != nil && !slices.Contains(*found, f) {
		*found = append(*found, f)
	}
	return "[REDACTED:" + kind + ":" + f.Fingerprint + "]"
}

func (m *Masker) secretName(name string) bool {
	name = strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
	return name != "progresstoken" && slices.ContainsFunc([]string{"password", "secret", "token", "apikey", "privatekey", "authorization", "cookie"},
		func(s string) bool { return strings.HasSuffix(name, s) })
}

// Text masks plain text.
func (m *Masker) Text(s string, found *Findings) string {
	s = m.shapes.ReplaceAllStringFunc(strings.ToValidUTF8(s, "\uFFFD"), func(t string) string { return m.marker("token", t, found) })
	for k := range m.known.Range {
		if k := k.(string); strings.Contains(s, k) {
			s = strings.ReplaceAll(s, k, m.marker("known", k, found))
		}
	}
	return s
}

// Named masks the value of a header, variable or attribute.
func (m *Masker) Named(name, value string, found *Findings) string {
	if value != "" && m.secretName(name) {
		return m.marker("secret", strings.TrimPrefix(value, "Bearer "), found)
	}
	return m.Text(value, found)
}

// Args masks an argument vector.
func (m *Masker) Args(args []string, found *Findings) []string {
	out, flag := make([]string, len(args)), ""
	for i, arg := range args {
		out[i], flag = m.Named(flag, arg, found), ""
		if strings.HasPrefix(arg, "-") {
			flag = arg
		}
	}
	return out
}

// JSON masks one JSON value.
func (m *Masker) JSON(src []byte, found *Findings) []byte {
	var out bytes.Buffer
	opts := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(src), opts...), jsontext.NewEncoder(&out, opts...)
	for name := ""; ; {
		t, err := dec.ReadToken()
		if err != nil {
			return bytes.TrimSpace(out.Bytes())
		}
		key := ""
		if t.Kind() == '"' {
			if kind, n := dec.StackIndex(dec.StackDepth()); kind == '{' && n%2 == 1 {
				key = t.String()
			}
			t = jsontext.String(m.Named(name, t.String(), found))
		}
		name = key
		_ = enc.WriteToken(t)
	}
}

// Learn masks secrets by value from now on.
func (m *Masker) Learn(secrets ...string) {
	for _, s := range secrets {
		if len(s) >= 8 {
			m.known.Store(s, true)
		}
	}
}

// LearnNamed learns value if its name is a secret's.
func (m *Masker) LearnNamed(name, value string) {
	if m.secretName(name) {
		m.Learn(strings.TrimPrefix(value, "Bearer "))
	}
}

// LearnEnv learns the secrets among NAME=value entries.
func (m *Masker) LearnEnv(env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		m.LearnNamed(name, value)
	}
}

// LearnArgs learns the secrets in an argument vector.
func (m *Masker) LearnArgs(args []string) {
	m.LearnEnv(args)
	for i := 1; i < len(args); i++ {
		m.LearnNamed(args[i-1], args[i])
	}
}

// Lines masks a stream line by line.
type Lines struct{ masker *Masker }

// NewLines starts a stream.
func (m *Masker) NewLines() *Lines { return &Lines{m} }

// Mask masks the next line.
func (l *Lines) Mask(line string, found *Findings) string { return l.masker.Text(line, found) }
