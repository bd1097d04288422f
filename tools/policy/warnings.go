package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
)

var allActions = []telemetry.Action{
	telemetry.ActionShell, telemetry.ActionRead, telemetry.ActionWrite, telemetry.ActionSearch,
	telemetry.ActionFetch, telemetry.ActionAgent, telemetry.ActionOther,
}

// Warnings describes the rules, and the parts of rules, that can never match.
func (p *Policy) Warnings() (warnings []string) {
	if p == nil {
		return nil
	}
	rules := p.rules.Last().rules
	for i := range rules {
		r := &rules[i]
		reasons := slices.Concat(r.actionWarnings(), r.pathWarnings())
		if r.when != nil {
			reasons = append(reasons, r.when.Warnings()...)
		}
		if at := slices.IndexFunc(rules[:i], func(earlier rule) bool { return earlier.shadows(r) }); at >= 0 {
			reasons = append(reasons, fmt.Sprintf("%s comes first and takes all its calls: move it above that rule", rules[at].name))
		}
		for _, reason := range reasons {
			warnings = append(warnings, fmt.Sprintf("%s: %s can never match, as %s", r.source, r.name, reason))
		}
	}
	return warnings
}

func (r *rule) hasAction(actions ...telemetry.Action) bool {
	return slices.ContainsFunc(actions, func(action telemetry.Action) bool { return admits(r.actions, string(action)) })
}

func (r *rule) actionWarnings() (reasons []string) {
	for _, pattern := range r.actions {
		if !slices.ContainsFunc(allActions, func(action telemetry.Action) bool { return pattern.Match(string(action)) }) {
			reasons = append(reasons, fmt.Sprintf("%q is no action: the actions are %s", pattern, strings.Trim(fmt.Sprint(allActions), "[]")))
		}
	}
	readsCommands := r.when != nil && r.when.ReadsCommands
	switch {
	case (len(r.actions)+len(r.paths)+len(r.findings) > 0 || readsCommands) && !slices.Contains(r.methods, methodCallTool):
		reasons = append(reasons, "only a tool call has an action, paths, commands or findings")
	case reasons != nil:
	case len(r.paths) > 0 && !r.hasAction(action.NamingPaths()...) && (r.effect == effectAllow || !r.hasAction(telemetry.ActionShell)):
		reasons = append(reasons, "only the actions read, write and search name paths, and for a rule that denies or asks, shell")
	case readsCommands && !r.hasAction(telemetry.ActionShell):
		reasons = append(reasons, "only the action shell has commands")
	}
	return reasons
}

func (r *rule) pathWarnings() (reasons []string) {
	for _, pattern := range r.paths {
		text := pattern.String()
		hasDrive := strings.Index(text, ":/") == 1
		if !strings.ContainsAny(text[:min(len(text), 1)], "/*?") && !hasDrive {
			reasons = append(reasons, fmt.Sprintf("paths are absolute: write %q as \"*/%s\"", text, strings.TrimPrefix(text, "./")))
		} else if rest := strings.TrimPrefix(text, "/"); rest != "" && path.Clean(rest) != rest {
			reasons = append(reasons, fmt.Sprintf("paths have no . or .. and no final slash, and %q has: for all in a folder, end it with /*", text))
		}
	}
	return reasons
}

// shadows reports whether r decides every call that a later rule would match.
func (r *rule) shadows(later *rule) bool {
	sameCondition := r.when == nil || later.when != nil && r.when.Text == later.when.Text
	// An allow rule needs all of a call's paths and findings to match, and any other rule only one.
	samePaths := len(r.paths)+len(r.findings) == 0 || r.effect != effectAllow || later.effect == effectAllow
	return sameCondition && samePaths && !slices.ContainsFunc(later.methods, func(method string) bool { return !slices.Contains(r.methods, method) }) &&
		covers(r.servers, later.servers, true) && covers(r.users, later.users, true) && covers(r.target, later.target, true) &&
		covers(r.groups, later.groups, false) && covers(r.actions, later.actions, false) && covers(r.paths, later.paths, false) &&
		covers(r.findings, later.findings, false)
}

// covers reports whether the patterns of a key match all that the later ones do.
// always is set for a key for which every call has a value.
func covers(patterns, later glob.List, always bool) bool {
	switch {
	case len(patterns) == 0:
		return true
	case len(later) == 0:
		return always && slices.ContainsFunc(patterns, func(p glob.Pattern) bool { return p.String() == "*" })
	}
	return !slices.ContainsFunc(later, func(other glob.Pattern) bool {
		return !slices.ContainsFunc(patterns, func(p glob.Pattern) bool {
			// If p matches the later pattern's text, it matches all that the later one does,
			// unless a ? of p matched a star.
			return p.Match(other.String()) && (!strings.Contains(p.String(), "?") || !strings.Contains(other.String(), "*"))
		})
	})
}
