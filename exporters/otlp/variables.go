package otlp

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The SDK reads some variables itself. Of a wrong value it says nothing, or
// nothing that names the variable, so they are checked here.

func (s *settings) checkSDKVariables() {
	s.check("OTEL_SDK_DISABLED", among("true", "false"))
	s.check("OTEL_METRICS_EXEMPLAR_FILTER", among("trace_based", "always_on", "always_off"))
	s.check(envPrefix+"METRICS_TEMPORALITY_PREFERENCE", among("cumulative", "delta", "lowmemory"))
	s.check(envPrefix+"METRICS_DEFAULT_HISTOGRAM_AGGREGATION", among("explicit_bucket_histogram", "base2_exponential_bucket_histogram"))
	for _, name := range []string{"OTEL_METRIC_EXPORT_INTERVAL", "OTEL_METRIC_EXPORT_TIMEOUT"} {
		s.check(name, func(value string) error {
			_, err := parseMilliseconds(value)
			return err
		})
	}
	s.check("OTEL_CONFIG_FILE", func(string) error { return errors.New("use the other OTEL_* variables") })
	s.check("OTEL_PROPAGATORS", func(value string) error {
		if !strings.Contains(value, "tracecontext") {
			return errors.New("MCP carries W3C trace context only")
		}
		return nil
	})
}

// checkResource names the first entry that the SDK drops, or takes undecoded.
func (s *settings) checkResource() {
	const variable = "OTEL_RESOURCE_ATTRIBUTES"
	for i, entry := range strings.Split(getenv(variable), ",") {
		name, value, paired := strings.Cut(entry, "=")
		if strings.TrimSpace(entry) != "" && (!paired || strings.TrimSpace(name) == "") {
			s.Warn(fmt.Errorf("entry %d of %s is ignored: write each as name=value, and a comma in a value as %%2C", i+1, variable))
			return
		}
		if _, err := url.PathUnescape(value); err != nil {
			s.Warn(fmt.Errorf("entry %d of %s is not decoded: write a percent sign as %%25", i+1, variable))
			return
		}
	}
}

// check gives use a variable's value in lower case, if it has one.
func (s *settings) check(variable string, use func(value string) error) {
	if value := getenv(variable); value != "" {
		if err := use(strings.ToLower(value)); err != nil {
			s.ignore(variable, err)
		}
	}
}

func among(words ...string) func(value string) error {
	return func(value string) error {
		if !slices.Contains(words, strings.ToLower(value)) {
			return errors.New("use " + strings.Join(words, " or "))
		}
		return nil
	}
}

// sampler decides which calls get a span. By default all do, whatever their parent.
func (s *settings) sampler() sdktrace.Sampler {
	chosen := sdktrace.AlwaysSample()
	s.check("OTEL_TRACES_SAMPLER", func(value string) error {
		name, parentBased := strings.CutPrefix(value, "parentbased_")
		switch name {
		case "always_on":
			chosen = sdktrace.AlwaysSample()
		case "always_off":
			chosen = sdktrace.NeverSample()
		case "traceidratio":
			chosen = sdktrace.TraceIDRatioBased(s.samplingRatio())
		default:
			return errors.New("use always_on, always_off or traceidratio, with or without parentbased_")
		}
		if parentBased {
			chosen = sdktrace.ParentBased(chosen)
		}
		return nil
	})
	return chosen
}

func (s *settings) samplingRatio() float64 {
	ratio := 1.0
	s.check("OTEL_TRACES_SAMPLER_ARG", func(value string) error {
		if given, err := strconv.ParseFloat(value, 64); err == nil && given >= 0 && given <= 1 {
			ratio = given
			return nil
		}
		return errors.New("use a number from 0 to 1")
	})
	return ratio
}
