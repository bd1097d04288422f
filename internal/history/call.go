package history

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/lineage"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// A Call is a tool call that is about to run.
type Call struct {
	// ID is its span's id. Writer is the trail's writer that will end it, if it has one.
	ID, Writer string
	// Project is the folder that it works in, as from [ProjectOf].
	Project string
	// Anywhere says that it can change anything in the project, as a command can.
	Anywhere bool
	Named    []Name
	// Patience, if set, is when to stop counting it beside other calls, should its end never come.
	Patience time.Duration
}

// fillTime is how long a call waits for copies that are still to be made, after the first.
var fillTime = 50 * time.Millisecond

// Begin notes how things are before a call. If it fails, End says so, and the call may run all the same.
func (s *Store) Begin(c Call) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("file history has a fault: %v", fault)
		}
	}()
	arrived := time.Now()
	call, err := s.announce(c)
	if err != nil {
		return err
	}
	var list *project
	if c.Anywhere {
		list, err = s.withProject(c.Project, func(p *project) {
			// Anyone who finds the call running without an account knows that this process was killed.
			var others []runningCall
			if s.updateRunning(func(r *running) { others = s.live(r); r.expireEnded(c.Project); r.add(call) }) != nil {
				return
			}
			p.accounts = slices.DeleteFunc(p.accounts, func(a account) bool {
				return !slices.ContainsFunc(others, func(c runningCall) bool { return c.id == a.id })
			})
			lookUntil, fillUntil := time.Now().Add(lookTime), time.Time{}
			if !p.used {
				lookUntil, fillUntil, p.used = arrived.Add(firstLookTime), arrived.Add(firstLookTime), true
			}
			// Another's look serves this call too, unless it only glanced at what this one names.
			if p.beginning = call; p.looked < arrived.UnixNano() || p.glanced > 0 && call.named != nil {
				p.look(others, nil, lookUntil)
			}
			p.fill(p.index, cmp.Or(fillUntil, time.Now().Add(fillTime)))
			p.accounts = append(p.accounts, account{id: c.ID})
		})
		s.askForTending(list)
		// Without a hash, a second change within one tick of the file times would not show.
		time.Sleep(min(time.Until(time.Unix(0, list.unhashed)), clockTick))
	}
	if !c.Anywhere || err != nil {
		list, err = nil, errors.Join(err, s.updateRunning(func(r *running) { r.add(call) }))
	}
	return errors.Join(err, s.copyNamed(&call, list))
}

// announce describes a call that is about to run. It first looks at the other projects that the
// call touches, so that earlier changes there are put down to the commands running in them.
func (s *Store) announce(c Call) (runningCall, error) {
	if err := s.open(); err != nil {
		return runningCall{}, err
	}
	call := runningCall{scope: scope{id: c.ID, named: s.resolve(c.Named)}, project: c.Project, writer: c.Writer, started: time.Now().UnixNano()}
	if c.Anywhere {
		call.root, call.listed = c.Project, true
	}
	if c.Patience != 0 {
		call.expires, call.hook = call.started+int64(c.Patience), lineage.Self()
	}
	s.lookAround(&call.scope)
	return call, nil
}

// Waits notes that a call has been put to the user, who may edit its files before answering.
// If the helper watches the project, its looks then keep such edits apart from a write's own.
func (s *Store) Waits(id string) {
	if s.open() != nil {
		return
	}
	call := s.running().find(id)
	if call == nil {
		return
	}
	if !call.listed && call.namesAround(call.project) {
		_, _ = s.withProject(call.project, func(p *project) { // on failure, only the call's own snapshot is used
			if call.listed = p.token != ""; call.listed {
				p.look(s.live(s.running()), nil, time.Now().Add(firstLookTime))
				p.accounts = append(p.accounts, account{id: id})
			}
		})
	}
	_ = s.updateCall(id, func(c *runningCall) { c.waits, c.listed = true, call.listed }) // on failure, the call is not marked as waiting
	if call.listed {
		s.Prepare(call.project)
	}
}

