package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// shellHooks measures what a policy, and watching a large project, add to the hooks of a shell call.
func (b *bench) shellHooks() error {
	const withPolicy, inProject, git = "with 20 rules", "in Go's source tree", "git status there"
	policy, rules := filepath.Join(b.scratch, "shell.yaml"), "default: allow\nrules:\n"
	for i := range 20 {
		rule := fmt.Sprintf(`action: shell, when: 'commands.exists(c, c.name == "git%d" && "push" in c.args && "--force" in c.args)'`, i)
		if i%3 == 1 {
			rule = fmt.Sprintf(`action: read, path: "*/.env%d"`, i)
		}
		rules += fmt.Sprintf("  - {name: rule-%d, effect: deny, %s}\n", i, rule)
	}
	runGit := func(args ...string) error {
		cmd := exec.Command("git", slices.Concat([]string{"-c", "user.name=trailbench", "-c", "user.email=", "-c", "gc.auto=0"}, args)...)
		cmd.Env = []string{"GIT_DIR=" + filepath.Join(b.scratch, "git"), "GIT_WORK_TREE=" + b.corpus.folder}
		return cmd.Run()
	}
	if err := errors.Join(os.WriteFile(policy, []byte(rules), 0o600), runGit("init"), runGit("add", "--all"), runGit("commit", "--message=all")); err != nil {
		return fmt.Errorf("make a policy and a git repository: %w", err)
	}
	contenders := []contender{b.hook(standard), b.hook(withPolicy, "--policy", policy), b.hook(inProject), {name: git}}
	t, err := b.compare("Both hooks of a shell call", contenders, []column{{"ms", false}}, func(c contender, home string) ([]float64, error) {
		if c.name == git {
			return medianMillis(func(int) error { return runGit("status", "--short") })
		}
		project := home
		if c.name == inProject {
			project = b.corpus.folder
		}
		figures, err := medianMillis(func(i int) error {
			call := fmt.Sprintf(`,"tool_name":"Bash","tool_use_id":"call-%d","tool_input":{"command":"git status && go test ./..."}`, i)
			return errors.Join(sendEvent(c, home, project, "PreToolUse", call), sendEvent(c, home, project, "PostToolUse", call+`,"tool_response":{}`))
		})
		return figures, errors.Join(err, sendEvent(c, home, project, "SessionEnd", ""), awaitHelper(home))
	})
	if err == nil {
		added := func(name string) float64 { return t.medians[name][0] - t.medians[standard][0] }
		b.target("ms that the policy adds", added(withPolicy), 2)
		b.target("what watching adds, in runs of git status", added(inProject)/t.medians[git][0], 2)
	}
	return err
}

func medianMillis(do func(round int) error) ([]float64, error) {
	var rounds [][]float64
	for i := range 31 {
		began := time.Now()
		if err := do(i); err != nil {
			return nil, err
		}
		rounds = append(rounds, []float64{time.Since(began).Seconds() * 1000})
	}
	return []float64{median(rounds, 0)}, nil
}
