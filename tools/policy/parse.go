package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v4"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

const (
	effectAllow = "allow"
	effectDeny  = "deny"
	effectAsk   = "ask"
	modeEnforce = "enforce"
	modeObserve = "observe"
)

// A policyParser walks the YAML nodes of a policy file, and keeps the first error.
type policyParser struct {
	path    string
	compile condition.Compiler
	err     error
	// lists caches compiled globs, so that a list which many rules share by an alias is compiled once.
	lists map[listKey]glob.List
}

type listKey struct {
	node   *yaml.Node
	key    string
	folded bool
}

func parsePolicy(path string, text []byte, hash string, compile condition.Compiler) (*ruleSet, error) {
	p := &policyParser{path: path, compile: compile, lists: map[listKey]glob.List{}}
	root := p.document(text)
	if p.err != nil {
		return nil, p.err
	}
	set := &ruleSet{hash: hash}
	keys := p.mapping(root, "a policy", "default", "mode", "rules")
	if n := keys["default"]; n != nil {
		allow := p.choice(n, "default", effectAllow, effectDeny) == effectAllow
		set.fallback = Decision{Allow: allow, Source: p.source(n), Reason: "no rule matched"}
	} else {
		p.fail(root, `the default must be stated: add "default: allow" or "default: deny"`)
	}
	if n := keys["mode"]; n != nil {
		set.observe = p.choice(n, "mode", modeEnforce, modeObserve) == modeObserve
	}
	if n := keys["rules"]; n != nil && !isNull(n) {
		set.rules = p.rules(n)
	}
	return set, p.err
}

func (p *policyParser) document(text []byte) *yaml.Node {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments(), yaml.WithUniqueKeys(false)); err != nil {
		p.err = fmt.Errorf("%s: %w", p.path, err)
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && syntax.Mark.Line > 0 {
			hint := "indent with spaces, and quote a value that starts with * or ! or holds a colon"
			if bytes.ContainsRune(text, '\u00a0') {
				hint = "the file has no-break spaces, as pasted text may: replace them with plain ones"
			}
			p.err = fmt.Errorf("%s:%d:%d: %s (%s)", p.path, syntax.Mark.Line, max(syntax.Mark.Column, 1), syntax.Message, hint)
		}
		return nil
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Line: 1, Column: 1}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || isNull(d.Content[0]) })
	if len(documents) > 0 {
		root = documents[0].Content[0]
	}
	if len(documents) > 1 {
		p.fail(documents[1].Content[0], `a policy is one YAML document: remove the "---" above`)
	}
	return root
}

func (p *policyParser) rules(list *yaml.Node) []rule {
	if list.Kind != yaml.SequenceNode {
		p.fail(list, `rules must be a list: start each rule with "- name:"`)
		return nil
	}
	var rules []rule
	sources := map[string]string{}
	for _, n := range list.Content {
		r := p.rule(resolveAlias(n))
		if earlier, ok := sources[r.name]; ok {
			p.fail(n, "the name %q is already used at %s: give each rule its own", r.name, earlier)
		}
		sources[r.name] = r.source
		rules = append(rules, r)
	}
	return rules
}

func (p *policyParser) rule(n *yaml.Node) rule {
	keys := p.mapping(n, "a rule", "name", "effect", "method", "server", "tool", "action", "path", "finding", "user", "group", "when")
	for _, key := range []string{"name", "effect"} {
		if keys[key] == nil {
			p.fail(n, "the rule has no %s: each rule needs a name, and an effect of allow, deny or ask", key)
			return rule{}
		}
	}
	r := rule{name: p.scalar(keys["name"], "name"), source: p.source(n)}
	r.effect = p.choice(keys["effect"], "effect", effectAllow, effectDeny, effectAsk)
	r.methods = p.methods(keys["method"])
	r.servers = p.globs(keys["server"], "server", false)
	r.users = p.globs(keys["user"], "user", false)
	r.groups = p.globs(keys["group"], "group", false)
	r.actions = p.globs(keys["action"], "action", false)
	r.target = p.globs(keys["tool"], "tool", r.effect != effectAllow)
	r.paths = p.globs(keys["path"], "path", r.effect != effectAllow)
	r.findings = p.findings(keys["finding"])
	if when := keys["when"]; when != nil {
		var err error
		if r.when, err = p.compile(p.scalar(when, "when")); err != nil {
			p.fail(when, "the condition of %q is not valid: %v", r.name, err)
		}
	}
	return r
}

