// Package writer opens the trail and the collector as the settings say, for each kind of process that records.
package writer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/otelwarn"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/environ"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/reload"
	"github.com/tooltrail/tooltrail/internal/secrets"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/judge"
	"github.com/tooltrail/tooltrail/tools/notify"
)

// minLogBytes keeps a segment larger than the few records that open it.
const minLogBytes = 1024

// A Recording is the open destinations, and the recorder that feeds them.
type Recording struct {
	*telemetry.Recorder
	Pipeline  *exporters.Pipeline
	Collector *otlp.Exporter   // nil without one
	Notifier  *notify.Notifier // nil without on-finding, and in a hook, whose helper has it
	warnings  *otelwarn.Warnings
	// Scope tells this server's records from those of others.
	Scope      query.Scope
	provenance *secrets.Provenance
}

// StderrLevel is --stderr, or its default.
func (f *Flags) StderrLevel() telemetry.Level {
	switch {
	case f.Stderr != nil:
		return *f.Stderr
	case f.File == telemetry.Off:
		return telemetry.Arguments
	}
	return telemetry.Metadata
}

// PipelineConfig checks the settings against each other.
func (f *Flags) PipelineConfig(g *settings.Globals) (config exporters.Config, err error) {
	config = exporters.Config{Stderr: os.Stderr, StderrLevel: f.StderrLevel()}
	if config.Resource, err = f.resource(); err != nil {
		return config, err
	}
	switch {
	case f.File == telemetry.Off && config.StderrLevel == telemetry.Off:
		return config, settings.Usagef("--file and --stderr are both off, so calls could not be recorded: turn one on")
	case f.File == telemetry.Off && f.OnFinding != "":
		return config, settings.Usagef("--on-finding reads the trail, and --file is off: turn that on")
	case f.File == telemetry.Off:
		return config, nil
	case f.OTLP > f.File:
		return config, settings.Usagef("--otlp %s is more than --file %s, from which it is sent: raise --file or lower --otlp", f.OTLP, f.File)
	case f.MaxAuditLogBytes < minLogBytes:
		return config, settings.Usagef("--max-audit-log-bytes is %d: give at least %d, or a unit as in 20MB", f.MaxAuditLogBytes, minLogBytes)
	}
	if err := f.MaxAuditArchiveBytes.check(f.MaxAuditLogBytes); err != nil {
		return config, err
	}
	config.File = trail.Config{
		Indexer: index.Indexer{},
		Level:   f.File, MaxLogBytes: int64(f.MaxAuditLogBytes), MaxArchiveBytes: int64(f.MaxAuditArchiveBytes.Size),
		MaxAge: time.Duration(f.MaxAuditAge), Sync: time.Duration(f.Sync),
	}
	if f.MaxAuditArchiveBytes.Size == 0 {
		config.File.MaxArchiveBytes = trail.NoArchives
	}
	config.File.Dir, err = g.TrailDir()
	return config, err
}

// Open opens the destinations.
func (f *Flags) Open(g *settings.Globals, role Role) (*Recording, error) {
	config, err := f.PipelineConfig(g)
	if err != nil {
		return nil, err
	}
	config.File.Writer, config.File.Leased = role.lease, role.lease != ""
	if dir := config.File.Dir; !config.File.Leased && dir != "" {
		if log := SystemLogOf(dir); log != nil {
			config.File.Keep = func(origin string, head record.Link) { log.Keep(dir, origin, head) }
		}
	}
	r := &Recording{warnings: otelwarn.Catch()}
	// In a fleet, series for each short process would have no bound.
	counted := g.Settings.File.FixesDelivery() && config.File.Dir != "" && !g.Listens()
	r.Collector, err = role.collector(&f.CollectorFlags, config.File.Dir, otlp.Config{Level: f.OTLP, Warn: r.warnings.Handle, Counted: counted})
	if err != nil {
		return nil, err
	}
	r.Pipeline, err = exporters.Open(config)
	if errors.Is(err, trail.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the trail in %s cannot be written: %w%s", config.File.Dir, err, role.remedy)
	}
	role.scope.Server = cmp.Or(f.Name, role.scope.Server)
	if err := r.start(g, role); err != nil {
		return nil, errors.Join(err, r.Pipeline.Close())
	}
	if f.OnFinding != "" && role.lease == "" {
		r.Notifier = notify.Start(r.Pipeline.Trail(), f.OnFinding, func(err error) { r.Diagnose("%v", err) })
		r.OnCommit(r.Notifier.Wake)
	}
	return r, nil
}

