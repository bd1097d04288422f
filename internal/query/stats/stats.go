// Package stats counts tool calls, and finds exact percentiles of their
// durations: in all, by tool and over time.
package stats

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Summary is what a Counter has counted.
type Summary struct {
	Total Stats `json:"total"`
	// Tools has the calls by server and tool, the busiest first.
	Tools []ToolStats `json:"tools"`
	// Timeline is nil unless it was asked for.
	Timeline *Timeline `json:"timeline,omitempty"`
}

// Stats counts tool calls, and gives percentiles of those that ran and ended.
type Stats struct {
	Calls int `json:"calls"`
	// Errors counts the outcomes error, timeout and interrupted.
	Errors  int     `json:"errors"`
	Denied  int     `json:"denied"`
	Running int     `json:"running"`
	P50     float64 `json:"p50_ms"`
	P95     float64 `json:"p95_ms"`
	Max     float64 `json:"max_ms"`
}

// ToolStats is the Stats of one tool.
type ToolStats struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Stats
}

// A Timeline is Stats for equal stretches of time.
type Timeline struct {
	From    time.Time `json:"from"`
	StepMS  int64     `json:"step_ms"`
	Buckets []Stats   `json:"buckets"`
	// Since and Until are the ends of the time range, which can cut the first and
	// the last stretch short. They are zero at an open end.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// NotTimed is the duration of a call that has none.
const NotTimed = -1

type class uint32

const (
	other class = iota
	failed
	denied
	running

	classBits = 2
)

// A sample is what is kept of a call. There can be millions, so it is small.
type sample struct {
	second uint32  // since 1970
	ms     float32 // negative if it does not count for the percentiles
	label  uint32  // its tool's number, and below that its class
}

func (s *sample) tool() int    { return int(s.label >> classBits) }
func (s *sample) class() class { return class(s.label & (1<<classBits - 1)) }

// chunkSize samples are kept together, so that none is ever copied.
const chunkSize = 4096

// A Counter gathers calls. The zero Counter is ready to use.
type Counter struct {
	tools []ToolStats
	// numbers is keyed by a hash of server and tool, which spares fetching their names for each look-up.
	numbers     map[uint64]uint32
	seed        maphash.Seed
	chunks      [][]sample
	first, last uint32

	// known is by a tool's place in the table that toolOf was last given.
	table *index.Table
	known []knownTool
}

// Tool returns the number by which Add knows a tool.
func (c *Counter) Tool(server, tool string) uint32 {
	if c.numbers == nil {
		c.numbers, c.seed = map[uint64]uint32{}, maphash.MakeSeed()
	}
	key := 31*maphash.String(c.seed, server) + maphash.String(c.seed, tool)
	number, known := c.numbers[key]
	if !known {
		number = uint32(len(c.tools))
		c.numbers[key], c.tools = number, append(c.tools, ToolStats{Server: strings.Clone(server), Tool: strings.Clone(tool)})
	}
	return number
}

// Add counts a call. It takes when it began and how long it took, in microseconds.
func (c *Counter) Add(tool uint32, at int64, outcome telemetry.Outcome, took int64) {
	s := sample{second: uint32(min(max(at/1e6, 0), math.MaxUint32)), ms: float32(took) / 1000, label: tool << classBits}
	switch {
	case outcome == telemetry.OK:
	case outcome == telemetry.Denied:
		s.label, s.ms = s.label|uint32(denied), NotTimed // it never ran, and would flatter the latency
	case outcome.Open():
		s.label |= uint32(running)
	case outcome.Failed():
		s.label |= uint32(failed)
	}
	if len(c.chunks) == 0 {
		c.first = s.second
	}
	if len(c.chunks) == 0 || len(c.chunks[len(c.chunks)-1]) == chunkSize {
		c.chunks = append(c.chunks, make([]sample, 0, chunkSize))
	}
	chunk := &c.chunks[len(c.chunks)-1]
	*chunk, c.first, c.last = append(*chunk, s), min(c.first, s.second), max(c.last, s.second)
}

// Sum returns the totals. If buckets is above 0, it adds a timeline of the range with at most that many steps.
func (c *Counter) Sum(since, until time.Time, buckets int) (summary Summary) {
	var work sync.WaitGroup
	work.Go(func() { summary.Total = c.group(1, func(*sample) int { return 0 })[0] })
	if buckets > 0 && len(c.chunks) > 0 {
		work.Go(func() { summary.Timeline = c.timeline(since, until, buckets) })
	}
	summary.Tools = append([]ToolStats{}, c.tools...)
	for i, stats := range c.group(len(c.tools), (*sample).tool) {
		summary.Tools[i].Stats = stats
	}
	summary.Tools = slices.DeleteFunc(summary.Tools, func(t ToolStats) bool { return t.Calls == 0 })
	slices.SortFunc(summary.Tools, func(a, b ToolStats) int {
		return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Server, b.Server), cmp.Compare(a.Tool, b.Tool))
	})
	work.Wait()
	return summary
}

