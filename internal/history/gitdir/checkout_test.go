package gitdir

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry"
)

func TestACheckoutIsAsGitSays(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	root := t.TempDir()
	top := filepath.Join(root, "my-clone")
	git := func(dir string, args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatal(args, err, string(out))
		}
		return strings.TrimSpace(string(out))
	}
	check := func(dir string, want telemetry.Checkout) {
		t.Helper()
		if got := CheckoutOf(filepath.Join(dir, "src")); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	git(root, "init", "-b", "fix/cart", top)
	check(top, telemetry.Checkout{Name: "my-clone", Branch: "fix/cart"})
	git(top, "commit", "--allow-empty", "-m", "start")
	git(top, "pack-refs", "--all")
	first := git(top, "rev-parse", "HEAD")
	git(top, "worktree", "add", "--detach", "../other")
	check(filepath.Join(root, "other"), telemetry.Checkout{Name: "my-clone", Revision: first})
	check(top, telemetry.Checkout{Name: "my-clone", Branch: "fix/cart", Revision: first})

	git(top, "commit", "--allow-empty", "-m", "more")
	for remote, want := range map[string]string{
		"https://ann:hunter22@git.example/team/shop.git/?token=x": "https://git.example/team/shop",
		"git@git.example:team/shop.git":                           "ssh://git.example/team/shop",
		"../shop.git":                                             "../shop",
	} {
		git(top, "config", "remote.origin.url", remote)
		check(top, telemetry.Checkout{Name: "shop", URL: want, Branch: "fix/cart", Revision: git(top, "rev-parse", "HEAD")})
	}
}

func FuzzRemote(f *testing.F) {
	f.Add("p@ss/word:#?", "team/shop")
	f.Fuzz(func(t *testing.T, password, rest string) {
		plainURL(password + rest)
		address := url.URL{Scheme: "https", User: url.UserPassword("me", password), Host: "example.com", Path: "/shop.git", RawQuery: url.QueryEscape(rest)}
		if got := plainURL(address.String()); got != "https://example.com/shop" {
			t.Fatalf("%s became %s", &address, got)
		}
	})
}
