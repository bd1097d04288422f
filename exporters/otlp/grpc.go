package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// An export is a unary gRPC call: one HTTP/2 request with a five-byte prefix,
// and a status in the trailer. Linking a gRPC library for that would slow the
// start of every process, with or without a collector.

const grpcPrefixBytes = 5

// gRPC's status codes.
const (
	grpcOK                = 0
	grpcCancelled         = 1
	grpcDeadlineExceeded  = 4
	grpcPermissionDenied  = 7
	grpcResourceExhausted = 8
	grpcAborted           = 10
	grpcOutOfRange        = 11
	grpcUnimplemented     = 12
	grpcUnavailable       = 14
	grpcDataLoss          = 15
	grpcUnauthenticated   = 16
)

// frameGRPC sets a request's headers and returns its message's prefix.
func frameGRPC(header http.Header, size int, gzipped bool) []byte {
	header.Set("Content-Type", "application/grpc")
	header.Set("Te", "trailers")
	prefix := []byte{0}
	if gzipped {
		header.Set("Grpc-Encoding", "gzip")
		prefix[0] = 1
	}
	return binary.BigEndian.AppendUint32(prefix, uint32(size))
}

// readGRPC returns a response's message, or why the call failed.
func readGRPC(response *http.Response, body []byte) ([]byte, *failure) {
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, err := strconv.Atoi(get("Grpc-Status"))
	if err != nil { // from a proxy, or not from a gRPC server at all
		f := cmp.Or(readHTTP(response, body), &failure{summary: "no gRPC status"})
		if f.verdict == rejected { // it says nothing of the data
			f.verdict = keep
		}
		return nil, f
	}
	if code == grpcOK {
		return unframe(body), nil
	}
	text, _ := url.PathUnescape(get("Grpc-Message"))
	text = cmp.Or(text, get("Grpc-Message"))
	f := &failure{summary: "gRPC status " + strconv.Itoa(code), text: text, after: retryDelay(get("Grpc-Status-Details-Bin"))}
	switch code {
	case grpcCancelled, grpcDeadlineExceeded, grpcAborted, grpcOutOfRange, grpcUnavailable, grpcDataLoss:
	case grpcUnauthenticated, grpcPermissionDenied:
		f.summary += ": check the credential in the OTLP headers"
	case grpcResourceExhausted: // also a quota's answer, and then nothing is wrong with the data
		if f.after == 0 && saysTooLarge(text) {
			f.verdict = tooLarge
		}
	case grpcUnimplemented:
		f.verdict = unserved
	default:
		f.verdict = rejected
	}
	return nil, f
}

// unframe returns a response's message. A server answers gzip with gzip.
func unframe(body []byte) []byte {
	if len(body) <= grpcPrefixBytes {
		return nil
	}
	if body[0] == 0 {
		return body[grpcPrefixBytes:]
	}
	return decompress(body[grpcPrefixBytes:])
}

// retryDelay finds the RetryInfo in a google.rpc.Status.
func retryDelay(details string) time.Duration {
	status, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(details, "="))
	for _, detail := range fields(status, fieldStatusDetails) {
		if _, kind := field(detail, fieldAnyType); strings.HasSuffix(string(kind), "/google.rpc.RetryInfo") {
			_, info := field(detail, fieldAnyValue)
			_, delay := field(info, fieldRetryDelay)
			seconds, _ := field(delay, fieldSeconds)
			nanos, _ := field(delay, fieldNanos)
			return time.Duration(min(seconds, 1<<30))*time.Second + time.Duration(min(nanos, 1e9))
		}
	}
	return 0
}
