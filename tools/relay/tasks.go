package relay

import (
	"crypto/sha256"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
)

// tasks remembers the calls that became tasks. It belongs to the relay, since a
// stateless caller asks about a task in another conversation.
type tasks struct {
	mu    sync.Mutex
	calls Recent[taskKey, *telemetry.Call]
}

type taskKey struct {
	receiver      side // each side names its own tasks
	user, session string
	id            [sha256.Size]byte // so that a long id takes no room
}

// taskKey names a task that one side runs.
func (f *Forwarder) taskKey(receiver side, id string) taskKey {
	peer := f.c.Peer()
	if f.relay.Server.Location() == Remote && receiver == server {
		peer.Session = "" // All sessions reach one server, whose tasks may outlast them.
	}
	return taskKey{receiver, peer.User, peer.Session, sha256.Sum256([]byte(id))}
}

// followTask looks in a reply for the start of a task, or its end.
func (f *Forwarder) followTask(r *Request, m *jsonrpc.Message, result *telemetry.Result) {
	switch {
	case r.method == "tasks/result":
		if result.Code != jsonrpc.CodeMethodNotFound { // Newer servers no longer have this method.
			f.endTask(r.task, new(*result))
		}
	case r.method == "tasks/list":
		for _, state := range jsonrpc.Elements(jsonrpc.Member(m.Result, "tasks")) {
			f.noteTaskState(state)
		}
	case r.method == "tasks/get" || r.method == "tasks/cancel":
		f.noteTaskState(m.Result)
	case result.Outcome == telemetry.Task:
		key, tasks := f.taskKey(f.from, result.Task), &f.relay.tasks
		tasks.mu.Lock()
		tasks.calls.Put(key, r.call)
		tasks.mu.Unlock()
		if m.Task == nil {
			f.noteTaskState(m.Result) // The task may be over already.
		}
	}
}

// noteTaskState ends the task that state describes, if that is final.
func (f *Forwarder) noteTaskState(state []byte) {
	result := telemetry.Result{Content: state}
	switch jsonrpc.Text(state, "status") {
	case "completed":
		result.Outcome = telemetry.OK
		if string(jsonrpc.Member(state, "result", "isError")) == "true" {
			result.Outcome = telemetry.Error
		}
	case "failed":
		result.Outcome, result.Code = telemetry.Error, jsonrpc.ErrorCode(jsonrpc.Member(state, "error"))
	case "cancelled":
		result.Outcome = telemetry.Cancelled
	default:
		return
	}
	f.endTask(jsonrpc.Text(state, "taskId"), &result)
}

func (f *Forwarder) endTask(id string, result *telemetry.Result) {
	key, tasks := f.taskKey(f.from, id), &f.relay.tasks
	tasks.mu.Lock()
	call := tasks.calls.Take(key)
	tasks.mu.Unlock()
	if call != nil {
		result.Task = id
		f.batch.After(call, telemetry.EventTaskEnd, result)
	}
}

func (f *Forwarder) isRunningTask(id string) bool {
	clients, servers, tasks := f.taskKey(client, id), f.taskKey(server, id), &f.relay.tasks
	tasks.mu.Lock()
	defer tasks.mu.Unlock()
	return tasks.calls.Get(clients) != nil || tasks.calls.Get(servers) != nil
}

// hideWatchedTasks returns a subscription's params without the ids of its tasks.
func (f *Forwarder) hideWatchedTasks(params []byte) []byte {
	var edits []jsonrpc.Edit
	for _, id := range jsonrpc.Elements(jsonrpc.Member(params, "notifications", "taskIds")) {
		edits = append(edits, jsonrpc.Replace(id, f.relay.Recorder.HideTask(id, jsonrpc.Text(id))))
	}
	return jsonrpc.Apply(params, edits...)
}

// hideTasks returns a reply's result without the task ids in it. It is for a
// reply that is recorded apart from any call, and so has no task of its own.
func (f *Forwarder) hideTasks(m *jsonrpc.Message) []byte {
	result := m.Result
	for _, holder := range [][]byte{m.Result, m.Task, jsonrpc.Member(m.Result, "_meta", jsonrpc.MetaPrefix+"related-task")} {
		result = f.relay.Recorder.HideTask(result, jsonrpc.Text(holder, "taskId"))
	}
	var edits []jsonrpc.Edit
	for _, task := range jsonrpc.Elements(jsonrpc.Member(result, "tasks")) {
		edits = append(edits, jsonrpc.Replace(task, f.relay.Recorder.HideTask(task, jsonrpc.Text(task, "taskId"))))
	}
	return jsonrpc.Apply(result, edits...)
}

// namedTasks matches taskId, taskIds or task_id and what follows, in JSON that may be cut
// off or quoted, and as programs log it. Its group holds the id, or the list of them.
var namedTasks = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)task_?ids?\\*["']?\s*[:=]\s*(\[[^\]]*|\\*["'][^"']*|[^\s"',;)}\]]+)`)
})

// hideTasksInText is for a line that is rejected, which need not be JSON. It hides
// the ids that the line names as such, and those of the tasks that are running.
func (f *Forwarder) hideTasksInText(text string) string {
	// A short id protects nothing, and would match by chance where nothing says that it is one.
	const minLength = 8
	isSeparator := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`"'\,;()[]{}<>`, c) }
	partsEscapedIDs := func(c rune) bool { return c != '\\' && isSeparator(c) }
	markers := map[string]string{}
	note := func(id string) {
		if len(id) >= minLength && markers[id] == "" && len(markers) < MaxPending {
			markers[id] = jsonrpc.Text(f.relay.Recorder.HideTask(jsonrpc.Quote(id), id))
		}
	}
	matches := namedTasks().FindAllStringSubmatch(text, MaxPending)
	for _, match := range matches {
		for escaped := range strings.FieldsFuncSeq(match[1], partsEscapedIDs) {
			note(strings.TrimRight(escaped, `\`))
			for id := range strings.FieldsFuncSeq(escaped, isSeparator) {
				note(id)
			}
		}
	}
	// A log line is short, and looking up each word of a long text would hold up the relay.
	const maxSearched = 1 << 20
	for id := range strings.FieldsFuncSeq(text[:min(len(text), maxSearched)], func(c rune) bool { return isSeparator(c) || c == '=' || c == '/' }) {
		id = strings.TrimRight(id, ".:")
		if len(id) >= minLength && f.isRunningTask(id) {
			note(id)
		}
	}
	if len(matches) == MaxPending || len(markers) == MaxPending {
		return "[left out, since it names too many tasks to hide them all]"
	}
	var pairs []string
	for _, id := range slices.SortedFunc(maps.Keys(markers), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, id, markers[id]) // The longest comes first, in case one starts with another.
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
