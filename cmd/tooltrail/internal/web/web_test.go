package web

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/builtin/links"
)

// serve returns what gets a path as the user "dev", the auditor "audit", or anyone else.
func serve(t *testing.T, dir string) (get func(user, path string) *httptest.ResponseRecorder) {
	secrets := map[string]string{"dev": redact.NewToken(), "audit": redact.NewToken()}
	guard := &auth.Guard{Tokens: func() []auth.Token {
		return []auth.Token{{User: "dev", Secret: secrets["dev"]}, {User: "audit", Secret: secrets["audit"], Auditor: true}}
	}}
	if err := guard.Prepare(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	(&Page{Dir: dir, Authenticate: guard.Authenticate, Scope: query.Scope{Server: "shell", BuiltIn: true, Workspace: "w"}}).Mount(mux)
	return func(user, path string) *httptest.ResponseRecorder {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+secrets[user])
		mux.ServeHTTP(response, request)
		return response
	}
}

func TestAVisitorReadsOnlyTheirOwn(t *testing.T) {
	dir := t.TempDir()
	shell := trailtest.Open(t, trail.Config{Dir: dir}, "shell", telemetry.KeyBuiltIn.Bool(true), telemetry.KeyWorkspace.String("w"))
	files, secret := trailtest.Open(t, trail.Config{Dir: dir}, "files"), `"`+redact.NewToken()+`"`
	call := func(w *trailtest.Writer, user, transport, tool string) string {
		peer := telemetry.Peer{User: user, Transport: transport}
		c := w.Start(telemetry.Request{Peer: peer, Name: tool, Arguments: []byte(secret), Traceparent: "00-" + strings.Repeat("a", 32) + "-" + strings.Repeat("b", 16) + "-01"})
		w.End(c, telemetry.OK, secret)
		return c.ID()
	}
	theirs := []string{call(files, "dev", "tcp", "theirs-1"), call(shell, "ci", "tcp", "theirs-2"), call(shell, "dev", "pipe", "theirs-3")}
	mine := call(shell, "dev", "tcp", "mine")
	state, _ := json.Marshal([]links.Link{
		{Path: "theirs.txt", Server: "shell", Workspace: "w", User: "ci", Expires: time.Now().Add(time.Hour)},
		{Path: "mine.txt", Server: "shell", Workspace: "w", User: "dev", Expires: time.Now().Add(time.Hour)},
	})
	if err := os.WriteFile(trail.StatePath(dir, "links.json"), state, 0o600); err != nil {
		t.Fatal(err)
	}

	get := serve(t, dir)
	for _, path := range []string{"report", "entries", "entries?event=*", "entries?changed=true&user=*", "entries/" + mine, "entries?order=oldest", "export", "export?format=csv&event=*"} {
		if all := get("audit", "/ui/api/"+path).Body.String(); !strings.Contains(all, "theirs") {
			t.Errorf("%s gave an auditor %s", path, all)
		}
		own := get("dev", "/ui/api/"+path).Body.String()
		if strings.Contains(own, "theirs") || !strings.Contains(own, "mine") && !strings.Contains(path, "changed") {
			t.Errorf("%s gave a user %s", path, own)
		}
		if response := get("stranger", "/ui/api/"+path); response.Code != http.StatusUnauthorized {
			t.Errorf("%s gave a stranger %d", path, response.Code)
		}
	}
	for _, path := range []string{"named?grep=" + theirs[1], "visitor"} {
		tells := func(user string) bool {
			body := get(user, "/ui/api/"+path).Body.String()
			return strings.Contains(body, "theirs") || strings.Contains(body, filepath.Base(filepath.Dir(dir)))
		}
		if !tells("audit") || tells("dev") {
			t.Errorf("%s tells an auditor: %v, and a user: %v", path, tells("audit"), tells("dev"))
		}
	}
	for path, want := range map[string]int{
		"entries/" + theirs[0]: 404, "entries/" + theirs[1] + "/json": 404, "entries/" + theirs[2]: 404, "entries/" + mine + "/json": 200,
		"chain": 403, "entries?since=whenever": 400, "export?since=whenever": 400,
	} {
		if got := get("dev", "/ui/api/"+path).Code; got != want {
			t.Errorf("%s gave a user %d, want %d", path, got, want)
		}
	}
}

