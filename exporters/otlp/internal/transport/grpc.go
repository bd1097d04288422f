package transport

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// An export is a unary gRPC call: one HTTP/2 request with a five-byte prefix,
// and a status in the trailer. Linking a gRPC library for that would slow the
// start of every process, with or without a collector.

const grpcPrefixBytes = 5

// gRPC's status codes.
const (
	grpcOK                 = 0
	grpcUnknown            = 2
	grpcInvalidArgument    = 3
	grpcDeadlineExceeded   = 4
	grpcNotFound           = 5
	grpcAlreadyExists      = 6
	grpcPermissionDenied   = 7
	grpcResourceExhausted  = 8
	grpcFailedPrecondition = 9
	grpcUnimplemented      = 12
	grpcInternal           = 13
	grpcUnauthenticated    = 16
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

func readGRPC(response *http.Response, body []byte) (Receipt, *Failure) {
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, err := strconv.Atoi(get("Grpc-Status"))
	if err != nil { // the answer is from a proxy, or from a server that does not speak gRPC
		_, failure := readHTTP(response, body)
		return Receipt{}, cmp.Or(failure, &Failure{Summary: "no gRPC status"})
	}
	if code == grpcOK {
		return readSuccess(protobufType, unframe(body))
	}
	text, _ := url.PathUnescape(get("Grpc-Message"))
	meaning := lookUp(grpcAnswers, code)
	failure := &Failure{
		Verdict: meaning.verdict, Summary: "gRPC status " + strconv.Itoa(code) + meaning.advice,
		Text: cmp.Or(text, get("Grpc-Message")), After: retryDelay(get("Grpc-Status-Details-Bin")),
	}
	// A quota's answer has the same code, and then nothing is wrong with the data.
	if code == grpcResourceExhausted && failure.After == 0 && saysTooLarge(failure.Text) {
		failure.Verdict = TooLarge
	}
	return Receipt{}, failure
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
	const maxDetails = 64 << 10 // far more than any collector sends
	if len(details) > maxDetails {
		return 0
	}
	status, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(details, "=")) // damaged details mean no pause
	for encoded := range statusField(status, statusDetails) {
		var detail anypb.Any
		var info errdetails.RetryInfo
		if proto.Unmarshal(encoded, &detail) == nil && detail.UnmarshalTo(&info) == nil {
			return max(info.RetryDelay.AsDuration(), 0)
		}
	}
	return 0
}
