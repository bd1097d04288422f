package settings

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/internal/environ"
)

// ManagedPath is the administrator's config file. No variable moves it.
var ManagedPath = managedPath(runtime.GOOS)

func managedPath(system string) string {
	switch system {
	case "darwin":
		return "/Library/Application Support/tooltrail/config.yaml"
	case "windows":
		return `C:\Program Files\tooltrail\config.yaml` // any user could make a folder in ProgramData
	}
	return "/etc/tooltrail/config.yaml"
}

// deliverySettings can each keep records from a collector. Where an administrator
// names one, those that they leave out are fixed at their defaults.
var deliverySettings = []string{
	"otlp", "otlp-protocol", "otlp-header", "otlp-signals", "otlp-proxy", "otlp-ca-file", "otlp-client-cert", "otlp-client-key",
	"file", "dir", "on-audit-failure",
}

// loadWithManaged loads the user's file, and lays the administrator's over it.
func (f *File) loadWithManaged() error {
	managed := &File{known: f.known}
	var pathErr error
	managed.Path, pathErr = eitherExtension(ManagedPath)
	err := errors.Join(pathErr, f.load())
	if managed.Path != f.Path {
		err = errors.Join(err, managed.load())
	} else { // --config names the managed file itself, so it is loaded already
		managed.values, managed.Tokens, managed.Mask.ExemptNames = f.values, f.Tokens, f.Mask.ExemptNames
	}
	for key, setting := range managed.values {
		if setting.value != nil || key == "mask" || key == "tokens" {
			setting.managed = true
			f.values[key] = setting
		}
	}
	// If --config names the managed file, that is this process's own config, as in a pod, and
	// variables may still add to it.
	if collector := f.values["otlp-endpoint"]; collector.managed && managed.Path != f.Path {
		f.fixesDelivery = true
		for _, key := range deliverySettings {
			if !f.IsManaged(key) {
				f.values[key] = entry{path: collector.path, line: collector.line, managed: true}
			}
		}
	}
	if f.IsManaged("tokens") {
		f.Tokens = managed.Tokens
	}
	if f.IsManaged("mask") { // the user may still mask more, but not less
		f.Mask = Mask{slices.Concat(managed.Mask.Names, f.Mask.Names), slices.Concat(managed.Mask.Patterns, f.Mask.Patterns), managed.Mask.ExemptNames, slices.Concat(managed.Mask.Files, f.Mask.Files)}
	}
	return err
}

// IsManaged reports whether the administrator has set a key.
func (f *File) IsManaged(key string) bool { return f.values[key].managed }

// FixesDelivery reports whether an administrator has named a collector for all on this machine.
func (f *File) FixesDelivery() bool { return f.fixesDelivery }

// hideOverruledVariables keeps OpenTelemetry's own variables from redirecting
// or switching off what the administrator has set.
func (f *File) hideOverruledVariables() {
	if f.fixesDelivery {
		environ.Hide(func(name string) bool {
			name = strings.ToUpper(name)
			return strings.HasPrefix(name, "OTEL_") && name != "OTEL_SERVICE_NAME" && name != "OTEL_RESOURCE_ATTRIBUTES"
		})
	}
	overruled := map[string][]string{
		"otlp-endpoint": {"_ENDPOINT", "_EXPORTER", "_SDK_DISABLED", "_SAMPLER", "_SAMPLER_ARG"},
		"otlp":          {"_EXPORTER", "_SDK_DISABLED"},
		"otlp-protocol": {"_PROTOCOL"},
		"otlp-header":   {"_HEADERS"},
	}
	for key, endings := range overruled {
		if !f.IsManaged(key) {
			continue
		}
		environ.Hide(func(name string) bool {
			name = strings.ToUpper(name)
			return strings.HasPrefix(name, "OTEL_") && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
		})
	}
}

// OverruleFlags gives the managed settings their values in place of those on
// the command line, for which kong asks no resolver. Call it after parsing.
func (r *Resolver) OverruleFlags(ctx *kong.Context) error {
	for _, flag := range ctx.Flags() {
		if !IsSetting(flag) || !r.File.IsManaged(flag.Name) || r.Origin(flag.Name) != "" {
			continue
		}
		if r.File.values[flag.Name].value == nil {
			if err := flag.Reset(); err != nil {
				return err
			}
		} else if value := r.resolve(flag); value != nil {
			flag.Target.Set(reflect.Zero(flag.Target.Type()))
			if err := flag.Parse(kong.Scan().PushTyped(value, kong.FlagValueToken), flag.Target); err != nil {
				return err
			}
		}
	}
	return nil
}
