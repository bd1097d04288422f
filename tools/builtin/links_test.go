//go:build unix

package builtin

import (
	"context"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/tools/builtin/links"
)

// fetch takes headers as a name and then a value.
func fetch(method, url string, headers ...string) (*http.Response, string) {
	request := must(http.NewRequest(method, url, nil))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, string(must(io.ReadAll(response.Body)))
}

func wantStatus(t *testing.T, url string, want int) {
	t.Helper()
	if response, body := fetch(http.MethodGet, url); response.StatusCode != want {
		t.Errorf("got %d %q, want %d", response.StatusCode, body, want)
	}
}

func (f *fixture) copies() int {
	copies, _ := os.ReadDir(trail.StatePath(f.dir, "links"))
	return len(copies)
}

func TestLinkServesTheFileAsItWas(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	const name = "a \"b\"\r\né#?.html"
	f.write(name, "<script>before</script>")
	link := f.connect("ada").call("link_create", object{"path": name})
	f.write(name, "after")

	url := link.text("url")
	response, body := fetch(http.MethodGet, url, "X-Forwarded-For", "192.0.2.7")
	if h := response.Header; body != "<script>before</script>" || h.Get("Content-Type") != "application/octet-stream" ||
		h.Get("Content-Disposition") != "attachment; filename*=utf-8''a%20%22b%22%0D%0A%C3%A9#%3F.html" {
		t.Errorf("got %q with %v", body, h)
	}
	if _, part := fetch(http.MethodGet, url, "Range", "bytes=8-13"); part != "before" {
		t.Errorf("the range is %q", part)
	}
	created := f.last("link.created").want(t, "tooltrail.link.id", link["id"], "tooltrail.file.sha256", f.fileHash(body))
	f.nth("link.downloaded", 1).want(t, "tooltrail.link.id", link["id"], "client.address", "192.0.2.7", "trace_id", created["trace_id"])

	token := path.Base(path.Dir(url))
	wantStatus(t, strings.Replace(url, token, token+"A", 1), http.StatusNotFound)
	f.last("auth.failure").want(t, "tooltrail.reason", "unknown or ended link")
	state := string(must(os.ReadFile(trail.StatePath(f.dir, "links.json"))))
	if !strings.Contains(f.String(), f.url+"/links/") || !strings.Contains(state, hashOf(token)) {
		t.Fatal("the URL was not recorded, or its hash not kept")
	}
	if strings.Contains(f.String()+state, token[4:]) {
		t.Error("the token is in a record or in the state")
	}
}

func TestLinksAndRevocationsSurviveARestart(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	f.write("a", "content")
	ada, bob := f.connect("ada"), f.connect("bob")
	kept, revoked := ada.call("link_create", object{"path": "a"}), ada.call("link_create", object{"path": "a"})
	bob.call("link_list", nil).want(t, "links", "[]")
	bob.refused("link_revoke", object{"id": kept["id"]}, "you have no live link")
	ada.call("link_revoke", object{"id": revoked["id"]})
	f.last("link.revoked").want(t, "tooltrail.link.id", revoked["id"], "user.name", "ada")
	f.stop()

	next := newFixture(t, Config{Workspace: f.workspace}, f.dir).listen()
	wantStatus(t, strings.Replace(kept.text("url"), f.url, next.url, 1), http.StatusOK)
	wantStatus(t, strings.Replace(revoked.text("url"), f.url, next.url, 1), http.StatusNotFound)
	listed := next.connect("ada").call("link_list", nil)["links"].([]any)
	object(listed[0].(map[string]any)).want(t, "id", kept["id"], "downloads", 1)
	if live := must(links.Live(f.dir)); len(listed) != 1 || len(live) != 1 || f.copies() != 1 {
		t.Errorf("%d links are listed, %d live, with %d copies", len(listed), len(live), f.copies())
	}
}

func TestLinkExpiresUnasked(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	f.write("a", "content")
	link := f.connect("ada").call("link_create", object{"path": "a", "ttl_s": 0.05})
	f.last("link.expired").want(t, "tooltrail.link.id", link["id"], "trace_id", f.last("link.created")["trace_id"])
	wantStatus(t, link.text("url"), http.StatusNotFound)
	if f.copies() != 0 {
		t.Error("the copy is still there")
	}
}

