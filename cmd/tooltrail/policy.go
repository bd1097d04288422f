package main

import (
	"cmp"
	"context"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/policycheck"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
)

type policyCommand struct {
	Init  policyInitCommand  `cmd:"" help:"Write a policy that stops serious calls, and switch it on."`
	Check policyCheckCommand `cmd:"" help:"Validate a policy file, explain its decision on a call, or replay the trail against it."`
}

type policyCheckCommand struct {
	File    settings.Path `arg:"" help:"The policy file."`
	Replay  bool          `help:"List the recorded calls, archives included, that these rules would have decided differently."`
	Args    string        `placeholder:"JSON" help:"The arguments of the call to explain."`
	Group   []string      `placeholder:"NAME" help:"A group that the caller is in."`
	Claims  string        `placeholder:"JSON" help:"The claims of that caller's token."`
	Method  string        `default:"tools/call" enum:"tools/call,resources/read,prompts/get" help:"The method of the call to explain; --tool then gives the URI or the prompt."`
	Filters filterFlags   `embed:"" group:"filters"`
}

func (*policyCheckCommand) Help() string {
	return `With --replay, filters choose the calls to replay. Without it, --tool, --args, --server and --user
describe one call to explain. The exit status is 1 if the file is invalid, the call is denied or asked
about, or a recorded call would or might have been decided differently.

Examples:

	tooltrail policy check policy.yaml
	tooltrail policy check policy.yaml --server files --tool read_file --args '{"path":"/etc/hosts"}'
	tooltrail policy check policy.yaml --server codex --tool Bash --args '{"command":"git push -f"}'
	tooltrail policy check policy.yaml --replay --since 7d`
}

func (c *policyCheckCommand) Run(g *globals) error {
	rules, err := policy.Load(string(c.File), celexpr.Compile)
	if err != nil {
		return err
	}
	for _, warning := range rules.Warnings() {
		remark("Warning: " + warning)
	}
	given, err := c.Filters.filter()
	call := query.Filter{Server: given.Server, Tool: given.Tool, User: given.User}
	switch {
	case err != nil:
		return err
	case c.Replay && (c.Args+c.Claims != "" || c.Group != nil || c.Method != telemetry.MethodCallTool || given.Event != ""):
		return settings.Usagef("--replay tries the recorded calls, so it takes no --args, --group, --claims, --method or --event")
	case c.Replay:
		return c.replay(g, rules)
	case given != call || c.Filters.Secret:
		return settings.Usagef("filters choose recorded calls to try the rules on: add --replay")
	case given.Tool != "":
		return c.explain(rules, call)
	case given != query.Filter{} || c.Args+c.Claims != "" || c.Group != nil:
		return settings.Usagef("add --tool to have a call explained, or --replay to try the recorded ones")
	}
	out := terminal.NewPrinter(os.Stdout)
	out.Linef("%s is valid: %v.", c.File, rules)
	return out.Flush()
}

func (c *policyCheckCommand) explain(rules *policy.Policy, call query.Filter) error {
	if c.Args != "" && !jsontext.Value(c.Args).IsValid(jsontext.AllowDuplicateNames(true)) {
		return settings.Usagef(`--args is not JSON: write it as '{"path":"notes.txt"}'`)
	}
	if c.Claims != "" && json.Unmarshal([]byte(c.Claims), new(map[string]any)) != nil {
		return settings.Usagef(`--claims is not a JSON object: write it as '{"email":"ann@example.com"}'`)
	}
	credential := telemetry.Credential{Groups: c.Group, Claims: c.Claims}
	request := &telemetry.Request{
		Peer: telemetry.Peer{User: cmp.Or(call.User, settings.UserName())}, Credential: credential,
		Server: call.Server, Method: c.Method, Name: call.Tool, Arguments: []byte(c.Args),
	}
	if c.Method != telemetry.MethodCallTool && c.Args != "" {
		request.Arguments = []byte(`{"arguments":` + c.Args + "}")
	}
	dir, _ := os.Getwd() // without one, paths stay relative
	out := terminal.NewPrinter(os.Stdout)
	allowed := policycheck.Explain(out, rules, request, dir)
	if err := out.Flush(); err != nil || allowed {
		return err
	}
	return exitStatus(1)
}

func (c *policyCheckCommand) replay(g *globals, rules *policy.Policy) error {
	r, err := c.Filters.read(g, true)
	if err != nil {
		return err
	}
	defer r.Close()
	r.query.Rows, r.query.Columns = filter.Requests, filter.Findings
	replay := &policycheck.Replay{Rules: rules, Query: r.query, Out: r.out, BeforePrint: r.clearProgress}
	coverage, err := r.Each(context.Background(), r.query, replay.Try)
	if err := cmp.Or(err, replay.Flush()); err != nil {
		return err
	}
	if replay.Different+replay.Doubtful > 0 {
		r.out.Line()
	}
	r.out.Linef("Of %s, %d would have been decided differently by %s (%v).", english.Plural(replay.Calls, "recorded call", ""), replay.Different, c.File, rules)
	if replay.Doubtful > 0 {
		r.out.Linef("For %d, marked ?, the rules read something that the trail hides, so the real decision could be either.", replay.Doubtful)
	}
	if err := r.finish(coverage, replay.Calls == 0); err != nil || replay.Different+replay.Doubtful == 0 {
		return err
	}
	return exitStatus(1)
}
