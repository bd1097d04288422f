// Package policycheck shows what a policy does, with one call or with those in the trail.
package policycheck

import (
	"cmp"
	"fmt"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/judge"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// Explain prints how each rule fares against a call to request.Server from the
// folder dir, and reports whether it may run without more ado.
func Explain(out *terminal.Printer, rules *policy.Policy, request *telemetry.Request, dir string) (allowed bool) {
	if request.IsToolCall() {
		if client := agents.Find(request.Server); client != nil && client.Hooks != nil {
			request.Action = cmp.Or(request.Action, client.Tools.Action(request.Name))
		}
		request.Action = cmp.Or(request.Action, action.OfMCPTool(request.Name))
		action.Describe(request, dir)
		judge.Alone(request)
	}
	decision, steps := rules.Explain(policy.RequestFor(request.Server, request))
	out.Linef("%s %s, on server %q, by user %q", request.Method, request.Name, request.Server, request.Peer.User)
	describe(out, request)
	out.Line()
	var rows [][]terminal.Cell
	for _, step := range steps {
		style := terminal.Faint
		if step.Decided {
			style = terminal.Bold
		}
		rows = append(rows, []terminal.Cell{{Text: step.Rule, Style: style}, {Text: step.Source}, {Text: step.Effect}, {Text: step.Detail, Style: style}})
	}
	out.Table("RULE", "AT", "EFFECT", "RESULT").Print(rows)
	if rows != nil {
		out.Line()
	}
	out.Line(terminal.Cell{Text: verdict(decision, true), Style: terminal.Bold},
		terminal.Cell{Text: fmt.Sprintf(", by %s at %s: %s", cmp.Or(decision.Rule, "default"), decision.Source, decision.Reason)})
	if decision.Ask && !agents.Find(request.Server).CanAsk() {
		out.Linef("Nobody can be asked under wrap and serve, or by the hooks of some clients. There the call is denied.")
	}
	return decision.Allow
}

// describe shows what rules on action, path, finding and commands get to see.
func describe(out *terminal.Printer, request *telemetry.Request) {
	if request.Action != "" {
		out.Linef("  action   %s", request.Action)
	}
	for _, path := range request.Paths {
		out.Linef("  path     %s", path)
	}
	for _, path := range effects.Of(effects.Call{Command: request.Command, Dir: request.Directory}).Paths(effects.AnyUse) {
		out.Linef("  file     %s", path)
	}
	for _, name := range request.Findings {
		out.Linef("  finding  %s (%s)", name, telemetry.SeverityOf(name))
	}
	for _, command := range cmdline.Read(request.Command).Commands {
		if command.Opaque {
			out.Linef("  command  (cannot be read)")
		} else {
			out.Linef("  command  %s %q", cmp.Or(command.Name, "(computed)"), command.Args)
		}
	}
}

func verdict(d policy.Decision, canAsk bool) string {
	switch {
	case d.WouldDeny:
		return "would deny"
	case d.Allow:
		return "allow"
	case d.Ask && canAsk:
		return "ask"
	}
	return "deny"
}
