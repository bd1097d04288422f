package links

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

const (
	defaultTTL, maxTTL = time.Hour, 30 * 24 * time.Hour
	// A user's live links are bounded, because their copies share the trail's disk.
	maxLinks, maxBytes = 200, 2_000_000_000
)

// Register adds link_create, link_list and link_revoke.
func (s *Service) Register(set toolkit.Set) {
	toolkit.Add(set, &mcp.Tool{
		Name: "link_create", Title: "Share a file",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(true)},
		Description: "Make a URL at which anyone who has it can download a workspace file, as it is now, until the link expires or is revoked. " +
			"The URL is a secret and is shown only this once.",
	}, s.create)
	toolkit.Add(set, &mcp.Tool{
		Name: "link_list", Title: "List links", Annotations: toolkit.ReadOnly(),
		Description: "List your links that still work, with their downloads so far. Their URLs are not kept.",
	}, s.list)
	toolkit.Add(set, &mcp.Tool{
		Name: "link_revoke", Title: "Revoke a link", Annotations: toolkit.Destructive(false),
		Description: "Make one of your links stop working at once. The file in the workspace stays.",
	}, s.revoke)
}

type createInput struct {
	Path         string  `json:"path" jsonschema:"The file's path, relative to the workspace."`
	TTL          float64 `json:"ttl_s,omitempty" jsonschema:"Seconds until the link expires: 3600 by default, and at most 30 days."`
	MaxDownloads int     `json:"max_downloads,omitempty" jsonschema:"The link ends after this many downloads. By default there is no limit."`
}

type summary struct {
	ID           string    `json:"id"`
	Path         string    `json:"path"`
	Size         int64     `json:"size"`
	Expires      time.Time `json:"expires"`
	Downloads    int       `json:"downloads"`
	MaxDownloads int       `json:"max_downloads,omitzero"`
}

func (l Link) summary() summary {
	return summary{ID: l.ID, Path: l.Path, Size: l.Size, Expires: l.Expires.Truncate(time.Second), Downloads: l.Downloads, MaxDownloads: l.MaxDownloads}
}

type createOutput struct {
	summary
	URL string `json:"url"`
}

func (s *Service) create(ctx context.Context, in createInput) (out createOutput, err error) {
	if in.TTL < 0 || in.TTL > maxTTL.Seconds() || in.MaxDownloads < 0 {
		return out, fmt.Errorf("ttl_s must be between 0 and %.0f, and max_downloads cannot be negative", maxTTL.Seconds())
	}
	token := redact.NewToken()
	link := Link{
		ID: trail.NewID(), TokenHash: toolkit.Hash(token), MaxDownloads: in.MaxDownloads, Traceparent: telemetry.Traceparent(ctx),
		Server: s.kit.Server(), Workspace: s.workspace, User: telemetry.PeerFrom(ctx).User,
	}
	defer s.release(link.ID)
	hash, err := s.copyFile(ctx, in.Path, &link)
	if err == nil {
		link.Created = time.Now().UTC()
		link.Expires = link.Created.Add(cmp.Or(toolkit.Seconds(in.TTL), defaultTTL))
		err = s.publish(ctx, link, hash)
	}
	if err != nil {
		_ = os.Remove(s.copyPath(link.ID)) // the copy may not have been made
		return out, err
	}
	s.wakeSweeper()
	return createOutput{link.summary(), s.baseURL + prefix + token + "/" + url.PathEscape(path.Base(link.Path))}, nil
}

