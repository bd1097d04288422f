package main

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/fleet"
)

const (
	// The helper's first status waits for the first delivery and the first round of verifying.
	firstStatus    = 20 * time.Second
	statusInterval = 10 * time.Minute
)

// A fleetReport is what the helper and ship tell the collector of the whole machine.
type fleetReport struct {
	*writer.Recording
	hooks  clients.Trail
	beacon fleet.Beacon
	totals *fleet.Totals // nil if no metrics are sent
}

// newFleetReport returns nil if there is no collector.
func newFleetReport(g *globals, r *writer.Recording) *fleetReport {
	if r.Collector == nil {
		return nil
	}
	file := r.Pipeline.Trail()
	f := &fleetReport{Recording: r, hooks: hookTrail(g), beacon: fleet.Beacon{Trail: file, Recorder: r.Recorder, User: settings.UserName()}}
	if meter := r.Collector.Meter(telemetry.Scope + "/tools/fleet"); meter != nil {
		f.totals = &fleet.Totals{Trail: file, Wrappers: g.Settings.File.FixesDelivery(), Origin: func(client, project, server string) string {
			return r.Masker().Text(clients.ServerOrigin(client, project, server), nil)
		}}
		f.check(errors.Join(f.totals.Measure(meter), f.beacon.Measure(meter)))
	}
	return f
}

func (f *fleetReport) check(err error) {
	if err != nil {
		f.Diagnose("the collector may lack this machine's status or totals: %v", err)
	}
}

// count brings the totals up to the record with the seq head.
func (f *fleetReport) count(head uint64) {
	if f != nil && f.totals != nil {
		f.check(f.totals.Count(head))
	}
}

func (f *fleetReport) countAll() {
	head, err := f.Pipeline.Trail().Maintain()
	f.check(err)
	f.count(head)
}

// look sets the gauges to the machine's status.
func (f *fleetReport) look() {
	dir := f.Pipeline.Trail().Dir
	status := fleet.Status{Version: writer.Version(), Failures: evidence.Last(dir).Failures}
	all, _ := clients.HookClients() // without a home there are no clients
	for _, client := range all {
		if client.Found() && !client.Status(f.hooks).Works() {
			status.HooksOff = append(status.HooksOff, client.ID)
		} else if client.Found() {
			status.HooksOn = append(status.HooksOn, client.ID)
		}
	}
	// A client can have two editions, and counts as off if either is.
	status.HooksOn = slices.DeleteFunc(slices.Compact(status.HooksOn), func(id string) bool { return slices.Contains(status.HooksOff, id) })
	status.HooksOff = slices.Compact(status.HooksOff)
	backlogs, err := otlp.Backlogs(dir)
	f.check(err)
	for _, b := range backlogs {
		if b.HeldUp() {
			status.Backlog += b.Records + b.Spans
		}
	}
	f.beacon.Set(status)
}

// keepReporting sends the status from time to time, and once more when stop is called.
func (f *fleetReport) keepReporting() (stop func()) {
	if f == nil {
		return func() {}
	}
	var reporting sync.WaitGroup
	stopped := make(chan struct{})
	reporting.Go(func() {
		for wait, last := firstStatus, false; !last; wait = statusInterval {
			select {
			case <-time.After(wait):
			case <-stopped:
				last = true
			}
			f.look()
			f.check(f.beacon.Record())
		}
	})
	return func() {
		close(stopped)
		reporting.Wait()
		f.countAll()
	}
}

// hooksLackCollector is for a command that has been given a collector which hooks know nothing of.
// It fails if they record in dir, and nothing there was ever meant for any collector.
func hooksLackCollector(g *globals, dir string) error {
	if destinations, _ := trail.Destinations(dir); len(destinations) > 0 || g.Settings.File.Text("otlp-endpoint") != "" {
		return nil
	}
	all, _ := clients.HookClients() // without a home there are no clients
	if !slices.ContainsFunc(all, func(client clients.HookClient) bool { return client.Status(hookTrail(g)).Works() }) {
		return nil
	}
	return errors.New("hooks send this collector nothing, since they ignore the environment: set otlp-endpoint in " + g.Settings.File.Path + " before the agent runs")
}
