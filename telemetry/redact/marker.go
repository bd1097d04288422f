package redact

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"net/url"
	"slices"
	"strings"
)

// The kinds of secrets, besides the providers named in shapes.
const (
	kindPassword      = "password"
	kindSecret        = "secret"
	kindToken         = "token"
	kindAPIKey        = "api-key"
	kindPrivateKey    = "private-key"
	kindAuthorization = "authorization"
	kindCookie        = "cookie"
	kindJWT           = "jwt"
	kindKnown         = "known"
	kindCustom        = "custom"
)

const (
	markerPrefix   = "[REDACTED:"
	fingerprintLen = 12 // hex digits
)

func markerLen(kind string) int { return len(markerPrefix+":]") + len(kind) + fingerprintLen }

// isMarker reports whether v is exactly a marker, with no room for a secret.
// Leaving those alone keeps fingerprints the same when records are read back
// through a tool and recorded again.
func isMarker(v string) bool {
	rest, ok := strings.CutPrefix(v, markerPrefix)
	kind, fingerprint, _ := strings.Cut(rest, ":")
	return ok && len(v) == markerLen(kind) && hexDigit.prefix(fingerprint) == fingerprintLen && v[len(v)-1] == ']' && isKind(kind)
}

func isKind(kind string) bool {
	switch kind {
	case kindPassword, kindSecret, kindToken, kindAPIKey, kindPrivateKey, kindAuthorization, kindCookie, kindJWT, kindKnown, kindCustom:
		return true
	}
	return slices.ContainsFunc(shapes, func(sh shape) bool { return sh.kind == kind })
}

// Fingerprint returns a short keyed hash of secret. JSON escapes, percent
// escapes, surrounding space and a leading "Bearer " make no difference to it.
func (m *Masker) Fingerprint(secret string) string {
	return string(m.newMarkers(nil).fingerprint(secret))
}

// markers writes the markers of one text, and collects its findings.
type markers struct {
	mac    hash.Hash
	buf    []byte
	last   string // the secret whose fingerprint is in digits
	digits []byte
	found  *Findings
	seen   map[Finding]bool
}

func (m *Masker) newMarkers(found *Findings) *markers {
	w := &markers{mac: hmac.New(sha256.New, m.key), found: found}
	if found != nil {
		w.seen = make(map[Finding]bool, len(*found))
		for _, f := range *found {
			w.seen[f] = true
		}
	}
	return w
}

func (w *markers) append(out []byte, kind, secret string) []byte {
	digits := w.fingerprint(secret)
	if w.found != nil && len(*w.found) < maxFindings && !w.seen[Finding{kind, view(digits)}] {
		f := Finding{kind, string(digits)}
		w.seen[f] = true
		*w.found = append(*w.found, f)
	}
	out = append(append(out, markerPrefix...), kind...)
	out = append(append(out, ':'), digits...)
	return append(out, ']')
}

// fingerprint's result is valid until the next call.
func (w *markers) fingerprint(secret string) []byte {
	if w.digits != nil && secret == w.last {
		return w.digits
	}
	w.buf = appendUnescaped(w.buf[:0], secret)
	if bytes.IndexByte(w.buf, '%') >= 0 {
		// Twice, since the secret itself may look escaped.
		w.buf = appendUnescaped(w.buf[:0], percentDecoded(percentDecoded(string(w.buf))))
	}
	plain := bytes.TrimSpace(w.buf)
	if hasPrefixFold(view(plain), "Bearer ") {
		plain = bytes.TrimSpace(plain[len("Bearer "):])
	}
	w.mac.Reset()
	w.mac.Write(plain)
	w.buf = w.mac.Sum(w.buf[:0])
	w.last, w.digits = secret, hex.AppendEncode(w.digits[:0], w.buf[:fingerprintLen/2])
	return w.digits
}

// percentDecoded undoes percent escapes, if s is validly escaped.
func percentDecoded(s string) string {
	if decoded, err := url.PathUnescape(s); err == nil {
		return decoded
	}
	return s
}
