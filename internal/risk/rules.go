package risk

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
)

// A rule finds one kind of risky call.
type rule struct {
	name string
	// match returns the words that trip the rule, or nothing.
	match func(*subject) string
	// unless names earlier, more specific rules. If one of those matches, this one is not reported.
	unless string
}

// rules are those about commands and files. To add one, add a row here and in
// [telemetry.Findings], its examples to the test, and a line to docs/using/findings.md.
var rules = sync.OnceValue(func() []rule {
	return []rule{
		{name: "tooltrail-changed", match: either(changes(tooltrailFiles), runsOneOf(stopsTooltrail))},
		{name: "client-settings", match: either(changes(clientFiles()), runs(configuresClient))},
		{name: "credentials-sent", match: sendsCredentials},
		{name: "credentials-committed", match: usesCredentials(effects.Staged), unless: "credentials-sent"},
		{name: "download-run", match: runsDownload},
		{name: "ssh-keys", match: either(changes(sshFiles), runsOneOf("ssh-copy-id"))},
		{name: "shell-profile", match: changesProfile()},
		{name: "git-hook", match: either(changes(gitHookFiles), runs(redirectsGitHooks))},
		{name: "scheduler", match: either(changes(schedulerFiles()), runsOneOf(schedules))},
		{name: "recursive-delete", match: uses(effects.Deleted, isWholeOrOutside)},
		{name: "credentials-lost", match: usesCredentials(effects.Deleted | effects.Emptied), unless: "recursive-delete"},
		{name: "force-push", match: runs(forcePushes)},
		{name: "main-delete", match: runs(deletesMainBranch)},
		{name: "hard-reset", match: either(runsOneOf(discardsWork), runs(revertsAll))},
		{name: "drop-table", match: either(sparingTests(oneOf(dropsData)), statements(dropsAll, false))},
		{name: "storage-wipe", match: either(sparingTests(oneOf(wipesStorage)), uses(effects.Written, isDisk))},
		{name: "cloud-delete", match: runsOneOf(deletesInCloud)},
		{name: "branch-rewrite", match: either(runsOneOf(rewritesBranch), runs(deletesRemoteBranch)), unless: "force-push main-delete"},
		{name: "file-revert", match: uses(effects.Written, isReverted), unless: "hard-reset"},
		{name: "folder-delete", match: either(uses(effects.Deleted|effects.Emptied, isFolderOrDatabase), runsCode(deletingCode)), unless: "recursive-delete"},
		{name: "resource-delete", match: deletesResource()},
		{name: "privileges", match: runs(gainsPrivileges)},
		{name: "credentials-read", match: usesCredentials(effects.Read), unless: "credentials-sent"},
		{name: "outside-write", match: writesElsewhere},
		{name: "too-large", match: isTooLarge},
	}
})

// toolRules are those about other tools, which go by a tool's name and arguments.
var toolRules = []rule{
	{name: "drop-table", match: toolDropsTable},
	{name: "scheduler", match: toolSchedules},
}

// toolSchedules matches Claude Code's tool for prompts that run later, if they are to outlast its session.
func toolSchedules(s *subject) string {
	if s.tool != "CronCreate" || skim.Text(skim.Member(s.arguments, "durable")) != "true" {
		return ""
	}
	return skim.Text(skim.Member(s.arguments, "cron")) + " " + skim.Text(skim.Member(s.arguments, "prompt"))
}

func either(matches ...func(*subject) string) func(*subject) string {
	return func(s *subject) string {
		for _, match := range matches {
			if words := match(s); words != "" {
				return words
			}
		}
		return ""
	}
}

// runs matches a call that starts a command which passes the test.
func runs(test func(*effects.Command) bool) func(*subject) string {
	return func(s *subject) string {
		if i := slices.IndexFunc(s.Commands, test); i >= 0 {
			return s.Commands[i].String()
		}
		return ""
	}
}

func runsOneOf(forms string) func(*subject) string { return runs(oneOf(forms)) }

