package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
	"github.com/tooltrail/tooltrail/telemetry"
)

// The protocols, spelled as in OTEL_EXPORTER_OTLP_PROTOCOL.
const (
	ProtocolHTTP = "http/protobuf"
	ProtocolGRPC = "grpc"
)

const (
	defaultTimeout = 10 * time.Second
	// longTimeout replaces "no timeout", since other processes wait for a request
	// to end.
	longTimeout = time.Hour
)

// Config says where an Exporter delivers. What it leaves zero comes from the
// standard OTEL_* variables, as do compression, timeouts and sampling, unless
// they name another collector than Endpoint does.
type Config struct {
	// Endpoint is a base URL, like OTEL_EXPORTER_OTLP_ENDPOINT.
	Endpoint string
	// Protocol is ProtocolHTTP, the default, or ProtocolGRPC.
	Protocol string
	// Signals are those to send, of "logs", "traces" and "metrics". The default is all.
	Signals []string
	// Header goes with every request.
	Header http.Header
	// Rotation, if set, lets the values in Header change.
	Rotation Rotation
	// Proxy is the URL of a proxy for an https endpoint. The default is from HTTPS_PROXY and NO_PROXY.
	Proxy string
	// CAFile holds the authorities to trust, in PEM form.
	CAFile string
	// ClientCert and ClientKey are PEM files, which are read again for each connection.
	ClientCert, ClientKey string
	// Version is tooltrail's, for the User-Agent header.
	Version string
	// Level is how much of each record is sent. The default is Metadata.
	Level telemetry.Level
	// OnDemand is for a process that need not deliver. It has no metrics, reads no
	// certificate and delivers nothing until asked, and returns outages in place of recording them.
	OnDemand bool
	// OnePerTrail is for a process that others of its kind take over from. They
	// share the trail's id as their service.instance.id, and so their metrics' series.
	// They have metrics even OnDemand, but none of calls, which they count from the trail.
	OnePerTrail bool
	// Counted is for a process whose calls a OnePerTrail process counts. It sends
	// no metrics.
	Counted bool
	// Warn is told of variables that are ignored and, until Attach, of outages
	// and losses. The default is OpenTelemetry's error handler.
	Warn func(error)
}

// A Rotation is for headers whose credentials are replaced from time to time.
type Rotation struct {
	// Sources says where each header comes from, such as a file. It stands for
	// the values in the id of the destination, so a backlog follows a new credential.
	Sources http.Header
	// Read returns the headers as they are now. If it fails, the earlier ones stay.
	// If Config.Header is nil, delivery waits until it has succeeded.
	Read func() (http.Header, error)
}

// A Remark is a warning about something that may well be intended.
type Remark string

func (r Remark) Error() string { return string(r) }

// A signal is one of OTLP's three kinds of data.
type signal struct {
	name    string // in variables and in the HTTP path
	service string // in the gRPC path
}

var (
	logSignal    = signal{"logs", "logs.v1.LogsService"}
	traceSignal  = signal{"traces", "trace.v1.TraceService"}
	metricSignal = signal{"metrics", "metrics.v1.MetricsService"}
)

func (c *Config) validate() error {
	if c.Protocol != "" && c.Protocol != ProtocolHTTP && c.Protocol != ProtocolGRPC {
		return fmt.Errorf("%q is not an OTLP protocol: use %s or %s", c.Protocol, ProtocolHTTP, ProtocolGRPC)
	}
	for _, name := range c.Signals {
		if name != logSignal.name && name != traceSignal.name && name != metricSignal.name {
			return fmt.Errorf("%q is not an OTLP signal: use logs, traces or metrics", name)
		}
	}
	if (c.ClientCert == "") != (c.ClientKey == "") {
		return errors.New("a client certificate for the collector needs both --otlp-client-cert and --otlp-client-key")
	}
	return nil
}