// During runs do as a call that knows its own changes, so that they are put down to no other.
func (s *Store) During(c Call, do func()) {
	call, err := s.announce(c)
	if err == nil && s.updateRunning(func(r *running) { r.add(call) }) == nil {
		defer s.End(c.ID, Ending{Declined: true})
	}
	do()
}

// lookAround looks at the other projects in which a command is running, and which a call touches.
func (s *Store) lookAround(call *scope) (all bool) {
	var only []string
	if call.root == "" && !slices.ContainsFunc(call.named, func(n Name) bool { return n.Reach != Itself }) {
		for _, name := range call.named {
			only = append(only, name.Path)
		}
	}
	all, deadline := true, time.Now().Add(lookTime)
	seen := map[string]bool{"": true, call.root: true}
	for _, other := range s.live(s.running()) {
		if seen[other.root] || other.overdue || !call.touches(other.root) || time.Now().After(deadline) {
			continue
		}
		seen[other.root] = true
		within := slices.DeleteFunc(slices.Clone(only), func(path string) bool { return !folders.IsUnder(path, other.root) })
		_, err := s.withProject(other.root, func(p *project) { p.look(s.live(s.running()), within, deadline) })
		all = all && err == nil
	}
	return all
}

// An Ending is what is known of how a call ran. The zero value says that it ran from Begin until now.
type Ending struct {
	// Declined says that it never ran.
	Declined bool
	// Asked says that it first waited for the user's approval.
	Asked bool
	// Began is when it really started, if the client says so.
	Began time.Time
	// Unseen says that its end was not reported when it came. It was then at work until Until, if that is known.
	Unseen bool
	Until  time.Time
	// Orphaned says that its client was killed, at an unknown time, so that any change may be a later one of someone else's.
	Orphaned bool
	// GoesOn says that it is still at work, so that End will be called again.
	GoesOn bool

	reported time.Time
}

// A Report is what a call has changed.
type Report struct {
	// Root is the call's project.
	Root string
	// Began is when the call did, in Unix nanoseconds.
	Began int64
	// Changes are sorted by path.
	Changes []Change
	Gaps
	// Unfinished says that the call goes on.
	Unfinished bool
	// Lost are the files that it destroyed and that git cannot give back.
	Lost []string
	// Kept is for [Store.Open]. It is empty if there are no copies.
	Kept string
}

// End returns what a call has changed since Begin, or since the last End that said GoesOn.
// It returns nil if the call was declined.
func (s *Store) End(id string, e Ending) *Report {
	e.reported = time.Now()
	var call *runningCall
	if s.open() == nil {
		call = s.running().find(id)
	}
	report := &Report{Unfinished: e.GoesOn, Gaps: Gaps{Partial: true}}
	if call != nil {
		report = s.end(call, e)
	}
	if e.Declined {
		return nil
	}
	return report
}

func (s *Store) end(call *runningCall, e Ending) *Report {
	report, arrived := &Report{Root: call.project, Began: call.started, Unfinished: e.GoesOn}, e.reported.UnixNano()
	if call.waits && !e.Declined && !e.Unseen {
		// On failure the call still counts as waiting, so its changes may be put down to others.
		_ = s.updateCall(call.id, func(c *runningCall) { c.waits = false })
	}
	if e.GoesOn && !e.Unseen {
		if left, known := call.hook.Since(call.project); known {
			_ = s.updateCall(call.id, func(c *runningCall) { c.workers, c.detached = left, true }) // or it counts as long as its client runs
		}
	}
	looked := s.lookAround(&call.scope)
	var list *project
	if call.listed {
		found := account{Gaps: Gaps{Partial: true}}
		var err error
		list, err = s.withProject(call.project, func(p *project) {
			if p.looked < arrived || p.glanced > 0 { // otherwise another call's look has already covered this one
				calls := running{calls: s.live(s.running())}
				if own := calls.find(call.id); own != nil && !e.Unseen {
					own.overdue = false // it is late only because it waited, as for approval
				}
				p.look(calls.calls, nil, time.Now().Add(lookTime))
			}
			if a := p.account(call.id); a != nil {
				found, *a = *a, account{id: a.id}
			}
			if !e.GoesOn {
				p.accounts = slices.DeleteFunc(p.accounts, func(a account) bool { return a.id == call.id })
			}
			if found.Partial = found.Partial || p.shallow; call.root == "" {
				found.Gaps = Gaps{} // the call's snapshot covers everything that it names
			}
			p.afterCommit = func() { s.leave(call, e, looked) }
		})
		if report.Changes, report.Gaps = found.changes, found.Gaps; err != nil {
			report.Partial = true
			s.leave(call, e, false)
		}
		s.askForTending(list)
	}
	k := s.NewKeeper(call.id)
	if !e.Declined {
		s.addNamed(call, k, report, e)
	}
	if !call.listed {
		s.leave(call, e, looked)
	}
	if !e.Declined {
		k.keep(report, list)
	}
	if !e.GoesOn {
		_ = disk.Remove(k.named.path) // if this fails, tidy removes it
	}
	return report
}

