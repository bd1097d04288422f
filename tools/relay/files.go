package relay

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
)

// watchFiles keeps copies of the files that a write on this machine names.
func (r *Relay) watchFiles(request *Request, record *telemetry.Request) {
	if !r.History.Keeps() || record.Action != telemetry.ActionWrite || len(record.Paths) == 0 || r.Server.Location() == Remote {
		return
	}
	project := history.RealPath(r.Directory)
	if !record.Local {
		project = history.ProjectOf(r.Directory)
	}
	request.watched = true
	// If this fails, End finds no changes.
	_ = r.History.Begin(history.Call{ID: request.call.ID(), Writer: r.Trail.Writer, Project: project, Named: history.NamedBy(record)})
}

// end adds a call's end record, with the files that it changed. If none changed, the
// record does not say so, since a server in a container may mean other files by the
// same paths.
func (r *Relay) end(batch *telemetry.Batch, request *Request, result *telemetry.Result) {
	if request.watched {
		if report := r.History.End(request.call.ID(), history.Ending{}); len(report.Changes) > 0 {
			attrs := r.History.Attributes(report, r.Recorder)
			if r.Server.Location() == InProcess { // the tool's own record has listed the file
				attrs = slices.DeleteFunc(attrs, func(kv attribute.KeyValue) bool {
					return kv.Key == telemetry.KeyFilesChanged || kv.Key == telemetry.KeyFilesChangedCount
				})
			}
			result.Attributes = append(slices.Clip(result.Attributes), attrs...)
		}
	}
	batch.End(request.call, result)
}

// forgetFiles is for a request that is not passed on after all.
func (r *Relay) forgetFiles(request *Request) {
	if request.watched {
		r.History.End(request.call.ID(), history.Ending{Declined: true})
	}
}
