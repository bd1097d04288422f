package history

import (
	"context"
	"io"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/history/watch"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const (
	socketName = "helper"
	// answerTime is how long a look waits for the helper before it reads all folders.
	answerTime = time.Second
	// maxWatched bounds the projects that are watched. The one that was asked about longest ago makes way.
	maxWatched = 16
	// sliceTime is how long the helper copies before it lets a call have the project's lock.
	sliceTime = 40 * time.Millisecond
	// calmTime is how long after a change the helper looks, while a call runs long.
	calmTime = time.Second
	// Without a watch, it rests restFactor times as long as a look has taken.
	restFactor = 10
)

// A Helper watches projects for all processes of one store, and copies files for which calls had no time.
type Helper struct {
	store *Store
	ctx   context.Context

	mu       sync.Mutex
	projects []*watched // the latest last
	work     sync.WaitGroup
}

type watched struct {
	*watch.Project
	root          string
	stop          context.CancelFunc
	tend, changed chan struct{}
}

// A question goes to the helper, one on each connection.
type question struct {
	root string
	// tend asks it to finish the project's list, and gets no answer.
	tend  bool
	token string
	add   []string
}

func (q *question) code(c *coder) {
	c.text(&q.root)
	c.flag(&q.tend)
	c.text(&q.token)
	c.texts(&q.add)
}

type answer watch.Report

func (a *answer) code(c *coder) {
	c.text(&a.Token)
	c.flag(&a.Complete)
	c.texts(&a.Folders)
	c.texts(&a.Trees)
}

// withSocket gives use a name for the socket. A socket's may have only about 100 bytes, so Linux gets a short one.
func (s *Store) withSocket(use func(path string) error) error {
	if runtime.GOOS != "linux" {
		return use(s.path(socketName))
	}
	folder, err := open(s.path())
	if err != nil {
		return err
	}
	defer folder.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(folder.Fd())) + "/" + socketName)
}

// ask returns the zero answer if no helper gives a whole one. The question and the answer are
// sealed, so one that was cut short is detected.
func (s *Store) ask(q question) (a answer) {
	if s.helper != nil {
		return s.helper.answer(q)
	}
	_ = s.withSocket(func(path string) error {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(answerTime))
		if s.send(conn, &q); !q.tend {
			s.receive(conn, &a)
		}
		return nil
	})
	return a
}

func (s *Store) send(conn *net.UnixConn, value coded) {
	_, _ = conn.Write(s.sealState(value)) // on failure, the other side finds it cut short
	_ = conn.CloseWrite()
}

func (s *Store) receive(conn *net.UnixConn, value coded) bool {
	data, _ := io.ReadAll(io.LimitReader(conn, 64<<20))
	return s.openState(data, value)
}

func (s *Store) since(root, token string, add []string) watch.Report {
	return watch.Report(s.ask(question{root: root, token: token, add: add}))
}

func (s *Store) askForTending(p *project) {
	if p.wantsTending() {
		s.ask(question{root: p.root, tend: true})
	}
}

func (p *project) wantsTending() bool {
	return len(p.unwatched) > 0 || p.behind || p.backlog > 0 || p.pack != nil && p.isWasteful()
}

// Prepare has the helper, if one is at work, get a project's list ready before its first call.
func (s *Store) Prepare(project string) {
	if s.open() == nil {
		s.ask(question{root: project, tend: true})
	}
}

// Help does the helper's work until stop is called. If another process is doing
// it, this one takes over when that has ended.
func (s *Store) Help() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	h := &Helper{store: New(s.trail, s.room), ctx: ctx}
	h.store.helper = h
	h.work.Go(func() { _ = h.serve() }) // looks work without a helper too
	return func() {
		cancel()
		h.work.Wait()
	}
}

