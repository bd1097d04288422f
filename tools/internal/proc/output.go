package proc

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// quietTime is how long a pipe may be silent once its tree has been stopped.
const quietTime = 100 * time.Millisecond

// An Output is the reading end of a pipe that a tree writes to.
type Output struct {
	file  *os.File
	ended atomic.Bool
}

// NewOutput returns a pipe. Close the writing end once the process has started.
func NewOutput() (*Output, *os.File, error) {
	read, write, err := os.Pipe()
	return &Output{file: read}, write, err
}

func (o *Output) Read(p []byte) (int, error) {
	if o.ended.Load() {
		o.Ended() // renews the deadline, so that a slow reader still gets what is in the pipe
	}
	n, err := o.file.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// Ended says that the tree is gone. Reading then ends once the pipe is quiet,
// even if a process that escaped the tree still holds it open.
func (o *Output) Ended() {
	o.ended.Store(true)
	_ = o.file.SetReadDeadline(time.Now().Add(quietTime)) // fails on Windows, where no process can escape
}

// Close closes the reading end.
func (o *Output) Close() error { return o.file.Close() }
