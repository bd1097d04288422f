package redact

import (
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules"
)

// maxAtHand is how many of the newest secrets a process holds by their value. That finds
// them within other words and in base64 too, where a fingerprint cannot.
const maxAtHand = 200

// A Store keeps the fingerprints of secrets for other processes. It must be safe for concurrent use.
type Store interface {
	// Fingerprints returns those that it has now. The map does not change afterwards.
	Fingerprints() map[string]bool
	// Keep adds some, which the call or turn with this span id has shown.
	Keep(fingerprints []string, span string)
}

// A Memory holds the secrets that only their surroundings gave away, so that they stay
// masked when they come again bare. Whoever supplies the text can thereby have other
// text masked, so it is for the records of one user. It is safe for concurrent use.
type Memory struct {
	masker *Masker
	store  Store

	mu     sync.Mutex
	atHand []string   // oldest first
	set    *rules.Set // from, knowing those; nil until it is needed
	from   *rules.Set
}

// NewMemory returns a Memory that shares what it learns through store.
func (m *Masker) NewMemory(store Store) *Memory { return &Memory{masker: m, store: store} }

// rules returns the masker's, knowing the secrets at hand but for some.
func (m *Memory) rules(except []string) *rules.Set {
	from := m.masker.currentRules()
	m.mu.Lock()
	defer m.mu.Unlock()
	if except != nil {
		return from.Knowing(allBare(m.atHand, except))
	}
	if m.set == nil || m.from != from {
		m.set, m.from = from.Knowing(allBare(m.atHand, nil)), from
	}
	return m.set
}

// hold puts secrets at hand, and returns those that were not.
func (m *Memory) hold(secrets []string) (fresh []string) {
	if len(secrets) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := make(map[string]bool, len(m.atHand))
	for _, secret := range m.atHand {
		seen[secret] = true
	}
	for _, secret := range secrets {
		if !seen[secret] {
			seen[secret], fresh = true, append(fresh, strings.Clone(secret))
		}
	}
	if fresh != nil {
		m.atHand, m.set = append(m.atHand, fresh...), nil
		m.atHand = slices.Clone(m.atHand[max(len(m.atHand)-maxAtHand, 0):])
	}
	return fresh
}

// recall returns the parts of a text, plain or JSON, whose fingerprints are in the store.
func (m *Memory) recall(text string) (secrets []string) {
	known := m.store.Fingerprints()
	if len(known) == 0 {
		return nil
	}
	var markers *markers // most short texts have no candidate
	candidates(text, func(candidate string) {
		if markers == nil {
			markers = m.masker.newMarkers(nil)
		}
		// An agent can write to the store, so what is in it must still look like a secret.
		if known[chars.String(markers.fingerprint(candidate))] && judge.LooksLikeSecret(candidate) {
			secrets = append(secrets, candidate)
		}
	})
	return secrets
}

// The traits of a byte. A word has those of all its bytes.
const (
	wordBreak = 1 << iota
	digit
	upper
	lower
	symbol // one that passwords have, and names and paths do not
	quote
	place // a secret can start after it, or end before it
)

var traits = func() (t [256]uint8) {
	for trait, members := range map[uint8]string{
		wordBreak: " \t\r\n\"'`\\", quote: "\r\n\"'", symbol: "!@#$%^*?", place: "=:,/([{<>|@&;)]}.?",
		digit: "0123456789", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", lower: "abcdefghijklmnopqrstuvwxyz",
	} {
		for i := range len(members) {
			t[members[i]] |= trait
		}
	}
	return t
}()

// maxWord is the length from which a word is data, such as an image, and is not taken apart.
const maxWord = 8 << 10

// candidates yields the parts of a text that could be secrets: words, delimited
// parts of them, and for secrets that have spaces, whole strings and lines.
func candidates(text string, yield func(string)) {
	if strings.Contains(text, `\`) {
		text = chars.String(chars.AppendUnescaped(make([]byte, 0, len(text)), text, chars.MaxDepth))
	}
	try := func(part string) {
		if len(part) <= judge.MaxBare && mayBeSecret(part) {
			yield(part)
		}
	}
	stringStart, inString := 0, uint8(0)
	for start := 0; start < len(text); {
		end, inWord := start, uint8(0)
		for ; end < len(text) && traits[text[end]]&wordBreak == 0; end++ {
			inWord |= traits[text[end]]
		}
		if end-start >= judge.MinBare && end-start < maxWord {
			partsOfWord(text[start:end], inWord, try)
		}
		if from := end - len("abcd"); from >= start && from+judge.AppPasswordLen <= len(text) && text[from+9] == ' ' && text[from+14] == ' ' {
			if groups := text[from : from+judge.AppPasswordLen]; judge.LooksLikeSecret(groups) {
				yield(groups)
			}
		}
		inString |= inWord
		if end == len(text) || traits[text[end]]&quote != 0 {
			if whole := text[stringStart:end]; stringStart < start && inString&(upper|lower|symbol) == upper|lower|symbol && len(whole) <= judge.MaxBare && judge.IsNoise(whole) {
				yield(strings.TrimSpace(whole))
			}
			stringStart, inString = end+1, 0
		}
		start = end + 1
	}
}

// mayBeSecret is true for any word that [judge.LooksLikeSecret], and rules most others out more quickly than hashing would.
func mayBeSecret(word string) bool {
	var has, previous uint8
	digitRuns, capitals := 0, 0
	for i := range len(word) {
		t := traits[word[i]]
		if t&^previous&digit != 0 {
			digitRuns++
		} else if t&upper != 0 {
			capitals++
		}
		has, previous = has|t, t
	}
	switch mixed := has&(upper|lower) == upper|lower; {
	case digitRuns > 0:
		return mixed || digitRuns > 1 || has&symbol != 0 || previous&digit != 0 || len(word) >= judge.MinRandomLen
	case has&symbol != 0:
		return mixed
	case mixed:
		return len(word) >= 12 && capitals*4 > len(word)
	}
	return len(word) >= 12
}

// maxPlaces is how many delimiters a secret may hold and still be found within a longer word.
const maxPlaces = 6

// partsOfWord tries the word, and the parts of it between delimiters.
func partsOfWord(word string, has uint8, try func(string)) {
	if word[0] == '-' && word[1] != '-' && len(word) >= 2+judge.MinBare {
		try(word[2:]) // the value of a flag of one letter
	}
	if has&(digit|symbol) == 0 { // then only a long run of letters can be one, and this spares most words of source code
		for len(word) >= 12 {
			n := chars.Letter.With("-_").Prefix(word)
			if n >= 12 {
				try(word[:n])
			}
			word = word[min(n+1, len(word)):]
		}
		return
	}
	for rest := word; len(rest) >= judge.MinBare; {
		try(rest)
		next := len(rest)
		for i, places := 0, 0; has&place != 0 && i < len(rest) && places <= maxPlaces; i++ {
			if traits[rest[i]]&place != 0 {
				if places, next = places+1, min(next, i+1); i >= judge.MinBare {
					try(rest[:i])
				}
			}
		}
		rest = rest[next:]
	}
}
