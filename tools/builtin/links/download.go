package links

import (
	"errors"
	"mime"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
	"github.com/tooltrail/tooltrail/tools/internal/strangers"
)

const (
	prefix = "/links/"
	// Pattern is where a Service is to be served. It needs no authentication.
	Pattern = "GET " + prefix

	// Each download is a record, so whoever has a URL could otherwise flush the trail.
	downloadsPerSecond, downloadBurst = 1, 100
)

var errTooFast = errors.New("too many downloads")

// ServeHTTP serves a link's file. What follows the token in the path is only
// there for programs that name a file after its URL.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	link, file, err := s.open(r)
	switch {
	case errors.Is(err, errNoLink):
		s.guard.Refused(r, "unknown or ended link")
		http.Error(w, "tooltrail: this link has expired, was revoked, or never existed", http.StatusNotFound)
	case errors.Is(err, errTooFast):
		h.Set("Retry-After", "1")
		http.Error(w, "tooltrail: this link is being downloaded too often; try again shortly", http.StatusTooManyRequests)
	case err != nil:
		s.guard.Refused(r, "a download could not be recorded or read")
		http.Error(w, "tooltrail: the download cannot be recorded or read now; try again later", http.StatusServiceUnavailable)
	default:
		defer file.Close()
		defer strangers.Hold(r)()
		h.Set("Content-Type", "application/octet-stream")
		h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(link.Path)}))
		if link.MaxDownloads > 0 {
			r.Header.Del("Range") // a partial download would count as a whole one
		}
		http.ServeContent(w, r, "", time.Time{}, file)
	}
}

// open returns the file that r may have, once its download is counted and recorded.
func (s *Service) open(r *http.Request) (Link, *os.File, error) {
	token, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, prefix), "/")
	hash := toolkit.Hash(token)
	links, err := Live(s.kit.Trail.Dir)
	if err != nil {
		return Link{}, nil, err
	}
	i := slices.IndexFunc(links, func(link Link) bool { return link.TokenHash == hash && s.serves(link) })
	if i < 0 {
		return Link{}, nil, errNoLink
	}
	// Opened this way, the file can still be removed on Windows during the download.
	file, err := os.OpenInRoot(s.copyPath(""), links[i].ID)
	if errors.Is(err, os.ErrNotExist) {
		return Link{}, nil, errNoLink
	} else if err != nil || r.Method == http.MethodHead {
		return links[i], file, err
	}
	if err := s.admit(links[i], auth.CallerFrom(r.Context())); err != nil {
		return Link{}, nil, errors.Join(err, file.Close())
	}
	return links[i], file, nil
}

func (s *Service) admit(link Link, caller auth.Caller) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limiters[link.ID] == nil {
		s.limiters[link.ID] = rate.NewLimiter(downloadsPerSecond, downloadBurst)
	}
	if !s.limiters[link.ID].Allow() {
		return errTooFast
	}
	link, err := s.count(link.ID, 1)
	if err != nil {
		return err
	}
	ctx := s.within(link, telemetry.Peer{Address: caller.Address, Port: caller.Port, Transport: "tcp"})
	if err := s.kit.Before(ctx, telemetry.EventLinkDownloaded, link.attributes(telemetry.KeyFileSize.Int64(link.Size))...); err != nil {
		_, _ = s.count(link.ID, -1) // at worst, the link has one download less
		return err
	}
	if link.usedUp() {
		s.expireLocked()
	}
	return nil
}

// count changes a link's downloads in one step for all processes, so that no
// two of them can take the last.
func (s *Service) count(id string, change int) (link Link, err error) {
	err = update(s.kit.Trail, func(links []Link) ([]Link, error) {
		i := slices.IndexFunc(links, func(link Link) bool { return link.ID == id })
		if i < 0 || change > 0 && links[i].dead() {
			return nil, errNoLink
		}
		links[i].Downloads += change
		link = links[i]
		return links, nil
	})
	return link, err
}
