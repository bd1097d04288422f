package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/shipping"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/telemetry"
)

// reportTimeout is how long the status may take, with the round of verifying before it.
const reportTimeout = time.Minute

type shipCommand struct {
	Collector writer.CollectorFlags `embed:"" group:"record settings"`
	Adopt     bool                  `help:"Also send this collector a backlog that was meant for another address or credential."`
	From      string                `placeholder:"ID" help:"With --adopt, which backlog, if there are several."`
}

func (*shipCommand) Help() string {
	return `Give it the same endpoint and headers as the wrappers had. It exits with 1 if anything remains or is lost.
It also sends the status of this machine, so run it from a timer where there is a fleet to watch.

Examples:

	tooltrail ship
	tooltrail ship --otlp-endpoint https://otel.example --otlp-header 'Authorization: Bearer {env:OTEL_TOKEN}'
	tooltrail ship --adopt --otlp-endpoint https://new.example`
}

func (c *shipCommand) Run(g *globals) error {
	if c.From != "" && !c.Adopt {
		return settings.Usagef("--from chooses a backlog for --adopt: give both")
	}
	dir, err := g.TrailDir()
	if err != nil {
		return err
	}
	if _, err := writer.NewMasker(g, nil); err != nil && g.Settings.File.FixesDelivery() { // records are masked already
		g.Settings.Mistakes, g.Settings.File.Mask, g.FingerprintKeyFile = append(g.Settings.Mistakes, err), settings.Mask{}, ""
	}
	// A mistake in these settings is reported later, if there is something to ship.
	collector, _ := c.Collector.Collector(otlp.Config{Level: telemetry.Metadata, OnDemand: true, Warn: func(error) {}})
	if collector != nil {
		if err := hooksLackCollector(g, dir); err != nil {
			return err
		}
	}
	reports := collector != nil && hookTrail(g).Usual
	if _, err := os.Stat(dir); err != nil && !reports {
		return fmt.Errorf("there is no trail to ship, so check --dir: %w", err)
	}
	uncaught := catchUp(g)
	backlogs, err := otlp.Backlogs(dir)
	if err != nil {
		return err
	}
	cutOff := layout.CutOff(dir) // checked before shipping, which may add records
	var shipErr error
	if pending := slices.DeleteFunc(backlogs, isSettled); len(pending) > 0 {
		shipErr = c.ship(g, dir, pending)
	} else {
		shipErr = shipping.ReportNoBacklog(dir, g.Dir != "")
	}
	if errors.As(shipErr, new(settings.UsageError)) {
		return shipErr
	}
	if reports {
		if err := c.report(g); err != nil && shipErr == nil {
			remark(fmt.Sprintf("The status of this machine was not sent: %v.", err))
		}
	}
	clean, err := shipping.ReportRemains(dir, shipErr == nil)
	if cutOff {
		err = errors.Join(err, errors.New("the end of the trail seems to have been cut off, so records may be gone that no collector has: run tooltrail verify"))
	}
	if err := errors.Join(cmp.Or(errors.Join(g.Settings.Mistakes...), uncaught), shipErr, err); err != nil || clean {
		return err
	}
	return exitStatus(1)
}

// isSettled reports whether a backlog has nothing left to send, not even a trail.gap.
func isSettled(b otlp.Backlog) bool { return !b.Waiting() && b.Unrecorded == 0 }

func (c *shipCommand) ship(g *globals, dir string, backlogs []otlp.Backlog) error {
	flags := writer.AsideFlags(c.Collector) // it writes only to record a loss
	recording, err := flags.Open(g, writer.ShipperRole())
	if err != nil {
		return err
	}
	defer recording.Close()
	handleJobControl(recording)
	collector := recording.Collector
	if collector == nil {
		return settings.Usagef("no collector is set: give --otlp-endpoint or OTEL_EXPORTER_OTLP_ENDPOINT. Waiting:%s", shipping.List(backlogs))
	}
	destinations, err := c.choose(backlogs, func(b otlp.Backlog) bool { return collector.Owns(dir, b.Destination) })
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	done := shipping.ShowProgress(collector)
	// The collector's own destination comes last, since the records of any losses go there.
	for _, destination := range append(destinations, collector.Destination(recording.Pipeline.Trail().Key())) {
		if err == nil {
			err = collector.Ship(ctx, destination)
		}
	}
	done()
	fmt.Println(shipping.Progress(collector))
	return err
}

// report sends the machine's status and totals. It comes after the backlog, so that it tells of what has remained.
func (c *shipCommand) report(g *globals) error {
	recording, err := writer.AsideFlags(c.Collector).Open(g, writer.ReporterRole())
	if err != nil {
		return err
	}
	defer recording.Close()
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	file, fleet, answers := recording.Pipeline.Trail(), newFleetReport(g, recording), recording.Collector.Probe(ctx)
	err = evidence.Round(file, writer.SystemLogOf(file.Dir))
	fleet.look()
	// A record that could not be sent would be a backlog of its own, and one more each hour.
	if refusal, sendsRecords := answers["logs"]; sendsRecords && refusal == nil {
		err = errors.Join(err, fleet.beacon.Record())
	}
	fleet.countAll()
	return errors.Join(err, answers["logs"], recording.Collector.Shutdown(ctx))
}

// choose returns the destinations whose backlogs are to be sent.
func (c *shipCommand) choose(backlogs []otlp.Backlog, isOwn func(otlp.Backlog) bool) (chosen []string, err error) {
	var others []otlp.Backlog
	for _, b := range backlogs {
		if isOwn(b) || b.Destination == c.From {
			chosen = append(chosen, b.Destination)
		} else {
			others = append(others, b)
		}
	}
	switch {
	case c.From != "" && !slices.Contains(chosen, c.From):
		return nil, settings.Usagef("--from names none of the backlogs:%s", shipping.List(backlogs))
	case c.From != "" || !c.Adopt || len(others) == 0:
		return chosen, nil
	case len(others) > 1:
		return nil, settings.Usagef("there are several backlogs, so say which to adopt with --from ID:%s", shipping.List(others))
	}
	fmt.Printf("Adopting:%s\n", shipping.List(others))
	return append(chosen, others[0].Destination), nil
}
