package agents

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// These bound a page, which is what one run of a client exports. The client holds it in memory several times over.
const pageBytes, pageSessions = 32 << 20, 500

// An Exporter reads a client's database. After a heading, each line that it returns starts with a session's id
// and a tab. A session that has changed since the time has first a line with its "row", its "size", and when it
// "began" and was "modified", in Unix milliseconds. Its own lines follow, unless those before it have a size of
// limit already. If rows are given, with commas between them, only those sessions count.
type Exporter func(since time.Time, rows string, limit int64) ([]byte, error)

// A database is the sessions that have changed since a time, of which one page is in memory.
type database struct {
	client   *Client
	since    time.Time
	sessions []*storedSession
	page     map[string]string
}

type storedSession struct {
	*database
	id              string
	index           int
	row, size       int64
	began, modified time.Time
}

// Sessions returns the transcript itself or, of a database, one for each session that has changed since a time.
// Those of one database must be opened by one goroutine, which is quickest in their order.
func (t Transcript) Sessions(since time.Time) (list []Transcript, err error) {
	if !t.IsDatabase() {
		return []Transcript{t}, nil
	}
	d := &database{client: t.Client, since: since}
	d.sessions, err = d.export(nil)
	for _, s := range d.sessions {
		list = append(list, Transcript{Client: t.Client, Path: t.Path + "#" + s.id, Size: s.size, Modified: s.modified, stored: s})
	}
	return list, err
}

// export replaces the page, and lists the sessions.
func (d *database) export(rows []string) (listed []*storedSession, err error) {
	data, err := d.client.Transcripts.Export(d.since, strings.Join(rows, ","), pageBytes)
	if err != nil {
		return nil, fmt.Errorf("read the sessions of %s: %w", d.client.Title, err)
	}
	d.page = map[string]string{}
	for _, rest, _ := strings.Cut(skim.View(data), "\n"); rest != ""; {
		first, lines, _ := strings.Cut(rest, "\n")
		id, about, _ := strings.Cut(first, "\t")
		p, size := skim.ObjectOf(about), 0
		listed = append(listed, &storedSession{
			database: d, id: strings.Clone(id), index: len(listed), row: int64(p.Number("row")), size: int64(p.Number("size")),
			began: time.UnixMilli(int64(p.Number("began"))), modified: time.UnixMilli(int64(p.Number("modified"))),
		})
		for line := range strings.Lines(lines) {
			if !strings.HasPrefix(line, id+"\t") {
				break
			}
			size += len(line)
		}
		d.page[id], rest = lines[:size], lines[size:]
	}
	return listed, nil
}

// lines is empty for a session that has been deleted since it was listed.
func (s *storedSession) lines() (string, error) {
	if s.page[s.id] == "" {
		var rows []string
		for i, size := s.index, int64(0); i < len(s.sessions) && len(rows) < pageSessions && size < pageBytes; i++ {
			rows, size = append(rows, strconv.FormatInt(s.sessions[i].row, 10)), size+s.sessions[i].size
		}
		if _, err := s.export(rows); err != nil {
			return "", err
		}
	}
	return s.page[s.id], nil
}
