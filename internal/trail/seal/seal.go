// Package seal is the construction that ties a trail to keys which are destroyed
// as it grows. docs/building/format.md specifies it.
//
// Each [Key] signs once, names its successor in that [Seal], and is replaced by it:
// Holt's Logcrypt (2006) in its public-key form. Whoever takes the current key can
// sign what comes next, and nothing that came before.
//
// A [Checkpoint] ends one stretch of records and starts the next with fresh [Keys].
// Checkpoints have a chain of keys of their own, so each stretch can be checked when
// those before it are gone.
//
// Signatures are ECDSA on P-256. Ed25519 would do as well, but its first use in a
// process builds a table, which would add a fifth to the time of each hook.
package seal

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// A Digest is what a seal signs.
type Digest = [sha256.Size]byte

// DigestOf is what the seal on a record signs. The hash stands for all records up to it.
func DigestOf(link *record.Link) Digest { return sha256.Sum256(link.Hash[:]) }

// A Public names a key: its number in the chain, a dot, and its compressed point in base64.
type Public string

// Number is the key's place in its chain, from 1. It is 0 for no key.
func (p Public) Number() uint64 {
	digits, _, _ := strings.Cut(string(p), ".")
	number, _ := strconv.ParseUint(digits, 10, 63)
	return number
}

func publicOf(number uint64, key *ecdsa.PrivateKey) Public {
	point, _ := key.PublicKey.Bytes() // the key is valid
	compressed := append([]byte{2 | point[64]&1}, point[1:33]...)
	return Public(fmt.Sprintf("%d.%s", number, base64.RawURLEncoding.EncodeToString(compressed)))
}

func (p Public) parse() (*ecdsa.PublicKey, error) {
	_, text, _ := strings.Cut(string(p), ".")
	compressed, _ := base64.RawURLEncoding.DecodeString(text) // damaged text fails to parse as a point below
	point := make([]byte, 65)
	if x, y := elliptic.UnmarshalCompressed(elliptic.P256(), compressed); x != nil {
		point[0] = 4
		x.FillBytes(point[1:33])
		y.FillBytes(point[33:])
	}
	return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
}

// A Seal is the next key's Public, a dot, and a signature in base64.
type Seal string

// Next is the key that must make the following seal.
func (s Seal) Next() Public { return Public(s[:max(strings.LastIndexByte(string(s), '.'), 0)]) }

// Valid reports whether the key by made the seal for digest.
func (s Seal) Valid(by Public, digest Digest) bool {
	key, err := by.parse()
	if err != nil {
		return false
	}
	signature, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(string(s[len(s.Next()):]), "."))
	return err == nil && ecdsa.VerifyASN1(key, message(s.Next(), digest), signature)
}

func message(next Public, digest Digest) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "tooltrail seal\n%s\n%x", next, digest))
	return sum[:]
}

// maxBehind bounds how many seals a key is moved past, so that a forged number
// cannot keep a writer busy.
const maxBehind = 1 << 20

// A Key is the one key of a chain that still exists.
type Key struct {
	Number uint64
	secret [32]byte
}

// NewKey returns a random key with the given number.
func NewKey(number uint64) Key {
	k := Key{Number: number}
	_, _ = rand.Read(k.secret[:]) // never fails
	return k
}

// Sign seals digest, and turns k into its successor.
func (k *Key) Sign(digest Digest) Seal {
	signer := *k
	defer signer.Wipe()
	k.advance()
	return signer.signFor(k.Public(), digest)
}

func (k *Key) signFor(next Public, digest Digest) Seal {
	signer := k.private()
	signature, _ := signer.Sign(nil, message(next, digest), crypto.SHA256) // RFC 6979 needs no randomness, and so cannot fail
	clear(signer.D.Bits())                                                 //nolint:staticcheck // there is no other way to wipe it
	return Seal(string(next) + "." + base64.RawURLEncoding.EncodeToString(signature))
}

func (k *Key) private() *ecdsa.PrivateKey {
	scalar := k.secret
	defer clear(scalar[:])
	for {
		key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])
		if err == nil {
			return key
		}
		scalar = sha256.Sum256(scalar[:]) // one secret in 2³² is too large for the curve
	}
}

// advance derives the successor by a one-way function, and not at random, so
// that a key which a crash has left behind can catch up.
func (k *Key) advance() {
	input := append([]byte("tooltrail key\n"), k.secret[:]...)
	k.Number, k.secret = k.Number+1, sha256.Sum256(input)
	clear(input)
}

// Public names the key.
func (k *Key) Public() Public {
	key := k.private()
	defer clear(key.D.Bits()) //nolint:staticcheck // there is no other way to wipe it
	return publicOf(k.Number, key)
}

// CatchUp advances k to the number of next, if it is behind.
func (k *Key) CatchUp(next Public) {
	for number := next.Number(); k.Number < number && number-k.Number <= maxBehind; {
		k.advance()
	}
}

// Leads reports whether k is the key that next names, or an earlier one of its
// chain. That proves that no seal after the one that named next was cut off.
func (k Key) Leads(next Public) bool {
	defer k.Wipe()
	k.CatchUp(next)
	return k.Public() == next
}

// Wipe clears the secret from memory.
func (k *Key) Wipe() { clear(k.secret[:]) }
