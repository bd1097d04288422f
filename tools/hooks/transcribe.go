package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
)

const (
	// grace is how long hooks have to tell of something before the transcript's word for it is taken.
	grace = 750 * time.Millisecond
	// overAfter is how long a transcript must be still until what it has left open is closed.
	overAfter = time.Hour
	// These bound the entries that are recorded under one lock, for which the session's hooks wait.
	maxRunEntries, maxRunBytes = 256, 1 << 20
)

// A Transcriber records what transcripts say. It belongs to one goroutine.
type Transcriber struct {
	Hook
	// Recorder takes what has happened since a client's hooks were installed.
	Recorder *telemetry.Recorder
	// Importer, if set, takes what happened before that, and not before Since.
	Importer *telemetry.Recorder
	Since    time.Time

	ledger ledger
	// earlier has, by session, what has been looked up in the trail.
	earlier map[string]*earlier
	// before is the trail as it was when an import began.
	before *snapshot
}

// A reading is one transcript on its way into the trail.
type reading struct {
	*agents.Log
	installed time.Time
	// waiting are the entries that have been read and not yet recorded.
	waiting []*agents.Event
	// last is the newest entry that has been recorded.
	last    *agents.Event
	records int
	// patience is how long a response is held back, in case more of it follows.
	patience time.Duration
	// unsaved stands in for the file of a session that is long over.
	unsaved *Session
	// next is the transcript that will be read after this one, if that is known.
	next *reading
}

func (t *Transcriber) open(transcript agents.Transcript) *reading {
	t.ledger.dir = t.Dir
	return &reading{Log: transcript.Open(), installed: Installed(t.Dir, transcript.Client.ID)}
}

// from is the time from which a client's entries are recorded.
func (t *Transcriber) from(installed time.Time) time.Time {
	if t.Importer == nil && installed.After(t.Since) {
		return installed
	}
	return t.Since
}

// advance records what has been written by now. It reports whether nothing is left that has to wait.
func (t *Transcriber) advance(f *reading, now agents.Transcript) (done bool, err error) {
	if f.Err != nil {
		return false, f.Err
	}
	f.Refresh(now)
	still := time.Since(now.Modified)
	for flushed := false; ; {
		t.fill(f)
		if len(f.waiting) == 0 && flushed {
			break
		}
		if len(f.waiting) == 0 {
			done, flushed = f.Flush(f.patience, still > overAfter), true
			continue
		}
		before := len(f.waiting)
		var ahead sync.WaitGroup
		ahead.Go(f.readAhead)
		err := t.record(f, false)
		if ahead.Wait(); err != nil || len(f.waiting) == before {
			return false, err
		}
	}
	if still > overAfter && f.last != nil {
		f.waiting = []*agents.Event{f.last}
		err = t.record(f, true)
	}
	return done, err
}

// readAhead parses what comes next on another core. The recording itself stays in
// order, since a secret that one entry shows is masked in all later ones.
func (f *reading) readAhead() {
	f.ReadAhead(maxRunEntries, maxRunBytes)
	if f.next != nil {
		f.next.ReadAhead(maxRunEntries, maxRunBytes)
	}
}

// fill reads entries until there are enough for one run.
func (t *Transcriber) fill(f *reading) {
	from, size := t.from(f.installed), 0
	for len(f.waiting) < maxRunEntries && size < maxRunBytes {
		e := f.Next()
		if e == nil {
			return
		}
		if e.Session != "" && e.Time.After(from) && !t.ledger.has(entryKey(e)) {
			f.waiting = append(f.waiting, e)
			size += e.Size()
		}
	}
}

// record takes the waiting entries, as far as they belong together and hooks have had their time. With
// closing, it ends what the session of the first has left open.
func (t *Transcriber) record(f *reading, closing bool) error {
	first := f.waiting[0]
	imported := f.installed.IsZero() || first.Time.Before(f.installed)
	s, unlock, err := t.lock(f, first)
	if err != nil {
		return err
	}
	defer unlock()
	r := &recording{Hook: &t.Hook, event: first, session: s, installed: f.installed, gate: &gate.Gate{Recorder: t.Recorder}}
	if imported {
		r.gate.Recorder = t.Importer
	}
	r.batch, r.peer = r.gate.NewBatch(), t.peerOf(first)
	r.peer.Repository = gitdir.CheckoutOf(first.Directory).Name
	r.ctx, r.batch.Past = r.gate.Recorder.WithAgent(context.Background(), r.peer), telemetry.Past{Time: first.Time, Imported: imported}
	taken := 0
	for _, e := range f.waiting {
		early := s.Writer != "" && time.Since(e.Time).Abs() < grace
		if early || e.Session != first.Session || imported != (f.installed.IsZero() || e.Time.Before(f.installed)) {
			break
		}
		if t.earlier[e.Session].lacks(s, e) {
			if taken > 0 { // the session's hooks can go on meanwhile, so this run must be committed first
				break
			}
			if err := t.recall(f, s, e); err != nil {
				return err
			}
		}
		if known := t.earlier[e.Session]; r.earlier != known {
			r.earlier = known
			known.leaveOut(s)
		}
		if taken++; closing {
			r.closeTranscribed()
		} else if key := entryKey(e); !t.ledger.has(key) {
			t.ledger.add(key)
			r.witness(r.earlier.spare(e))
		}
	}
	records := r.batch.Uncommitted()
	if r.commit(); r.err != nil {
		t.ledger.days, t.earlier, f.unsaved = nil, nil, nil // forget the progress, so that all of it is tried again
		return r.err
	}
	if taken > 0 {
		f.last, f.records = f.waiting[taken-1], f.records+records
		f.waiting = slices.Delete(f.waiting, 0, taken)
	}
	if s != f.unsaved {
		err = s.save()
	} else {
		s.forgetTurns()
	}
	return cmp.Or(t.ledger.save(), err)
}

