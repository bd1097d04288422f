package relay

import (
	"bytes"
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
	receiver      side // each side names its own tasks
	user, session string
	id            [sha256.Size]byte // so that a long id takes no room
}

// taskKey names a task of the side that is speaking.
func (b *burst) taskKey(id string) taskKey {
	peer := b.currentPeer()
	if _, atURL := b.relay.Server.(*Endpoint); atURL && b.from == server {
		peer.Session = "" // all sessions reach one server, whose tasks may outlast them
	}
	return taskKey{b.from, peer.User, peer.Session, sha256.Sum256([]byte(id))}
}

// followTask looks in a reply for the start of a task, or its end.
func (b *burst) followTask(r *request, m *message, result *telemetry.Result) {
	switch {
	case r.method == "tasks/result":
		if final := *result; final.Code != codeMethodNotFound { // the extension has dropped this method
			b.endTask(r.task, &final)
		}
	case r.method == "tasks/list":
		for _, state := range elements(member(m.result, "tasks")) {
			b.noteTaskState(state)
		}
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

// hideWatchedTasks returns a subscription's params without the ids of its tasks.
func (b *burst) hideWatchedTasks(params []byte) []byte {
	var edits []edit
	for _, id := range elements(member(params, "notifications", "taskIds")) {
		edits = append(edits, edit{id, b.relay.Recorder.HideTask(id, text(id))})
	}
	return applyEdits(nil, params, edits)
}

// hideTasks returns data without the ids that m names. It is for a message that
// is recorded apart from any call, and so without a task of its own.
func (b *burst) hideTasks(data []byte, m *message) []byte {
	if m.is(methodListen) {
		return bytes.Replace(data, m.params, b.hideWatchedTasks(m.params), 1)
	}
	for _, holder := range [][]byte{m.params, m.result, m.task, m.relatedTask, member(m.result, "_meta", metaPrefix+"related-task")} {
		data = b.relay.Recorder.HideTask(data, text(member(holder, "taskId")))
	}
	return data
}
