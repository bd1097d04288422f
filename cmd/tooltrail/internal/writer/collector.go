package writer

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// CollectorFlags say where OTLP goes.
type CollectorFlags struct {
	OTLPEndpoint   string        `name:"otlp-endpoint" placeholder:"URL" help:"The collector's base URL. The standard OTEL_* variables work too."`
	OTLPProtocol   string        `name:"otlp-protocol" placeholder:"PROTOCOL" help:"http/protobuf (the default) or grpc."`
	OTLPHeader     []string      `name:"otlp-header" sep:"none" placeholder:"'K: V'" help:"A header for the collector. V may hold {env:NAME} or {file:PATH}."`
	OTLPSignals    []string      `name:"otlp-signals" placeholder:"SIGNAL" help:"Which of logs, traces and metrics to send (default: all)."`
	OTLPProxy      string        `name:"otlp-proxy" placeholder:"URL" help:"The proxy through which an https collector is reached (default: HTTPS_PROXY)."`
	OTLPCAFile     settings.Path `name:"otlp-ca-file" placeholder:"FILE" help:"The authorities to trust for the collector, in PEM (default: the system's)."`
	OTLPClientCert settings.Path `name:"otlp-client-cert" placeholder:"FILE" help:"A client certificate for the collector, in PEM."`
	OTLPClientKey  settings.Path `name:"otlp-client-key" placeholder:"FILE" help:"That certificate's key."`

	ResourceAttribute []string `sep:"none" placeholder:"NAME=VALUE" help:"Say something of this machine in all that it sends, as in team=payments."`
}

// resource returns the attributes of --resource-attribute.
func (f *CollectorFlags) resource() (attrs []attribute.KeyValue, err error) {
	for _, text := range f.ResourceAttribute {
		name, value, _ := strings.Cut(text, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name == "" || value == "" {
			return nil, settings.Usagef("--resource-attribute %q has no name or no value: write it as team=payments", text)
		}
		attrs = append(attrs, attribute.String(name, value))
	}
	return attrs, nil
}

// Collector completes config and returns its exporter, which is nil if no collector is set.
func (f *CollectorFlags) Collector(config otlp.Config) (*otlp.Exporter, error) {
	if config.Level == telemetry.Off {
		return nil, nil
	}
	readHeaders := func() (http.Header, error) { return settings.ParseHeaders("--otlp-header", f.OTLPHeader) }
	header, err := readHeaders()
	if sources := settings.HeaderSources(f.OTLPHeader); sources != nil {
		config.Rotation = otlp.Rotation{Sources: sources, Read: readHeaders} // a missing file holds up delivery, and no call
	} else if err != nil {
		return nil, settings.UsageError{Err: err}
	}
	config.Endpoint, config.Protocol, config.Header = f.OTLPEndpoint, f.OTLPProtocol, header
	config.CAFile, config.ClientCert, config.ClientKey = string(f.OTLPCAFile), string(f.OTLPClientCert), string(f.OTLPClientKey)
	config.Proxy, config.Signals, config.Version = f.OTLPProxy, f.OTLPSignals, Version()
	exporter, err := otlp.New(config)
	if err != nil {
		return nil, settings.UsageError{Err: err}
	}
	return exporter, nil
}

// operatorsCollector returns the exporter of a command that acts on the server in
// dir. Its records go where the server's do, unless --otlp-endpoint says otherwise.
func (f *CollectorFlags) operatorsCollector(dir string, config otlp.Config) (*otlp.Exporter, error) {
	if f.OTLPEndpoint == "" && config.Level != telemetry.Off {
		if servers, err := otlp.ForOperator(dir); servers != nil || err != nil {
			return servers, err
		}
	}
	own, err := f.Collector(config)
	if ids, _ := trail.Destinations(dir); own == nil && err == nil && len(ids) > 0 {
		fmt.Fprintf(os.Stderr, "This is recorded in %s and goes to no collector, since no server there has named one.\n", dir)
	}
	return own, err
}