// lock keeps other readers of transcripts out, and the session's hooks.
func (t *Transcriber) lock(f *reading, e *agents.Event) (s *Session, unlock func(), err error) {
	lock, err := t.lockLedger()
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(sessionPath(t.Dir, e.Session) + ".json"); err != nil && time.Since(f.Modified) > overAfter {
		if f.unsaved == nil {
			f.unsaved = &Session{Since: time.Now()}
		}
		return f.unsaved, func() { _ = lock.Close() }, nil
	}
	if s, err = openSession(t.Dir, e.Session); err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return s, func() { s.close(); _ = lock.Close() }, nil
}

// lacks reports whether the trail may have something about an entry that neither m nor the session's file has.
func (m *earlier) lacks(s *Session, e *agents.Event) bool {
	if m == nil {
		return true
	}
	began := e.Time
	if len(e.Calls) > 0 {
		began = e.Calls[0].Started
		if e.Calls[0].Server != "" && e.Kind == agents.After && s.Writer == "" { // a wrapper records the calls to its server even if no hook runs
			return m.read.Before(e.Time)
		}
	}
	return !began.After(s.Since) && m.read.Before(s.Since) && m.read.Before(e.Time.Add(promptSlack))
}

// recall looks the session up in the trail. That can take a while, so it lets go of the session meanwhile.
func (t *Transcriber) recall(f *reading, s *Session, e *agents.Event) (err error) {
	known := t.earlier[e.Session]
	lookUp := func() {
		if known == nil {
			known, err = t.before.earlier(e.Session)
		}
		if err == nil && known.lacks(s, e) {
			known, err = readEarlier(t.Dir, e.Session)
		}
	}
	if s == f.unsaved {
		lookUp()
	} else if failure := s.unlocked(lookUp); failure != nil {
		return failure
	}
	if t.earlier == nil {
		t.earlier = map[string]*earlier{}
	}
	if err == nil {
		t.earlier[strings.Clone(e.Session)] = known
	}
	return err
}

// leaveOut drops what the session's file has too.
func (m *earlier) leaveOut(s *Session) {
	if m.Sighted == nil && m.Past == nil {
		return
	}
	withoutFlags := func(turn *pastTurn) string { return turn.Traceparent[:len(turn.Traceparent)-2] }
	own := map[string]bool{}
	for _, c := range s.Sighted {
		own[c.SpanID] = true
	}
	for _, turn := range s.Past {
		own[withoutFlags(turn)] = true
	}
	m.Sighted = slices.DeleteFunc(m.Sighted, func(c *openCall) bool { return own[c.SpanID] })
	m.Past = slices.DeleteFunc(m.Past, func(turn *pastTurn) bool { return own[withoutFlags(turn)] })
}

// spare returns an entry without its content, if the session's was erased from that time.
func (m *earlier) spare(e *agents.Event) *agents.Event {
	if !m.erased.IsZero() && e.Time.Before(m.erased.Add(promptSlack)) {
		e.Text = ""
		for i := range e.Calls {
			e.Calls[i].Arguments, e.Calls[i].Command, e.Calls[i].Content = "", "", ""
		}
	}
	return e
}

// closeTranscribed ends the calls and turns of which a transcript never told the end.
func (r *recording) closeTranscribed() {
	for _, turn := range slices.Backward(r.session.Past) {
		if turn.Transcribed && turn.Outcome == "" {
			r.event = &agents.Event{Client: r.event.Client, AgentID: turn.ID, Time: r.event.Time, Directory: r.event.Directory}
			r.witnessTurnEnd(turn, telemetry.Unknown, "")
		}
	}
	for _, c := range slices.Clone(r.session.Open) {
		if c.Transcribed {
			r.abandon(c)
		}
	}
}

// markRead notes that nothing is left to do about a transcript as it is now, from each of some times on.
func (t *Transcriber) markRead(transcript agents.Transcript, from ...time.Time) (err error) {
	for _, since := range from {
		err = cmp.Or(err, t.note(readKey(transcript, since)))
	}
	return err
}

func (t *Transcriber) note(key ledgerKey) error {
	lock, err := t.lockLedger()
	if err != nil {
		return err
	}
	defer lock.Close()
	t.ledger.add(key)
	return t.ledger.save()
}

func (t *Transcriber) lockLedger() (*flock.Flock, error) {
	lock := flock.New(transcripts.Path(t.Dir, "lock"))
	if err := cmp.Or(disk.MakeDir(transcripts.Path(t.Dir)), await(lock)); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	t.ledger.dir = t.Dir
	t.ledger.refresh()
	return lock, nil
}