func (r *Recording) start(g *settings.Globals, role Role) error {
	var trailKey []byte
	var judge judge.Judge
	if trail := r.Pipeline.Trail(); trail != nil {
		trailKey, judge.Dir = trail.Key(), trail.Dir
	}
	masker, err := NewMasker(g, trailKey)
	if err != nil {
		return err
	}

	var self []attribute.KeyValue
	if role.lease == "" {
		self = append(self, telemetry.KeyPID.Int(os.Getpid()))
	}
	if role.Directory != "" {
		self = append(self, telemetry.KeyDirectory.String(masker.Text(role.Directory, nil)))
	}
	r.Scope = query.Scope{Server: masker.Text(role.scope.Server, nil), BuiltIn: role.scope.BuiltIn}
	if role.scope.BuiltIn {
		r.Scope.Workspace = masker.Fingerprint(role.scope.Workspace)
		self = append(self, telemetry.KeyBuiltIn.Bool(true), telemetry.KeyWorkspace.String(r.Scope.Workspace))
	}
	r.provenance = &secrets.Provenance{Files: g.Settings.File.Mask.Files, Local: role.scope.BuiltIn}
	config := telemetry.Config{Server: role.scope.Server, Masker: masker, Provenance: r.provenance, Judge: judge}
	if r.Collector == nil {
		r.Recorder, err = r.Pipeline.NewRecorder(config, self...)
	} else {
		r.Recorder, err = r.Collector.Attach(r.Pipeline, config, self...)
	}
	if err == nil {
		r.warnings.RecordWith(r.Recorder)
	}
	return err
}

// RememberSecrets is for a process that records one user's calls on their own machine. It reads
// the files of credentials that they name, and shares their secrets' fingerprints with the whole trail.
func (r *Recording) RememberSecrets() {
	store := &secrets.Store{Warn: func(err error) { r.Diagnose("a secret that is used bare later may not be masked: %v", err) }}
	if file := r.Pipeline.Trail(); file != nil {
		store.Dir = file.Dir
	}
	r.provenance.Local = true
	r.Remember(store)
}

// NewMasker returns the masker that the settings describe. Its key is trailKey,
// unless --fingerprint-key-file gives one.
func NewMasker(g *settings.Globals, trailKey []byte) (*redact.Masker, error) {
	key, mask := trailKey, g.Settings.File.Mask
	if g.FingerprintKeyFile != "" {
		var err error
		if key, err = trail.ReadKey(string(g.FingerprintKeyFile)); err != nil {
			return nil, settings.Usagef("--fingerprint-key-file: %w", err)
		} else if len(key) < 16 {
			return nil, settings.Usagef("--fingerprint-key-file: %s has under 16 characters; make a key with: openssl rand -hex 32", g.FingerprintKeyFile)
		}
	}
	masker, err := redact.ForProcess(redact.Config{Key: key, Names: mask.Names, Patterns: mask.Patterns, ExemptNames: mask.ExemptNames})
	if err != nil {
		return nil, settings.Usagef("%s: mask: %w", g.Settings.File.Path, err)
	}
	masker.LearnEnv(environ.Hidden())
	return masker, nil
}

// MaskMessage masks an error that is printed as plain text, since clients keep stderr.
func MaskMessage(message string) string {
	masker, _ := redact.ForProcess(redact.Config{}) // only a pattern can make it fail
	return masker.Text(message, nil)
}

// Reloading returns a function that gives a value read from files, such as
// rotated tokens. If reading fails, the last good value stays and a diagnostic says why.
func Reloading[T any](r *Recording, first T, load func() (T, error)) func() T {
	return reload.New(first, load, func(_ T, err error) {
		if err != nil {
			r.Diagnose("the earlier value stays in force: %v", err)
		}
	}).Get
}

// Suspend runs stop, which stops the process, outside all locks that others wait for.
func (r *Recording) Suspend(stop func()) {
	r.Collector.Suspend(func() { trail.Suspend(stop) })
}

// Close finishes the trail. What fails by then has been reported as a record
// where one could be written, and must not change the server's exit status.
func (r *Recording) Close() {
	r.Notifier.Close()
	r.warnings.Close()
	r.Collector.Close()
	_ = r.Pipeline.Close()
}
