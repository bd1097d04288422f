package redact

import (
	"slices"
	"strings"
	"unicode/utf16"
)

// A rule is what to look for at an anchor.
type rule uint8

const (
	ruleName rule = iota
	ruleShape
	ruleKnown
	ruleCommand
	ruleFormat
	ruleJWT
	ruleBearer
	ruleURL
	ruleParameter
	rulePipe
	ruleDSN
	ruleSQL
	ruleKeyArmor
	ruleEncodedKey
	ruleASCIIEscape
	ruleSurrogate
)

func (x *index) addSyntax() {
	for _, a := range []anchor{
		{literal: "eyJ", rule: ruleJWT},
		{literal: "bearer", rule: ruleBearer},
		{literal: "://", rule: ruleURL},
		{literal: `:\/`, rule: ruleURL},
		{literal: `:\\/`, rule: ruleURL},
		{literal: `:\\\/`, rule: ruleURL},
		{literal: "@tcp(", rule: ruleDSN},
		{literal: "ied by", rule: ruleSQL},
		{literal: "E KEY-", rule: ruleKeyArmor},
		{literal: "BLOCK-", rule: ruleKeyArmor},
		{literal: encodedArmor, rule: ruleEncodedKey},
		{literal: `\u00`, rule: ruleASCIIEscape},
		{literal: `\ud`, rule: ruleSurrogate},
	} {
		x.add(a.literal, a.rule, 0)
	}
	for i, name := range parameters {
		x.add(name+"=", ruleParameter, i)
		x.add(name+`\u`, ruleParameter, i)
		x.add(name+`\\`, ruleParameter, i)
	}
	for i, reader := range stdinReaders {
		x.add(reader, rulePipe, i)
	}
}

// A region is the bytes text[start:end].
type region struct{ start, end int }

// A span is a region to be masked. It is small and holds no pointer, since a
// text can have a million.
type span struct {
	region
	known  int32 // the learned secret that it spells, counted from 1 in index.known
	kind   uint8 // in scan.kinds
	source source
	number bool // it is a JSON number, so its marker needs quotes
}

// A source is how a secret was recognised. Where several agree on a region, the
// lowest gives the kind.
type source uint8

const (
	byShape source = iota
	byPlace
	byValue
)

// A scan is the search of one text.
type scan struct {
	masker *Masker
	index  *index
	text   string
	json   bool // the text is JSON, so a bare quote is never part of a value
	spans  []span
	kinds  []string // of the spans

	loneSurrogate bool
	disguised     bool // an escape may hide an anchor, or a colour code a value

	// How far rules have read. Any rule that can read far starts again only
	// beyond its mark, which keeps the scan linear on repetitive input.
	read struct {
		name, shape, jwt, key, block, pair, header, userInfo, pipe, heading int
		word                                                                [2]region // outside and inside queries
		known                                                               region
		spelling                                                            *spelling // what was found at known
		container                                                           [maxDepth + 1]int
		command                                                             [len(commands)]int
		format                                                              [len(formatMarks)]int
	}
	// recent spares classifying the same names in every row of a table, or line of a function.
	recent [16]struct {
		name string
		meaning
	}
	sampled [sampleLen]byte
}

// run finds the spans.
func (s *scan) run() {
	s.findAnchors()
	if s.disguised {
		s.rescanUndisguised()
	}
	if len(s.masker.patterns) > 0 {
		s.findPatterns()
	}
}

// namedValue treats the whole text as the value of name.
func (s *scan) namedValue(name string) {
	if n := s.masker.classify(name); n.strength != never {
		s.value(n, inData, region{0, len(s.text)})
	}
}

func (s *scan) apply(a *anchor, at int) {
	switch a.rule {
	case ruleName:
		s.name(at, at+len(a.literal))
	case ruleShape:
		s.shape(&shapes[a.arg], at)
	case ruleKnown:
		s.knownValue(a.arg, at)
	case ruleCommand:
		s.command(a.arg, at)
	case ruleFormat:
		s.format(a.arg, at)
	case ruleJWT:
		s.jwt(at)
	case ruleBearer:
		s.bearer(at)
	case ruleURL:
		s.userInfo(at)
	case ruleParameter:
		s.parameter(parameters[a.arg], at)
	case rulePipe:
		s.piped(stdinReaders[a.arg], at)
	case ruleDSN:
		s.dataSource(at)
	case ruleSQL:
		s.identifiedBy(at + len(a.literal))
	case ruleKeyArmor:
		s.keyArmor(at + len(a.literal) - 1)
	case ruleEncodedKey:
		s.encodedKey(at)
	case ruleASCIIEscape:
		r, _ := hexAt(s.text, at+2, 4)
		s.disguised = s.disguised || r == '\\' || isAnchorChar(r)
	case ruleSurrogate:
		s.loneSurrogate = s.loneSurrogate || s.json && s.isLoneSurrogate(at)
	}
}

