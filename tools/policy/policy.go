package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"

	"github.com/tooltrail/tooltrail/internal/reload"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

// A Policy holds the allow and deny rules of one file, and follows its changes.
// It is safe for concurrent use. A nil *Policy allows everything.
type Policy struct {
	// OnReload, if set, is called once for each change to the file, with the
	// hash of the rules then in force. If err is not nil, those are the old
	// rules. Set it before the first decision.
	OnReload func(hash string, err error)

	path     string
	follow   bool // a pipe can be read only once
	rules    *reload.Value[*ruleSet]
	reported string // the hash last reported, or nothing after an error
}

// Load reads a policy file. An error in it is given as file:line:column.
func Load(path string, compile condition.Compiler) (*Policy, error) {
	first, err := readRules(path, nil, compile)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	p := &Policy{path: path, follow: err == nil && info.Mode().IsRegular(), reported: first.hash}
	p.rules = reload.New(first, func() (*ruleSet, error) { return readRules(path, p.rules.Last(), compile) }, p.report)
	return p, nil
}

// Decide says whether a request may run. The first rule that matches decides,
// or else the default. Only tools/call, resources/read and prompts/get are
// subject to policy.
func (p *Policy) Decide(req Request) Decision {
	if p == nil {
		return Decision{Allow: true}
	}
	return p.current().decide(req, nil)
}

// Explain is Decide, with a step for each rule that was tried.
func (p *Policy) Explain(req Request) (Decision, []Step) {
	if p == nil {
		return Decision{Allow: true}, nil
	}
	var steps []Step
	decision := p.current().decide(req, &steps)
	return decision, steps
}

// Hides reports whether calls to a tool are denied whatever their arguments,
// so that it can be left out of tools/list. Observe mode hides nothing.
func (p *Policy) Hides(req Request) bool {
	req.Method = methodCallTool
	return p != nil && p.current().hides(req)
}

// Enforces reports whether the policy can refuse a call, which it cannot in observe mode.
func (p *Policy) Enforces() bool { return p != nil && !p.current().observe }

// Hash returns the hex SHA-256 of the file that the rules in force came from.
func (p *Policy) Hash() string {
	if p == nil {
		return ""
	}
	return p.rules.Last().hash
}

// String describes the rules in force, as in "3 rules, default deny, mode enforce".
func (p *Policy) String() string {
	if p == nil {
		return "no policy"
	}
	set := p.rules.Last()
	noun, effect, mode := "rules", effectDeny, modeEnforce
	if len(set.rules) == 1 {
		noun = "rule"
	}
	if set.fallback.Allow {
		effect = effectAllow
	}
	if set.observe {
		mode = modeObserve
	}
	return fmt.Sprintf("%d %s, default %s, mode %s", len(set.rules), noun, effect, mode)
}

func (p *Policy) current() *ruleSet {
	if p.follow {
		return p.rules.Get()
	}
	return p.rules.Last()
}

func (p *Policy) report(rules *ruleSet, err error) {
	changed := err != nil || rules.hash != p.reported
	p.reported = rules.hash
	if err != nil {
		p.reported = ""
	}
	if changed && p.OnReload != nil {
		p.OnReload(rules.hash, err)
	}
}

// readRules returns current if the file has not changed. It compares content,
// because size and modification time can survive an edit or a swap of symbolic links.
func readRules(path string, current *ruleSet, compile condition.Compiler) (*ruleSet, error) {
	text, err := smallfile.Read(path, smallfile.Limit)
	if err != nil {
		return nil, fmt.Errorf("read policy: %w", err)
	}
	sum := sha256.Sum256(text)
	hash := hex.EncodeToString(sum[:])
	if current != nil && current.hash == hash {
		return current, nil
	}
	return parsePolicy(path, text, hash, compile)
}
