package copies

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
)

// maxLine is far above the largest batch that a collector writes as one line.
const maxLine = 256 << 20

// asJSON returns text without the space around it, and whether it is JSON. Values are
// then read where they lie, since decoding takes a hundred times their size.
func asJSON(text string) (value string, ok bool) {
	value = strings.TrimSpace(text)
	return value, json.Valid(skim.ReadOnly(value))
}

// member follows a path of names. It is "" for null and for what is not there.
func member(value string, path ...string) string {
	for _, name := range path {
		value = skim.Member(value, name)
	}
	if value == "null" {
		return ""
	}
	return value
}

// Read adds an export: the Collector's file, the JSON lines of logcli or of
// VictoriaLogs, or an answer of Loki's API on one line.
func (c *Copy) Read(name string, export io.Reader) error {
	// PowerShell saves a command's output as UTF-16.
	allowance := &io.LimitedReader{R: transform.NewReader(export, unicode.BOMOverride(transform.Nop)), N: maxLine}
	lines := bufio.NewReader(allowance)
	found, damaged := c.read, 0
	var err error
	for err == nil {
		var line string
		line, err = lines.ReadString('\n')
		if allowance.N == 0 {
			return fmt.Errorf("%s has a line of over %d MB: give JSON lines", name, maxLine>>20)
		}
		allowance.N = maxLine
		if value, ok := asJSON(line); ok {
			c.addValue(value)
		} else if value != "" {
			damaged++
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("read %s: %w", name, err)
	case c.read == found:
		return fmt.Errorf("%s holds no records with a seq and a hash: give the logs as the Collector's file exporter, logcli --output jsonl or VictoriaLogs writes them, uncompressed and one JSON value a line", name)
	}
	c.damaged += damaged
	return nil
}

func (c *Copy) addValue(value string) {
	switch {
	case member(value, "resourceLogs") != "":
		c.addOTLP(member(value, "resourceLogs"))
	case member(value, "data", "result") != "":
		c.addStreams(member(value, "data", "result"))
	case member(value, "line") != "":
		c.addLine(member(value, "line"), member(value, "timestamp"), valuesOf(member(value, "labels"), member(value, "structuredMetadata")))
	case member(value, "_msg") != "":
		c.addLine(member(value, "_msg"), member(value, "_time"), valuesOf(value))
	default:
		c.add(valuesOf(value))
	}
}

func (c *Copy) addOTLP(resources string) {
	for resource := range skim.Elements(resources) {
		about := values{}
		about.addPairs("", member(resource, "resource", "attributes"), 0)
		for scope := range skim.Elements(member(resource, "scopeLogs")) {
			for log := range skim.Elements(member(scope, "logRecords")) {
				v := values{}
				if host, ok := about["host_name"]; ok {
					v.set("host_name", host)
				}
				v.add("trace_id", member(log, "traceId"), 1)
				v.add("span_id", member(log, "spanId"), 1)
				v.addPairs("", member(log, "attributes"), 0)
				c.addLine(member(log, "body", "stringValue"), member(log, "timeUnixNano"), v)
			}
		}
	}
}

// addPairs adds a list of OTLP's KeyValues.
func (v values) addPairs(name, pairs string, depth int) {
	for pair := range skim.Elements(pairs) {
		v.addAny(name+"."+skim.Text(member(pair, "key")), member(pair, "value"), depth+1)
	}
}

// addAny unwraps OTLP's AnyValue, whose one member names its type.
func (v values) addAny(name, wrapped string, depth int) {
	if !v.hasRoom(name, depth) {
		return
	}
	for kind, value := range skim.Members(wrapped) {
		switch kind {
		case "kvlistValue":
			v.addPairs(name, member(value, "values"), depth)
		case "arrayValue":
			v.addItems(name, member(value, "values"), depth, v.addAny)
		default:
			v.add(name, value, depth)
		}
	}
}

// addStreams reads Loki's entries, each a time, a line and perhaps its own labels.
func (c *Copy) addStreams(streams string) {
	for stream := range skim.Elements(streams) {
		labels := member(stream, "stream")
		for entry := range skim.Elements(member(stream, "values")) {
			var parts [3]string
			count := 0
			for parts[count] = range skim.Elements(entry) {
				if count++; count == len(parts) {
					break
				}
			}
			c.addLine(parts[1], parts[0], valuesOf(labels, parts[2], member(parts[2], "structuredMetadata")))
		}
	}
}

// addLine takes what a log store has for one entry. Its line is the event's name,
// or a whole record if the store has collected stderr.
func (c *Copy) addLine(line, at string, fields values) {
	if whole, ok := asJSON(skim.Text(line)); ok && member(whole, "hash") != "" {
		c.add(valuesOf(whole))
		return
	}
	fields.add("event", line, 1)
	if when, ok := parseTime(skim.Text(at)); ok {
		fields.set("time", record.Stamp(when))
	}
	c.add(fields)
}

// parseTime takes RFC 3339, or nanoseconds.
func parseTime(text string) (_ time.Time, ok bool) {
	if nanoseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Unix(0, nanoseconds), true
	}
	parsed, err := time.Parse(time.RFC3339, text)
	return parsed, err == nil
}