// leave takes a call off the running ones, unless it goes on.
func (s *Store) leave(call *runningCall, e Ending, looked bool) {
	if e.GoesOn {
		return
	}
	// On failure the call counts as running until its writer ends.
	_ = s.updateRunning(func(r *running) {
		r.remove(call.id)
		for i := range r.calls {
			if other := &r.calls[i]; !looked && !e.Declined && len(other.missed) < maxRivals && call.touches(other.root) {
				other.missed = append(other.missed, call.id)
			}
		}
	})
}

// A client tells how long a call took, and its hook starts a moment after the end.
// So the call really began up to that long before it seems to have.
const usualDelay, longestDelay = 500 * time.Millisecond, 2 * time.Second

// answeringTime is less than a person needs to save a file and then approve a call.
const answeringTime = time.Second

// settle drops the changes that came before a call really began, and marks those that someone else may have made.
func (e *Ending) settle(call *runningCall, changes []Change) (settled []Change) {
	waited := !e.Began.IsZero() && e.Began.Add(-usualDelay).UnixNano() > call.started
	latest := map[string]int64{}
	for _, c := range changes {
		if call.root == "" {
			latest[c.Path] = max(latest[c.Path], c.At)
		}
	}
	for _, c := range changes {
		// A write takes no time, so it vouches only for the last change to its file.
		at, named := time.Unix(0, c.At), call.names(&c) && c.At >= latest[c.Path]
		if waited && at.Before(e.Began.Add(-longestDelay)) {
			continue
		}
		early := waited && at.Before(e.Began.Add(-usualDelay)) ||
			e.Asked && e.Began.IsZero() && !named && at.Before(e.reported.Add(-answeringTime))
		// If nobody looked near the end of the wait, the change may include an edit that the user made during it.
		early = early || waited && c.LastSeen != 0 && c.LastSeen < e.Began.Add(-longestDelay).UnixNano()
		// A call that was put to the user and never heard of again may not have run at all.
		late := e.Unseen && at.After(e.Until.Add(usualDelay)) && (!named || e.Orphaned || e.Asked && e.Until.IsZero())
		if early || late && c.With == nil {
			c.With = append(slices.Clip(c.With), Outside)
		}
		c.Unnamed = !call.names(&c)
		settled = append(settled, c)
	}
	return settled
}

// join makes one change of all those to a path, which are in the order that they were found.
func join(changes []Change) []Change {
	byPath := make(map[string]*Change, len(changes))
	for i := range changes {
		c := &changes[i]
		first := byPath[c.Path]
		if first == nil {
			byPath[c.Path], c.FirstAt = c, c.At
			continue
		}
		if !first.After.Same(c.Before) && first.After.Stat != c.Before.Stat { // it was also changed in between, and not by this call
			c.With = append(slices.Clip(c.With), Outside)
		}
		first.After, first.At, first.With = c.After, c.At, slices.Concat(first.With, c.With)
	}
	joined := make([]Change, 0, len(byPath))
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if c := byPath[path]; !c.Before.Same(c.After) {
			c.With = slices.Compact(slices.Sorted(slices.Values(c.With)))
			joined = append(joined, *c)
		}
	}
	return joined
}
