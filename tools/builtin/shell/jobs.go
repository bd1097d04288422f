package shell

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

const (
	// These bound, for each user, the jobs that run and the ended jobs that are remembered.
	maxRunningJobs, maxEndedJobs = 32, 32
	// jobOutputBytes is how much of the end of a job's output is kept.
	jobOutputBytes = 1 << 20
	// pageBytes is the most that job_tail returns at once.
	pageBytes    = 64 << 10
	defaultLines = 100
	maxWait      = 5 * time.Minute
)

// A job is a command that outlasts its call.
type job struct {
	id, title string
	command
	stop  context.CancelFunc
	ended chan struct{}
	end   ending // valid once ended is closed
}

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

type jobStatus struct {
	ID       string    `json:"id"`
	Command  string    `json:"command" jsonschema:"The start of the command line."`
	State    string    `json:"state" jsonschema:"running, exited, stopped or timed_out."`
	ExitCode *int      `json:"exit_code,omitempty"`
	Started  time.Time `json:"started"`
	Duration float64   `json:"duration_s"`
}

func (j *job) status() jobStatus {
	status := jobStatus{ID: j.id, Command: j.title, State: "running", Started: j.started.UTC().Truncate(time.Second)}
	if !j.hasEnded() {
		status.Duration = seconds(time.Since(j.started))
		return status
	}
	status.ExitCode, status.Duration = &j.end.code, seconds(j.end.lasted)
	switch j.end.outcome {
	case telemetry.OK, telemetry.Error:
		status.State = "exited"
	case telemetry.Timeout:
		status.State = "timed_out"
	default:
		status.State = "stopped"
	}
	return status
}

func (s *Shell) registerJobs(set toolkit.Set) {
	toolkit.Add(set, &mcp.Tool{
		Name: "job_start", Title: "Start a job", Annotations: toolkit.Destructive(true),
		Description: "Start a command line with " + s.name() + " and leave it running, such as a server or a long build. " +
			"Keep it in the foreground: the job ends when its shell does. Returns an id for job_tail and job_stop. " +
			"Jobs end when this server does.",
	}, s.startJob)
	toolkit.Add(set, &mcp.Tool{
		Name: "job_list", Title: "List jobs", Annotations: toolkit.ReadOnly(),
		Description: "List your running and recently ended jobs, oldest first.",
	}, s.listJobs)
	toolkit.Add(set, &mcp.Tool{
		Name: "job_tail", Title: "Read a job's output", Annotations: toolkit.ReadOnly(),
		Description: "Return a job's state and its latest output, stdout and stderr together. To get only what is new, " +
			"pass the last next_offset as offset. To wait for the job to end, give wait_s.",
	}, s.tailJob)
	toolkit.Add(set, &mcp.Tool{
		Name: "job_stop", Title: "Stop a job", Annotations: toolkit.Destructive(false),
		Description: "End a job and all its processes. What ignores the request is killed after 2 seconds. Its output can still be read.",
	}, s.stopJob)
}

type startInput struct {
	commandInput
	Timeout float64 `json:"timeout_s,omitempty" jsonschema:"Seconds after which the job is ended. By default there is no limit."`
}

func (s *Shell) startJob(ctx context.Context, in startInput) (jobStatus, error) {
	timeout, err := timeoutOf(in.Timeout)
	if err != nil {
		return jobStatus{}, err
	}
	user := telemetry.PeerFrom(ctx).User
	if !s.runningJobs.take(user, maxRunningJobs) {
		return jobStatus{}, fmt.Errorf("you have %d jobs running, which is the limit: end one with job_stop", maxRunningJobs)
	}
	j := &job{id: trail.NewID(), ended: make(chan struct{})}
	id := telemetry.KeyJob.String(j.id)
	j.command = command{commandInput: in.commandInput, timeout: timeout, stdout: &capture{tailBytes: jobOutputBytes}, outlastsCall: true}
	j.attrs = append(j.attrs, id)
	if err := s.start(ctx, &j.command); err != nil {
		s.runningJobs.give(user)
		return jobStatus{}, err
	}
	s.kit.Note(ctx, telemetry.EventJobStarted, id, telemetry.KeyPID.Int(j.tree.PID()), telemetry.KeyCommandLine.String(in.Command))
	// It is masked before it is cut, because a part of a secret would be recorded.
	j.title = telemetry.Cut(s.kit.Masker().Text(in.Command, nil), 200)
	ctx, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.remember(user, j)
	go func() {
		defer s.running.Done()
		defer j.stop()
		j.end = j.wait(ctx)
		s.kit.Note(ctx, telemetry.EventJobEnded, id, telemetry.KeyOutcome.String(string(j.end.outcome)),
			telemetry.KeyExitCode.Int(j.end.code), telemetry.Duration(j.end.lasted))
		s.runningJobs.give(user)
		s.retire(user, j)
		close(j.ended)
	}()
	return j.status(), nil
}

