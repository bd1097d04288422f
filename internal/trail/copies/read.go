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
)

// maxLine is far above the largest batch that a collector writes as one line.
const maxLine = 256 << 20

type object = map[string]any

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

func member(value any, name string) any {
	members, _ := value.(object)
	return members[name]
}

// decode keeps numbers as they are written, which json/v2 cannot do for a value of any type.
func decode(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil && strings.TrimSpace(text[decoder.InputOffset():]) == ""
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
		if value, ok := decode(line); ok {
			c.addValue(value)
		} else if strings.TrimSpace(line) != "" {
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

func (c *Copy) addValue(value any) {
	switch {
	case member(value, "resourceLogs") != nil:
		c.addOTLP(list(member(value, "resourceLogs")))
	case member(member(value, "data"), "result") != nil:
		c.addStreams(list(member(member(value, "data"), "result")))
	case member(value, "line") != nil:
		c.addLine(member(value, "line"), member(value, "timestamp"), member(value, "labels"), member(value, "structuredMetadata"))
	case member(value, "_msg") != nil:
		c.addLine(member(value, "_msg"), member(value, "_time"), value)
	default:
		c.add(value)
	}
}

func (c *Copy) addOTLP(resources []any) {
	for _, resource := range resources {
		host := member(keyValues(member(member(resource, "resource"), "attributes")), "host.name")
		for _, scope := range list(member(resource, "scopeLogs")) {
			for _, log := range list(member(scope, "logRecords")) {
				fields := object{"host.name": host, "trace_id": member(log, "traceId"), "span_id": member(log, "spanId")}
				c.addLine(anyValue(member(log, "body")), member(log, "timeUnixNano"), keyValues(member(log, "attributes")), fields)
			}
		}
	}
}

func keyValues(pairs any) object {
	members := object{}
	for _, pair := range list(pairs) {
		key, _ := member(pair, "key").(string)
		members[key] = anyValue(member(pair, "value"))
	}
	return members
}

// anyValue unwraps OTLP's AnyValue, whose one member names its type.
func anyValue(wrapped any) any {
	members, _ := wrapped.(object)
	for kind, value := range members {
		switch kind {
		case "kvlistValue":
			return keyValues(member(value, "values"))
		case "arrayValue":
			var items []any
			for _, item := range list(member(value, "values")) {
				items = append(items, anyValue(item))
			}
			return items
		}
		return value
	}
	return nil
}

// addStreams reads Loki's entries, each a time, a line and perhaps its own labels.
func (c *Copy) addStreams(streams []any) {
	for _, stream := range streams {
		for _, entry := range list(member(stream, "values")) {
			parts := append(list(entry), nil, nil, nil)
			c.addLine(parts[1], parts[0], member(stream, "stream"), parts[2], member(parts[2], "structuredMetadata"))
		}
	}
}

// addLine takes what a log store has for one entry. Its line is the event's name,
// or a whole record if the store has collected stderr.
func (c *Copy) addLine(line, at any, fields ...any) {
	text, _ := line.(string)
	if whole, ok := decode(text); ok && member(whole, "hash") != nil {
		c.add(whole)
		return
	}
	c.add(append(fields, object{"event": text, "time": stamp(at)})...)
}

// stamp writes a time, in RFC 3339 or in nanoseconds, as records do. It is nil for anything else.
func stamp(at any) any {
	text := fmt.Sprint(at)
	if nanoseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return record.Stamp(time.Unix(0, nanoseconds))
	}
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		return record.Stamp(parsed)
	}
	return nil
}
