package seal

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"
)

// maxBehind bounds how many seals a key is moved past, so that a forged number
// cannot keep a writer busy. It is many minutes of seals at the highest rate.
const maxBehind = 1 << 20

// A Key is the one key of a chain that still exists.
type Key struct {
	Number uint64
	// Seq and Time are those of the seal that named this key. Nothing signs them:
	// they only help to say what is missing.
	Seq    uint64
	Time   time.Time
	secret [32]byte
}

// NewKey returns a random key with the given number.
func NewKey(number uint64) *Key {
	k := &Key{Number: number, Time: time.Now()}
	_, _ = rand.Read(k.secret[:]) // never fails
	return k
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

// KeySize is the length of a key's file. It is fixed and within one sector, so
// that each key overwrites the one before in a single step.
const KeySize = 3*20 + 65 + 9

// Text is the content of the key's file. The caller clears it after use.
func (k *Key) Text() []byte {
	text := fmt.Appendf(make([]byte, 0, KeySize), "%019d %019d %019d ", k.Number, k.Seq, max(k.Time.Unix(), 0))
	text = hex.AppendEncode(text, k.secret[:])
	check := sha256.Sum256(text)
	return fmt.Appendf(text, " %x\n", check[:4])
}

// ErrDamagedKey says that a key's file holds no key.
var ErrDamagedKey = errors.New("it holds no key")

// ReadKey reads a key's file. It tries again if the checksum fails, since a
// reader takes no lock and may meet the key as it is overwritten.
func ReadKey(file io.ReaderAt) (*Key, error) {
	text := make([]byte, KeySize)
	defer clear(text)
	for range 3 {
		_, err := file.ReadAt(text, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if k := parseKey(text); k != nil {
			return k, nil
		}
		time.Sleep(time.Millisecond)
	}
	return nil, ErrDamagedKey
}

// LoadKey reads the key called name of the trail in dir.
func LoadKey(dir, name string) (*Key, error) {
	file, err := os.Open(Path(dir, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadKey(file)
}

func parseKey(text []byte) *Key {
	fields := bytes.Fields(text)
	k := new(Key)
	if len(fields) != 5 || len(fields[3]) != 2*len(k.secret) {
		return nil
	}
	// Whatever does not parse is not written back the same.
	k.Number, _ = strconv.ParseUint(string(fields[0]), 10, 62)
	k.Seq, _ = strconv.ParseUint(string(fields[1]), 10, 63)
	seconds, _ := strconv.ParseInt(string(fields[2]), 10, 64)
	k.Time = time.Unix(seconds, 0)
	_, _ = hex.Decode(k.secret[:], fields[3])
	again := k.Text()
	defer clear(again)
	if !bytes.Equal(again, text) {
		return nil
	}
	return k
}
