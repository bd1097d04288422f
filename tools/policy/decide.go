package policy

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

// The methods that are subject to policy.
const (
	methodCallTool     = "tools/call"
	methodReadResource = jsonrpc.MethodRead
	methodGetPrompt    = "prompts/get"
)

var governedMethods = []string{methodCallTool, methodReadResource, methodGetPrompt}

// Governs reports whether requests of a method are subject to policy.
func Governs(method string) bool { return slices.Contains(governedMethods, method) }

// A Request is what a policy knows about a call.
type Request struct {
	Server, User, Method string
	// Name is the tool's or prompt's name, or the resource's URI.
	Name string
	// HookOf is the client whose hook reports the call, if one does.
	HookOf string
	// Arguments is JSON as the caller sent it, unmasked. It may be empty.
	Arguments []byte

	// What the call does, as in [telemetry.Request].
	Action    telemetry.Action
	Paths     []string
	Command   string
	Directory string
	Findings  []string

	Credential telemetry.Credential

	commandPaths []string // nil until a rule needs them
}

// RequestFor returns what a policy is to know about a request to a server.
func RequestFor(server string, request *telemetry.Request) Request {
	req := Request{
		Server: server, User: request.Peer.User, Method: methodCallTool, Name: request.Name, Arguments: request.Arguments,
		Action: request.Action, Paths: request.Paths, Command: request.Command, Directory: request.Directory, Findings: request.Findings,
		Credential: request.Credential,
	}
	if request.Method == "" { // only a hook's call has no method
		req.HookOf = request.Peer.Client
	}
	if !request.IsToolCall() { // Any other request has all its params in Arguments.
		req.Method, req.Arguments = request.Method, jsonrpc.Member(request.Arguments, "arguments")
	}
	return req
}

// A Decision is a policy's answer, and the grounds for it.
type Decision struct {
	Allow      bool   // the call may run
	Ask        bool   // it may not, unless its user is asked and agrees
	WouldDeny  bool   // only observe mode let it run, or run without asking
	Rule       string // empty for the default
	Source     string // file:line of the rule or the default
	Reason     string // never holds argument text
	PolicyHash string
}

// A Step tells how one rule fared against a request.
type Step struct {
	Rule, Source, Effect string
	Decided              bool // this rule gave the decision
	// Which parts of the request mattered to it. The credential is the caller's groups and claims.
	ReadPaths, ReadCommands, ReadFindings, ReadArguments, ReadCredential bool
	// Detail is for the policy's author. Unlike a decision's reason, it can
	// quote the arguments, and so does not belong in a record.
	Detail string
}

// A ruleSet is one version of a policy file. It never changes.
type ruleSet struct {
	rules    []rule
	fallback Decision
	observe  bool
	hash     string
}

type rule struct {
	name, source, effect string
	methods              []string

	servers, users, groups, target, actions, paths, findings glob.List
	when                                                     *condition.Condition
}

// admits matches a rule's key, which restricts nothing when it is left out.
func admits(patterns glob.List, text string) bool {
	return len(patterns) == 0 || patterns.Match(text)
}

// mismatch names the first key that keeps the rule from applying, whatever the arguments.
// A rule that restricts ignores the case of the name, since some servers do too.
func (r *rule) mismatch(req *Request, foldedName string) string {
	name := req.Name
	if r.effect != effectAllow {
		name = foldedName
	}
	switch {
	case !req.admitsName(r.target, name):
		return "tool"
	case !slices.Contains(r.methods, req.Method):
		return "method"
	case !req.admitsName(r.servers, req.Server):
		return "server"
	case !admits(r.users, req.User):
		return "user"
	case len(r.actions) > 0 && (req.Action == "" || !r.actions.Match(string(req.Action))):
		return "action"
	case len(r.groups) > 0 && !r.coversGroups(req.Credential):
		return "group"
	}
	return ""
}

// coversGroups counts a caller whose groups are unknown as a member for deny and ask rules, but not
// for allow rules.
func (r *rule) coversGroups(credential telemetry.Credential) bool {
	return slices.ContainsFunc(credential.Groups, r.groups.Match) || credential.GroupsUnknown && r.effect != effectAllow
}

// coversPaths reports whether an allow rule matches all of a call's paths, or a deny or ask rule
// any of them. Deny and ask rules ignore case, as macOS and Windows do, and their folder/* also
// covers the folder, which can be searched or moved as a whole.
func (r *rule) coversPaths(paths []string) bool {
	matching := 0
	for _, path := range paths {
		path = filepath.ToSlash(path)
		if r.effect != effectAllow {
			path = glob.Fold(path)
		}
		if r.paths.Match(path) || r.effect != effectAllow && r.paths.Match(path+"/") {
			matching++
		}
	}
	return matching > 0 && (matching == len(paths) || r.effect != effectAllow)
}

// filesOfCommand lists the files on a shell call's command line, wherever they are.
func (req *Request) filesOfCommand() []string {
	if req.commandPaths == nil && req.Command != "" {
		home, _ := os.UserHomeDir() // without a home, effects guesses it from Dir
		req.commandPaths = []string{}
		for _, file := range effects.Of(effects.Call{Command: req.Command, Dir: req.Directory, Home: home}).Files {
			req.commandPaths = append(req.commandPaths, file.Path)
		}
	}
	return req.commandPaths
}