func TestMaxDownloadsHoldsAcrossListeners(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	other := newFixture(t, Config{}, f.dir).listen()
	f.write("a", "content")
	url := f.connect("ada").call("link_create", object{"path": "a", "max_downloads": 3}).text("url")
	if response, _ := fetch(http.MethodHead, url); response.ContentLength != 7 {
		t.Errorf("HEAD gave %v", response)
	}
	var served atomic.Int32
	var downloads sync.WaitGroup
	for i := range 20 {
		downloads.Go(func() {
			if _, body := fetch(http.MethodGet, strings.Replace(url, f.url, []string{f.url, other.url}[i%2], 1), "Range", "bytes=0-0"); body == "content" {
				served.Add(1)
			}
		})
	}
	downloads.Wait()
	count := func(event string) int { return len(f.records(event)) + len(other.records(event)) }
	eventually(t, "the link has expired", func() bool { return count("link.expired") > 0 })
	if served.Load() != 3 || count("link.downloaded") != 3 || count("link.expired") != 1 {
		t.Errorf("%d were served and %d recorded, with %d expiries", served.Load(), count("link.downloaded"), count("link.expired"))
	}
}

func TestNoLinkOrDownloadUnrecorded(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	f.write("a", "content")
	c := f.connect("ada")
	f.fail("link.created")
	c.refused("link_create", object{"path": "a"}, "could not be recorded")
	if c.call("link_list", nil).want(t, "links", "[]"); f.copies() != 0 {
		t.Error("a copy was left")
	}
	f.fail("link.downloaded")
	url := c.call("link_create", object{"path": "a", "max_downloads": 1}).text("url")
	wantStatus(t, url, http.StatusServiceUnavailable)
	f.fail("")
	wantStatus(t, url, http.StatusOK)
}

func TestDownloadsCannotFloodTheTrail(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{}, "").listen()
	f.write("a", "content")
	url := f.connect("ada").call("link_create", object{"path": "a"}).text("url")
	for served := range 300 {
		if response, _ := fetch(http.MethodGet, url); response.StatusCode == http.StatusTooManyRequests {
			if recorded := len(f.records("link.downloaded")); served < 100 || recorded != served {
				t.Errorf("%d were served and %d recorded", served, recorded)
			}
			return
		}
	}
	t.Error("no download was turned away")
}

func TestLinksHaveABudget(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{}, "").listen()
	f.writeSparse("all", 2e9)
	f.writeSparse("more", 2e9+1)
	f.write("empty", "")
	f.write("byte", "x")
	c := f.connect("ada")
	c.refused("link_create", object{"path": "more"}, "2 GB in all")

	// A copy counts while it is made, and no longer once its call is cancelled.
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = c.try(ctx, "link_create", object{"path": "all"}) }()
	eventually(t, "the copy has begun", func() bool { return f.copies() == 1 })
	c.refused("link_create", object{"path": "byte"}, "2 GB in all")
	cancel()
	eventually(t, "the copy is gone", func() bool { return f.copies() == 0 })

	bob := f.connect("bob")
	for range 200 {
		bob.call("link_create", object{"path": "empty"})
	}
	bob.refused("link_create", object{"path": "empty"}, "200 links")
	c.call("link_create", object{"path": "byte"})
}

func TestRevokingCutsOffADownload(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	f.write("large", strings.Repeat("x", 32<<20)) // more than sockets hold
	c := f.connect("ada")
	link := c.call("link_create", object{"path": "large"})
	response := must(http.Get(link.text("url")))
	defer response.Body.Close()
	c.call("link_revoke", object{"id": link["id"]})
	if n, err := io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK || err == nil {
		t.Errorf("the download had status %d, and ended with %v after %d bytes", response.StatusCode, err, n)
	}
}

func TestLinksStayWithTheirServer(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	f.write("a", "content")
	link := f.connect("ada").call("link_create", object{"path": "a"})
	for _, other := range []*fixture{newNamedFixture(t, "public", Config{Workspace: f.workspace}, f.dir), newFixture(t, Config{}, f.dir)} {
		namesake := other.listen().connect("ada")
		namesake.call("link_list", nil).want(t, "links", "[]")
		namesake.refused("link_revoke", object{"id": link["id"]}, "you have no live link")
		wantStatus(t, strings.Replace(link.text("url"), f.url, other.url, 1), http.StatusNotFound)
	}
	wantStatus(t, link.text("url"), http.StatusOK)
}
