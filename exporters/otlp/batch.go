package otlp

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tooltrail/tooltrail/telemetry"
)

// batchBytes is when a batch is sent. With the record that crosses it, a
// request stays under the 1 MiB that nginx takes by default, and far under gRPC's 4 MiB.
const batchBytes = 900 << 10

// A batch is one signal's encoded log records or spans, in the trail's order.
// A nil batch is that of a signal that is off.
type batch struct {
	client *client
	data   []byte
	items  []item // those not yet settled, by acceptance or by rejection
	// settled is the seq of the last item that was. It keeps one signal from
	// being sent again and again while the other fails.
	settled uint64
	request []byte // scratch space
}

type item struct {
	route      *route
	start, end int    // in data
	seq        uint64 // 0 if it has no place in a trail
	note       bool   // it only reports trouble, so its loss is not reported in turn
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

// encode returns an export request for the first count items, grouped by resource.
func (b *batch) encode(count int) []byte {
	items, sizes := b.items[:count], map[*route]int{}
	var order []*route
	for _, it := range items {
		if sizes[it.route] == 0 {
			order = append(order, it.route)
		}
		sizes[it.route] += it.end - it.start
	}
	out := b.request[:0]
	scope := appendBytes(nil, fieldScope, appendBytes(nil, fieldScopeName, telemetry.Scope))
	for _, to := range order {
		head := append(appendBytes(nil, fieldResource, to.Resource), bytesTag(fieldScopeItems))
		head = append(protowire.AppendVarint(head, uint64(len(scope)+sizes[to])), scope...)
		out = append(protowire.AppendVarint(append(out, bytesTag(fieldResourceItems)), uint64(len(head)+sizes[to])), head...)
		for _, it := range items {
			if it.route == to {
				out = append(out, b.data[it.start:it.end]...)
			}
		}
	}
	b.request = out
	return out
}
