package otlp

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// glancedRecords is how much of the trail a starting process reads to see if there is a backlog.
const glancedRecords = 2000

// Destination is the id of where records and spans go, and under which
// credentials. It is keyed, with the trail's key, so that it gives neither away.
func (e *Exporter) Destination(key []byte) string { return e.destination(key, e.rotation.Sources) }

// destination computes the id with standIns in place of the headers of the same names.
func (e *Exporter) destination(key []byte, standIns http.Header) string {
	mac := hmac.New(sha256.New, key)
	for _, l := range e.lanes() {
		header := l.client.Header.Clone()
		maps.Copy(header, standIns)
		fmt.Fprintln(mac, l.client.Signal, l.client.URL)
		_ = header.Write(mac) // Write sorts the headers, and writing to a hash cannot fail
	}
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// Owns reports whether a destination of the trail in dir is this Exporter's. It
// can be under another id, if the same credential once came from somewhere else.
func (e *Exporter) Owns(dir, destination string) bool {
	key, err := trail.ReadKey(trail.KeyPath(dir))
	return err == nil && e != nil && e.owns(key, ledger.Ledger{Dir: dir, ID: destination})
}

func (e *Exporter) owns(key []byte, l ledger.Ledger) bool {
	byValue := e.destination(key, nil)
	return l.ID == e.Destination(key) || !e.awaitsHeader && (l.ID == byValue || l.Alias() == byValue)
}

// newTail enters this process in its destination's ledger.
func (e *Exporter) newTail(file *trail.Trail) (*tail, error) {
	_, head := file.Head()
	t := &tail{Exporter: e, ledger: ledger.Ledger{Dir: file.Dir, ID: e.Destination(file.Key())}, self: file.Writer}
	t.written.Store(head)
	if t.ledger.IsMarked(t.self, head) { // an earlier process of the same leased writer has marked it
		return t, nil
	}
	err := t.ledger.Mark(trail.Marker{Writer: t.self, After: head}, e.address)
	if err == nil && e.rotation.Sources != nil && !e.awaitsHeader {
		err = t.ledger.SetAlias(e.destination(file.Key(), nil))
	}
	return t, err
}

// lookAtOtherBacklogs finds backlogs that were meant for this collector and have no running
// writer, and inherits the ones that it owns. The rest are only reported: they were for another
// credential or path, which may mean another tenant.
func (t *tail) lookAtOtherBacklogs(key []byte) {
	ledgers, _ := ledger.All(t.ledger.Dir) // delivery reports a folder that fails
	for _, other := range ledgers {
		if other == t.ledger || !isAbandoned(other, t.address) {
			continue
		}
		if t.owns(key, other) {
			t.inherited = append(t.inherited, t.adopt(other.ID))
			continue
		}
		b, _ := readBacklog(other, func(read int, b Backlog) bool { return read >= glancedRecords || b.Waiting() })
		if b.Records > 0 {
			t.reporter.diagnose("records since %s still wait for %s under other headers or another path: "+
				"if they belong here, run `tooltrail ship --adopt --from %s`", b.Since.UTC().Format(time.RFC3339), b.Address, other.ID)
		}
	}
}

// isAbandoned reports whether a ledger has writers for address, and none is running.
func isAbandoned(l ledger.Ledger, address string) bool {
	markers, _ := l.Markers()
	return len(markers) > 0 && l.Address(markers[0]) == address && !slices.ContainsFunc(markers, l.IsAlive)
}
