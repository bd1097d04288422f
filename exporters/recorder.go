package exporters

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// maxResourceValue is within what Loki takes as a label's value.
const maxResourceValue = 1024

// NewRecorder returns a Recorder whose records go through the pipeline and to no
// collector. Identity is more attributes for the writer record, already masked.
func (p *Pipeline) NewRecorder(config telemetry.Config, identity ...attribute.KeyValue) (_ *telemetry.Recorder, err error) {
	if config.Masker, err = p.Masker(config); err != nil {
		return nil, err
	}
	server := config.Masker.Text(config.Server, nil)
	described := ResourceJSON(p.DescribeProcess(server, p.writer, config.Masker))
	p.Identify(server, append(slices.Clip(identity), telemetry.KeyResource.String(string(described)), telemetry.KeyOTLPLevel.String(telemetry.Off.String()))...)
	return telemetry.NewRecorder(p.Connect(config))
}

// Masker returns config's masker, or else one with the trail's key.
func (p *Pipeline) Masker(config telemetry.Config) (*redact.Masker, error) {
	switch {
	case config.Masker != nil:
		return config.Masker, nil
	case p.trail != nil:
		return redact.ForProcess(redact.Config{Key: p.trail.Key()})
	}
	return redact.ForProcess(redact.Config{})
}

// DescribeProcess returns this process's resource, masked.
func (p *Pipeline) DescribeProcess(server, instance string, masker *redact.Masker) *resource.Resource {
	host, _ := os.Hostname()
	// A malformed variable yields what could be read of it. otlp.New warns about
	// it.
	described, _ := resource.New(context.Background(), resource.WithAttributes(
		attribute.String("service.name", cmp.Or(server, "tooltrail")),
		attribute.String("service.instance.id", instance), // keeps two processes' metrics in separate series
		attribute.String("host.name", host),
	), resource.WithFromEnv(), resource.WithAttributes(p.resource...))
	attrs := described.Attributes()
	for i, kv := range attrs {
		attrs[i] = kv.Key.String(telemetry.Cut(masker.Named(string(kv.Key), kv.Value.AsString(), nil), maxResourceValue))
	}
	return resource.NewSchemaless(attrs...)
}

// ResourceJSON is a resource as the writer record holds it.
func ResourceJSON(described *resource.Resource) []byte {
	attrs := map[string]string{}
	for _, kv := range described.Attributes() {
		attrs[string(kv.Key)] = kv.Value.String()
	}
	text, _ := json.Marshal(attrs, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // cannot fail
	return text
}
