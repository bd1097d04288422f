package hooks

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// lockPatience is under the shortest time that a client gives a hook, 30 s.
	lockPatience = 10 * time.Second
	// maxOpen bounds a session's open calls. Past it, the oldest is closed.
	maxOpen           = 1000
	usualSessionBytes = 32 << 10
	// These bound what a session remembers of the past.
	maxEnded, maxLate, maxSeen = 64, 64, 32
)

// A Session is what the hooks of one agent session know between events. It holds
// ids, names and fingerprints, and nothing that is above the level metadata.
type Session struct {
	// Client and ID name it once it has a watched call, whose changes are recorded also if its client is killed.
	Client, ID string `json:",omitempty"`
	// Writer is the leased writer of its records, under the settings with this fingerprint.
	Writer, Settings string
	// These tell the folder that it began in from others, and are too short to give its path away.
	HomeLength int    `json:",omitzero"`
	HomeSum    uint16 `json:",omitzero"`
	// Began is zero unless the client has announced the session.
	Began time.Time `json:",omitzero"`
	// Turns are those that are open: the agent's own, and its subagents'.
	Turns []*telemetry.Turn `json:",omitempty"`
	// LastTurn is the traceparent of the agent's newest turn. A subagent can outlast it.
	LastTurn string `json:",omitempty"`
	// LastTurnID is the fingerprint of the client's own id for that.
	LastTurnID string `json:",omitempty"`

	Open []*openCall `json:",omitempty"`
	// Late are the calls that were closed without a result, which may yet come.
	Late []*openCall `json:",omitempty"`
	// Background are calls that have ended, and whose commands may go on changing files.
	Background []*openCall `json:",omitempty"`
	// Over has the ids of the newest calls that have ended, so that a second report adds nothing.
	Over []string `json:"Ended,omitempty"`
	// Refused identifies the newest calls that a hook has denied, which some clients then report as failed.
	Refused []string `json:",omitempty"`
	// Seen counts the newest events by the config file that they came through.
	Seen []*sighting `json:",omitempty"`
	// Since is from when on this file knows all that the session's hooks have recorded.
	Since  time.Time `json:",omitzero"`
	memory `json:",inline"`
	// Announced identifies the transcripts that the helper has been told of.
	Announced []string `json:",omitempty"`
	// Lost counts the records that could not be written, until a record says so.
	Lost int `json:",omitzero"`

	// endsIn is the trail's folder if the event at hand ends the session.
	endsIn string

	file *os.File
	lock *flock.Flock
}

// An openCall is a call between its start record and its end record.
type openCall struct {
	// given is its arguments, if the event at hand has them. They say which files its result may show.
	given []byte
	// begun is set while the recorder that took its start from a transcript can end it, with no need to resume it.
	begun   *telemetry.Call
	begunBy *telemetry.Recorder

	ID, Name     string
	Server, Tool string           `json:",omitempty"`
	Action       telemetry.Action `json:",omitempty"`
	AgentID      string           `json:",omitempty"`
	// Arguments is their fingerprint.
	Arguments   string
	SpanID      string
	Traceparent string `json:",omitempty"`
	Started     time.Time
	Findings    []string `json:",omitempty"`

	HandedOff bool `json:",omitzero"` // a wrapper can take a note of it
	Asked     bool `json:",omitzero"` // the client asked its user
	Ran       bool `json:",omitzero"` // its result came, and could not be recorded
	Waiting   bool `json:",omitzero"` // the client has asked, and has not yet reported an answer
	// Transcribed says that no hook has seen it, and Unsure that its end record has no outcome.
	Transcribed, Unsure bool `json:",omitzero"`
	Watched             bool `json:",omitzero"` // file history knows of it
	Detaches            bool `json:",omitzero"` // its command line leaves something running
	Orphaned            bool `json:",omitzero"` // its client is gone, and what it had changed is recorded
}

// A sighting is one event, and how often it has come through each config file.
type sighting struct {
	Event string
	Count map[string]int
}

func sessionsFolder(dir string) string { return trail.StatePath(dir, "hooks/sessions") }

// openSession locks a session's file and reads it. A file that a kill has left
// damaged starts the session anew, and its open calls then read as unknown.
func openSession(dir, id string) (*Session, error) {
	if err := disk.MakeDir(sessionsFolder(dir)); err != nil {
		return nil, err
	}
	return lockSession(sessionPath(dir, id))
}

func sessionPath(dir, id string) string {
	sum := sha256.Sum256([]byte(id))
	return filepath.Join(sessionsFolder(dir), hex.EncodeToString(sum[:12]))
}

