package policycheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// A Replay tries a policy on recorded calls, and lists those that it decides differently.
type Replay struct {
	Rules       *policy.Policy
	Query       query.Query
	Out         *terminal.Printer
	BeforePrint func()

	// Doubtful counts the calls for which the rules read something that the trail hides.
	Calls, Different, Doubtful int

	table *terminal.Table
	rows  [][]terminal.Cell
}

// Try decides a recorded call again.
func (r *Replay) Try(e *query.Entry) error {
	if event := e.Event(); event != query.EventCall && event != query.EventRequest { // some filters also select a job's end
		return nil
	}
	was := verdict(policy.Decision{
		Allow: e.Get(telemetry.KeyDecision) == "allow" && e.Outcome() != telemetry.Denied,
		Ask:   e.Get(telemetry.KeyDecision) == "ask", WouldDeny: e.Get(telemetry.KeyWouldDeny) == "true",
	}, true)
	isHooks := e.Event() == query.EventCall && e.Get(telemetry.KeyMethod) == ""
	// A request that was refused by something other than a rule would be refused under any policy.
	if !isHooks && !policy.Governs(e.Get(telemetry.KeyMethod)) || e.Get(telemetry.KeyFromServer) == "true" ||
		e.Get(telemetry.KeyDecision) == "deny" && e.Get(telemetry.KeyRuleSource) == "" {
		return nil
	}
	r.Calls++
	request, hiddenName, hiddenArguments := recordedRequest(e)
	if isHooks {
		request.HookOf = e.Get(telemetry.KeyClient)
	}
	decision, steps := r.Rules.Explain(request)
	now, doubt := verdict(decision, agents.Find(request.HookOf).CanAsk()), hiddenName
	for _, step := range steps {
		if hiddenArguments.readBy(step, request) {
			doubt = cmp.Or(doubt, hiddenArguments.why)
		}
		if step.ReadCredential && e.Get(telemetry.KeyTransport) == "tcp" {
			doubt = cmp.Or(doubt, "groups and claims are not in the trail")
		}
	}
	style := terminal.Bold
	switch {
	case doubt != "":
		r.Doubtful++
		now, style, doubt = now+"?", terminal.Yellow, "→ "+doubt
	case now != was:
		r.Different++
	default:
		return nil
	}
	brief := e.Row(r.Query)
	brief.Rules = nil
	row := terminal.Cells(brief)
	r.rows = append(r.rows, append(row[:4:4], terminal.Cell{Text: was}, terminal.Cell{Text: now, Style: style},
		terminal.Cell{Text: cmp.Or(decision.Rule, "default")}, row[6], terminal.Cell{Text: doubt, Style: terminal.Yellow}))
	if len(r.rows) < 1000 {
		return nil
	}
	return r.Flush()
}

// A hiding says how the trail hides a call's arguments, if it does.
type hiding struct {
	why string
	// byMarkers says that all is there but what was masked.
	byMarkers bool
}

// readBy reports whether a rule read a part of the arguments that the trail may hide.
// A secret in a file's new text, say, leaves no doubt about its path.
func (h hiding) readBy(step policy.Step, request policy.Request) bool {
	hides := func(part string) bool { return !h.byMarkers || strings.Contains(part, query.MarkerPrefix) }
	return step.ReadArguments || step.ReadFindings && !h.byMarkers ||
		step.ReadCommands && request.Action == telemetry.ActionShell && hides(request.Command) ||
		step.ReadPaths && slices.Contains(action.NamingPaths(), request.Action) && hides(strings.Join(request.Paths, " "))
}

// Flush prints the calls that are not listed yet.
func (r *Replay) Flush() error {
	if r.table == nil {
		r.table = r.Out.Table("ID", "TIME", "SERVER", "TOOL", "WAS", "NOW", "BY", "DETAIL")
	}
	r.BeforePrint()
	r.table.Print(r.rows)
	r.rows = nil
	return r.Out.Flush()
}

// recordedRequest rebuilds what a policy saw of a call, and says how the trail
// hides its name or its arguments, if it does.
func recordedRequest(e *query.Entry) (request policy.Request, hiddenName string, hiddenArguments hiding) {
	request = policy.Request{
		Server: e.Get(telemetry.KeyServer), User: e.Get(telemetry.KeyUser), Method: cmp.Or(e.Get(telemetry.KeyMethod), telemetry.MethodCallTool),
		Name: cmp.Or(e.Get(telemetry.KeyTool), e.Get(telemetry.KeyPrompt), e.Get(telemetry.KeyResourceURI)),
	}
	arguments, err := e.Whole(telemetry.KeyArguments)
	recorded := arguments != "" || e.Get(telemetry.KeyArgumentsSize) == "0"
	if request.Method != telemetry.MethodCallTool {
		var params struct {
			Arguments jsontext.Value `json:"arguments"`
		}
		arguments, err = e.Whole(telemetry.KeyParams)
		recorded = json.Unmarshal([]byte(arguments), &params, jsontext.AllowDuplicateNames(true)) == nil
		arguments = string(params.Arguments)
	}
	request.Arguments = []byte(arguments)
	if request.Method == telemetry.MethodCallTool {
		describeRecorded(&request, e)
	}
	switch {
	case request.Name == "" && !recorded:
		hiddenName = "its URI was not recorded"
	case strings.Contains(request.Name, query.MarkerPrefix):
		hiddenName = "masking hides a part of its name"
	case err != nil || !recorded:
		hiddenArguments.why = "its arguments are not in the trail"
	case e.Get(telemetry.KeyAbridged) == "true":
		hiddenArguments.why = "it was refused, so only the start of its arguments was kept"
	case strings.Contains(arguments, query.MarkerPrefix):
		hiddenArguments = hiding{why: "masking hides a part of its arguments", byMarkers: true}
	}
	return request, hiddenName, hiddenArguments
}

// describeRecorded works out what a call did, also for a record from before actions and paths were kept.
func describeRecorded(request *policy.Request, e *query.Entry) {
	call := telemetry.Request{Arguments: request.Arguments, Action: cmp.Or(telemetry.Action(e.Get(telemetry.KeyAction)), action.OfMCPTool(request.Name))}
	action.Describe(&call, cmp.Or(e.Get(telemetry.KeyDirectory), "/"))
	request.Action, request.Paths, request.Command = call.Action, call.Paths, call.Command
	request.Directory = cmp.Or(e.Directory(), call.Directory)
	for _, f := range e.Findings() {
		if telemetry.FindingNamed(f.Rule).Attempt != "" && f.Rule != "" {
			request.Findings = append(request.Findings, f.Rule)
		}
	}
	// Recorded paths are better, since the folder of a wrapped server is not in its calls' records.
	var paths []string
	text, _ := e.Whole(telemetry.KeyPaths) // the arguments' failure is reported
	if json.Unmarshal([]byte(text), &paths) == nil && len(paths) >= len(call.Paths) {
		request.Paths = paths
	}
}
