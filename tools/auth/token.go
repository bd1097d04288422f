package auth

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Token is a secret that stands for a user.
type Token struct {
	User, Secret string
	Auditor      bool
	Groups       []string
}

// matchToken compares secret with every token, in time that depends only on their lengths.
func matchToken(tokens []Token, secret string, caller *Caller) error {
	given, found := []byte(secret), -1
	for i := len(tokens) - 1; i >= 0; i-- {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(given, []byte(tokens[i].Secret)), i, found)
	}
	if found < 0 {
		return errUnknown
	}
	token := tokens[found]
	caller.Name, caller.Auditor, caller.Credential.Groups = token.User, token.Auditor, token.Groups
	return nil
}

func checkSource(current func() []Token) error {
	if current == nil || len(current()) == 0 {
		return errors.New("--auth token needs a token: set TOOLTRAIL_TOKEN, or name tokens in the config file")
	}
	return CheckTokens(current())
}

// CheckTokens refuses a token that cannot be sent, or that would stand for two users.
func CheckTokens(tokens []Token) error {
	owners := map[string]string{}
	for _, token := range tokens {
		if !sendable(token.Secret) {
			return fmt.Errorf("the token of user %q is empty, or holds a space or a line break: give it as one word", token.User)
		}
		if owner, ok := owners[token.Secret]; ok && owner != token.User {
			return fmt.Errorf("users %q and %q have the same token: give each their own", owner, token.User)
		}
		owners[token.Secret] = token.User
	}
	return nil
}

func sendable(secret string) bool {
	return secret != "" && !strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' })
}

// TokenFile returns the token in the file at path, which it makes, private to
// the user, on first use. Processes that race to make it get the same token.
func TokenFile(path string) (secret string, err error) {
	secret, err = readToken(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createToken(path); err != nil {
			return "", fmt.Errorf("make the token file: %w; or set TOOLTRAIL_TOKEN", err)
		}
		return readToken(path)
	}
	return secret, err
}

func readToken(path string) (string, error) {
	text, err := smallfile.Text(path)
	if err != nil {
		return "", fmt.Errorf("read the token file: %w", err)
	}
	if info, err := os.Stat(path); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o006 != 0 {
		return "", fmt.Errorf("the token file %s is open to other users: remove it to get a new token, or chmod 600 it", path)
	}
	secret := strings.TrimSpace(string(text))
	if !sendable(secret) {
		return "", fmt.Errorf("the token file %s must hold one word, in UTF-8: remove it to get a new token", path)
	}
	return secret, nil
}

func createToken(path string) error {
	if err := disk.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return nil // another process was first
	}
	defer disk.Inherit(path)
	return atomicfile.Write(path, strings.NewReader(redact.NewToken()+"\n"), atomicfile.Options{Mode: 0o600})
}