func lockSession(path string) (*Session, error) {
	lock := flock.New(path + ".lock")
	if err := await(lock); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	file, err := os.OpenFile(path+".json", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s := new(Session)
	text := bytes.NewBuffer(make([]byte, 0, usualSessionBytes))
	if _, err = text.ReadFrom(file); err == nil {
		s = decodeSession(text)
	}
	if s.Since.IsZero() {
		s.Since = time.Now()
	}
	s.file, s.lock = file, lock
	return s, nil
}

// await takes a lock. It sleeps in the system, because parallel hooks that polled
// would take the processor from the one that holds it.
func await(lock *flock.Flock) error {
	locked, err := lock.TryLock()
	if locked || err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() { result <- lock.Lock() }()
	select {
	case err := <-result:
		return err
	case <-time.After(lockPatience):
		go func() { <-result; _ = lock.Close() }() // nothing is done under it
		return fmt.Errorf("another hook has held it for %v", lockPatience)
	}
}

// decodeSession returns an empty Session for a damaged file.
func decodeSession(text *bytes.Buffer) *Session {
	// Only the first value counts, since a hook that is killed in save leaves the end of a longer one.
	if s := new(Session); json.UnmarshalDecode(jsontext.NewDecoder(text), s) == nil && !s.isDamaged() {
		return s
	}
	return new(Session)
}

func (s *Session) isDamaged() bool {
	return slices.Contains(s.Turns, nil) || slices.Contains(s.Past, nil) || slices.Contains(s.Sighted, nil) || slices.ContainsFunc(s.Seen, func(seen *sighting) bool { return seen == nil || seen.Count == nil }) ||
		slices.ContainsFunc(slices.Concat(s.Open, s.Late, s.Background), func(c *openCall) bool { return c == nil || !filepath.IsLocal(c.SpanID) })
}

// writerPrefix opens the id of each of the session's writers. So its end finds
// them all, also those that a full disk or a kill has kept out of its file.
func (s *Session) writerPrefix() string { return filepath.Base(s.file.Name())[:8] }

func (s *Session) newWriter() string { return s.writerPrefix() + trail.NewID()[8:] }

// endLeases lets readers and the collector give up on the calls of a session that has
// ended. It needs no room on the disk, so it works even if the end cannot be recorded.
func (s *Session) endLeases() {
	if s.endsIn != "" {
		// If this fails, the leases run out by themselves.
		_ = errors.Join(trail.EndLease(s.endsIn, s.Writer), trail.EndLease(s.endsIn, s.writerPrefix()))
		s.Writer = ""
	}
}

// save writes over the file in place, which works on a full disk unless it must grow.
// It grows first, so that a failure leaves what was there.
func (s *Session) save() error {
	s.trim()
	data, err := json.Marshal(s, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	size, err := s.file.Seek(0, io.SeekEnd)
	if err == nil && size < int64(len(data)) {
		_, err = s.file.WriteAt(data[size:], size)
	}
	if err != nil {
		return err
	}
	if _, err := s.file.WriteAt(data, 0); err != nil {
		return err
	}
	return s.file.Truncate(int64(len(data)))
}

// unlocked lets the session's other hooks go on while do runs, and then reads it again.
func (s *Session) unlocked(do func()) error {
	if s.save() != nil { // keep the lock, or what this hook knows would be lost
		do()
		return nil
	}
	s.close()
	do()
	fresh, err := lockSession(strings.TrimSuffix(s.lock.Path(), ".lock"))
	if err == nil {
		fresh.endsIn = s.endsIn
		*s = *fresh
	}
	return err
}

// Lose lets go of the session after an event that could not be recorded at all.
// The next hook that can write says so.
func (s *Session) Lose() {
	s.Lost++
	s.endLeases()
	_ = s.save() // there is nowhere to report this failure as well
	s.close()
}

func (s *Session) close() {
	_ = s.file.Close() // save has reported any failure
	_ = s.lock.Close()
}

// isRepeat reports whether an event has already come through another config
// file, as it does from a client that also runs another's hooks. Identical events
// through one file are not repeats: they are parallel calls.
func (s *Session) isRepeat(event, via string) bool {
	at := slices.IndexFunc(s.Seen, func(seen *sighting) bool { return seen.Event == event })
	if at < 0 {
		s.Seen = keepLast(append(s.Seen, &sighting{event, map[string]int{via: 1}}), maxSeen)
		return false
	}
	counts := s.Seen[at].Count
	counts[via]++
	for other, count := range counts {
		if other != via && count >= counts[via] {
			return true
		}
	}
	return false
}

func (s *Session) noteRefused(c *openCall) {
	s.Refused = keepLast(append(s.Refused, c.identity()), maxEnded)
}

func (s *Session) noteOver(c *openCall) {
	if c.ID != "" { // without an id, an equal report may be about another call
		s.Over = keepLast(append(s.Over, c.ID), maxEnded)
	}
}

// isOver reports whether the trail already has the end of a call that is not open.
// A refused call that shows signs of having run is news: its client did not heed the hook.
func (s *Session) isOver(c *openCall, reported *agents.Result) bool {
	ran := reported.Outcome == telemetry.OK || reported.ExitCode != nil
	return slices.Contains(s.Over, c.ID) || !ran && slices.Contains(s.Refused, c.identity())
}

func keepLast[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }

// turn returns the open turn of a subagent, or for no id the agent's own.
func (s *Session) turn(agentID string) *telemetry.Turn {
	for _, turn := range s.Turns {
		if turn.ID == agentID {
			return turn
		}
	}
	return nil
}

// identity tells a call from others: by its id, or else by what it does.
func (c *openCall) identity() string {
	if c.ID != "" {
		return c.ID
	}
	return c.Name + " " + c.Arguments
}

// newest returns the last call in list that accepts. Of identical calls that is
// the right one, since an earlier one may have been declined without a word.
func newest(list []*openCall, accepts func(*openCall) bool) *openCall {
	for _, c := range slices.Backward(list) {
		if accepts(c) {
			return c
		}
	}
	return nil
}

// find returns the call in list that an event describes as wanted.
func find(list []*openCall, wanted *openCall) *openCall {
	return newest(list, func(c *openCall) bool {
		if wanted.ID != "" {
			return c.ID == wanted.ID
		}
		return c.Name == wanted.Name && c.Arguments == wanted.Arguments && c.AgentID == wanted.AgentID
	})
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// project returns the folder that the session began in, if dir is in that, since some clients
// report where cd has led. The first dir that it is given is taken for that folder.
func (s *Session) project(dir string) string {
	sum := func(path string) uint16 { return uint16(crc32.ChecksumIEEE([]byte(path))) }
	if s.HomeLength <= 0 {
		s.HomeLength, s.HomeSum = len(dir), sum(dir)
	}
	if home := dir[:min(s.HomeLength, len(dir))]; sum(home) == s.HomeSum && folders.IsUnder(dir, home) {
		return home
	}
	return dir
}
