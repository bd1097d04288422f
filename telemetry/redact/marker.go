package redact

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
)

// Fingerprint returns a short keyed hash of secret. JSON escapes, percent
// escapes, surrounding space and a leading "Bearer " make no difference to it.
func (m *Masker) Fingerprint(secret string) string {
	h := m.hasher()
	defer h.release()
	return string(h.fingerprint(secret))
}

// Print returns what a [Store] keeps of secret.
func (m *Masker) Print(secret string) Print {
	h := m.hasher()
	defer h.release()
	form := formOf(chars.String(h.plain(secret)))
	if judge.IsSeedPhrase(secret) {
		form |= phraseForm
	} else if form%formsOfLength == severalWords && len(secret) >= judge.MinNoise {
		form |= noisyForm
	}
	return Print{string(h.fingerprint(secret)), form}
}

// FingerprintInUTF16 returns the fingerprint that secret has in a UTF-16 file that was taken
// for UTF-8. That loses each character with a byte above 127, such as ä.
func (m *Masker) FingerprintInUTF16(secret string) string {
	return m.Fingerprint(strings.Map(func(r rune) rune {
		if r&0x8080 != 0 {
			return utf8.RuneError
		}
		return r
	}, secret))
}

// markers writes the markers of one text, and collects its findings.
type markers struct {
	*hasher
	found  *Findings
	seen   map[Finding]bool
	within map[string]bool // the fingerprints that appendUnlisted has written
}

func (m *Masker) newMarkers(found *Findings) *markers {
	w := &markers{hasher: m.hasher(), found: found}
	if found != nil {
		w.seen = make(map[Finding]bool, len(*found))
		for _, f := range *found {
			w.seen[f] = true
		}
	}
	return w
}

// note adds a secret to the findings, and returns its fingerprint.
func (w *markers) note(kind, secret string) []byte {
	digits := w.fingerprint(secret)
	if w.found != nil && len(*w.found) < maxFindings && !w.seen[Finding{kind, chars.String(digits)}] {
		f := Finding{kind, string(digits)}
		w.seen[f] = true
		*w.found = append(*w.found, f)
	}
	return digits
}

// appendUnlisted notes a secret within another. It appends a marker only if the secret may be
// beyond those that a record lists.
func (w *markers) appendUnlisted(out []byte, kind, secret string) []byte {
	digits := w.note(kind, secret)
	if len(*w.found) <= MaxListed || w.within[string(digits)] {
		return out
	}
	if w.within == nil {
		w.within = map[string]bool{}
	}
	w.within[string(digits)] = true
	return w.append(out, kind, secret)
}

func (w *markers) append(out []byte, kind, secret string) []byte {
	out = append(append(out, judge.MarkerPrefix...), kind...)
	out = append(append(out, ':'), w.note(kind, secret)...)
	return append(out, ']')
}

// A hasher makes fingerprints. Keying one costs as much as several of those, so they are used again.
type hasher struct {
	pool   *sync.Pool
	mac    hash.Hash
	buf    []byte
	last   string // the secret whose fingerprint is in digits
	digits []byte
}

func (m *Masker) hasher() *hasher {
	if h, ok := m.hashers.Get().(*hasher); ok {
		return h
	}
	return &hasher{pool: &m.hashers, mac: hmac.New(sha256.New, m.key)}
}

func (h *hasher) release() {
	h.last = "" // it is a part of a text that may change
	h.pool.Put(h)
}

// fingerprint's result is valid until the next call.
func (h *hasher) fingerprint(secret string) []byte {
	if secret != "" && secret == h.last {
		return h.digits
	}
	h.mac.Reset()
	h.mac.Write(h.plain(secret))
	h.buf = h.mac.Sum(h.buf[:0])
	h.last, h.digits = secret, hex.AppendEncode(h.digits[:0], h.buf[:judge.FingerprintLen/2])
	return h.digits
}

// plain returns what counts of a secret. The result is valid until the next call.
func (h *hasher) plain(secret string) []byte {
	h.buf = chars.AppendUnescaped(h.buf[:0], secret, chars.MaxDepth)
	if bytes.IndexByte(h.buf, '%') >= 0 {
		// Twice, since the secret itself may look escaped.
		h.buf = chars.AppendUnescaped(h.buf[:0], chars.PercentDecoded(chars.PercentDecoded(string(h.buf))), chars.MaxDepth)
	}
	plain := bytes.TrimSpace(h.buf)
	if chars.HasPrefixFold(chars.String(plain), "Bearer ") {
		plain = bytes.TrimSpace(plain[len("Bearer "):])
	}
	return plain
}
