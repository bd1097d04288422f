//go:build linux

package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

type object = map[string]any

// A toolCall is one call that the scripted model makes.
type toolCall struct {
	name      string
	arguments any    // an object, or text for a tool that takes free text
	namespace string // of an MCP tool, in the Responses API
}

// apiError, as a step's only call, has the model's API refuse the request.
var apiError = toolCall{name: "an API error"}

// A script is the calls of each of the model's turns. Those of one turn are parallel.
type script [][]toolCall

// The model says remark before its calls, and lastWord when its script is done.
const remark, lastWord = "I will do that now.", "All is done."

// tokens are counted as the GenAI conventions do: input includes cached, and output includes reasoning.
type tokens struct{ input, cached, output, reasoning int }

// A model answers agent clients in the four APIs that they speak. It has a
// script for each prompt, and finds its place by counting the results in a request.
type model struct {
	url     string
	scripts map[string]script
	ids     atomic.Int64

	mu           sync.Mutex
	conversation string // the newest, as JSON
	// used sums up the responses, and aside those to side requests, as for a title.
	used, aside tokens
}

func startModel(t testing.TB, scripts map[string]script) *model {
	m := &model{scripts: scripts}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.conversation
}

func (m *model) tokens() tokens {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

func (m *model) allTokens() tokens {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used.plus(m.aside)
}

func (t tokens) plus(more tokens) tokens {
	return tokens{t.input + more.input, t.cached + more.cached, t.output + more.output, t.reasoning + more.reasoning}
}

// A reply is one response of the model.
type reply struct {
	id, model, text string
	calls           []toolCall
	tokens
}

// next takes the conversation so far, and what marks a tool's result in it.
func (m *model) next(request object, history, resultMark string) reply {
	n := int(m.ids.Add(1))
	r := reply{id: fmt.Sprintf("response_%04d", n), model: fmt.Sprint(request["model"]), text: lastWord, tokens: tokens{1000 + n, 300 + n, 50 + n, 7}}
	m.mu.Lock()
	defer m.mu.Unlock()
	if tools, _ := request["tools"].([]any); len(tools) == 0 {
		m.aside = m.aside.plus(r.tokens)
		return r
	}
	m.conversation = asJSON(request[history])
	steps, since := m.scriptFor(m.conversation)
	results := strings.Count(since, resultMark)
	for _, step := range steps {
		if results <= 0 {
			r.text, r.calls = remark, step
			break
		}
		results -= len(step)
	}
	if !r.fails() {
		m.used = m.used.plus(r.tokens)
	}
	return r
}

func (r reply) fails() bool { return len(r.calls) == 1 && r.calls[0].name == apiError.name }

// scriptFor returns the script of the newest prompt, and the conversation since. A subagent's
// prompt is also in its parent's conversation, so it counts only where there is no other.
func (m *model) scriptFor(conversation string) (steps script, since string) {
	newest, arguments := -1, fmt.Sprint(slices.Collect(maps.Values(m.scripts)))
	for _, ofSubagents := range []bool{false, true} {
		for prompt, candidate := range m.scripts {
			if at := strings.Index(conversation, prompt); at > newest && strings.Contains(arguments, prompt) == ofSubagents {
				newest, steps = at, candidate
			}
		}
		if newest >= 0 {
			return steps, conversation[newest:]
		}
	}
	return nil, ""
}

func (m *model) newID() string { return fmt.Sprintf("call_%04d", m.ids.Add(1)) }

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request object
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &request)
	send := func(event object) {
		w.Header().Set("Content-Type", "text/event-stream")
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
	}
	answer := func(history, resultMark string, stream func(reply, func(object))) {
		if next := m.next(request, history, resultMark); next.fails() {
			http.Error(w, `{"type":"error","error":{"type":"invalid_request_error","code":400,"message":"The script says no."}}`, http.StatusBadRequest)
		} else {
			stream(next, send)
		}
	}
	switch path := r.URL.Path; {
	case r.Method == http.MethodGet && path == "/page":
		fmt.Fprint(w, "a page")
	case strings.HasSuffix(path, "/v1/messages"):
		answer("messages", `"type":"tool_result"`, m.messages)
	case strings.HasSuffix(path, "/responses") && r.Method == http.MethodPost:
		answer("input", `_call_output"`, m.responses)
	case strings.HasSuffix(path, "/chat/completions"):
		answer("messages", `"role":"tool"`, func(next reply, send func(object)) {
			m.completions(next, send)
			fmt.Fprint(w, "data: [DONE]\n\n")
		})
	case strings.HasSuffix(path, ":streamGenerateContent"):
		answer("contents", `"functionResponse"`, func(next reply, send func(object)) { send(generated(next)) })
	case strings.HasSuffix(path, ":generateContent"):
		fmt.Fprint(w, asJSON(generated(reply{text: lastWord})))
	default:
		http.NotFound(w, r)
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (m *model) messages(r reply, send func(object)) {
	usage := object{"input_tokens": r.input - r.cached - 100, "cache_read_input_tokens": r.cached, "cache_creation_input_tokens": 100, "output_tokens": 1}
	send(object{"type": "message_start", "message": object{"id": r.id, "type": "message", "role": "assistant", "model": r.model, "content": []any{}, "usage": usage}})
	block := func(i int, start, delta object) {
		send(object{"type": "content_block_start", "index": i, "content_block": start})
		send(object{"type": "content_block_delta", "index": i, "delta": delta})
		send(object{"type": "content_block_stop", "index": i})
	}
	block(0, object{"type": "text", "text": ""}, object{"type": "text_delta", "text": r.text})
	reason := "end_turn"
	for i, call := range r.calls {
		reason = "tool_use"
		block(i+1, object{"type": "tool_use", "id": m.newID(), "name": call.name, "input": object{}}, object{"type": "input_json_delta", "partial_json": asJSON(call.arguments)})
	}
	send(object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": r.output}})
	send(object{"type": "message_stop"})
}

func (m *model) responses(r reply, send func(object)) {
	done := func(item object) { send(object{"type": "response.output_item.done", "item": item}) }
	send(object{"type": "response.created", "response": object{"id": r.id}})
	done(object{"type": "message", "role": "assistant", "id": r.id, "content": []object{{"type": "output_text", "text": r.text}}})
	for _, call := range r.calls {
		item := object{"type": "function_call", "call_id": m.newID(), "name": call.name, "arguments": asJSON(call.arguments)}
		if text, free := call.arguments.(string); free {
			item["type"], item["input"] = "custom_tool_call", text
		}
		if call.namespace != "" {
			item["namespace"] = call.namespace
		}
		if call.name == "web_search" { // the API runs this one itself
			item = object{"type": "web_search_call", "id": m.newID(), "status": "completed", "action": call.arguments}
		}
		done(item)
	}
	send(object{"type": "response.completed", "response": object{"id": r.id, "usage": object{
		"input_tokens": r.input, "input_tokens_details": object{"cached_tokens": r.cached},
		"output_tokens": r.output, "output_tokens_details": object{"reasoning_tokens": r.reasoning}, "total_tokens": r.input + r.output,
	}}})
}

func (m *model) completions(r reply, send func(object)) {
	chunk := func(choice object, usage any) {
		send(object{"id": r.id, "object": "chat.completion.chunk", "created": 1, "model": r.model, "choices": []object{choice}, "usage": usage})
	}
	chunk(object{"index": 0, "delta": object{"role": "assistant", "content": r.text}}, nil)
	reason := "stop"
	for i, call := range r.calls {
		reason = "tool_calls"
		listed := object{"index": i, "id": m.newID(), "type": "function", "function": object{"name": call.name, "arguments": asJSON(call.arguments)}}
		chunk(object{"index": 0, "delta": object{"tool_calls": []object{listed}}}, nil)
	}
	chunk(object{"index": 0, "delta": object{}, "finish_reason": reason}, object{
		"prompt_tokens": r.input, "prompt_tokens_details": object{"cached_tokens": r.cached},
		"completion_tokens": r.output, "completion_tokens_details": object{"reasoning_tokens": r.reasoning}, "total_tokens": r.input + r.output,
	})
}

func generated(r reply) object {
	parts := []object{{"text": r.text}}
	for _, call := range r.calls {
		parts = append(parts, object{"functionCall": object{"name": call.name, "args": call.arguments}})
	}
	return object{
		"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount": r.input, "cachedContentTokenCount": r.cached,
			"candidatesTokenCount": r.output - r.reasoning, "thoughtsTokenCount": r.reasoning, "totalTokenCount": r.input + r.output,
		},
	}
}
