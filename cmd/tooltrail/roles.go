package main

import (
	"cmp"
	"os"

	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/internal/query"
)

// A role is what a process is to the trail. Each has a constructor below.
type role struct {
	// scope has its name, unless --name gives one, and for the built-in tools their folder.
	scope query.Scope
	// directory is where it works.
	directory string
	// lease is the writer that it shares with other short processes, if any.
	lease string
	// remedy, if any, ends the message that the trail cannot be written.
	remedy string
	// collector returns its exporter for the trail in dir, which is nil if there is no collector.
	collector func(f *collectorFlags, dir string, config otlp.Config) (*otlp.Exporter, error)
}

// commandRole is what the roles that are started by a command line have in common.
func commandRole(name string) role {
	dir, _ := os.Getwd() // the writer record does without it
	return role{scope: query.Scope{Server: name}, directory: dir}
}

// serverRole relays the calls to a server, and delivers their records.
func serverRole(name string) role {
	r := commandRole(name)
	r.remedy = "; choose another folder with --dir, or record to stderr alone with --file off"
	r.collector = func(f *collectorFlags, _ string, config otlp.Config) (*otlp.Exporter, error) {
		return f.collector(config)
	}
	return r
}

// toolsRole serves the built-in tools, which work in their workspace wherever a client has started them.
func toolsRole(workspace string) role {
	r := serverRole(builtInName)
	r.scope.BuiltIn, r.scope.Workspace, r.directory = true, workspace, cmp.Or(workspace, r.directory)
	return r
}

// operatorRole acts on the server whose folder it is given.
func operatorRole(name string) role {
	r := commandRole(name)
	r.collector = (*collectorFlags).operatorsCollector
	return r
}

// shipperRole serves no calls, and delivers only when it is told to.
func shipperRole() role {
	r := commandRole("tooltrail")
	r.collector = onDemand
	return r
}

// hookRole records one event for the writer that all hooks of its session share. The helper delivers it.
func hookRole(client, writer, directory string) role {
	return role{scope: query.Scope{Server: client}, directory: directory, lease: writer, collector: onDemand}
}

// importerRole records past sessions. It works in no folder, so that each call is judged by its own.
func importerRole(delivers bool) role {
	r := role{scope: query.Scope{Server: "transcripts"}, collector: serverRole("").collector}
	if !delivers {
		r.collector = func(*collectorFlags, string, otlp.Config) (*otlp.Exporter, error) { return nil, nil }
	}
	return r
}

// catchUpRole records sessions that ran without their hooks. The helper delivers them.
func catchUpRole() role { return role{scope: query.Scope{Server: "transcripts"}, collector: onDemand} }

// helperRole delivers for all hooks of the trail in dir.
func helperRole(dir string) role {
	return role{scope: query.Scope{Server: "hooks"}, directory: dir, collector: func(f *collectorFlags, _ string, config otlp.Config) (*otlp.Exporter, error) {
		config.OnePerTrail = true
		return f.collector(config)
	}}
}

// reporterRole is shipperRole for the hooks' trail. It reports on the machine, in the helper's own series.
func reporterRole() role {
	r := commandRole("hooks")
	r.collector = func(f *collectorFlags, dir string, config otlp.Config) (*otlp.Exporter, error) {
		config.OnePerTrail = true
		return onDemand(f, dir, config)
	}
	return r
}

func onDemand(f *collectorFlags, _ string, config otlp.Config) (*otlp.Exporter, error) {
	config.OnDemand = true
	return f.collector(config)
}
