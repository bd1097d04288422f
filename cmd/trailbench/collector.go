package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protowire"
)

// A collector accepts OTLP over HTTP and only counts spans, so that it takes
// little of the CPU that the wrappers are measured on.
type collector struct {
	*httptest.Server
	spans atomic.Int64
}

func newCollector() *collector {
	c := new(collector)
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := io.Reader(r.Body)
		if r.Header.Get("Content-Encoding") == "gzip" {
			if unzipped, err := gzip.NewReader(body); err == nil {
				body = unzipped
			}
		}
		if r.URL.Path != "/v1/traces" {
			_, _ = io.Copy(io.Discard, body) // a broken request counts for nothing
		} else if data, _ := io.ReadAll(body); bytes.HasPrefix(data, []byte("{")) {
			c.spans.Add(int64(bytes.Count(data, []byte(`"spanId"`))))
		} else {
			c.spans.Add(countFields(data, 1, 2, 2)) // resource_spans, scope_spans, spans
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
	}))
	return c
}

// countFields counts the messages at a path of field numbers.
func countFields(message []byte, path ...protowire.Number) (count int64) {
	if len(path) == 0 {
		return 1
	}
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			break
		}
		if number == path[0] && kind == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			count += countFields(inner, path[1:]...)
		}
		message = message[length:]
	}
	return count
}
