package login

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

// Whatever a login's file holds, no error quotes it, and a new login replaces it.
func FuzzStore(f *testing.F) {
	f.Add(`{"server":"https://a.example","client_id":"c","auth_style":1,"scopes":["s"],"access_token":"t","renew_at":"2027-01-01T00:00:00Z","challenge":["Bearer"]}`)
	f.Add(`{"access_token":"t`)
	store := NewStore(f.TempDir(), &url.URL{Scheme: "https", Host: "a.example"})
	if err := os.Mkdir(filepath.Dir(store.path), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(store.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := store.read(); err != nil && err.Error() != store.path+" is damaged" {
			t.Errorf("it says %v", err)
		}
		err := store.update(t.Context(), func(login *saved) error {
			login.AccessToken = "new"
			return nil
		})
		if login, readErr := store.read(); err != nil || readErr != nil || login.AccessToken != "new" {
			t.Errorf("got %+v, %v, %v", login, err, readErr)
		}
	})
}