// client returns a signal's client, or nil if the signal goes nowhere.
func (c *Config) client(env environment, sig signal) (*transport.Client, error) {
	if c.Endpoint+env.get(envPrefix+"ENDPOINT")+env.get(sig.variable("ENDPOINT")) == "" {
		return nil, nil
	}
	if err := c.validate(); err != nil || !c.sends(env, sig) {
		return nil, err
	}
	client := &transport.Client{
		Signal: sig.name, Header: http.Header{}, Timeout: defaultTimeout, GRPC: c.Protocol == ProtocolGRPC,
		UserAgent: strings.TrimSuffix("tooltrail-OTLP-Exporter-Go/"+c.Version, "/"),
	}
	if c.Protocol == "" {
		var protocol string
		protocol, client.ProtocolVariable = env.choose(sig, "PROTOCOL", ProtocolHTTP, ProtocolGRPC)
		client.GRPC = protocol == ProtocolGRPC
	}
	if err := c.setEndpoint(env, sig, client); err != nil || client.URL == nil {
		return nil, err
	}
	if c.Proxy != "" {
		client.Proxy, _ = url.Parse(c.Proxy) // one that does not parse is nil
		if client.Proxy == nil || client.Proxy.Host == "" {
			return nil, errors.New("--otlp-proxy is not a URL: write it as http://proxy.example:3128")
		}
	}
	env.read(sig, "HEADERS", func(value, _ string) error { return setEncodedHeaders(client, value) })
	for name, values := range c.Header {
		client.Header[http.CanonicalHeaderKey(name)] = values
	}
	compression, _ := env.choose(sig, "COMPRESSION", "none", "gzip")
	client.Gzip = compression == "gzip"
	env.read(sig, "TIMEOUT", func(value, _ string) error {
		if value == "0" {
			client.Timeout = longTimeout
			return nil
		}
		timeout, err := parseMilliseconds(value)
		client.Timeout = cmp.Or(timeout, client.Timeout)
		return err
	})
	return client, c.setTLS(env, sig, client)
}

// sends reports whether a signal is switched on. Variables that switch it off are
// often meant for the wrapped server, so an explicit Endpoint overrules
// OTEL_SDK_DISABLED, and OTEL_*_EXPORTER=none is obeyed with a remark.
func (c *Config) sends(env environment, sig signal) bool {
	const disabled = "OTEL_SDK_DISABLED"
	if env.says(disabled, "true") {
		if c.Endpoint == "" {
			return false
		}
		env.warnOnce(disabled, Remark(disabled+" is ignored, since --otlp-endpoint is set: to send nothing, use --otlp off"))
	}
	if len(c.Signals) > 0 {
		return slices.Contains(c.Signals, sig.name)
	}
	name := "OTEL_" + strings.ToUpper(sig.name) + "_EXPORTER"
	env.check(name, among("otlp", "none"))
	if !env.says(name, "none") {
		return true
	}
	if c.Endpoint != "" && env.get(envPrefix+"ENDPOINT") == "" {
		env.warnOnce(name, Remark(fmt.Sprintf("no %s are sent, since %s is none: --otlp-signals overrules that", sig.name, name)))
	}
	return false
}

func (c *Config) setEndpoint(env environment, sig signal, client *transport.Client) error {
	if c.Endpoint != "" {
		if err := setURL(env, sig, client, strings.TrimSpace(c.Endpoint), true); err != nil {
			return fmt.Errorf("the OTLP endpoint is wrong: %w", err)
		}
		return nil
	}
	own := sig.variable("ENDPOINT")
	env.read(sig, "ENDPOINT", func(value, variable string) error {
		if variable != own && env.get(own) != "" {
			// The signal's own endpoint was invalid. The common one is no fallback,
			// since the signal and its headers were meant for another collector.
			return nil
		}
		return setURL(env, sig, client, value, variable != own)
	})
	return nil
}

func parseMilliseconds(value string) (time.Duration, error) {
	ms, err := strconv.ParseUint(value, 10, 31)
	if err != nil || ms == 0 {
		return 0, errors.New("use a number of milliseconds above zero")
	}
	return time.Duration(ms) * time.Millisecond, nil
}

func setURL(env environment, sig signal, client *transport.Client, text string, base bool) error {
	if client.GRPC && !strings.Contains(text, "://") {
		scheme := "https://"
		if insecure, _ := env.choose(sig, "INSECURE", "false", "true"); insecure == "true" {
			scheme = "http://"
		}
		text = scheme + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("use a URL that starts with http:// or https://, such as http://localhost:4318")
	}
	switch {
	case client.GRPC:
		u.Path, u.RawPath, u.RawQuery = "/opentelemetry.proto.collector."+sig.service+"/Export", "", ""
	case base:
		u.Path = cmp.Or(u.Path, "/")
		u = u.JoinPath("v1", sig.name)
	}
	client.URL = u
	return nil
}

// setEncodedHeaders reads the variable's form: name=value pairs, percent-encoded.
func setEncodedHeaders(client *transport.Client, list string) error {
	header := http.Header{}
	for pair := range strings.SplitSeq(list, ",") {
		decoded, err := url.PathUnescape(pair)
		if err != nil {
			return errors.New("write a percent sign as %25")
		}
		if strings.TrimSpace(decoded) == "" {
			continue
		}
		name, value, paired := strings.Cut(decoded, "=")
		name = strings.TrimSpace(name)
		if !paired || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return errors.New("write the headers as name=value,name=value")
		}
		header.Set(name, strings.TrimSpace(value))
	}
	client.Header = header
	return nil
}
