package otlp

import (
	"net"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tooltrail/tooltrail/telemetry"
)

// batchBytes is when a batch is sent. With the record that crosses it, a
// request stays well under the 1 MiB that nginx takes by default.
const batchBytes = 512 << 10

// A batch is one signal's encoded log records or spans, in the trail's order.
// A nil batch is that of a signal that is off.
type batch struct {
	client *client
	data   []byte
	items  []item // those not yet settled, by acceptance or by rejection
	// settled is the seq of the last item that was. It keeps one signal from
	// being sent again and again while the other fails.
	settled uint64
	// limit is the most items in one request, or 0. It falls when a request is
	// too large for the collector or too slow for the link.
	limit int
}

type item struct {
	route      *route
	start, end int    // in data
	seq        uint64 // 0 if it has no place in a trail
	note       bool   // it reports a loss, so its own is not reported in turn
}

func newBatch(c *client) *batch {
	if c == nil {
		return nil
	}
	return &batch{client: c}
}

func (b *batch) wants(seq uint64) bool { return b != nil && (seq == 0 || seq > b.settled) }

func (b *batch) size() int {
	if b == nil {
		return 0
	}
	return len(b.data)
}

// add takes data, which is b.data with one more item.
func (b *batch) add(data []byte, it item) {
	it.start, it.end = len(b.data), len(data)
	b.data, b.items = data, append(b.items, it)
}

// settle removes the first count items.
func (b *batch) settle(count int) {
	for _, it := range b.items[:count] {
		b.settled = max(b.settled, it.seq)
	}
	if b.items = append(b.items[:0], b.items[count:]...); len(b.items) == 0 {
		b.data = b.data[:0]
	}
}

// restart empties the batch, for records after settled.
func (b *batch) restart(settled uint64) {
	if b != nil {
		b.data, b.items, b.settled = b.data[:0], b.items[:0], settled
	}
}

func (b *batch) settledThrough() uint64 {
	if b == nil {
		return 0
	}
	return b.settled
}

// next returns how many items go in the next request.
func (b *batch) next() int {
	if b.limit > 0 {
		return min(len(b.items), b.limit)
	}
	return len(b.items)
}

// encode returns an export request for the first count items, grouped by
// resource. Its pieces are parts of b.data, since a copy would double the memory.
func (b *batch) encode(count int) (request net.Buffers) {
	items, sizes := b.items[:count], map[*route]int{}
	var order []*route
	for _, it := range items {
		if sizes[it.route] == 0 {
			order = append(order, it.route)
		}
		sizes[it.route] += it.end - it.start
	}
	scope := appendBytes(nil, fieldScope, appendBytes(nil, fieldScopeName, telemetry.Scope))
	for _, to := range order {
		head := append(appendBytes(nil, fieldResource, to.Resource), bytesTag(fieldScopeItems))
		head = append(protowire.AppendVarint(head, uint64(len(scope)+sizes[to])), scope...)
		request = append(request, protowire.AppendVarint([]byte{bytesTag(fieldResourceItems)}, uint64(len(head)+sizes[to])), head)
		run := 0
		for i, it := range items {
			if it.route != to {
				run = i + 1
			} else if i+1 == count || items[i+1].route != to {
				request = append(request, b.data[items[run].start:it.end])
			}
		}
	}
	return request
}
