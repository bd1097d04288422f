// Package web serves the trail as a web page: the files in static/, which need
// no build, and the JSON that their scripts ask for.
package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"time"
	_ "time/tzdata"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
)

//go:embed static
var static embed.FS

// TracePlaceholder stands for a call's trace id in Page.TraceURL.
const TracePlaceholder = "{trace_id}"

// securityPolicy lets nothing be loaded from elsewhere, and with Trusted Types
// takes away every way of turning a string into markup.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// maxQueries is how many queries run at once, so that visitors cannot starve
// the calls that the same process relays.
const maxQueries = 2

// A Page shows the trail in Dir.
type Page struct {
	Dir string
	// SystemLog, if set, is compared with the trail whenever that is verified.
	SystemLog *evidence.SystemLog
	// Authenticate guards all that is read from the trail. The page's own files are public.
	Authenticate func(http.Handler) http.Handler
	// Scope is the server that the page is for. A visitor who is no auditor sees only
	// their own records of it.
	Scope query.Scope
	// TraceURL, if set, is where a call's trace can be seen.
	TraceURL string
	// Unrecorded, if set, says what never reaches the trail. It goes with an empty answer.
	Unrecorded func() []string

	// Local says that the page has one visitor, whose tabs may share their token.
	Local bool
	// Copies, if set, opens file history for that visitor.
	Copies func() (story.Copies, error)

	turns, saveTurns chan struct{}
	checker          checker
}

// Mount serves the page at /ui/.
func (p *Page) Mount(mux *http.ServeMux) {
	p.turns, p.saveTurns = make(chan struct{}, maxQueries), make(chan struct{}, 1)
	mux.HandleFunc("GET /ui", func(w http.ResponseWriter, r *http.Request) {
		// Relative, since a proxy may serve the listener under a path of its own.
		w.Header().Set("Location", "ui/?"+r.URL.RawQuery)
		w.WriteHeader(http.StatusFound)
	})
	mux.Handle("GET /ui/", secured(http.HandlerFunc(serveFile)))
	for pattern, answer := range map[string]func(*visit) (any, error){
		"visitor": p.visitor, "menus": p.menus, "report": p.report, "entries": p.entries, "entries/{id}": p.detail, "named": p.named, "chain": p.chain,
		"sessions": p.sessions, "session": p.session, "projects": p.projects, "revision": revision,
	} {
		mux.Handle("GET /ui/api/"+pattern, secured(p.Authenticate(p.serve(answer))))
	}
	for pattern, save := range map[string]saver{"export": saveEntries, "sessions/export": saveSessions, "session/export": p.saveSession, "entries/{id}/json": saveEntry} {
		mux.Handle("GET /ui/api/"+pattern, secured(p.Authenticate(p.serveSaved(save))))
	}
}

func secured(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", securityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := "index.html"
	if r.URL.Path != "/ui/" {
		name = r.URL.Path[len("/ui/"):]
	}
	if path.Ext(name) == ".js" { // Windows' registry may say otherwise, and browsers then refuse a module
		w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	}
	files, _ := fs.Sub(static, "static") // the name is valid
	http.ServeFileFS(w, r, files, name)
}

// A visit is one request for data, with the trail open and the query limited to
// what the visitor may read.
type visit struct {
	*http.Request
	trail *query.Trail
	query query.Query
	// end closes the trail, and lets the next visit in.
	end func()
}

func (p *Page) serve(answer func(*visit) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := p.answer(r, answer)
		if err != nil {
			refuse(w, err)
			return
		}
		// The page asks again and again, and most answers are the same as the last.
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body)))
		w.Header().Set("Content-Type", "application/json")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, query.ErrUsage):
		status = http.StatusBadRequest
	case errors.As(err, new(*query.NotFoundError)):
		status = http.StatusNotFound
	case errors.Is(err, errAuditorsOnly):
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func (p *Page) answer(r *http.Request, answer func(*visit) (any, error)) ([]byte, error) {
	v, err := p.begin(r, p.turns)
	if err != nil {
		return nil, err
	}
	defer v.end()
	value, err := answer(v)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// begin waits for one of the turns, and opens the trail.
func (p *Page) begin(r *http.Request, turns chan struct{}) (*visit, error) {
	select {
	case turns <- struct{}{}:
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	trail, err := query.Open(p.Dir)
	if err != nil {
		<-turns
		return nil, err
	}
	caller := auth.CallerFrom(r.Context())
	scope := p.Scope.For(telemetry.Peer{User: caller.Name, Auditor: caller.Auditor, Transport: "tcp"})
	q := query.Query{Filter: filterIn(r), Scope: scope, Archives: r.FormValue("archives") == "true"}
	if name := r.FormValue("zone"); name != "" {
		q.Zone, _ = time.LoadLocation(name) // an unknown zone leaves this machine's
	}
	end := func() {
		trail.Close()
		<-turns
	}
	return &visit{Request: r, trail: trail, query: q, end: end}, nil
}

func filterIn(r *http.Request) query.Filter {
	f := filter.Parse(r.URL.Query().Get)
	// The page sends its search in a header, since it may be a secret and proxies log addresses.
	search, _ := url.QueryUnescape(r.Header.Get("Tooltrail-Search")) // the page escapes it properly
	f.Grep = cmp.Or(search, f.Grep)
	return f
}
