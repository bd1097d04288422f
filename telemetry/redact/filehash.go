package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// FileHash turns a file's SHA-256, in hex, into the keyed form that may be
// recorded. With the plain one, a masked password in a small file could be guessed.
func (m *Masker) FileHash(sha256Hex string) string {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte("file " + sha256Hex))
	return hex.EncodeToString(mac.Sum(nil))
}