// copyFile makes the link's copy, fills in its path and size, and returns its hash.
func (s *Service) copyFile(ctx context.Context, name string, link *Link) (hash string, err error) {
	place, err := s.kit.Workspace.Locate(name)
	if err != nil {
		return "", err
	}
	defer place.Root.Close()
	file, info, err := place.OpenFile(os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	link.Path, link.Size = s.kit.Masker().Text(place.Name, nil), info.Size()
	if err := errors.Join(s.reserve(ctx, *link), os.MkdirAll(s.copyPath(""), 0o700)); err != nil {
		return "", err
	}
	copied, err := os.OpenFile(s.copyPath(link.ID), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	link.Size, hash, err = toolkit.CopyHashed(ctx, copied, io.LimitReader(file, info.Size()))
	return hash, errors.Join(err, copied.Sync(), copied.Close())
}

// reserve counts a link against its user's room until it is published or
// released, so that copies made at the same time cannot fill the disk.
func (s *Service) reserve(ctx context.Context, link Link) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.checkRoomLocked(ctx, link.Size)
	if err == nil {
		s.making[link.ID] = link
	}
	return err
}

func (s *Service) release(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.making, id)
}

func (s *Service) checkRoomLocked(ctx context.Context, size int64) error {
	links, err := s.linksOf(ctx)
	for _, link := range s.making {
		if s.owns(ctx, link) {
			links = append(links, link)
		}
	}
	for _, link := range links {
		size += link.Size
	}
	if len(links) >= maxLinks || size > maxBytes {
		return fmt.Errorf("you may have %d links at a time, to 2 GB in all: revoke some with link_revoke, or share a smaller file", maxLinks)
	}
	return err
}

// publish records a link, and only then makes it work.
func (s *Service) publish(ctx context.Context, link Link, hash string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.making, link.ID)
	if err := cmp.Or(ctx.Err(), s.checkRoomLocked(ctx, link.Size)); err != nil { // another process may have used up the room
		return err
	}
	attrs := link.attributes(telemetry.KeyFileSize.Int64(link.Size), telemetry.KeyFileHash.String(s.kit.Masker().FileHash(hash)), telemetry.KeyExpires.String(link.Expires.Format(time.RFC3339)))
	if link.MaxDownloads > 0 {
		attrs = append(attrs, telemetry.KeyMaxDownloads.Int(link.MaxDownloads))
	}
	if err := s.kit.Before(ctx, telemetry.EventLinkCreated, attrs...); err != nil {
		return err
	}
	err := update(s.kit.Trail, func(links []Link) ([]Link, error) { return append(links, link), nil })
	if err != nil {
		s.kit.Note(ctx, telemetry.EventLinkRevoked, link.attributes(telemetry.KeyReason.String("it could not be stored"))...)
	}
	return err
}

// serves is false for the links of other servers that share the trail's folder. Those
// servers may have different users with the same names, and a different audience.
func (s *Service) serves(link Link) bool {
	return link.Server == s.kit.Server() && link.Workspace == s.workspace
}

func (s *Service) owns(ctx context.Context, link Link) bool {
	return s.serves(link) && link.User == telemetry.PeerFrom(ctx).User
}

func (s *Service) linksOf(ctx context.Context) ([]Link, error) {
	links, err := Live(s.kit.Trail.Dir)
	return slices.DeleteFunc(links, func(link Link) bool { return !s.owns(ctx, link) }), err
}

type listOutput struct {
	Links []summary `json:"links"`
}

func (s *Service) list(ctx context.Context, _ struct{}) (out listOutput, err error) {
	links, err := s.linksOf(ctx)
	for _, link := range links {
		out.Links = append(out.Links, link.summary())
	}
	return out, err
}

type revokeInput struct {
	ID string `json:"id" jsonschema:"The link's id, from link_create or link_list."`
}

func (s *Service) revoke(ctx context.Context, in revokeInput) (summary, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	revoked, err := Revoke(ctx, s.kit.Recorder, s.kit.Trail, "", func(link Link) bool { return link.ID == in.ID && s.owns(ctx, link) })
	if err != nil {
		return summary{}, err
	}
	if len(revoked) == 0 {
		return summary{}, fmt.Errorf("you have no live link %.64q: it may have ended already, and link_list shows your others. "+
			"An operator can end anyone's with tooltrail link revoke", in.ID)
	}
	return revoked[0].summary(), nil
}
