// Package login gets, keeps and renews the OAuth tokens of remote MCP servers.
// A person logs in once, and any number of wrappers then share that login.
package login

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

var logins = trail.Own(trail.Part{Name: "logins", Holds: "credentials"})

// A Store is the private file that holds the login to one server.
type Store struct {
	server *url.URL
	path   string
}

// NewStore returns the store for a server, within the trail's folder.
func NewStore(dir string, server *url.URL) *Store {
	// A query may hold a key or an option, and neither makes it another server.
	plain := &url.URL{Scheme: server.Scheme, Host: strings.ToLower(server.Host), Path: server.Path}
	sum := sha256.Sum256([]byte(strings.TrimRight(plain.String(), "/")))
	return &Store{server: plain, path: logins.Path(dir, hex.EncodeToString(sum[:16])+".json")}
}

// Server is the server's URL without its query or credentials.
func (s *Store) Server() string { return s.server.String() }

// A saved login is the file's content. The secrets have the names that OAuth
// gives them, by which masking knows them wherever the file is shown.
type saved struct {
	Server string `json:"server"`
	grant

	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	RenewAt      time.Time `json:"renew_at,omitzero"`

	// Challenge is the WWW-Authenticate header with which the server last turned a
	// wrapper away. It tells the next login what to ask for, such as further scopes.
	Challenge []string `json:"challenge,omitempty"`
}

// A grant is what it takes to get a further token.
type grant struct {
	ClientCredentials bool             `json:"client_credentials,omitzero"`
	ClientID          string           `json:"client_id,omitempty"`
	ClientSecret      string           `json:"client_secret,omitempty"`
	AuthStyle         oauth2.AuthStyle `json:"auth_style,omitzero"`
	Endpoint          string           `json:"endpoint,omitempty"`
	Revocation        string           `json:"revocation,omitempty"`
	Resource          string           `json:"resource,omitempty"`
	Scopes            []string         `json:"scopes,omitempty"`
}

// setToken keeps a token until a minute before it expires, or for half of a shorter life.
func (l *saved) setToken(token *oauth2.Token) {
	l.AccessToken, l.RefreshToken, l.RenewAt = token.AccessToken, token.RefreshToken, time.Time{}
	if !token.Expiry.IsZero() {
		l.RenewAt = token.Expiry.Add(-min(time.Minute, time.Until(token.Expiry)/2))
	}
}

// read returns an empty login if there is no file.
func (s *Store) read() (login saved, err error) {
	data, err := disk.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return login, nil
	}
	if err == nil && json.Unmarshal(data, &login) != nil { // Its error could quote a token.
		return saved{}, fmt.Errorf("%s is damaged", s.path)
	}
	return login, err
}

// update changes the login while no other process does, unless change fails.
// A damaged file counts as no login, and an empty login leaves no file.
func (s *Store) update(ctx context.Context, change func(*saved) error) error {
	if err := disk.MakeDir(filepath.Dir(s.path)); err != nil {
		return err
	}
	lock := flock.New(s.path + ".lock")
	defer disk.Inherit(lock.Path())
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	login, _ := s.read()
	if err := change(&login); err != nil {
		return err
	}
	if login.AccessToken == "" && login.Challenge == nil {
		return os.RemoveAll(s.path)
	}
	login.Server = s.Server()
	data, err := json.Marshal(login, jsonrpc.Lenient)
	if err != nil {
		return err
	}
	defer disk.Inherit(s.path)
	return atomicfile.Write(s.path, bytes.NewReader(data), atomicfile.Options{Mode: 0o600})
}
