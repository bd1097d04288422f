package redact

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Learn masks secrets wherever they appear from now on, also URL-encoded or in
// base64. Short and ordinary values are ignored. It may be called at any time.
func (m *Masker) Learn(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); isDistinctive(secret) && !m.learned[secret] {
			m.learned[strings.Clone(secret)] = true
			m.index.Store(nil)
		}
	}
}

// isDistinctive reports whether v is unlikely to turn up as anything but the
// secret. A database whose password is "postgres" must not lose that word.
func isDistinctive(v string) bool {
	switch {
	case lower.all(v) || upper.all(v):
		return len(v) >= 12
	case isCredible(v):
		return true
	}
	return len(v) >= 8 && !listed(ordinaryWords, v) && !isPlaceholder(v, inData)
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
	s := scan{masker: m, index: m.rulesIndex(), text: value}
	s.run()
	s.namedValue(name)
	s.learn()
}

// LearnArgs learns what Args would mask.
func (m *Masker) LearnArgs(args []string) {
	s := scan{masker: m, index: m.rulesIndex(), text: view(argsJSON(args)), json: true}
	s.run()
	s.learn()
}

func (s *scan) learn() {
	for _, sp := range s.spans {
		secret := s.text[sp.start:sp.end]
		if s.json {
			secret = view(decoding{depth: 1}.appendTo(nil, secret))
		}
		if isLocation(secret) || s.kinds[sp.kind] == kindCookie && !isCredible(secret) {
			continue
		}
		s.masker.Learn(secret, percentDecoded(secret))
		if strings.HasSuffix(strings.ToLower(s.text[max(0, sp.start-len("basic ")):sp.start]), "basic ") {
			userInfo, _ := base64.StdEncoding.DecodeString(secret)
			_, password, _ := strings.Cut(string(userInfo), ":")
			s.masker.Learn(password)
		}
	}
}

// A spelling is one way to write a learned secret.
type spelling struct {
	secret string
	text   string // unescaped
	// In base64, a character at either end may mix the secret's bits with those
	// of its neighbours.
	base64, sharedStart bool
}

func (x *index) addKnown(secret string) {
	x.addSpelling(spelling{secret: secret, text: string(appendUnescaped(nil, secret))})
	for offset := range 3 {
		// These characters depend on the secret alone, when it starts offset
		// bytes into a group of three.
		first, end := (offset*8+5)/6, (offset+len(secret))*8/6
		data := append(make([]byte, offset), secret...)
		std, url := base64.StdEncoding.EncodeToString(data)[first:end], base64.URLEncoding.EncodeToString(data)[first:end]
		x.addSpelling(spelling{secret, std, true, offset > 0})
		if url != std {
			x.addSpelling(spelling{secret, url, true, offset > 0})
		}
	}
}

// addSpelling anchors a spelling by its first bytes. If one of the first three
// is a character that encoders escape, each way to escape it is an anchor too.
func (x *index) addSpelling(sp spelling) {
	if len(sp.text) < 3 {
		return
	}
	x.known = append(x.known, sp)
	add := func(literal string) { x.add(literal, ruleKnown, len(x.known)-1) }
	n := dotted.prefix(sp.text)
	if n >= 3 {
		add(sp.text[:n])
		return
	}
	plain, special := sp.text[:n], sp.text[n:n+1]
	for _, escape := range []string{`\u`, `\\`, `\` + special, fmt.Sprintf("%%%02X", special[0])} {
		add(plain + escape)
	}
	if special == " " || special[0] < ' ' {
		add(plain + "+")
		add(plain + `\`)
	}
	if n > 0 {
		add(plain + special)
		return
	}
	for _, second := range []string{sp.text[1:2], `\`, "%", "+"} {
		add(special + second)
	}
}

// knownValue masks a spelling if it is at text[start].
func (s *scan) knownValue(which, start int) {
	sp := &s.index.known[which]
	if start < s.read.known.end && sp == s.read.spelling {
		return // a secret such as "abababab" overlaps itself
	}
	end, ok := s.spells(start, sp.text, true)
	if !ok && strings.Contains(sp.text, "%") {
		end, ok = s.spells(start, sp.text, false)
	}
	if !ok {
		return
	}
	s.read.known, s.read.spelling = region{start, end}, sp
	if sp.sharedStart && isBase64(s.before(start)) {
		start--
	}
	if c := s.at(end); sp.base64 && isBase64(c.r) {
		end = s.skipUpTo(c.next, class{low: 1 << '='}, 2)
	}
	s.mask(region{start, end}, kindKnown, byValue)
	s.spans[len(s.spans)-1].known = int32(which + 1)
}

func isBase64(r rune) bool { return base64URL.has(r) || r == '+' || r == '/' }

// spells reports whether want is at text[i], and where it ends. Any character
// may have a JSON escape and, if urlEncoded, a percent escape.
func (s *scan) spells(i int, want string, urlEncoded bool) (end int, ok bool) {
	var buf [utf8.UTFMax]byte
	for want != "" {
		c := s.at(i)
		if s.ends(c) {
			return 0, false
		}
		if want[0] == '\\' && c.r != '\\' && s.text[i] == '\\' {
			// A final backslash may have run into what follows the secret.
			return i + 1, len(want) == 1
		}
		got := c.appendTo(buf[:0])
		if urlEncoded && c.r == '+' && want[0] == ' ' {
			got[0] = ' '
		} else if b, isHex := hexAt(s.text, c.next, 2); urlEncoded && c.r == '%' && isHex {
			got[0], c.next = byte(b), c.next+2
		}
		if len(want) < len(got) || want[:len(got)] != string(got) {
			return 0, false
		}
		i, want = c.next, want[len(got):]
	}
	return i, true
}
