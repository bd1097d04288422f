// Package shipping tells the user of tooltrail ship what was sent, and what is still waiting or lost.
package shipping

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// ReportNoBacklog keeps a folder that never had a backlog from passing for one
// whose records have all arrived. Only the default folder may be without a trail.
func ReportNoBacklog(dir string, named bool) error {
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

// ReportRemains prints what has not arrived, and reports whether all is well.
func ReportRemains(dir string, shipped bool) (clean bool, err error) {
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
		fmt.Printf("Still waiting:%s\n", List(unsettled))
	}
	if len(unsettled) > 0 && shipped {
		fmt.Println("That is for another endpoint or other headers. Ship with those, or redirect it here with --adopt.")
	}
	return clean && len(unsettled) == 0, err
}

// ShowProgress reports on stderr until the function that it returns is called.
func ShowProgress(collector *otlp.Exporter) (done func()) {
	interval, format, erase := 5*time.Second, "%s\n", ""
	if term.IsTerminal(int(os.Stderr.Fd())) {
		interval, format, erase = 100*time.Millisecond, "\r%s\x1b[K", "\r\x1b[K"
	}
	stop := make(chan struct{})
	go func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				fmt.Fprintf(os.Stderr, format, Progress(collector))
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

// Progress says how much has been sent.
func Progress(collector *otlp.Exporter) string {
	progress := collector.Progress()
	return fmt.Sprintf("Sent %s records and %s spans to %s.", humanize.Comma(progress.Records), humanize.Comma(progress.Spans), collector.Address())
}

// List gives each backlog a line of its own, after a line break.
func List(backlogs []otlp.Backlog) string {
	var list strings.Builder
	for _, b := range backlogs {
		fmt.Fprintf(&list, "\n  %s  %s", b.Destination, present.Backlog(b))
	}
	return list.String()
}
