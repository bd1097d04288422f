package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/otelwarn"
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

// A recording is the open destinations, and the recorder that feeds them.
type recording struct {
	*telemetry.Recorder
	pipeline  *exporters.Pipeline
	collector *otlp.Exporter   // nil without one
	notifier  *notify.Notifier // nil without on-finding, and in a hook, whose helper has it
	warnings  *otelwarn.Warnings
	// scope tells this server's records from those of others.
	scope      query.Scope
	provenance *secrets.Provenance
}

func (f *recordFlags) stderrLevel() telemetry.Level {
	switch {
	case f.Stderr != nil:
		return *f.Stderr
	case f.File == telemetry.Off:
		return telemetry.Arguments
	}
	return telemetry.Metadata
}

func (f *recordFlags) pipelineConfig(g *globals) (config exporters.Config, err error) {
	config = exporters.Config{Stderr: os.Stderr, StderrLevel: f.stderrLevel()}
	if config.Resource, err = f.resource(); err != nil {
		return config, err
	}
	switch {
	case f.File == telemetry.Off && config.StderrLevel == telemetry.Off:
		return config, usagef("--file and --stderr are both off, so calls could not be recorded: turn one on")
	case f.File == telemetry.Off && f.OnFinding != "":
		return config, usagef("--on-finding reads the trail, and --file is off: turn that on")
	case f.File == telemetry.Off:
		return config, nil
	case f.OTLP > f.File:
		return config, usagef("--otlp %s is more than --file %s, from which it is sent: raise --file or lower --otlp", f.OTLP, f.File)
	case f.MaxAuditLogBytes < minLogBytes:
		return config, usagef("--max-audit-log-bytes is %d: give at least %d, or a unit as in 20MB", f.MaxAuditLogBytes, minLogBytes)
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
	config.File.Dir, err = g.dir()
	return config, err
}

// open opens the destinations.
func (f *recordFlags) open(g *globals, role role) (*recording, error) {
	config, err := f.pipelineConfig(g)
	if err != nil {
		return nil, err
	}
	config.File.Writer, config.File.Leased = role.lease, role.lease != ""
	if dir := config.File.Dir; !config.File.Leased && dir != "" {
		if log := systemLogOf(dir); log != nil {
			config.File.Keep = func(origin string, head record.Link) { log.Keep(dir, origin, head) }
		}
	}
	r := &recording{warnings: otelwarn.Catch()}
	// In a fleet, series for each short process would have no bound.
	counted := g.settings.File.FixesDelivery() && config.File.Dir != "" && !g.listens()
	r.collector, err = role.collector(&f.collectorFlags, config.File.Dir, otlp.Config{Level: f.OTLP, Warn: r.warnings.Handle, Counted: counted})
	if err != nil {
		return nil, err
	}
	r.pipeline, err = exporters.Open(config)
	if errors.Is(err, trail.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the trail in %s cannot be written: %w%s", config.File.Dir, err, role.remedy)
	}
	role.scope.Server = cmp.Or(f.Name, role.scope.Server)
	if err := r.start(g, role); err != nil {
		return nil, errors.Join(err, r.pipeline.Close())
	}
	if f.OnFinding != "" && role.lease == "" {
		r.notifier = notify.Start(r.pipeline.Trail(), f.OnFinding, func(err error) { r.Diagnose("%v", err) })
		r.OnCommit(r.notifier.Wake)
	}
	return r, nil
}

func (r *recording) start(g *globals, role role) error {
	var trailKey []byte
	var judge judge.Judge
	if trail := r.pipeline.Trail(); trail != nil {
		trailKey, judge.Dir = trail.Key(), trail.Dir
	}
	masker, err := g.masker(trailKey)
	if err != nil {
		return err
	}

	var writer []attribute.KeyValue
	if role.lease == "" {
		writer = append(writer, telemetry.KeyPID.Int(os.Getpid()))
	}
	if role.directory != "" {
		writer = append(writer, telemetry.KeyDirectory.String(masker.Text(role.directory, nil)))
	}
	r.scope = query.Scope{Server: masker.Text(role.scope.Server, nil), BuiltIn: role.scope.BuiltIn}
	if role.scope.BuiltIn {
		r.scope.Workspace = masker.Fingerprint(role.scope.Workspace)
		writer = append(writer, telemetry.KeyBuiltIn.Bool(true), telemetry.KeyWorkspace.String(r.scope.Workspace))
	}
	r.provenance = &secrets.Provenance{Files: g.settings.File.Mask.Files, Local: role.scope.BuiltIn}
	config := telemetry.Config{Server: role.scope.Server, Masker: masker, Provenance: r.provenance, Judge: judge}
	if r.collector == nil {
		r.Recorder, err = r.pipeline.NewRecorder(config, writer...)
	} else {
		r.Recorder, err = r.collector.Attach(r.pipeline, config, writer...)
	}
	if err == nil {
		r.warnings.RecordWith(r.Recorder)
	}
	return err
}

// remember is for a process that records one user's calls on their own machine. It reads
// the files of credentials that they name, and shares their secrets' fingerprints with the whole trail.
func (r *recording) remember() {
	store := &secrets.Store{Warn: func(err error) { r.Diagnose("a secret that is used bare later may not be masked: %v", err) }}
	if file := r.pipeline.Trail(); file != nil {
		store.Dir = file.Dir
	}
	r.provenance.Local = true
	r.Remember(store)
}

// masker returns the masker that the settings describe. Its key is trailKey,
// unless --fingerprint-key-file gives one.
func (g *globals) masker(trailKey []byte) (*redact.Masker, error) {
	key, mask := trailKey, g.settings.File.Mask
	if g.FingerprintKeyFile != "" {
		var err error
		if key, err = trail.ReadKey(string(g.FingerprintKeyFile)); err != nil {
			return nil, usagef("--fingerprint-key-file: %w", err)
		} else if len(key) < 16 {
			return nil, usagef("--fingerprint-key-file: %s has under 16 characters; make a key with: openssl rand -hex 32", g.FingerprintKeyFile)
		}
	}
	masker, err := redact.ForProcess(redact.Config{Key: key, Names: mask.Names, Patterns: mask.Patterns, ExemptNames: mask.ExemptNames})
	if err != nil {
		return nil, usagef("%s: mask: %w", g.settings.File.Path, err)
	}
	masker.LearnEnv(environ.Hidden())
	return masker, nil
}

// maskMessage masks an error that is printed as plain text, since clients keep stderr.
func maskMessage(message string) string {
	masker, _ := redact.ForProcess(redact.Config{}) // only a pattern can make it fail
	return masker.Text(message, nil)
}

// reloading returns a function that gives a value read from files, such as
// rotated tokens. If reading fails, the last good value stays and a diagnostic says why.
func reloading[T any](r *recording, first T, load func() (T, error)) func() T {
	return reload.New(first, load, func(_ T, err error) {
		if err != nil {
			r.Diagnose("the earlier value stays in force: %v", err)
		}
	}).Get
}

// suspend runs stop, which stops the process, outside all locks that others wait for.
func (r *recording) suspend(stop func()) {
	r.collector.Suspend(func() { trail.Suspend(stop) })
}

// close finishes the trail. What fails by then has been reported as a record
// where one could be written, and must not change the server's exit status.
func (r *recording) close() {
	r.notifier.Close()
	r.warnings.Close()
	r.collector.Close()
	_ = r.pipeline.Close()
}
