// Package notify runs the user's on-finding command for each serious finding.
//
// It follows the trail, as delivery to a collector does, so it costs a call no
// time, and whichever process of a trail comes first tells of a finding, once.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	stateName = "notices.json"
	// pause lies between two looks at the trail, so that a busy one is read in batches.
	pause = 250 * time.Millisecond
	// timeout is how long the command may take for one finding.
	timeout = 30 * time.Second
	// maxTold is how many of the newest findings are remembered, since a call's end repeats those of its start.
	maxTold = 512
	// Findings older than maxAge are not told. maxAgeAtFirst applies instead when it is not known
	// what has been told.
	maxAgeAtFirst, maxAge = 5 * time.Minute, 24 * time.Hour
)

var _ = trail.Own(trail.Part{Name: "state/notices.*", Holds: trail.HoldsState})

// A Notifier runs a command for the findings of one trail.
type Notifier struct {
	file    *trail.Trail
	command string
	report  func(error)

	wake, closing, closed chan struct{}
}

type state struct {
	// Seq and Hash are those of the last record that was read.
	Seq  uint64
	Hash string
	// Told lists the findings that were told, each as an entry's id and the finding's name.
	Told []string
}

// Start runs command, a line for the system's shell, for each finding from now on. Failures go
// to report.
func Start(file *trail.Trail, command string, report func(error)) *Notifier {
	n := &Notifier{file: file, command: command, report: report, wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	go n.run()
	return n
}

// Wake says that there may be new records. It does not block, and a nil Notifier ignores it.
func (n *Notifier) Wake() {
	if n != nil {
		select {
		case n.wake <- struct{}{}:
		default:
		}
	}
}

// Close tells of the findings that are left.
func (n *Notifier) Close() {
	if n != nil {
		close(n.closing)
		<-n.closed
	}
}

func (n *Notifier) run() {
	defer close(n.closed)
	defer n.look() //nolint:errcheck // the next process to look has the same to do
	for failed := false; ; {
		select {
		case <-n.closing:
			return
		case <-n.wake:
		}
		err := n.look()
		// Only the first failure in a row is reported, since a report is a record and wakes this loop.
		if err != nil && !failed {
			n.report(fmt.Errorf("on-finding cannot follow the trail: %w", err))
		}
		failed = err != nil
		select {
		case <-n.closing:
		case <-time.After(pause):
		}
	}
}

// look tells of the findings since the last look. One that a kill interrupts is told again.
func (n *Notifier) look() error {
	turn := flock.New(trail.StatePath(n.file.Dir, "notices.lock"))
	defer turn.Close()
	if locked, err := turn.TryLock(); !locked {
		if err == nil {
			n.Wake() // try again, since the holder may finish without seeing the new records
		}
		return err
	}
	var s state
	if trail.ReadState(n.file.Dir, stateName, &s) != nil {
		s = state{}
	}
	follower, from, oldest := trail.Follow(n.file.Dir, max(s.Seq, 1)-1), s.Hash, time.Now().Add(-maxAge)
	defer func() { follower.Close() }()
	// The last record that was read is unknown if on-finding is new, and gone after some
	// tampering, which must itself be told.
	if _, link := follower.Next(); s.Seq == 0 || link.Seq != s.Seq || string(link.Hash[:]) != s.Hash {
		follower.Close()
		follower = trail.Follow(n.file.Dir, trail.HotStart(n.file.Dir))
		oldest = time.Now().Add(-maxAgeAtFirst)
	}
	serious := fmt.Appendf(nil, "%q:%q", telemetry.KeyFindingSeverity, telemetry.High)
	for line, link := follower.Next(); line != nil; line, link = follower.Next() {
		s.Seq, s.Hash = link.Seq, string(link.Hash[:])
		if !bytes.Contains(line, serious) {
			continue
		}
		if r, _ := record.Parse(line); r.Time().After(oldest) && n.tell(&r, &s, oldest) {
			if err := n.file.WriteState(stateName, &s); err != nil {
				return err
			}
		}
	}
	if s.Hash == from {
		return follower.Err()
	}
	return errors.Join(follower.Err(), n.file.WriteState(stateName, &s))
}

// tell reports whether the record had a finding that was not told yet.
func (n *Notifier) tell(r *record.Record, s *state, oldest time.Time) bool {
	if r.Raw(telemetry.KeyImported) != "" {
		return false
	}
	id, hook := index.IDOf(r), ""
	if r.Raw(telemetry.KeyHooked) != "" { // a hook's record of the same call came first
		hook = r.Get(telemetry.KeyParentSpan)
	} else if r.Event() == telemetry.EventCallLate {
		id = r.SpanID()
	}
	var names []string
	for item := range skim.Elements(r.Raw(telemetry.KeyFindings)) {
		name := skim.Text(item)
		if telemetry.SeverityOf(name) != telemetry.High || slices.Contains(s.Told, id+" "+name) {
			continue
		}
		if !slices.Contains(s.Told, hook+" "+name) {
			names = append(names, name)
		}
		s.Told = append(s.Told[max(len(s.Told)-maxTold+1, 0):], id+" "+name)
	}
	if names == nil {
		return false
	}
	for _, notice := range noticesOf(n.file.Dir, id, r, names) {
		if notice.Time.Before(oldest) { // it is from an imported session
			continue
		}
		if err := n.runCommand(notice.json()); err != nil {
			n.report(fmt.Errorf("on-finding failed for %s: %w", id, err))
		}
	}
	return true
}

// runCommand gives the finding only to the command's input, where no shell can take it for code.
// What the command prints is dropped, since it may show a webhook's address.
func (n *Notifier) runCommand(input []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", n.command)
	if runtime.GOOS == "windows" {
		command = exec.CommandContext(ctx, "powershell", "-NoProfile", "-NonInteractive", "-Command", n.command)
	}
	command.Dir, command.Stdin, command.WaitDelay = n.file.Dir, bytes.NewReader(input), time.Second
	err := command.Run()
	if ctx.Err() != nil {
		return fmt.Errorf("it was stopped after %v", timeout)
	}
	return err
}
