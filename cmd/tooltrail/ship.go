package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

type shipCommand struct {
	Collector collectorFlags `embed:"" group:"record settings"`
	Adopt     bool           `help:"Also send this collector a backlog that was meant for another address or credential."`
	From      string         `placeholder:"ID" help:"With --adopt, which backlog, if there are several."`
}

func (*shipCommand) Help() string {
	return `Give it the same endpoint and headers as the wrappers had. It exits with 1 if anything remains or is lost.

Examples:

	tooltrail ship
	tooltrail ship --otlp-endpoint https://otel.example --otlp-header 'Authorization: Bearer {env:OTEL_TOKEN}'
	tooltrail ship --adopt --otlp-endpoint https://new.example`
}

func (c *shipCommand) Run(g *globals) error {
	if c.From != "" && !c.Adopt {
		return usagef("--from chooses a backlog for --adopt: give both")
	}
	dir, err := g.dir()
	if err != nil {
		return err
	}
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("there is no trail to ship, so check --dir: %w", err)
	}
	backlogs, err := otlp.Backlogs(dir)
	if err != nil {
		return err
	}
	cutOff := layout.CutOff(dir) // before a writer goes on from there
	var shipErr error
	if pending := slices.DeleteFunc(backlogs, isSettled); len(pending) > 0 {
		shipErr = c.ship(g, dir, pending)
	} else {
		shipErr = reportNoBacklog(dir, g.Dir != "")
	}
	if errors.As(shipErr, new(usageError)) {
		return shipErr
	}
	clean, err := reportRemains(dir, shipErr == nil)
	if cutOff {
		err = errors.Join(err, errors.New("the end of the trail seems to have been cut off, so records may be gone that no collector has: run tooltrail verify"))
	}
	if err := errors.Join(shipErr, err); err != nil || clean {
		return err
	}
	return exitStatus(1)
}

// reportNoBacklog keeps a folder that never had a backlog from passing for one
// whose records have all arrived. Only the default folder may be without a trail.
func reportNoBacklog(dir string, named bool) error {
	from, err := query.Open(dir)
	if err != nil {
		return err
	}
	defer from.Close()
	if named && !from.Exists() {
		return fmt.Errorf("there is no trail in %s: name its folder with --dir", dir)
	}
	destinations, err := trail.Destinations(dir)
	if err != nil {
		return err
	}
	fmt.Println("Nothing is waiting for a collector.")
	if len(destinations) == 0 {
		fmt.Println("This trail knows of none, and a record goes only to the collector that was set when it was written.")
	}
	return nil
}

// isSettled reports whether a backlog has nothing left to send, not even a trail.gap.
func isSettled(b otlp.Backlog) bool { return !b.Waiting() && b.Unrecorded == 0 }

// reportRemains prints what has not arrived, and reports whether all is well.
func reportRemains(dir string, shipped bool) (clean bool, err error) {
	backlogs, err := otlp.Backlogs(dir)
	clean = true
	var unsettled []otlp.Backlog
	for _, b := range backlogs {
		if b.NewlyLost() > 0 {
			clean = false
			fmt.Printf("%s.\n", present.Loss(b.NewlyLost(), b))
		} else if b.Lost > 0 {
			fmt.Printf("Earlier, %s.\n", present.Loss(b.Lost, b))
		}
		if b.Lost-b.Unrecorded > b.Acknowledged {
			fmt.Println("The trail.gap records say why.")
		}
		if b.HeldUp() || b.Unrecorded > 0 {
			unsettled = append(unsettled, b)
		}
		err = errors.Join(err, b.Acknowledge(context.Background(), dir))
	}
	if len(unsettled) > 0 {
		fmt.Printf("Still waiting:%s\n", listBacklogs(unsettled))
	}
	if len(unsettled) > 0 && shipped {
		fmt.Println("That is for another endpoint or other headers. Ship with those, or redirect it here with --adopt.")
	}
	return clean && len(unsettled) == 0, err
}

func (c *shipCommand) ship(g *globals, dir string, backlogs []otlp.Backlog) error {
	flags := asideFlags(c.Collector) // it writes only to record a loss
	recording, err := flags.open(g, source{name: "tooltrail", shipsOnly: true})
	if err != nil {
		return err
	}
	defer recording.close()
	handleJobControl(recording)
	collector := recording.collector
	if collector == nil {
		return usagef("no collector is set: give --otlp-endpoint or OTEL_EXPORTER_OTLP_ENDPOINT. Waiting:%s", listBacklogs(backlogs))
	}
	destinations, err := c.choose(backlogs, func(b otlp.Backlog) bool { return collector.Owns(dir, b.Destination) })
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	done := showProgress(collector)
	// Its own comes last, since the records of any losses go there.
	for _, destination := range append(destinations, collector.Destination(recording.pipeline.Trail().Key())) {
		if err == nil {
			err = collector.Ship(ctx, destination)
		}
	}
	done()
	fmt.Println(describeProgress(collector))
	return err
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
		return nil, usagef("--from names none of the backlogs:%s", listBacklogs(backlogs))
	case c.From != "" || !c.Adopt || len(others) == 0:
		return chosen, nil
	case len(others) > 1:
		return nil, usagef("there are several backlogs, so say which to adopt with --from ID:%s", listBacklogs(others))
	}
	fmt.Printf("Adopting:%s\n", listBacklogs(others))
	return append(chosen, others[0].Destination), nil
}

// showProgress reports on stderr until the function that it returns is called.
func showProgress(collector *otlp.Exporter) (done func()) {
	interval, format, erase := 5*time.Second, "%s\n", ""
	if term.IsTerminal(int(os.Stderr.Fd())) {
		interval, format, erase = 100*time.Millisecond, "\r%s\x1b[K", "\r\x1b[K"
	}
	stop := make(chan struct{})
	go func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				fmt.Fprintf(os.Stderr, format, describeProgress(collector))
			case <-stop:
				return
			}
		}
	}()
	return func() {
		stop <- struct{}{}
		fmt.Fprint(os.Stderr, erase)
	}
}

func describeProgress(collector *otlp.Exporter) string {
	progress := collector.Progress()
	return fmt.Sprintf("Sent %s records and %s spans to %s.", humanize.Comma(progress.Records), humanize.Comma(progress.Spans), collector.Address())
}

func listBacklogs(backlogs []otlp.Backlog) string {
	var list strings.Builder
	for _, b := range backlogs {
		fmt.Fprintf(&list, "\n  %s  %s", b.Destination, present.Backlog(b))
	}
	return list.String()
}
