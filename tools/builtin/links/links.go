// Package links shares files through URLs that expire. A link serves a copy,
// made when it was created and kept with the trail's state.
package links

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/time/rate"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

const (
	// stateName holds an array of Link, and copiesName a file for each, named by its id.
	stateName, copiesName = "links.json", "links"
	// sweepInterval is how soon the links of other processes are noticed.
	sweepInterval = time.Minute
)

// A Link is one entry of the trail's state file links.json.
type Link struct {
	ID string `json:"id"`
	// TokenHash is the hex SHA-256 of the secret in the URL.
	TokenHash string `json:"token_sha256"`
	// Server, Workspace (a fingerprint) and User say whose it is.
	Server    string `json:"server"`
	Workspace string `json:"workspace"`
	User      string `json:"user"`
	// Path is relative to the workspace, and masked.
	Path    string    `json:"path"`
	Size    int64     `json:"size"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// MaxDownloads is 0 for no limit.
	MaxDownloads int `json:"max_downloads,omitzero"`
	Downloads    int `json:"downloads"`
	// Traceparent names the call that created it.
	Traceparent string `json:"traceparent"`
}

func (l Link) usedUp() bool { return l.MaxDownloads > 0 && l.Downloads >= l.MaxDownloads }

func (l Link) dead() bool { return l.usedUp() || !time.Now().Before(l.Expires) }

// Live lists the links of the trail in dir that work now, oldest first.
func Live(dir string) (links []Link, err error) {
	err = trail.ReadState(dir, stateName, &links)
	return slices.DeleteFunc(links, Link.dead), err
}

// A Service makes, serves and ends links.
type Service struct {
	kit       *toolkit.Kit
	guard     *auth.Guard
	baseURL   string
	workspace string // its fingerprint

	changed  chan struct{} // wakes the sweeper
	stop     context.CancelFunc
	sweeping sync.WaitGroup

	// mu keeps a change of the state and its record together.
	mu       sync.Mutex
	limiters map[string]*rate.Limiter // by link id
	making   map[string]Link          // by id: those whose copies are being made
}

// New starts a Service, whose kit must have a trail. Serve it at Pattern under baseURL.
func New(kit *toolkit.Kit, guard *auth.Guard, baseURL string) *Service {
	s := &Service{
		kit: kit, guard: guard, baseURL: baseURL, workspace: kit.Masker().Fingerprint(kit.Workspace.Dir),
		changed: make(chan struct{}, 1), limiters: map[string]*rate.Limiter{}, making: map[string]Link{},
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.sweeping.Go(func() { s.sweepUntil(ctx) })
	return s
}

// Close stops the Service. Its links stay, for the next one.
func (s *Service) Close() {
	s.stop()
	s.sweeping.Wait()
}

func (s *Service) copyPath(id string) string { return copyPath(s.kit.Trail, id) }

func copyPath(t *trail.Trail, id string) string { return trail.StatePath(t.Dir, copiesName+"/"+id) }

var errNoLink = errors.New("there is no such link")

func update(t *trail.Trail, change func(links []Link) ([]Link, error)) error {
	var links []Link
	return t.UpdateState(stateName, &links, func() (err error) {
		links, err = change(links)
		return err
	})
}

// Revoke ends the live links that which selects, whichever server has made them,
// and returns them. Their records belong to the peer or the call in ctx.
func Revoke(ctx context.Context, recorder *telemetry.Recorder, t *trail.Trail, reason string, which func(Link) bool) ([]Link, error) {
	revoked, err := remove(t, func(link Link) bool { return !link.dead() && which(link) })
	for _, link := range revoked {
		// Emptying the copy cuts off the downloads that are under way. If it cannot be removed, a sweep will do that.
		_, _ = os.Truncate(copyPath(t, link.ID), 0), os.Remove(copyPath(t, link.ID))
		attrs := link.attributes()
		if reason != "" {
			attrs = append(attrs, telemetry.KeyReason.String(reason))
		}
		recorder.Note(ctx, telemetry.EventLinkRevoked, attrs...)
	}
	return revoked, err
}

// Users lists those who have a live link on this server.
func (s *Service) Users() (users []string) {
	links, _ := Live(s.kit.Trail.Dir) // The tools and downloads tell of a failure.
	for _, link := range links {
		if s.serves(link) && !slices.Contains(users, link.User) {
			users = append(users, link.User)
		}
	}
	return users
}

// RemoveUser revokes this server's links of the user in ctx.
func (s *Service) RemoveUser(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := Revoke(ctx, s.kit.Recorder, s.kit.Trail, "its user was removed", func(link Link) bool { return s.owns(ctx, link) })
	return err
}

// remove takes the links that which selects out of the state.
func remove(t *trail.Trail, which func(Link) bool) (removed []Link, err error) {
	err = update(t, func(links []Link) (kept []Link, err error) {
		for _, link := range links {
			if which(link) {
				removed = append(removed, link)
			} else {
				kept = append(kept, link)
			}
		}
		if removed == nil {
			return nil, errNoLink // This leaves the file as it is.
		}
		return kept, nil
	})
	if err != nil && !errors.Is(err, errNoLink) {
		return nil, err
	}
	return removed, nil
}

// within returns a context whose events belong to the call that created the link.
func (s *Service) within(link Link, peer telemetry.Peer) context.Context {
	return s.kit.WithPeer(telemetry.WithTraceparent(context.Background(), link.Traceparent, ""), peer)
}

func (l Link) attributes(more ...attribute.KeyValue) []attribute.KeyValue {
	return append([]attribute.KeyValue{telemetry.KeyLinkID.String(l.ID), telemetry.KeyFilePath.String(l.Path)}, more...)
}

func (s *Service) sweepUntil(ctx context.Context) {
	for {
		select {
		case <-time.After(s.sweep()):
		case <-s.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) wakeSweeper() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// sweep ends dead links, and returns how long it is until the next may die.
func (s *Service) sweep() time.Duration {
	var links []Link
	if trail.ReadState(s.kit.Trail.Dir, stateName, &links) != nil {
		return sweepInterval // the tools and downloads report the failure
	}
	s.mu.Lock()
	if slices.ContainsFunc(links, Link.dead) {
		s.expireLocked()
	}
	maps.DeleteFunc(s.limiters, func(id string, _ *rate.Limiter) bool {
		return !slices.ContainsFunc(links, func(link Link) bool { return link.ID == id })
	})
	s.mu.Unlock()
	s.removeOrphanedCopies(links)
	next := sweepInterval
	for _, link := range slices.DeleteFunc(links, Link.dead) {
		next = min(next, time.Until(link.Expires))
	}
	return next
}

func (s *Service) expireLocked() {
	expired, _ := remove(s.kit.Trail, Link.dead) // If that fails they are dead all the same, and the next sweep tries again.
	for _, link := range expired {
		reason := "its time was up"
		if link.usedUp() {
			reason = "it reached max_downloads"
		}
		_ = os.Remove(s.copyPath(link.ID)) // If that fails, a later sweep removes it.
		s.kit.Note(s.within(link, telemetry.Peer{User: link.User}), telemetry.EventLinkExpired, link.attributes(telemetry.KeyReason.String(reason))...)
	}
}

// removeOrphanedCopies clears up after a process that was killed. A recent copy
// may belong to a link that is still being made.
func (s *Service) removeOrphanedCopies(links []Link) {
	copies, _ := os.ReadDir(s.copyPath("")) // there may be none
	for _, file := range copies {
		if slices.ContainsFunc(links, func(link Link) bool { return link.ID == file.Name() }) {
			continue
		}
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > 10*time.Minute {
			_ = os.Remove(s.copyPath(file.Name())) // if this fails, the next sweep tries again
		}
	}
}
