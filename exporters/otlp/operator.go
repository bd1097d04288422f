package otlp

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An operator's command, such as `worker revoke`, has the server's folder and
// none of its settings. So it marks its records for the server's destination,
// and the server delivers them. The credential never leaves the server.

const (
	serverState = "otlp-server.json"
	// operatorInterval is how often a server looks for such records.
	operatorInterval = 2 * time.Second
)

// A serverRoute is where the records of a folder's server go.
type serverRoute struct {
	Destination string          `json:"destination"`
	Address     string          `json:"address"`
	Level       telemetry.Level `json:"level"`
	Resource    string          `json:"resource"`
}

// ServeOperators has e deliver the records that [ForOperator] marks, from now on.
// Call it after Attach. With a nil Exporter, they go to no collector from now on.
func (e *Exporter) ServeOperators(pipeline *exporters.Pipeline) error {
	file := pipeline.Trail()
	if file == nil {
		return nil
	}
	if e == nil || len(e.lanes()) == 0 {
		if err := os.Remove(trail.StatePath(file.Dir, serverState)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	own := ledger.Ledger{Dir: file.Dir, ID: e.Destination(file.Key())}
	go e.watch(own)
	return file.WriteState(serverState, serverRoute{own.ID, e.address, e.level, e.resource})
}

// watch wakes the Exporter while the ledger has the marker of a writer that has ended.
func (e *Exporter) watch(l ledger.Ledger) {
	for sleep(e.closing, operatorInterval) {
		markers, _ := l.Markers() // delivery reports a folder that fails
		for _, m := range markers {
			if !l.IsAlive(m) {
				e.Wake()
			}
		}
	}
}

// ForOperator returns an Exporter that makes no connection, and whose records go
// where those of the server in dir go. It returns nil if that has no collector.
func ForOperator(dir string) (*Exporter, error) {
	var route serverRoute
	if err := trail.ReadState(dir, serverState, &route); err != nil || route.Destination == "" {
		return nil, err
	}
	e := newExporter(Config{Level: route.Level, OnDemand: true})
	e.address, e.resource, e.serverDestination = route.Address, route.Resource, route.Destination
	return e, nil
}
