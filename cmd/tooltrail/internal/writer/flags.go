package writer

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Flags say what is recorded, and where.
type Flags struct {
	Name   string           `placeholder:"NAME" help:"The server's name in records, filters and policy (default: from the command or URL)."`
	File   telemetry.Level  `default:"full" placeholder:"LEVEL" help:"How much the trail keeps: off, metadata, arguments or full (default: full)."`
	Stderr *telemetry.Level `placeholder:"LEVEL" help:"How much goes to stderr (default: metadata, or arguments with --file off)."`
	OTLP   telemetry.Level  `name:"otlp" default:"metadata" placeholder:"LEVEL" help:"How much goes to the collector (default: metadata)."`
	CollectorFlags
	MaxAuditLogBytes     settings.Size         `default:"20MB" placeholder:"SIZE" help:"Room for the newest records. Their large values may take five times as much (default: 20MB)."`
	MaxAuditArchiveBytes archiveLimit          `default:"512MB" placeholder:"SIZE" help:"Room for archives of older records; 0 keeps none (default: 512MB)."`
	MaxAuditAge          maxAge                `placeholder:"TIME" help:"Remove records older than this, such as 90d (default: no limit)."`
	MaxFileHistoryBytes  *settings.Size        `placeholder:"SIZE" help:"Room for copies of the files that calls change; 0 keeps none (default: 2GB, or 0 with --listen or below --file full)."`
	Sync                 settings.SyncInterval `default:"1s" placeholder:"TIME" help:"How soon records are safe from a power loss; always waits for each (default: 1s)."`
	OnAuditFailure       string                `default:"refuse" enum:"refuse,continue" help:"What to do if a call cannot be recorded: refuse or continue."`
	OnFinding            string                `placeholder:"COMMAND" help:"Run this for each finding of high severity, which it gets as JSON on its standard input."`
}

// HistoryRoom is the room for copies of files. A trail that is to have no results gets none unless it is asked to.
func (f *Flags) HistoryRoom() int64 {
	switch {
	case f.File == telemetry.Off:
		return 0
	case f.MaxFileHistoryBytes != nil:
		return int64(*f.MaxFileHistoryBytes)
	case f.File < telemetry.Full:
		return 0
	}
	return history.DefaultRoom
}

// JobFlags tie what hooks record to a job in CI.
type JobFlags struct {
	Job         string `placeholder:"ID" help:"The id of the CI job that the agent runs in, for every record."`
	Traceparent string `placeholder:"HEADER" help:"The job's span, as a W3C traceparent. The agent's turns become its children."`
}

// Words are the flags again, for the hooks' command.
func (f JobFlags) Words() (words []string, err error) {
	if f.Job != "" {
		words = append(words, "--job="+f.Job)
	}
	if f.Traceparent == "" {
		return words, nil
	}
	if !trace.SpanContextFromContext(telemetry.WithTraceparent(context.Background(), f.Traceparent, "")).IsValid() {
		return nil, settings.Usagef("--traceparent %q is none: it looks like 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", f.Traceparent)
	}
	return append(words, "--traceparent="+f.Traceparent), nil
}