func TestTheBadgeAgreesWithVerify(t *testing.T) {
	write := func(t *testing.T, config trail.Config) {
		config.MaxLogBytes = 8000
		w := trailtest.Open(t, config, "files")
		for range 25 {
			w.Call("read", `{}`, `{}`)
		}
		w.Close()
	}
	edit := func(t *testing.T, dir, old, with string) {
		sealed, _ := filepath.Glob(filepath.Join(dir, "audit.*.jsonl"))
		text, _ := os.ReadFile(sealed[0])
		if err := os.WriteFile(sealed[0], []byte(strings.Replace(string(text), old, with, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, tt := range map[string]struct {
		want string
		then func(t *testing.T, dir string)
	}{
		"rotated":          {"intact", func(*testing.T, string) {}},
		"pruned":           {"intact", func(t *testing.T, dir string) { write(t, trail.Config{Dir: dir, MaxArchiveBytes: 4000}) }},
		"without archives": {"intact", func(t *testing.T, dir string) { write(t, trail.Config{Dir: dir, MaxArchiveBytes: trail.NoArchives}) }},
		"edited":           {"broken", func(t *testing.T, dir string) { edit(t, dir, `"read"`, `"list"`) }},
		"first line":       {"broken", func(t *testing.T, dir string) { edit(t, dir, `"time":"2`, `"time":"1`) }},
		"edited and archived": {"broken", func(t *testing.T, dir string) {
			edit(t, dir, `"read"`, `"list"`)
			write(t, trail.Config{Dir: dir})
		}},
		"unreadable": {"failed", func(t *testing.T, dir string) {
			if err := os.WriteFile(filepath.Join(dir, "trail.json"), []byte(`{"format":99}`), 0o600); err != nil {
				t.Fatal(err)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, trail.Config{Dir: dir})
			tt.then(t, dir)
			report, err := evidence.Verify(dir, nil, verify.Options{})
			if (err != nil) != (tt.want == "failed") || err == nil && (report.Findings != nil) != (tt.want == "broken") {
				t.Fatalf("verify gave %+v, %v", report, err)
			}
			get, badge := serve(t, dir), chainState{State: "unchecked"}
			for badge.State == "unchecked" {
				response := get("audit", "/ui/api/chain")
				badge.State = "failed" // as the page shows an error
				_ = json.Unmarshal(response.Body.Bytes(), &badge)
			}
			var overview struct{ Attention []query.Finding }
			_ = json.Unmarshal(get("audit", "/ui/api/report").Body.Bytes(), &overview)
			heads := len(overview.Attention) > 0 && strings.Contains(overview.Attention[0].Title, "chain is broken")
			if badge.State != tt.want || heads != (tt.want == "broken") || err == nil && badge.Records != report.Records {
				t.Errorf("the badge is %+v, and the findings are %+v", badge, overview.Attention)
			}
		})
	}
}

func TestTimesAreReadInTheBrowsersZone(t *testing.T) {
	dir := t.TempDir()
	id := trailtest.Open(t, trail.Config{Dir: dir}, "files").Call("read", `{}`, `{}`)
	zone, _ := time.LoadLocation("Pacific/Chatham")
	clock := func(offset time.Duration) string { return time.Now().Add(offset).In(zone).Format("15:04") }
	path, get := "/ui/api/entries?since="+clock(-2*time.Minute)+"&until="+clock(2*time.Minute), serve(t, dir)
	if !strings.Contains(get("audit", path+"&zone=Pacific/Chatham").Body.String(), id) || strings.Contains(get("audit", path+"&zone=UTC").Body.String(), id) {
		t.Errorf("%s does not depend on the zone", path)
	}
}

func TestThePagesOwnFilesNeedNoToken(t *testing.T) {
	get := serve(t, t.TempDir())
	for path, kind := range map[string]string{"/ui/": "text/html", "/ui/main.js": "text/javascript", "/ui/page.css": "text/css"} {
		header := get("stranger", path).Header()
		if !strings.HasPrefix(header.Get("Content-Type"), kind) || !strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s came with %v", path, header)
		}
	}
	if to := get("stranger", "/ui?tool=read").Header().Get("Location"); to != "ui/?tool=read" {
		t.Errorf("/ui leads to %q", to)
	}
}

func TestOldestFirstGivesEveryCallOnce(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 100_000}, "files")
	var want, got []string
	for range 2*pageRows + 7 {
		want = append(want, w.Call("read", `{}`, `{}`))
	}
	w.Close()
	get := serve(t, dir)
	for cursor, more := "", true; more; more = cursor != "" {
		var page struct {
			Rows    []query.Row
			Next    string
			Matches int
		}
		err := json.Unmarshal(get("audit", "/ui/api/entries?order=oldest&archives=true&cursor="+cursor).Body.Bytes(), &page)
		if err != nil || page.Matches != len(want) || len(page.Rows) > pageRows {
			t.Fatalf("a page has %d rows of %d: %v", len(page.Rows), page.Matches, err)
		}
		for _, row := range page.Rows {
			got = append(got, row.ID)
		}
		cursor = page.Next
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d calls, want %d in their order", len(got), len(want))
	}
}
