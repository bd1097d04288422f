package writer

import (
	"cmp"
	"os"

	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/query"
)

// BuiltInName is the built-in server's name in records, unless --name gives one.
const BuiltInName = "tooltrail"

// A Role is what a process is to the trail. Each has a constructor below.
type Role struct {
	// scope has the server's name, unless --name gives one, and for the built-in tools their workspace.
	scope query.Scope
	// Directory is where it works.
	Directory string
	// lease is the writer that it shares with other short processes, if any.
	lease string
	// remedy, if any, ends the message that the trail cannot be written.
	remedy string
	// collector returns its exporter for the trail in dir, which is nil if there is no collector.
	collector func(f *CollectorFlags, dir string, config otlp.Config) (*otlp.Exporter, error)
}

// commandRole is what the roles that are started by a command line have in common.
func commandRole(name string) Role {
	dir, _ := os.Getwd() // on failure, the writer record has no directory
	return Role{scope: query.Scope{Server: name}, Directory: dir}
}

// ServerRole relays the calls to a server, and delivers their records.
func ServerRole(name string) Role {
	r := commandRole(name)
	r.remedy = "; choose another folder with --dir, or record to stderr alone with --file off"
	r.collector = func(f *CollectorFlags, _ string, config otlp.Config) (*otlp.Exporter, error) {
		return f.Collector(config)
	}
	return r
}

// ToolsRole serves the built-in tools, which work in their workspace wherever a client has started them.
func ToolsRole(workspace string) Role {
	r := ServerRole(BuiltInName)
	r.scope.BuiltIn, r.scope.Workspace, r.Directory = true, workspace, cmp.Or(workspace, r.Directory)
	return r
}

// OperatorRole acts on the server whose folder it is given.
func OperatorRole(name string) Role {
	r := commandRole(name)
	r.collector = (*CollectorFlags).operatorsCollector
	return r
}

// ShipperRole serves no calls, and delivers only when it is told to.
func ShipperRole() Role {
	r := commandRole("tooltrail")
	r.collector = onDemand
	return r
}

// hookRole records one event for the writer that all hooks of its session share. The helper delivers it.
func hookRole(client, lease, directory string) Role {
	return Role{scope: query.Scope{Server: client}, Directory: directory, lease: lease, collector: onDemand}
}

// ImporterRole records past sessions. It works in no folder, so that each call is judged by its own.
func ImporterRole(delivers bool) Role {
	r := Role{scope: query.Scope{Server: "transcripts"}, collector: ServerRole("").collector}
	if !delivers {
		r.collector = func(*CollectorFlags, string, otlp.Config) (*otlp.Exporter, error) { return nil, nil }
	}
	return r
}

// CatchUpRole records sessions that ran without their hooks. The helper delivers them.
func CatchUpRole() Role { return Role{scope: query.Scope{Server: "transcripts"}, collector: onDemand} }

// HelperRole delivers for all hooks of the trail in dir.
func HelperRole(dir string) Role {
	return Role{scope: query.Scope{Server: "hooks"}, Directory: dir, collector: func(f *CollectorFlags, _ string, config otlp.Config) (*otlp.Exporter, error) {
		config.OnePerTrail = true
		return f.Collector(config)
	}}
}

// ReporterRole is ShipperRole for the hooks' trail. It reports on the machine, in the helper's own
// series.
func ReporterRole() Role {
	r := commandRole("hooks")
	r.collector = func(f *CollectorFlags, dir string, config otlp.Config) (*otlp.Exporter, error) {
		config.OnePerTrail = true
		return onDemand(f, dir, config)
	}
	return r
}

func onDemand(f *CollectorFlags, _ string, config otlp.Config) (*otlp.Exporter, error) {
	config.OnDemand = true
	return f.Collector(config)
}
