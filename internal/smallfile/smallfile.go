// Package smallfile reads files that a user names, such as settings and keys.
// A wrong name can lead to a disk image, or to a pipe that never ends.
package smallfile

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
)

// Limit is far above any file of settings, rules, keys or certificates.
const Limit = 4 << 20

// Read is [os.ReadFile] for a file of at most limit bytes.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes: check that it is the right file", path, limit)
	}
	return data, err
}

// Text reads a file within Limit, without the byte order mark that some editors write.
func Text(path string) ([]byte, error) {
	data, err := Read(path, Limit)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// Authorities reads the certificates to trust from a PEM file.
func Authorities(path string) (*x509.CertPool, error) {
	text, err := Text(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, err
}

// KeyPair is [tls.LoadX509KeyPair] for files within Limit.
func KeyPair(certificatePath, keyPath string) (*tls.Certificate, error) {
	certificate, certificateErr := Text(certificatePath)
	key, keyErr := Text(keyPath)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	return &pair, err
}

// Regular returns a file of at most limit bytes, or nothing. It leaves a pipe
// alone, which would hold its caller up.
func Regular(path string, limit int) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := Read(path, limit) // callers do without it
	return data
}
