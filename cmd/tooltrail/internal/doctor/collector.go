package doctor

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/exporters/otlp"
)

// probeTimeout is how long the collector has to answer.
const probeTimeout = 5 * time.Second

// Variable reports a warning about one of the OTEL_* variables.
func (c *Checkup) Variable(warning error) {
	if errors.As(warning, new(otlp.Remark)) {
		c.Note("%v", warning)
	} else {
		c.Check(warning)
	}
}

// Collector checks that the collector, if there is one, takes each signal.
func (c *Checkup) Collector(collector *otlp.Exporter) {
	if collector == nil {
		c.OK("none is in use, so records stay on this machine")
		return
	}
	if names := settings.SetVariables(settings.IsNetworkVariable); names != nil {
		c.Note("this check uses %s, which hooks and installed servers ignore: check again with --ignore-env, and set otlp-proxy or otlp-ca-file if that fails", english.WordSeries(names, "and"))
	}
	_ = c.out.Flush() // show what there is before the wait; Finish reports a failure
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	answers, signals := collector.Probe(ctx), map[string][]string{}
	for _, signal := range slices.Sorted(maps.Keys(answers)) {
		reason := ""
		if answers[signal] != nil {
			reason = answers[signal].Error()
		}
		signals[reason] = append(signals[reason], signal)
	}
	remedy := "start the collector, or correct --otlp-endpoint, --otlp-protocol or --otlp-header"
	if len(signals[""]) > 0 {
		remedy = "have it take them, or leave them out of --otlp-signals"
	}
	for _, reason := range slices.Sorted(maps.Keys(signals)) {
		names := english.WordSeries(signals[reason], "and")
		if reason == "" {
			c.OK("%s takes %s", collector.Address(), names)
		} else {
			c.Problem("%s does not take %s: %s\n%s", collector.Address(), names, reason, remedy)
		}
	}
}

// Backlogs checks what the trail in dir has yet to deliver. collector may be nil.
func (c *Checkup) Backlogs(dir string, collector *otlp.Exporter) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return
	}
	backlogs, err := otlp.Backlogs(dir)
	if err != nil {
		c.Check(err)
		return
	}
	if len(backlogs) == 0 && collector != nil {
		c.OK("nothing is undelivered")
	}
	for _, b := range backlogs {
		remedy := "run tooltrail ship"
		if !collector.Owns(dir, b.Destination) {
			remedy += " with their endpoint and headers, which are not set here, or redirect them with tooltrail ship --adopt --from " + b.Destination
		}
		if b.HeldUp() {
			c.Problem("undelivered: %s\n%s", present.Backlog(b), remedy)
		} else if b.Waiting() {
			c.OK("on their way: %s", present.Backlog(b))
		}
		switch {
		case b.Unrecorded > 0:
			c.Problem("%s\nto record why and tell the collector, %s", present.Loss(b.NewlyLost(), b), remedy)
		case b.NewlyLost() > 0:
			c.Problem("%s\nthe trail.gap records say why; run tooltrail ship to acknowledge the loss", present.Loss(b.NewlyLost(), b))
		case b.Lost > 0:
			c.Note("earlier, %s", present.Loss(b.Lost, b))
		}
	}
}
