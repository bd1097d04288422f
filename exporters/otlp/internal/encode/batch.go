package encode

import (
	"net"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tooltrail/tooltrail/telemetry"
)

// BatchBytes is the size at which a batch is sent. Even with the record that crosses
// it, a request stays well under the 1 MiB that nginx takes by default.
const BatchBytes = 512 << 10

// A Batch is one signal's encoded log records or spans, in the trail's order.
type Batch struct {
	// Off keeps the Encoder from adding to it.
	Off bool
	// ValueLimit is the most bytes of a string in an attribute, or 0.
	ValueLimit int
	// Items are those that have been neither accepted nor given up. They may be removed.
	Items []Item
	// Settled is the seq up to which the Encoder adds nothing.
	Settled uint64

	data []byte
}

// An Item is one log record or span.
type Item struct {
	// Seq is 0 if it has no place in a trail.
	Seq uint64
	// Time is in nanoseconds since 1970.
	Time uint64
	// Gap says that it is a trail.gap record.
	Gap bool

	route      *Route
	start, end int // in the batch's data
}

func (b *Batch) wants(seq uint64) bool { return !b.Off && (seq == 0 || seq > b.Settled) }

// Size is how many bytes the batch holds.
func (b *Batch) Size() int { return len(b.data) }

// add records one more item. data is b.data with that item appended.
func (b *Batch) add(data []byte, item Item) {
	item.start, item.end = len(b.data), len(data)
	b.data, b.Items = data, append(b.Items, item)
}

// Settle removes the first count items.
func (b *Batch) Settle(count int) {
	for _, item := range b.Items[:count] {
		b.Settled = max(b.Settled, item.Seq)
	}
	b.Items = slices.Delete(b.Items, 0, count)
	if len(b.Items) == 0 {
		b.data = b.data[:0]
	}
}

// Restart empties the batch, for records after settled.
func (b *Batch) Restart(settled uint64) {
	b.data, b.Items, b.Settled = b.data[:0], b.Items[:0], settled
}

// Compact moves the items to new memory, without those that were removed.
// Requests that were made before then no longer depend on the batch.
func (b *Batch) Compact() {
	var data []byte
	for i := range b.Items {
		item := &b.Items[i]
		encoded := b.data[item.start:item.end]
		item.start, item.end = len(data), len(data)+len(encoded)
		data = append(data, encoded...)
	}
	b.data = data
}

// KeepLast removes all but the last few items.
func (b *Batch) KeepLast(count int) {
	b.Items = b.Items[max(len(b.Items)-count, 0):]
	b.Compact()
}

// Fitting returns how many of the first items go into one request.
func (b *Batch) Fitting() int {
	for i, item := range b.Items {
		if item.start-b.Items[0].start >= BatchBytes {
			return i
		}
	}
	return len(b.Items)
}

// Request returns an export request for some of the batch's items, grouped by
// resource. Its pieces are parts of the batch, since a copy would double the memory.
func (b *Batch) Request(items []Item) (request net.Buffers) {
	sizes := map[*Route]int{}
	var order []*Route
	for _, item := range items {
		if sizes[item.route] == 0 {
			order = append(order, item.route)
		}
		sizes[item.route] += item.end - item.start
	}
	scope := appendBytes(nil, fieldScope, appendBytes(nil, fieldScopeName, telemetry.Scope))
	for _, to := range order {
		head := append(appendBytes(nil, fieldResource, to.Resource), bytesTag(fieldScopeItems))
		head = append(protowire.AppendVarint(head, uint64(len(scope)+sizes[to])), scope...)
		request = append(request, protowire.AppendVarint([]byte{bytesTag(fieldResourceItems)}, uint64(len(head)+sizes[to])), head)
		request = b.appendPieces(request, items, to)
	}
	return request
}

// appendPieces appends the items of one route, with adjoining ones as one piece.
func (b *Batch) appendPieces(request net.Buffers, items []Item, to *Route) net.Buffers {
	start, end := 0, -1
	for _, item := range items {
		if item.route != to {
			continue
		}
		if item.start != end {
			start = item.start
			request = append(request, nil)
		}
		end = item.end
		request[len(request)-1] = b.data[start:end]
	}
	return request
}
