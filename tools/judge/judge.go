// Package judge works out a call's findings at the time that it is made, by the
// rules that readers of the trail apply later.
package judge

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Judge is a [telemetry.Judge].
type Judge struct {
	// Dir is the trail's folder. Without it, nothing is remembered from one call to the next.
	Dir string
}

// Alone sets a request's Findings where there is no recorder. It knows only the secrets that their own text gives away.
func Alone(req *telemetry.Request) {
	req.Findings = Judge{}.Before(req, func(text string) (string, redact.Findings) {
		masker, _ := redact.New(redact.Config{}) // the built-in rules cannot fail
		var found redact.Findings
		return masker.Text(text, &found), found
	})
}

// Before judges a request that [action.Describe] has described.
func (j Judge) Before(req *telemetry.Request, mask func(string) (string, redact.Findings)) []string {
	call := risk.Call{Action: req.Action, Tool: req.Name, Command: req.Command, Arguments: skim.View(req.Arguments), Paths: req.Paths, Dir: req.Directory, Project: req.Project}
	for _, kv := range req.Attributes {
		if kv.Key == telemetry.KeyRoots {
			call.Roots = kv.Value.AsStringSlice()
		}
	}
	assessed := assess(call)
	names := j.withOwnFiles(assessed)
	if assessed.SendsAnything() && sendsSecret(call, mask) {
		names = append(names, telemetry.FindingSecretSent)
	}
	return names
}

// assess treats the repository that a call runs in as its project. Most calls trip
// no rule even within their own folder, and need no look at the disk.
func assess(call risk.Call) risk.Assessment {
	if call.Command != "" || call.Paths != nil || call.Changed != nil {
		call.Home, _ = os.UserHomeDir() // without a home, risk guesses it from Dir
	}
	assessed := risk.Assess(call)
	if assessed.Hits == nil || call.Changed != nil || !filepath.IsAbs(call.Dir) {
		return assessed
	}
	for dir := range folders.Upward(cmp.Or(call.Project, call.Dir)) {
		if dir == call.Home {
			break
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			call.Project = dir
			return risk.Assess(call)
		}
	}
	return assessed
}

// withOwnFiles returns the names of the findings, and adds one for a change in the trail's folder.
// The rules know only that folder's default name.
func (j Judge) withOwnFiles(assessed risk.Assessment) []string {
	names := assessed.Names()
	isOwn := func(f effects.File) bool {
		return f.Is(effects.Changes) && effects.Within(f.Path, effects.Clean(j.Dir))
	}
	if assessed.Effects != nil && !slices.Contains(names, telemetry.FindingOwnFiles) && slices.ContainsFunc(assessed.Effects.Files, isOwn) {
		return append(names, telemetry.FindingOwnFiles)
	}
	return names
}

// sendsSecret reads the masked call, in which each secret's fingerprint marks where it goes.
func sendsSecret(call risk.Call, mask func(string) (string, redact.Findings)) bool {
	if call.Command == "" {
		_, secrets := mask(call.Arguments)
		return len(secrets) > 0
	}
	var secrets redact.Findings
	if call.Command, secrets = mask(call.Command); len(secrets) == 0 {
		return false
	}
	masked := risk.Assess(call)
	return slices.ContainsFunc(secrets, func(secret redact.Finding) bool { return masked.Sends(secret.Fingerprint) })
}
