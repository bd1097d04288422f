package shell

import (
	"fmt"
	"sync"
)

// A capture keeps the start and the end of a stream, and counts all of it.
type capture struct {
	headBytes, tailBytes int

	mu   sync.Mutex
	head []byte
	tail []byte // up to twice tailBytes, so that it is seldom moved
	size int64
}

func (c *capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += int64(len(data))
	n := min(len(data), c.headBytes-len(c.head))
	c.head = append(c.head, data[:n]...)
	if c.tail = append(c.tail, data[n:]...); len(c.tail) > 2*c.tailBytes {
		c.tail = append(c.tail[:0], c.lastLocked()...)
	}
	return len(data), nil
}

func (c *capture) lastLocked() []byte { return c.tail[max(0, len(c.tail)-c.tailBytes):] }

func (c *capture) total() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}

// ends returns the text with a note in place of what was dropped.
func (c *capture) ends() (text string, dropped int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	head, tail := c.head, c.lastLocked()
	if dropped = c.size - int64(len(head)+len(tail)); dropped == 0 {
		return string(head) + string(tail), 0
	}
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, dropped, tail), dropped
}