func (p *policyParser) methods(n *yaml.Node) []string {
	if n == nil {
		return []string{methodCallTool}
	}
	var methods []string
	for _, item := range p.oneOrMore(n, "method") {
		pattern, before := glob.New(p.scalar(item, "method")), len(methods)
		for _, method := range governedMethods {
			if pattern.Match(method) {
				methods = append(methods, method)
			}
		}
		if len(methods) == before {
			p.fail(item, "rules cannot cover %q: the methods are %s", item.Value, strings.Join(governedMethods, ", "))
		}
	}
	return methods
}

// findings refuses a name that no call can have before it runs, since the rule would guard nothing.
func (p *policyParser) findings(n *yaml.Node) glob.List {
	known := []string{string(telemetry.High), string(telemetry.Low)}
	for _, f := range telemetry.Findings {
		if f.Attempt != "" {
			known = append(known, f.Name)
		}
	}
	patterns := p.globs(n, "finding", false)
	for _, pattern := range patterns {
		if !slices.ContainsFunc(known, pattern.Match) {
			p.fail(n, "%q is no finding that is known before a call runs: use one of %s", pattern, strings.Join(known, ", "))
		}
	}
	return patterns
}

func (p *policyParser) globs(n *yaml.Node, key string, folded bool) glob.List {
	if n == nil {
		return nil
	}
	if list, ok := p.lists[listKey{n, key, folded}]; ok {
		return list
	}
	var list glob.List
	for _, item := range p.oneOrMore(n, key) {
		pattern := p.scalar(item, key)
		// Taken literally, another pattern language would match nothing, in silence.
		if strings.ContainsAny(pattern, "[]{}^") || strings.Contains(pattern, ", ") || (key == "tool" || key == "action" || key == "finding") && strings.Contains(pattern, "|") {
			p.fail(item, "%q is not a glob: only * and ? are special, and alternatives go in a list, as in [a, b]", pattern)
		}
		if pattern != strings.TrimSpace(pattern) || strings.Trim(pattern, "“”‘’") != pattern {
			p.fail(item, "%q would match no name: remove the spaces or curly quotes around it", pattern)
		}
		if key == "path" {
			pattern = p.pathPattern(item, pattern)
		}
		if folded {
			pattern = glob.Fold(pattern)
		}
		list = append(list, glob.New(pattern))
	}
	p.lists[listKey{n, key, folded}] = list
	return list
}

// pathPattern spells a pattern as paths are matched: from the root, with forward slashes.
func (p *policyParser) pathPattern(n *yaml.Node, pattern string) string {
	pattern = filepath.ToSlash(pattern)
	if !strings.HasPrefix(pattern, "~/") {
		return pattern
	}
	home, err := os.UserHomeDir()
	if err != nil {
		p.fail(n, "%q needs a home folder: %v", pattern, err)
	}
	return strings.TrimSuffix(filepath.ToSlash(filepath.Clean(home)), "/") + pattern[1:]
}

// mapping returns the values of n by key, which must be among the known ones.
func (p *policyParser) mapping(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	if n.Kind != yaml.MappingNode {
		p.fail(n, `%s is made of "key: value" lines, with the keys %s`, what, strings.Join(known, ", "))
		return nil
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0].Value
		if !slices.Contains(known, key) {
			p.fail(pair[0], "unknown key %q: %s has %s", key, what, strings.Join(known, ", "))
		} else if values[key] != nil {
			p.fail(pair[0], "%q is given twice: keep one", key)
		}
		values[key] = resolveAlias(pair[1])
	}
	return values
}

func (p *policyParser) oneOrMore(n *yaml.Node, key string) []*yaml.Node {
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	if len(n.Content) == 0 {
		p.fail(n, "%s is an empty list: add a value, or leave the key out", key)
	}
	return n.Content
}

func (p *policyParser) scalar(n *yaml.Node, key string) string {
	switch n = resolveAlias(n); {
	case n.Style&yaml.TaggedStyle != 0 || n.Tag == "!":
		p.fail(n, "YAML takes a leading ! for a tag: put the value of %s in quotes", key)
	case n.Kind != yaml.ScalarNode:
		p.fail(n, "%s must be text: put it in quotes", key)
	case isNull(n):
		p.fail(n, "%s has no value", key)
	}
	return n.Value
}

func (p *policyParser) choice(n *yaml.Node, key string, values ...string) string {
	value := p.scalar(n, key)
	if !slices.Contains(values, value) {
		p.fail(n, "%s must be %s, not %q", key, english.WordSeries(values, "or"), value)
	}
	return value
}

func (p *policyParser) source(n *yaml.Node) string {
	return fmt.Sprintf("%s:%d", p.path, n.Line)
}

func (p *policyParser) fail(n *yaml.Node, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%s:%d: %s", p.source(n), n.Column, fmt.Sprintf(format, args...))
	}
}

func resolveAlias(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }
