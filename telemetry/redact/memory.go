package redact

import (
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules"
)

// maxAtHand is about how many of the newest secrets a process holds by their value. That
// finds them within other words and in base64 too, where a fingerprint cannot.
const maxAtHand = 200

// A Store keeps the fingerprints of secrets for other processes. It must be safe for concurrent use.
type Store interface {
	// Prints returns those that it has now.
	Prints() *Prints
	// Keep adds some, which the call or turn with this span id has shown.
	Keep(prints []Print, span string)
}

// A Print is all that is kept of a secret.
type Print struct {
	Fingerprint string
	Form        Form
}

// Prints is a set, which is safe for concurrent use. The zero value is empty.
type Prints struct {
	mu           sync.RWMutex
	fingerprints map[string]Form
	forms        forms
}

// Add adds a Print.
func (p *Prints) Add(print Print) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fingerprints == nil {
		p.fingerprints = map[string]Form{}
	}
	p.fingerprints[print.Fingerprint] = print.Form
	p.forms.add(print.Form)
}

// Has reports whether a Print with this fingerprint was added.
func (p *Prints) Has(fingerprint string) bool {
	_, found := p.formOf(fingerprint)
	return found
}

func (p *Prints) formOf(fingerprint string) (form Form, found bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	form, found = p.fingerprints[fingerprint]
	return form, found
}

// in returns the parts of a text, plain or JSON, that are in the set.
func (p *Prints) in(text string, masker *Masker) (secrets []string) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if len(p.fingerprints) == 0 {
		return nil
	}
	hasher := masker.hasher()
	defer hasher.release()
	p.forms.candidates(text, func(candidate string) {
		// An agent can write to the store, so what is in it must still look like a secret.
		if _, found := p.fingerprints[chars.String(hasher.fingerprint(candidate))]; found && judge.LooksLikeSecret(candidate) {
			secrets = append(secrets, strings.Clone(candidate))
		}
	})
	return secrets
}

// A Memory holds the secrets that only their surroundings gave away, so that they stay
// masked when they come again bare. Whoever supplies the text can thereby have other
// text masked, so it is for the records of one user. It is safe for concurrent use.
type Memory struct {
	masker *Masker
	store  Store

	mu     sync.Mutex
	atHand []string // oldest first
	held   map[string]bool
	// set holds the rules in from, plus the first inSet secrets of atHand.
	set, from *rules.Set
	inSet     int
}

// NewMemory returns a Memory that shares what it learns through store.
func (m *Masker) NewMemory(store Store) *Memory {
	return &Memory{masker: m, store: store, held: map[string]bool{}}
}

// rules returns the masker's rules plus the secrets at hand, other than those that except picks.
func (m *Memory) rules(except func(string) bool) *rules.Set {
	from := m.masker.currentRules()
	m.mu.Lock()
	defer m.mu.Unlock()
	if except != nil && slices.ContainsFunc(m.atHand, except) {
		return from.Knowing(allBare(m.atHand, except))
	}
	if m.from != from {
		m.set, m.from, m.inSet = from, from, 0
	}
	m.set, m.inSet = m.set.Knowing(allBare(m.atHand[m.inSet:], nil)), len(m.atHand)
	return m.set
}

// hold adds secrets to those at hand, and returns the ones that are new.
func (m *Memory) hold(secrets []string) (fresh []string) {
	if len(secrets) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		if !m.held[secret] {
			secret = strings.Clone(secret)
			m.held[secret], fresh = true, append(fresh, secret)
		}
	}
	// Rules can learn one more quickly, but must be made again to forget any. So the oldest go many at a time.
	if m.atHand = append(m.atHand, fresh...); len(m.atHand) > maxAtHand+maxAtHand/4 {
		m.atHand, m.from, m.held = slices.Clone(m.atHand[len(m.atHand)-maxAtHand:]), nil, map[string]bool{}
		for _, secret := range m.atHand {
			m.held[secret] = true
		}
	}
	return fresh
}
