package query

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A Link is a file that can be downloaded until it expires.
type Link struct {
	ID, Server, Path string
	Created, Expires time.Time
	Downloads        int
}

// A linkWatch finds the links that are live now. A filter does not hide them,
// since they are exposed whenever and by whomever they were made.
type linkWatch struct {
	links     map[string]Link
	created   map[string]string // the id of each link's record
	downloads map[string]int
	ended     map[string]bool
}

func newLinkWatch(known []Link) linkWatch {
	w := linkWatch{links: map[string]Link{}, created: map[string]string{}, downloads: map[string]int{}, ended: map[string]bool{}}
	for _, link := range known {
		w.links[link.ID] = link
	}
	return w
}

func (w linkWatch) add(e *Entry) {
	if e.paired {
		return
	}
	switch id := e.Get(telemetry.KeyLinkID); e.Event() {
	case telemetry.EventLinkCreated:
		w.created[id] = e.ID()
		if _, known := w.links[id]; !known {
			expires, _ := time.Parse(time.RFC3339, e.Get(telemetry.KeyExpires)) // if damaged, long ago
			w.links[id] = Link{ID: id, Server: e.Get(telemetry.KeyServer), Path: e.Get(telemetry.KeyFilePath), Created: e.Time(), Expires: expires}
		}
	case telemetry.EventLinkDownloaded:
		w.downloads[id] += max(int(e.start.number(telemetry.KeyCount)), 1)
	case telemetry.EventLinkRevoked, telemetry.EventLinkExpired:
		w.ended[id] = true
	}
}

func (w linkWatch) findings() (list []Finding) {
	for id, link := range w.links {
		if w.ended[id] || !link.Expires.After(time.Now()) {
			continue
		}
		list = append(list, Finding{
			Kind: KindLink, Count: 1, Time: link.Created, ID: w.created[id], Filter: Filter{Event: "link", Grep: id},
			Title: "A link to " + cmp.Or(link.Path, "a file") + " is live",
			Detail: fmt.Sprintf("link %s, %s so far, expires %s", id,
				Count(max(link.Downloads, w.downloads[id]), "download"), link.Expires.Local().Format(NoteTime)),
		})
	}
	return list
}
