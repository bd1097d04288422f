package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

const envPrefix = "OTEL_EXPORTER_OTLP_"

// An environment reads the OTEL_* variables.
type environment struct {
	// foreign hides them all, because they describe another collector.
	foreign bool
	warn    func(error)
	warned  map[string]bool
}

// variable names an option for this signal alone.
func (s signal) variable(option string) string {
	return envPrefix + strings.ToUpper(s.name) + "_" + option
}

// forEndpoint returns the environment for a signal whose endpoint is set in Config. The
// variables are hidden if they name another collector. If they give this signal no
// endpoint, the other signals' endpoints decide that.
func (env environment) forEndpoint(endpoint string, sig signal) environment {
	if endpoint == "" {
		return env
	}
	named := []string{cmp.Or(env.get(sig.variable("ENDPOINT")), env.get(envPrefix+"ENDPOINT"))}
	if named[0] == "" {
		named = []string{env.get(logSignal.variable("ENDPOINT")), env.get(traceSignal.variable("ENDPOINT")), env.get(metricSignal.variable("ENDPOINT"))}
	}
	env.foreign = slices.ContainsFunc(named, func(other string) bool { return other != "" && !sameCollector(other, endpoint) })
	return env
}

// sameCollector compares the scheme, host and port of two endpoints. One for
// gRPC may have no scheme, and then means TLS unless a variable says otherwise.
func sameCollector(a, b string) bool {
	address := func(endpoint string) string {
		scheme, rest, found := strings.Cut(strings.TrimSpace(endpoint), "://")
		if !found {
			scheme, rest = "https", scheme
			if strings.EqualFold(os.Getenv(envPrefix+"INSECURE"), "true") {
				scheme = "http"
			}
		}
		host, _, _ := strings.Cut(rest, "/")
		return strings.ToLower(scheme) + "://" + host[strings.LastIndex(host, "@")+1:]
	}
	return address(a) == address(b)
}

func (env environment) get(name string) string {
	if env.foreign {
		return ""
	}
	return strings.TrimSpace(os.Getenv(name))
}

func (env environment) says(name, word string) bool { return strings.EqualFold(env.get(name), word) }

func (env environment) warnOnce(variable string, warning error) {
	if !env.warned[variable] {
		env.warned[variable] = true
		env.warn(warning)
	}
}

// ignore never quotes the variable's value, which may be a credential.
func (env environment) ignore(variable string, why error) {
	env.warnOnce(variable, fmt.Errorf("%s is ignored: %w", variable, why))
}

// read calls use with a signal's own variable or, if that is unset or invalid, the
// common one.
func (env environment) read(sig signal, option string, use func(value, variable string) error) {
	for _, name := range []string{sig.variable(option), envPrefix + option} {
		if value := env.get(name); value != "" {
			err := use(value, name)
			if err == nil {
				return
			}
			env.ignore(name, err)
		}
	}
}

// choose reads an option that is one of a few words, of which the first is the default.
func (env environment) choose(sig signal, option string, words ...string) (chosen, byVariable string) {
	chosen = words[0]
	env.read(sig, option, func(value, variable string) error {
		err := among(words...)(value)
		if err == nil {
			chosen, byVariable = strings.ToLower(value), variable
		}
		return err
	})
	return chosen, byVariable
}

// check calls use with a variable's value in lower case, if it is set, and warns of an
// error.
func (env environment) check(variable string, use func(value string) error) {
	if value := env.get(variable); value != "" {
		if err := use(strings.ToLower(value)); err != nil {
			env.ignore(variable, err)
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
