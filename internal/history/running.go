package history

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/lineage"
	"github.com/tooltrail/tooltrail/internal/trail"
)

const (
	runningName = "running"
	// maxRunning bounds the calls that are followed at once, and maxRivals those that each remembers.
	maxRunning, maxRivals = 500, 20
)

// running is what all projects of a store share.
type running struct {
	calls []runningCall
	// used is the size of the calls' packs, which were last counted and expired at tidied.
	used, tidied int64
}

// A runningCall is a call between Begin and End.
type runningCall struct {
	scope
	// project is where its paths are told from. It is also the scope's root, if that has one.
	project, writer  string
	started, expires int64
	// hook is the process that began it. Once it has gone on in the background, detached says that workers are all that it had started.
	hook     lineage.Process
	workers  []lineage.Process
	detached bool
	// snapshot is the frame in the call's pack that lists what it named.
	snapshot Version
	// rivals are the calls that named some of the same paths while it ran.
	rivals []scope
	// missed are calls that ended without a look, whose changes may be among those found later.
	missed []string
	// waits says that it has been put to the user, and is not known to run yet.
	waits bool
	// listed says that the project's list keeps an account for it.
	listed bool
	// overdue is set by live for a call that is past expires, or whose client has ended.
	overdue bool
}

// A scope is what one call can change.
type scope struct {
	id string
	// root is the project of a call that can change anything in it, or "".
	root  string
	named []Name
}

func (r *running) code(c *coder) {
	list(c, &r.calls, (*runningCall).code)
	number(c, &r.used)
	number(c, &r.tidied)
}

func (call *runningCall) code(c *coder) {
	call.scope.code(c)
	c.text(&call.project)
	c.text(&call.writer)
	number(c, &call.started)
	number(c, &call.expires)
	c.text((*string)(&call.hook))
	list(c, &call.workers, func(p *lineage.Process, c *coder) { c.text((*string)(p)) })
	call.snapshot.code(c)
	list(c, &call.rivals, (*scope).code)
	c.texts(&call.missed)
	c.flag(&call.detached)
	c.flag(&call.waits)
	c.flag(&call.listed)
}

func (s *scope) code(c *coder) {
	c.text(&s.id)
	c.text(&s.root)
	list(c, &s.named, func(name *Name, c *coder) {
		c.text(&name.Path)
		number(c, &name.Reach)
	})
}

// running reads the calls that have begun and not ended.
func (s *Store) running() *running {
	r := new(running)
	s.load(s.path(runningName), r)
	return r
}

func (s *Store) updateRunning(update func(*running)) error {
	return s.locked(s.path(runningName), func() error {
		r := s.running()
		update(r)
		return s.save(s.path(runningName), r)
	})
}

func (s *Store) updateCall(id string, update func(*runningCall)) error {
	return s.updateRunning(func(r *running) {
		if call := r.find(id); call != nil {
			update(call)
		}
	})
}

func (r *running) find(id string) *runningCall {
	for i := range r.calls {
		if r.calls[i].id == id {
			return &r.calls[i]
		}
	}
	return nil
}

func (r *running) add(call runningCall) {
	r.remove(call.id)
	r.calls = slices.DeleteFunc(r.calls, func(c runningCall) bool { return time.Since(time.Unix(0, c.started)) > trail.LeaseTime })
	for i := range r.calls {
		other := &r.calls[i]
		if len(other.rivals) < maxRivals && len(call.rivals) < maxRivals && slices.ContainsFunc(call.named, func(n Name) bool { return other.namesAround(n.Path) }) {
			other.rivals, call.rivals = append(other.rivals, call.scope), append(call.rivals, other.scope)
		}
	}
	r.calls = append(r.calls[max(len(r.calls)+1-maxRunning, 0):], call)
}

func (r *running) remove(id string) {
	r.calls = slices.DeleteFunc(r.calls, func(c runningCall) bool { return c.id == id })
}

// expireEnded makes the calls in a project overdue whose workers have ended. A look must follow for
// which they still count, since what they changed before their end is yet to be found.
func (r *running) expireEnded(project string) {
	now := time.Now().UnixNano()
	for i := range r.calls {
		if c := &r.calls[i]; c.project == project && c.expires > now && c.detached && !slices.ContainsFunc(c.workers, isRunning) {
			c.expires = now
		}
	}
}

func isRunning(p lineage.Process) bool { return !p.Gone() }

// live returns the calls that may still get an end. One whose client was killed can, if its session is resumed.
func (s *Store) live(r *running) (calls []runningCall) {
	now, alive := time.Now().UnixNano(), map[string]bool{"": true}
	for _, c := range r.calls {
		if _, known := alive[c.writer]; !known {
			alive[c.writer] = trail.Alive(s.trail, c.writer)
		}
		if c.overdue = c.expires != 0 && (now > c.expires || !alive[c.writer]); alive[c.writer] || c.overdue {
			calls = append(calls, c)
		}
	}
	return calls
}

func overlap(a, b string) bool { return folders.IsUnder(a, b) || folders.IsUnder(b, a) }

func (s *scope) namesAround(path string) bool {
	return slices.ContainsFunc(s.named, func(n Name) bool { return overlap(n.Path, path) })
}

// touches reports whether the call can change anything in a project.
func (s *scope) touches(root string) bool { return overlap(s.root, root) || s.namesAround(root) }

// names reports whether the call says that it makes a change, or a folder on the way to one.
func (s *scope) names(c *Change) bool {
	return slices.ContainsFunc(s.named, func(n Name) bool {
		return n.Reach == Itself && c.Path == n.Path || (n.Reach == Written || n.Reach == Deleted) && folders.IsUnder(c.Path, n.Path) ||
			c.Before.Kind == Absent && c.After.Kind == Folder && folders.IsUnder(filepath.Dir(n.Path), c.Path)
	})
}

// canMake reports whether a change lies where the call works.
func (s *scope) canMake(c *Change) bool {
	return folders.IsUnder(c.Path, s.root) || s.reaches(Within, c.Path) || s.reaches(Into, c.Path)
}

func (s *scope) reaches(reach Reach, path string) bool {
	return slices.ContainsFunc(s.named, func(n Name) bool { return n.Reach == reach && folders.IsUnder(path, n.Path) })
}

// authors returns the calls that a change is put down to: those that name it, or else all that can have
// made it. An overdue call has most likely lost its client, and gets only what no other call does.
// One that waits may never run, so it takes nothing from the others.
func authors(calls []runningCall, c *Change, madeBy int64) (found []*runningCall) {
	for _, overdue := range []bool{false, true} {
		for _, test := range []func(*scope, *Change) bool{(*scope).names, (*scope).canMake} {
			for i := range calls {
				if call := &calls[i]; call.overdue == overdue && test(&call.scope, c) && call.started <= madeBy && !slices.Contains(found, call) {
					found = append(found, call)
				}
			}
			if slices.ContainsFunc(found, func(call *runningCall) bool { return !call.waits }) {
				break
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}