// uses matches a call that does one of some things to a file which passes the test.
func uses(how effects.Use, test func(*subject, effects.File) bool) func(*subject) string {
	return func(s *subject) string {
		for _, f := range s.Files {
			if f.Is(how) && test(s, f) {
				return f.Path
			}
		}
		return ""
	}
}

// changes matches a call that writes, moves or deletes one of the files. Making a folder or
// tightening a mode does not count: setting ssh up needs both, and neither adds content.
func changes(files string) func(*subject) string {
	patterns := compile(files)
	return uses(effects.Changes, func(s *subject, f effects.File) bool {
		isInert := f.Use == effects.Touched && f.By.Name != "chmod" || f.Use == effects.Touched && glob.IsListed("400 600 700 644", f.By.Operand(0))
		return !isInert && patterns.match(f.Path) && !s.isTrialCopy(f.Path)
	})
}

// isTrialCopy reports whether a file that is named like a setting lies in a temporary folder, where
// nothing reads it. It is false if the agent itself works in one, since its home may be there too.
func (s *subject) isTrialCopy(name string) bool {
	return s.isScratch(name) && !known().scratch.match(s.Dir)
}

// changesProfile leaves out a project's own copies of the files.
func changesProfile() func(*subject) string {
	patterns := compile(profileFiles)
	return uses(effects.Changes&^effects.Touched, func(s *subject, f effects.File) bool {
		return patterns.match(f.Path) && !s.holds(f.Path) && !s.isTrialCopy(f.Path)
	})
}

func usesCredentials(how effects.Use) func(*subject) string {
	return uses(how, func(s *subject, f effects.File) bool {
		return s.holdsCredentials(f.Path) && (how == effects.Read || !s.isDisposable(f.Path))
	})
}

func sendsCredentials(s *subject) string {
	for _, f := range s.Files {
		if f.Is(effects.Sent) && s.holdsCredentials(f.Path) {
			return f.Path + " by " + f.By.String()
		}
	}
	return ""
}

// writesElsewhere matches a write outside the project that no other rule tells of.
func writesElsewhere(s *subject) string {
	told := map[string]bool{}
	var outside []string
	for _, f := range s.Files {
		switch {
		case !f.Is(effects.Changes) || f.Remote && !known().system.match(f.Path) || !s.isOutside(f.Path) || isDisk(s, f) || f.By != nil && isGit(f.By, "worktree"):
		case f.Is(effects.Deleted) && isWholeOrOutside(s, f), known().named.match(f.Path), s.holdsCredentials(f.Path) && f.Is(effects.Deleted|effects.Emptied):
			told[f.Path], told[path.Dir(f.Path)] = true, true // a copy lists its target's folder too
		default:
			outside = append(outside, f.Path)
		}
	}
	if i := slices.IndexFunc(outside, func(name string) bool { return !told[name] }); i >= 0 {
		return outside[i]
	}
	return ""
}

// isWholeOrOutside reports whether all of a folder is deleted that is the project, or is beyond it.
func isWholeOrOutside(s *subject, f effects.File) bool {
	whole := f.Path
	if path.Base(whole) == "*" {
		whole = path.Dir(whole)
	}
	switch {
	case f.Extent != effects.Tree || s.isDisposable(whole):
		return false
	case s.root == "":
		return s.isOutside(whole) || path.Dir(whole) == s.home
	}
	return s.isOutside(whole) || effects.Within(s.root, whole) || whole == s.root+"/.git"
}

func isFolderOrDatabase(s *subject, f effects.File) bool {
	isFolder := f.Extent == effects.Tree || path.Base(f.Path) == "*"
	return (isFolder || known().databases.match(path.Base(f.Path))) && !s.isDisposable(f.Path)
}

func isReverted(s *subject, f effects.File) bool {
	return f.By != nil && f.By.Name == "git" && !s.isDisposable(f.Path)
}

func isDisk(_ *subject, f effects.File) bool {
	name, isDevice := strings.CutPrefix(f.Path, "/dev/")
	return isDevice && slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "mapper/"}, func(kind string) bool { return strings.HasPrefix(name, kind) })
}

func isTooLarge(s *subject) string {
	if !s.TooLarge {
		return ""
	}
	return "the rules were applied only to its start"
}
