package relay

import (
	"crypto/sha256"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry"
)

// tasks remembers the calls that became tasks. It belongs to the relay, since a
// stateless caller asks about a task in another conversation.
type tasks struct {
	mu    sync.Mutex
	calls recent[taskKey, *telemetry.Call]
}

type taskKey struct {
	user, session string
	id            [sha256.Size]byte // so that a long id takes no room
}

func (b *burst) taskKey(id string) taskKey {
	peer := b.currentPeer()
	return taskKey{peer.User, peer.Session, sha256.Sum256([]byte(id))}
}

// followTask looks in a reply for the start of a task, or its end.
func (b *burst) followTask(r *request, m *message, result *telemetry.Result) {
	switch {
	case r.method == "tasks/result":
		final := *result
		b.endTask(r.task, &final)
	case r.method == "tasks/get" || r.method == "tasks/cancel":
		b.noteTaskState(m.result)
	case result.Outcome == telemetry.Task:
		key, tasks := b.taskKey(result.Task), &b.relay.tasks
		tasks.mu.Lock()
		tasks.calls.put(key, r.call)
		tasks.mu.Unlock()
		if m.task == nil {
			b.noteTaskState(m.result) // it may be over already
		}
	}
}

// noteTaskState ends the task that state describes, if that is final.
func (b *burst) noteTaskState(state []byte) {
	result := telemetry.Result{Content: state}
	switch text(member(state, "status")) {
	case "completed":
		if result.Outcome = telemetry.OK; string(member(state, "result", "isError")) == "true" {
			result.Outcome = telemetry.Error
		}
	case "failed":
		result.Outcome, result.Code = telemetry.Error, errorCode(member(state, "error"))
	case "cancelled":
		result.Outcome = telemetry.Cancelled
	default:
		return
	}
	b.endTask(text(member(state, "taskId")), &result)
}

func (b *burst) endTask(id string, result *telemetry.Result) {
	key, tasks := b.taskKey(id), &b.relay.tasks
	tasks.mu.Lock()
	call := tasks.calls.take(key)
	tasks.mu.Unlock()
	if call != nil {
		result.Task = id
		b.batch.After(call, telemetry.EventTaskEnd, result)
	}
}
