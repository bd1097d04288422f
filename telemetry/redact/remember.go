package redact

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
)

const (
	// maxRemembered is how many of the newest secrets are remembered.
	maxRemembered = 200
	// minRemembered is the length of the shortest.
	minRemembered = 8
)

// Remember has JSON learn the secrets that only their surroundings give away, so
// that one which an agent has read by its name stays masked when it is used bare.
// Whoever supplies the text can thereby have other text masked, so it is for a
// Masker that serves one caller.
func (m *Masker) Remember() { m.remembers.Store(true) }

func (m *Masker) remember(found scan.Result) {
	var placed []scan.Span
	for _, sp := range found.Spans {
		if sp.Source == scan.ByPlace && len(found.Secret(sp)) <= maxBare && len(placed) < maxRemembered {
			placed = append(placed, sp)
		}
	}
	found.Spans = placed
	secrets := m.base.WorthLearning(&found, true)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		// Source code gives short words, and names such as next_token, to its secret-looking variables.
		worthIt := len(secret) >= minRemembered && judge.IsDistinctive(secret) && !m.base.IsName(secret)
		if worthIt && !m.learned[secret] && !slices.Contains(m.remembered, secret) {
			m.remembered = append(m.remembered, strings.Clone(secret))
			m.current.Store(nil)
		}
	}
	m.remembered = m.remembered[max(len(m.remembered)-maxRemembered, 0):]
}