func (s *Shell) remember(user string, j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[user] = append(s.jobs[user], j)
}

// retire counts a job as ended, and forgets the one that ended longest ago if there are too many.
func (s *Shell) retire(user string, j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := append(s.endedJobs[user], j)
	if len(ended) > maxEndedJobs {
		s.jobs[user] = slices.DeleteFunc(s.jobs[user], func(j *job) bool { return j == ended[0] })
		ended = slices.Delete(ended, 0, 1)
	}
	s.endedJobs[user] = ended
}

func (s *Shell) jobsOf(ctx context.Context) []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.jobs[telemetry.PeerFrom(ctx).User])
}

type jobInput struct {
	ID string `json:"id" jsonschema:"The job's id, from job_start or job_list."`
}

func (s *Shell) findJob(ctx context.Context, id string) (*job, error) {
	for _, j := range s.jobsOf(ctx) {
		if j.id == id {
			return j, nil
		}
	}
	return nil, fmt.Errorf("you have no job %.64q here: job_list shows your jobs, and one on a worker needs its machine", id)
}

type listOutput struct {
	Jobs []jobStatus `json:"jobs"`
}

func (s *Shell) listJobs(ctx context.Context, _ struct{}) (out listOutput, _ error) {
	for _, j := range s.jobsOf(ctx) {
		out.Jobs = append(out.Jobs, j.status())
	}
	return out, nil
}

func (s *Shell) stopJob(ctx context.Context, in jobInput) (jobStatus, error) {
	j, err := s.findJob(ctx, in.ID)
	if err != nil {
		return jobStatus{}, err
	}
	j.stop()
	<-j.ended
	return j.status(), nil
}

// StopJobs ends all of a user's jobs, and returns once that is recorded.
func (s *Shell) StopJobs(user string) {
	s.mu.Lock()
	jobs := slices.Clone(s.jobs[user])
	s.mu.Unlock()
	for _, j := range jobs {
		j.stop()
	}
	for _, j := range jobs {
		<-j.ended
	}
}

type tailInput struct {
	jobInput
	Lines  int     `json:"lines,omitempty" jsonschema:"How many of the last lines to return: 100 by default."`
	Offset *int64  `json:"offset,omitempty" jsonschema:"Return the output from this byte on, in place of the last lines."`
	Wait   float64 `json:"wait_s,omitempty" jsonschema:"First wait for the job to end, for up to this many seconds (at most 300)."`
}

type tailOutput struct {
	jobStatus
	Output     string `json:"output" jsonschema:"At most 64 KiB."`
	Skipped    int64  `json:"skipped,omitzero" jsonschema:"Bytes between offset and output that are no longer kept."`
	NextOffset int64  `json:"next_offset"`
	More       bool   `json:"more,omitzero" jsonschema:"There is already output past next_offset."`
}

func (s *Shell) tailJob(ctx context.Context, in tailInput) (out tailOutput, err error) {
	if in.Lines < 0 || in.Wait < 0 || in.Offset != nil && *in.Offset < 0 {
		return out, fmt.Errorf("lines, offset and wait_s cannot be negative: leave them out for the last %d lines", defaultLines)
	}
	j, err := s.findJob(ctx, in.ID)
	if err != nil {
		return out, err
	}
	select {
	case <-j.ended:
	case <-ctx.Done():
	case <-time.After(toolkit.Seconds(min(in.Wait, maxWait.Seconds()))):
	}
	out.jobStatus = j.status() // read before the output, so that an ended job's output is whole
	if in.Offset == nil {
		text, end := j.stdout.last(pageBytes)
		out.Output, out.NextOffset = string(lastLines(text, cmp.Or(in.Lines, defaultLines))), end
		return out, nil
	}
	text, start, more := j.stdout.from(*in.Offset, pageBytes)
	out.Output, out.Skipped, out.NextOffset, out.More = string(text), max(0, start-*in.Offset), start+int64(len(text)), more
	return out, nil
}

func lastLines(text []byte, n int) []byte {
	start := len(bytes.TrimSuffix(text, []byte("\n")))
	for ; n > 0 && start >= 0; n-- {
		start = bytes.LastIndexByte(text[:start], '\n')
	}
	return text[start+1:]
}
