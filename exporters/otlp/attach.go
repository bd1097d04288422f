package otlp

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Attach returns a Recorder whose records go through pipeline and on to the
// collector, with their spans and metrics. It takes the place of the pipeline's
// Identify and Connect: identity is more attributes for the writer record,
// already masked. Providers in config get all three signals as well, at
// config.Level. Close the Exporter before the pipeline.
//
// On a nil Exporter it is [exporters.Pipeline.NewRecorder].
func (e *Exporter) Attach(pipeline *exporters.Pipeline, config telemetry.Config, identity ...attribute.KeyValue) (recorder *telemetry.Recorder, err error) {
	if e == nil {
		return pipeline.NewRecorder(config, identity...)
	}
	if config.Masker, err = pipeline.Masker(config); err != nil {
		return nil, err
	}
	e.teachSecrets(config.Masker)
	server := config.Masker.Text(config.Server, nil)
	instance := pipeline.Writer()
	if e.onePerTrail && pipeline.Trail() != nil {
		instance, _ = pipeline.Trail().Head()
	}
	described := pipeline.DescribeProcess(server, instance, config.Masker)
	e.resource = cmp.Or(e.resource, string(exporters.ResourceJSON(described)))
	from, destination, err := e.openSource(pipeline.Trail())
	if err != nil {
		return nil, err
	}
	identity = append(slices.Clip(identity), telemetry.KeyResource.String(e.resource))
	if destination != "" {
		identity = append(identity, telemetry.KeyOTLPDestination.String(destination))
	}
	pipeline.Identify(server, append(identity, telemetry.KeyOTLPLevel.String(e.level.String()))...)
	if e.spans != nil {
		config.Sampler = e.sampler
	}
	config = pipeline.Connect(config)
	config.Journal = leveled{pipeline, max(pipeline.Level(), e.level)}
	recorder, err = telemetry.NewRecorder(config)
	if err == nil && e.metrics != nil {
		err = e.measure(pipeline, recorder, described, server)
	}
	if err != nil {
		return nil, err
	}
	e.pipeline, e.reporter.recorder = pipeline, recorder
	if from == nil {
		return recorder, nil
	}
	if t, ok := from.(*tail); ok && !e.onDemand {
		t.lookAtOtherBacklogs(pipeline.Trail().Key())
	}
	e.start(func() source { return from })
	pipeline.CopyTo(e.take)
	return recorder, nil
}

// leveled raises a pipeline's level to the collector's. Without a file, the
// collector may get more of each record than stderr does.
type leveled struct {
	*exporters.Pipeline
	level telemetry.Level
}

func (l leveled) Level() telemetry.Level { return l.level }

// teachSecrets has the collector's credentials masked wherever they turn up.
func (e *Exporter) teachSecrets(masker *redact.Masker) {
	for _, c := range e.clients() {
		teachHeader(masker, c.Header)
		if password, ok := c.URL.User.Password(); ok {
			masker.Learn(password)
		}
	}
}

func teachHeader(masker *redact.Masker, header http.Header) {
	for name := range header {
		masker.LearnNamed(name, header.Get(name))
	}
}

// openSource returns no source if this process delivers no records, and no
// destination if no other process is to deliver them. The file may be nil.
func (e *Exporter) openSource(file *trail.Trail) (_ source, destination string, err error) {
	switch {
	case file != nil && e.serverDestination != "":
		_, head := file.Head()
		servers := ledger.Ledger{Dir: file.Dir, ID: e.serverDestination}
		return nil, servers.ID, servers.Mark(trail.Marker{Writer: file.Writer, After: head}, e.address)
	case len(e.lanes()) == 0:
		return nil, "", nil
	case file == nil:
		return e.newQueue([]byte(e.resource)), "", nil
	case e.level > file.Level:
		return nil, "", fmt.Errorf("OTLP is delivered from the file, so it cannot have level %s while the file has %s", e.level, file.Level)
	}
	t, err := e.newTail(file)
	return t, t.ledger.ID, err
}