func (s *scan) isLoneSurrogate(i int) bool {
	return s.text[i] == '\\' && utf16.IsSurrogate(charAt(s.text, i, 1).r) && charStart(s.text, i) == i
}

func (s *scan) mask(r region, kind string, from source) {
	if r.start >= r.end {
		return
	}
	n := slices.Index(s.kinds, kind)
	if n < 0 {
		n, s.kinds = len(s.kinds), append(s.kinds, kind)
	}
	if len(s.spans) == cap(s.spans) {
		s.spans = slices.Grow(s.spans, len(s.spans)) // append's own steps would copy five times as much
	}
	s.spans = append(s.spans, span{region: r, kind: uint8(n), source: from})
}

// wellInside reports whether text[i] and what follows it have just been masked.
func (s *scan) wellInside(i int) bool {
	const margin = 64
	n := len(s.spans)
	return n > 0 && s.spans[n-1].start <= i && i+margin < s.spans[n-1].end
}

// at reads the char at text[i] through all escapes.
func (s *scan) at(i int) char {
	if i < len(s.text) && s.text[i] != '\\' {
		return char{r: rune(s.text[i]), next: i + 1}
	}
	return charAt(s.text, i, maxDepth)
}

// previous returns the character that ends at text[i], and its start. Text cannot
// be unescaped backwards with certainty: whatever could be an escape is taken for one.
func (s *scan) previous(i int) (r rune, start int) {
	if i <= 0 {
		return endOfText, 0
	}
	r, start = rune(s.text[i-1]), i-1
	if i >= 2 && s.text[i-2] == '\\' && shortEscape(r) != 0 {
		r, start = shortEscape(r), i-2
	} else if code, ok := hexAt(s.text, i-4, 4); ok && strings.HasSuffix(s.text[:i-4], `\u`) {
		r, start = code, i-6
	} else {
		return r, start
	}
	for limit := max(0, start-1<<maxDepth); start > limit && s.text[start-1] == '\\'; {
		start--
	}
	return r, start
}

func (s *scan) before(i int) rune {
	r, _ := s.previous(i)
	return r
}

// skipBack moves left from text[i] over at most limit chars of set.
func (s *scan) skipBack(i int, set class, limit int) int {
	for r, start := s.previous(i); limit > 0 && set.has(r); r, start = s.previous(i) {
		i = start
		limit--
	}
	return i
}

// ends reports whether c is the end of the text, or of the JSON string.
func (s *scan) ends(c char) bool {
	return c.r == endOfText || s.json && c.r == '"' && c.depth == 0
}

func (s *scan) endsLine(c char) bool { return lineBreak.has(c.r) || s.ends(c) }

// skip returns the offset of the first char from text[i] on that is not in set.
func (s *scan) skip(i int, set class) int { return s.skipUpTo(i, set, len(s.text)) }

// skipUpTo is skip for at most limit chars.
func (s *scan) skipUpTo(i int, set class, limit int) int {
	for {
		plain := set.prefix(s.text[i:min(len(s.text), i+limit)]) // no set has the backslash
		i, limit = i+plain, limit-plain
		if limit == 0 || i == len(s.text) || s.text[i] != '\\' {
			return i
		}
		c := s.at(i)
		if !set.has(c.r) {
			return i
		}
		i, limit = c.next, limit-1
	}
}

// lineEnd returns the end of the line that text[i] is on.
func (s *scan) lineEnd(i int) int {
	for c := s.at(i); !s.endsLine(c); c = s.at(i) {
		i = c.next
	}
	return i
}

// sampleLen is how much of a value is looked at to judge it.
const sampleLen = 160

// sample returns the start of r, unescaped. It is valid until the next call.
func (s *scan) sample(r region) string {
	raw := s.text[r.start:min(r.end, r.start+sampleLen)]
	if !strings.Contains(raw, `\`) {
		return raw
	}
	n := 0
	for i := 0; i < len(raw); n++ {
		c := charAt(raw, i, maxDepth)
		s.sampled[n], i = byte(min(c.r, 0xFF)), c.next // judging needs only ASCII
	}
	return view(s.sampled[:n])
}
