package transport

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of a google.rpc.Status that are read.
const (
	statusMessage protowire.Number = 2
	statusDetails protowire.Number = 3
)

// statusField yields each value of one field of a google.rpc.Status, up to any damage.
// Decoding the whole message would let its details take a hundred times their size.
func statusField(status []byte, field protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := status; ; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if number == field && kind == protowire.BytesType {
				value, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(number):])
				if !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}