func (h *Helper) serve() error {
	s := h.store
	if err := s.open(); err != nil {
		return err
	}
	lock := flock.New(s.path(socketName + ".lock"))
	defer lock.Close()
	if locked, err := lock.TryLockContext(h.ctx, 5*time.Second); !locked {
		return err
	}
	disk.Inherit(lock.Path())
	_ = os.Remove(s.path(socketName)) // a killed helper may have left it
	var listener *net.UnixListener
	if err := s.withSocket(func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	}); err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // the short path that it was opened by is no longer valid
	defer os.Remove(s.path(socketName))
	context.AfterFunc(h.ctx, func() { _ = listener.Close() })
	s.count(0, "")
	for _, call := range s.live(s.running()) {
		if call.root != "" {
			h.answer(question{root: call.root, tend: true})
		}
	}
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return err
		}
		h.work.Go(func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(answerTime))
			if q := new(question); s.receive(conn, q) {
				s.send(conn, new(h.answer(*q)))
			}
		})
	}
}

func (h *Helper) answer(q question) answer {
	w := h.watch(q.root)
	if q.tend {
		signal(w.tend)
		return answer{}
	}
	return answer(w.Since(q.token, q.add))
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (h *Helper) watch(root string) *watched {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.projects, func(w *watched) bool { return w.root == root }); i >= 0 {
		w := h.projects[i]
		h.projects = append(slices.Delete(h.projects, i, i+1), w)
		return w
	}
	if len(h.projects) == maxWatched {
		h.projects[0].stop()
		h.projects = h.projects[1:]
	}
	ctx, stop := context.WithCancel(h.ctx)
	w := &watched{root: root, stop: stop, tend: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	w.Project, h.projects = watch.New(root, func() { signal(w.changed) }), append(h.projects, w)
	h.work.Go(func() {
		defer w.Close()
		h.follow(ctx, w)
	})
	return w
}

// follow sleeps until it is asked to tend the project, or that changes. A look
// while a call waits for approval keeps the user's edits apart from the call's.
func (h *Helper) follow(ctx context.Context, w *watched) {
	var calm <-chan time.Time
	anyCall := func(test func(runningCall) bool) bool {
		return slices.ContainsFunc(h.store.live(h.store.running()), func(c runningCall) bool { return c.listed && c.project == w.root && !c.overdue && test(c) })
	}
	tend := func() {
		began := time.Now()
		if isWatched := h.tend(ctx, w.root); !isWatched && anyCall(func(c runningCall) bool { return c.waits }) {
			calm = time.After(max(calmTime, restFactor*time.Since(began))) // no event will tell of the user's edits
		}
	}
	for changed := w.changed; ; {
		select {
		case <-ctx.Done():
			return
		case <-w.tend:
			tend()
		case <-changed:
			calm, changed = time.After(calmTime), nil
		case <-calm:
			if changed = w.changed; anyCall(func(c runningCall) bool { return c.waits || time.Since(time.Unix(0, c.started)) > calmTime }) {
				tend()
			}
		}
	}
}

func (h *Helper) tend(ctx context.Context, root string) (isWatched bool) {
	s := h.store
	var index func() gitdir.Index
	const maxLooks = 20 // a file system that hangs would otherwise keep the loop going
	rounds, looks, wantsLook := 0, 0, true
	for more := true; more && ctx.Err() == nil; rounds++ {
		p, err := s.withProject(root, func(p *project) {
			if (wantsLook || len(p.unwatched) > 0) && looks < maxLooks {
				limit := firstLookTime // a project's first call may have to wait for this look
				if p.used {
					limit = lookTime
				}
				p.look(s.live(s.running()), nil, time.Now().Add(limit))
				looks++
			}
			if index == nil {
				index = sync.OnceValue(p.index)
			}
			p.fill(index, time.Now().Add(sliceTime))
		})
		wantsLook, more = p.behind, err == nil && (p.backlog > 0 || (p.behind || len(p.unwatched) > 0) && looks < maxLooks)
		isWatched = p.token != ""
		time.Sleep(3 * time.Millisecond) // longer than the polling interval of those who wait for the lock
	}
	if rounds > 2 {
		debug.FreeOSMemory()
	}
	return isWatched
}
