package redact

import (
	"maps"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules"
)

// Learn masks secrets wherever they appear from now on, also URL-encoded or in
// base64. Short and ordinary values are ignored. It may be called at any time.
func (m *Masker) Learn(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); judge.IsDistinctive(secret) && !m.learned[secret] {
			m.learned[strings.Clone(secret)] = true
			m.current.Store(nil)
		}
	}
}

// LearnEnv learns the secrets among NAME=value entries.
func (m *Masker) LearnEnv(env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		m.LearnNamed(name, value)
	}
}

// LearnNamed learns what Named would mask.
func (m *Masker) LearnNamed(name, value string) {
	r := m.base.InValue(name, value)
	m.Learn(m.base.WorthLearning(&r, false)...)
}

// LearnArgs learns what Args would mask.
func (m *Masker) LearnArgs(args []string) {
	r := m.base.InJSON(chars.String(argsJSON(args)))
	m.Learn(m.base.WorthLearning(&r, true)...)
}

// LearnText learns what Text would mask.
func (m *Masker) LearnText(text string) {
	r := m.base.InText(text)
	m.Learn(m.base.WorthLearning(&r, false)...)
}

// currentRules returns the rules with all that has been learned.
func (m *Masker) currentRules() *rules.Set {
	if set := m.current.Load(); set != nil {
		return set
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current.Load() == nil {
		m.current.Store(m.base.Knowing(anywhere(slices.Collect(maps.Keys(m.learned)))))
	}
	return m.current.Load()
}

func anywhere(secrets []string) (known []rules.Known) {
	for _, secret := range secrets {
		known = append(known, rules.Known{Secret: secret})
	}
	return known
}
