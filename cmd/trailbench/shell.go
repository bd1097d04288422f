package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// shellHooks measures what a policy adds to the hooks of a shell call.
func (b *bench) shellHooks() error {
	policy, rules := filepath.Join(b.scratch, "shell.yaml"), "default: allow\nrules:\n"
	for i := range 20 {
		rule := fmt.Sprintf(`action: shell, when: 'commands.exists(c, c.name == "git%d" && "push" in c.args && "--force" in c.args)'`, i)
		if i%3 == 1 {
			rule = fmt.Sprintf(`action: read, path: "*/.env%d"`, i)
		}
		rules += fmt.Sprintf("  - {name: rule-%d, effect: deny, %s}\n", i, rule)
	}
	if err := os.WriteFile(policy, []byte(rules), 0o600); err != nil {
		return err
	}
	t, err := b.compare("Both hooks of a shell call", []contender{b.hook(standard)}, []column{{"ms", false}, {"with 20 rules", false}}, func(c contender, dir string) ([]float64, error) {
		empty := filepath.Join(dir, "project")
		if err := os.Mkdir(empty, 0o700); err != nil {
			return nil, err
		}
		plain := hookSession{c, filepath.Join(dir, "plain"), empty}
		ruled := hookSession{b.hook(standard, "--policy", policy), filepath.Join(dir, "ruled"), empty}
		ms, err := inTurn(plain.shellCall, ruled.shellCall)
		return ms, errors.Join(err, plain.end(), ruled.end())
	})
	if err == nil {
		b.target("ms that the policy adds", t.medians[standard][1]-t.medians[standard][0], 2)
	}
	return err
}

func (s hookSession) shellCall(number int) error {
	call := fmt.Sprintf(`,"tool_name":"Bash","tool_use_id":"call-%d","tool_input":{"command":"git status && go test ./..."}`, number)
	return errors.Join(s.send("PreToolUse", call), s.send("PostToolUse", call+`,"tool_response":{}`))
}

// inTurn returns each job's median in milliseconds. The jobs alternate, since the
// machine's speed drifts by more than the difference between them.
func inTurn(jobs ...func(round int) error) (medians []float64, err error) {
	rounds := make([][]float64, 31)
	for i := range rounds {
		for _, job := range jobs {
			began := time.Now()
			if err := job(i); err != nil {
				return nil, err
			}
			rounds[i] = append(rounds[i], time.Since(began).Seconds()*1000)
		}
	}
	for i := range jobs {
		medians = append(medians, median(rounds, i))
	}
	return medians, nil
}