// coveredFindings returns the findings that the rule matches by name or severity. An allow rule
// must match all.
func (r *rule) coveredFindings(names []string) (covered []string) {
	for _, name := range names {
		if r.findings.Match(name) || r.findings.Match(string(telemetry.SeverityOf(name))) {
			covered = append(covered, name)
		}
	}
	if r.effect == effectAllow && len(covered) < len(names) {
		return nil
	}
	return covered
}

func (s *ruleSet) decide(req Request, steps *[]Step) Decision {
	decision := s.firstMatch(&req, steps)
	decision.PolicyHash = s.hash
	if s.observe && !decision.Allow {
		decision.Allow, decision.WouldDeny = true, true
	}
	return decision
}

// reasonUnknown is also read by the agent, so it says how to go on.
const reasonUnknown = "the rule may match, since a part of the command line is computed or does not parse: write the command out"

// firstMatch gives the strictest decision that is possible when a condition is
// unknown: a deny rule counts as matching, an allow rule does not, and an ask
// rule does unless a later rule denies.
func (s *ruleSet) firstMatch(req *Request, steps *[]Step) Decision {
	if !Governs(req.Method) {
		return Decision{Allow: true, Reason: "the method is not subject to policy"}
	}
	foldedName := glob.Fold(req.Name)
	var input *condition.Input // made for the first condition that applies
	var mayAsk *rule
	decision := s.fallback
	for i := range s.rules {
		r := &s.rules[i]
		if key := r.mismatch(req, foldedName); key != "" {
			if steps != nil {
				r.explain(steps, Step{ReadCredential: key == "group", Detail: key + " does not match"})
			}
			continue
		}
		if r.when != nil && input == nil {
			input = &condition.Input{
				Server: req.Server, User: req.User, Method: req.Method, Name: req.Name,
				Action: req.Action, Command: req.Command, Claims: req.Credential.Claims, Arguments: req.Arguments,
			}
		}
		matches, step, failure := r.try(req, input)
		step.Decided = failure != nil || matches == condition.True || matches == condition.Unknown && r.effect == effectDeny
		r.explain(steps, step)
		if failure != nil {
			return Decision{Rule: r.name, Source: r.source, Reason: failure.Reason}
		}
		if step.Decided {
			decision = r.decision(step.Detail)
			break
		}
		if matches == condition.Unknown && r.effect == effectAsk && mayAsk == nil {
			mayAsk = r
		}
	}
	if mayAsk != nil && decision.Allow {
		return mayAsk.decision(reasonUnknown)
	}
	return decision
}

// try matches the keys of a rule that depend on the call's arguments.
func (r *rule) try(req *Request, input *condition.Input) (matches condition.Truth, step Step, failure *condition.Failure) {
	step = Step{ReadPaths: len(r.paths) > 0, ReadCredential: len(r.groups) > 0, Detail: "the rule matched"}
	if len(r.paths) > 0 && !r.coversPaths(req.Paths) {
		// A command does more than use the files that it names, so they can never be the reason to
		// allow it.
		step.ReadCommands = r.effect != effectAllow
		if r.effect == effectAllow || !r.coversPaths(req.filesOfCommand()) {
			step.Detail = "path does not match"
			return condition.False, step, nil
		}
	}
	if len(r.findings) > 0 {
		step.ReadFindings = true
		found := r.coveredFindings(req.Findings)
		if found == nil {
			step.Detail = "finding does not match"
			return condition.False, step, nil
		}
		step.Detail = "the call would " + telemetry.FindingNamed(found[0]).Attempt + ", which is the finding " + found[0]
	}
	if r.when == nil {
		return condition.True, step, nil
	}
	step.ReadCommands, step.ReadArguments = step.ReadCommands || r.when.ReadsCommands, r.when.ReadsArguments
	step.ReadCredential = step.ReadCredential || r.when.ReadsClaims
	matches, failure = r.when.Eval(input)
	switch {
	case failure != nil:
		step.Detail = failure.Reason + ": " + failure.Detail
	case matches == condition.True:
		step.Detail = "the rule matched and its condition is true"
	case matches == condition.False:
		step.Detail = "the condition is false"
	default:
		step.Detail = reasonUnknown
	}
	return matches, step, failure
}

func (r *rule) decision(reason string) Decision {
	return Decision{Allow: r.effect == effectAllow, Ask: r.effect == effectAsk, Rule: r.name, Source: r.source, Reason: reason}
}

func (r *rule) explain(steps *[]Step, step Step) {
	if steps != nil {
		step.Rule, step.Source, step.Effect = r.name, r.source, r.effect
		*steps = append(*steps, step)
	}
}

// hides keeps a tool that an ask rule covers in the list, so that a call is told why it cannot run.
func (s *ruleSet) hides(req Request) bool {
	if s.observe {
		return false
	}
	foldedName := glob.Fold(req.Name)
	for i := range s.rules {
		switch r := &s.rules[i]; {
		case r.mismatch(&req, foldedName) != "":
		case r.effect != effectDeny:
			return false
		case r.when == nil && len(r.paths)+len(r.findings) == 0:
			return true
		}
	}
	return !s.fallback.Allow
}
