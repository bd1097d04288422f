// Package jsonl is the trail on disk as a destination: one hash chain of JSON
// lines, in a folder that any number of processes share. docs/operating/trail.md
// specifies the format, and package internal/trail implements it.
package jsonl

import (
	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// Config says where and how a Trail writes. Only Dir is required. Level,
// MaxLogBytes, MaxArchiveBytes and Sync have the defaults of tooltrail's flags.
type Config = trail.Config

// Values for the fields of Config that zero cannot express.
const (
	// NoArchives, as MaxArchiveBytes, makes none and leaves existing ones alone.
	NoArchives = trail.NoArchives
	// SyncAlways, as Sync, makes each record durable before its call goes on.
	SyncAlways = trail.SyncAlways
)

// A Trail appends records to the chain, rotates it and archives it. It is safe
// for concurrent use, and is an OpenTelemetry log exporter. Its Key method
// returns the key for the fingerprints of masked secrets.
type Trail = trail.Trail

var _ sdklog.Exporter = (*Trail)(nil)

// Open opens the trail in config.Dir, or starts one there.
func Open(config Config) (*Trail, error) {
	config.Indexer = index.Indexer{}
	return trail.Open(config)
}

// A Follower reads records in order, across rotations and archives. Its Next
// method returns nil when there is no more for now.
type Follower = trail.Follower

// Follow returns a Follower of the records in dir whose seq is above after.
func Follow(dir string, after uint64) *Follower { return trail.Follow(dir, after) }
