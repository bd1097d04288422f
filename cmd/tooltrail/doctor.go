package main

import (
	"os"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/doctor"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/install"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

type doctorCommand struct {
	Target targetFlags `embed:"" group:"server settings"`
	servingFlags
}

func (*doctorCommand) Help() string {
	return `It takes the same settings as wrap, changes nothing, and exits with 1 if it finds a problem.

Examples:

	tooltrail doctor
	tooltrail doctor --otlp-endpoint http://localhost:4318`
}

func (c *doctorCommand) Run(g *globals) error {
	masker, maskErr := writer.NewMasker(g, nil)
	if maskErr != nil {
		masker, _ = redact.ForProcess(redact.Config{}) // only a pattern can make it fail
	}
	out := terminal.NewPrinter(os.Stdout)
	out.Linef("%s", describeVersion())
	checkup := doctor.New(out, masker, settings.UserName())
	dir, dirErr := g.TrailDir()

	checkup.Heading("Settings")
	checkup.Settings(g.Parsed, &g.Settings, map[string]string{"dir": dir, "config": g.Settings.File.Path, "stderr": c.Record.StderrLevel().String()})
	checkup.Check(maskErr)
	c.trySettings(g, checkup)

	checkup.Heading("Trail")
	switch {
	case dirErr != nil:
		checkup.Check(dirErr)
	case c.Record.File == telemetry.Off:
		checkup.Note("the file is off, so records go to stderr alone")
	default:
		checkup.Trail(dir, writer.SystemLogOf(dir))
	}

	checkup.Heading("Clients")
	binary, err := install.OwnPath()
	checkup.Check(err)
	checkup.Clients(binary)

	checkup.Heading("Hooks")
	checkup.Hooks(hookTrail(g), c.Record.File == telemetry.Off && g.Settings.File.Origin("file") != "")
	checkup.Check(catchUp(g))
	checkup.Unrecorded(dir)

	checkup.Heading("Collector")
	collector := c.tryCollector(checkup)
	// A collector that is given by a flag is only being tried out, so hooks need not know of it.
	if collector != nil && (c.Record.OTLPEndpoint == "" || g.Settings.Origin("otlp-endpoint") != "") {
		checkup.Check(hooksLackCollector(g, dir))
	}
	checkup.Backlogs(dir, collector)

	problems, err := checkup.Finish()
	if err == nil && problems > 0 {
		return exitStatus(1)
	}
	return err
}

// trySettings uses the settings as wrap would, and reports each failure.
func (c *doctorCommand) trySettings(g *globals, checkup *doctor.Checkup) {
	_, err := c.Record.PipelineConfig(g)
	checkup.Check(err)
	rules, err := c.Relay.loadPolicy()
	checkup.Check(err)
	for _, warning := range rules.Warnings() {
		checkup.Note("%s", warning)
	}
	_, err = g.Settings.File.ExpandedTokens()
	checkup.Check(err)
	if c.Target.URL != "" {
		_, err = c.Target.choose(g, nil)
		checkup.Check(err)
	}
}

// tryCollector checks the collector and returns its exporter, if one is set.
func (c *doctorCommand) tryCollector(checkup *doctor.Checkup) *otlp.Exporter {
	collector, err := c.Record.Collector(otlp.Config{Level: c.Record.OTLP, OnDemand: true, Warn: checkup.Variable})
	if err != nil {
		checkup.Check(err)
		return nil
	}
	checkup.Collector(collector)
	return collector
}