// group sums up the samples by a number below count.
func (c *Counter) group(count int, groupOf func(*sample) int) []Stats {
	groups, total := make([]Stats, count), 0
	for _, chunk := range c.chunks {
		for i := range chunk {
			groups[groupOf(&chunk[i])].count(chunk[i].class())
		}
		total += len(chunk)
	}
	durations, room := make([][]float32, count), make([]float32, total)
	for i := range groups {
		durations[i], room = room[:0:groups[i].Calls], room[groups[i].Calls:]
	}
	for _, chunk := range c.chunks {
		for i := range chunk {
			if s := &chunk[i]; s.ms >= 0 {
				group := groupOf(s)
				durations[group] = append(durations[group], s.ms)
			}
		}
	}
	for i := range groups {
		groups[i].setPercentiles(durations[i])
	}
	return groups
}

func (s *Stats) count(c class) {
	s.Calls++
	switch c {
	case failed:
		s.Errors++
	case denied:
		s.Denied++
	case running:
		s.Running++
	}
}

func (s *Stats) setPercentiles(durations []float32) {
	if len(durations) == 0 {
		return
	}
	sorted := 0 // all before this place are no larger than any from it on
	nearestRank := func(percent int) float64 {
		rank := (len(durations)*percent+99)/100 - 1
		ms := selectNth(durations[sorted:], rank-sorted)
		sorted = rank
		return math.Round(float64(ms)*1000) / 1000
	}
	s.P50 = nearestRank(50)
	s.P95 = nearestRank(95)
	s.Max = nearestRank(100)
}

// selectNth is Hoare's quickselect. It returns the value that sorting would put
// at place n, and moves the smaller ones before it, in linear time.
func selectNth(values []float32, n int) float32 {
	low, high := 0, len(values)-1
	for rounds := 0; high-low > 16 && rounds < 64; rounds++ { // the bound guards against an order crafted to slow it down
		pivot := values[low+(high-low)/2]
		i, j := low, high
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case n <= j:
			high = j
		case n >= i:
			low = i
		default:
			return pivot
		}
	}
	slices.Sort(values[low : high+1])
	return values[n]
}

// timeline spans the time range, and at an open end as far as the calls go.
func (c *Counter) timeline(since, until time.Time, buckets int) *Timeline {
	from, to := time.Unix(int64(c.first), 0), time.Unix(int64(c.last), 0)
	if !since.IsZero() {
		from = since
		if now := time.Now(); now.After(to) {
			to = now
		}
	}
	if !until.IsZero() {
		to = until
	}
	step := roundStep(to.Sub(from) / time.Duration(max(buckets-2, 1)))
	from = from.Truncate(step)
	count, start, seconds := int(to.Sub(from)/step)+1, from.Unix(), int64(step/time.Second)
	return &Timeline{
		From: from.UTC(), StepMS: step.Milliseconds(), Since: since.UTC(), Until: until.UTC(),
		Buckets: c.group(count, func(s *sample) int { return min(max(int((int64(s.second)-start)/seconds), 0), count-1) }),
	}
}

// roundStep returns a step that clocks show, and that is no shorter than least.
func roundStep(least time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		for _, count := range []time.Duration{1, 2, 5, 10, 15, 30} {
			if count*unit >= least {
				return count * unit
			}
		}
	}
	for _, hours := range []time.Duration{1, 2, 3, 6, 12} {
		if hours*time.Hour >= least {
			return hours * time.Hour
		}
	}
	const day = 24 * time.Hour
	return least.Truncate(day) + day
}
