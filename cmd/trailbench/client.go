package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"trailbench","version":"1"}}}` + "\n"
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"
	// patience ends a contender that hangs.
	patience = time.Minute
	token    = "trailbench-local-token"
)

func appendCall(out []byte, id int, tool string, text []byte) []byte {
	out = strconv.AppendInt(append(out, `{"jsonrpc":"2.0","id":`...), int64(id), 10)
	out = append(append(append(out, `,"method":"tools/call","params":{"name":"`...), tool...), `","arguments":{"text":`...)
	return append(append(out, text...), `}}}`+"\n"...)
}

// A child is a running contender.
type child struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Scanner
	timer   *time.Timer
	started time.Time
	calls   int
}

func start(args []string, home string) (*child, error) {
	c := &child{cmd: exec.Command(args[0], args[1:]...), started: time.Now()}
	c.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "USERPROFILE=" + home, "TOOLTRAIL_TOKEN=" + token}
	c.cmd.Stderr = struct{ io.Writer }{io.Discard} // through a pipe that is read, as a client would
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, c.cmd.Start()); err != nil {
		return nil, err
	}
	c.in, c.out = in, bufio.NewScanner(out)
	c.out.Buffer(make([]byte, 256<<10), 1<<30)
	c.out.Split(splitLines())
	c.timer = time.AfterFunc(patience, c.kill)
	return c, nil
}

// splitLines is bufio.ScanLines without searching a long line over and over.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, _ bool) (int, []byte, error) {
		end := bytes.IndexByte(data[searched:], '\n')
		if end < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		end, searched = end+searched, 0
		return end + 1, data[:end], nil
	}
}

func (c *child) kill() { _ = c.cmd.Process.Kill() } // it may have ended

func (c *child) reply() ([]byte, error) {
	if !c.out.Scan() {
		return nil, fmt.Errorf("%s stopped answering", c.cmd.Path)
	}
	return c.out.Bytes(), checkReply(c.out.Bytes())
}

func checkReply(reply []byte) error {
	if head := reply[:min(len(reply), 200)]; !bytes.Contains(head, []byte(`"result"`)) {
		return fmt.Errorf("not a result: %s", head)
	}
	return nil
}

func (c *child) handshake() error {
	_, err := io.WriteString(c.in, initialize)
	if err == nil {
		_, err = c.reply()
	}
	if err == nil {
		_, err = io.WriteString(c.in, initialized)
	}
	return err
}

// call makes count calls, each in a write of its own, with at most inFlight
// unanswered. With one in flight it returns the median round trip.
func (c *child) call(tool string, texts [][]byte, count, inFlight int) (median time.Duration, err error) {
	var request []byte
	var trips []time.Duration
	for sent, answered := 0, 0; answered < count; answered++ {
		began := time.Now()
		for ; sent < count && sent-answered < inFlight; sent++ {
			c.calls++
			request = appendCall(request[:0], c.calls, tool, texts[sent%len(texts)])
			if _, err := c.in.Write(request); err != nil {
				return 0, err
			}
		}
		if _, err := c.reply(); err != nil {
			return 0, err
		}
		trips = append(trips, time.Since(began))
	}
	slices.Sort(trips)
	return trips[len(trips)/2], nil
}

// peakMB is the most memory that the process has had resident.
func (c *child) peakMB() float64 { return c.statusMB("VmHWM:") }

// ownMB is what it has resident now, less the pages of its binary, which all its processes share.
func (c *child) ownMB() float64 { return c.statusMB("RssAnon:") }

func (c *child) statusMB(name string) float64 {
	return readStatus(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid), name) * 1024 / 1e6
}

// wakeUps is how often its threads have gone to sleep.
func (c *child) wakeUps() (count float64) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", c.cmd.Process.Pid)) // the pattern is valid
	for _, thread := range threads {
		count += readStatus(thread, "\nvoluntary_ctxt_switches:")
	}
	return count
}

// readStatus returns a number from a status file, which only Linux has, or 0.
func readStatus(path, name string) (number float64) {
	status, _ := os.ReadFile(path)
	_, rest, _ := bytes.Cut(status, []byte(name))
	_, _ = fmt.Sscan(string(rest), &number)
	return number
}

// finish ends the input and returns the CPU time that the wrapper has used, to
// its very end. That of a server which it has waited for is taken off.
func (c *child) finish(ownsServer bool) (time.Duration, error) {
	var server struct {
		Result struct {
			CPU int64 `json:"cpu"`
		} `json:"result"`
	}
	if ownsServer {
		if _, err := c.call("cpu", [][]byte{[]byte(`""`)}, 1, 1); err != nil {
			return 0, err
		}
		if err := json.Unmarshal(c.out.Bytes(), &server); err != nil {
			return 0, err
		}
	}
	err := c.in.Close()
	cpu, waitErr := c.wait()
	return cpu - time.Duration(server.Result.CPU), errors.Join(err, waitErr)
}

func (c *child) wait() (time.Duration, error) {
	defer c.timer.Stop()
	err := c.cmd.Wait()
	if c.cmd.ProcessState == nil {
		return 0, err
	}
	return c.cmd.ProcessState.UserTime() + c.cmd.ProcessState.SystemTime(), err
}
