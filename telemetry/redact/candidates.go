package redact

import (
	"math/bits"
	"strings"
	"unicode"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
)

// A remembered secret is known only by its fingerprint, so each part of a text that could be it
// has to be hashed. This file keeps those parts few.

// A Form is a secret's length and how many delimiters it holds, or else that it is more than
// one word. It rules most text out without hashing, and is little help in guessing the secret.
type Form uint16

const (
	// maxPlaces is how many delimiters a secret may hold and still be found within a longer word.
	maxPlaces = 6
	// manyPlaces stands for any more than that, and severalWords for a secret with a space or a quote.
	manyPlaces, severalWords = maxPlaces + 1, maxPlaces + 2
	formsOfLength            = 16
	// noisyForm is added for a secret that is looked for as a whole string or line.
	noisyForm Form = 1 << 15
	// phraseForm is added for a seed phrase, and doubtfulForm for a secret that may be a name after all.
	phraseForm, doubtfulForm Form = 1 << 14, 1 << 13
)

func newForm(length, places int) Form { return Form(length*formsOfLength + places) }

func formOf(secret string) Form {
	places := 0
	for i := range len(secret) {
		if traits[secret[i]]&wordBreak != 0 {
			return newForm(len(secret), severalWords)
		} else if traits[secret[i]]&place != 0 {
			places++
		}
	}
	return newForm(len(secret), min(places, manyPlaces))
}

// forms is a set of the forms that secrets have.
type forms struct {
	byLength [judge.MaxBare + 1]uint16
	// marks are those that any of them has had added.
	marks Form
}

func (f *forms) add(form Form) {
	f.marks, form = f.marks|form&^(doubtfulForm-1), form&(doubtfulForm-1)
	if length, places := form/formsOfLength, form%formsOfLength; length <= judge.MaxBare {
		f.byLength[length] |= 1 << places
	}
}

func (f *forms) has(length, places int) bool {
	return length <= judge.MaxBare && f.byLength[length]>>places&1 != 0
}

// The traits of a byte. A word has those of all its bytes.
const (
	wordBreak = 1 << iota
	digit
	upper
	lower
	symbol // one that passwords have, and names and paths do not
	quote
	place     // a secret can start after it, or end before it
	irregular // it may be a part of a percent escape, or of a space that breaks no word
)

var traits = func() (t [256]uint8) {
	for trait, members := range map[uint8]string{
		wordBreak: " \t\r\n\"'`\\", quote: "\r\n\"'", symbol: "!@#$%^*?", place: "=:,/([{<>|@&;)]}.?", irregular: "%\f\v\xc2\xe1\xe2\xe3",
		digit: "0123456789", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", lower: "abcdefghijklmnopqrstuvwxyz",
	} {
		for i := range len(members) {
			t[members[i]] |= trait
		}
	}
	return t
}()

// candidates yields the parts of a text that could be secrets of these forms: words, delimited
// parts of them, and for secrets that have spaces, whole strings and lines.
func (f *forms) candidates(text string, yield func(string)) {
	var buf []byte
	for done := 0; ; {
		at := nextSuspect(text, done)
		if at < 0 {
			break
		}
		start, has := at, uint8(0)
		for start > done && lanes[text[start-1]]&inRun != 0 {
			start--
		}
		for done = start; done < len(text) && lanes[text[done]]&inRun != 0; done++ {
			has |= traits[text[done]]
		}
		if has&wordBreak == 0 {
			f.partsOfWord(text[start:done], has, yield)
			continue
		}
		// Each has memory of its own, since a hasher keeps the last one that it was given.
		size := done - start
		if cap(buf)-len(buf) < size {
			buf = make([]byte, 0, max(size, min(len(text), 4<<10)))
		}
		buf = chars.AppendUnescaped(buf[len(buf):], text[start:done], chars.MaxDepth)
		for rest := chars.String(buf); len(rest) >= judge.MinBare; {
			end, has := wordAt(rest, 0)
			f.partsOfWord(rest[:end], has, yield)
			rest = rest[min(end+1, len(rest)):]
		}
	}
	if f.marks&noisyForm != 0 {
		f.noise(text, yield)
	}
	if f.marks&phraseForm != 0 {
		f.phrases(text, yield)
	}
	if f.has(judge.AppPasswordLen, severalWords) {
		appPasswords(text, yield)
	}
}

// wordAt returns the end and the traits of the word that starts at text[i].
func wordAt(text string, i int) (end int, has uint8) {
	for ; i < len(text) && traits[text[i]]&wordBreak == 0; i++ {
		has |= traits[text[i]]
	}
	return i, has
}

// nextSuspect keeps one bit for each recent byte in each of three lanes.
const (
	laneBits = 21
	inRun    = 1                   // it is a part of a word, or starts an escape that may be
	inName   = 1 << laneBits       // it is a letter, or joins letters
	unusual  = 1 << (2 * laneBits) // it is a digit or a symbol
)

var lanes = func() (l [256]uint64) {
	for c, t := range traits {
		if t&wordBreak == 0 || c == '\\' {
			l[c] |= inRun
		}
		if t&(upper|lower) != 0 || c == '-' || c == '_' {
			l[c] |= inName
		}
		if t&(digit|symbol) != 0 {
			l[c] |= unusual
		}
	}
	return l
}()

// minLetters is the length from which letters alone can be a secret.
const minLetters = 12

// nextSuspect returns an offset within the next word that may hold a secret, or -1. That is one with
// 12 letters in a row, or with 8 bytes of which one is a digit or a symbol. It looks at eight
// bytes at once, since a branch at each word would take several times as long.
func nextSuspect(text string, i int) int {
	const history = (1<<minLetters - 1) * (inRun | inName | unusual)
	for recent := uint64(0); i < len(text); i += 8 {
		b := text[i:]
		if len(b) < 8 {
			b += "        "
		}
		_ = b[7]
		recent = recent&history<<8 | lanes[b[0]]<<7 | lanes[b[1]]<<6 | lanes[b[2]]<<5 | lanes[b[3]]<<4 |
			lanes[b[4]]<<3 | lanes[b[5]]<<2 | lanes[b[6]]<<1 | lanes[b[7]]
		all4, any4 := recent&(recent>>1), recent|recent>>1
		all4, any4 = all4&(all4>>2), any4|any4>>2
		all8, any8 := all4&(all4>>4), any4|any4>>4
		all12 := all8 & (all4 >> 8)
		if ends := uint8(all8&(any8>>(2*laneBits)) | all12>>laneBits); ends != 0 {
			return i + bits.LeadingZeros8(ends)
		}
	}
	return -1
}

// maxWord is the length from which a word is data, such as an image, and is not taken apart.
const maxWord = 8 << 10

// partsOfWord yields the word, and the parts of it between delimiters.
func (f *forms) partsOfWord(word string, has uint8, yield func(string)) {
	if len(word) < judge.MinBare || len(word) >= maxWord {
		return
	}
	// A fingerprint ignores percent escapes and surrounding space, so such a word may stand for a
	// secret of any form.
	anyForm := has&irregular != 0 && (hasPercentEscape(word) || strings.ContainsFunc(word, unicode.IsSpace))
	try := func(part string, places int) {
		if (f.has(len(part), places) || anyForm && len(part) <= judge.MaxBare) && mayBeSecret(part) {
			yield(part)
		}
	}
	if value := word[2:]; word[0] == '-' && word[1] != '-' && len(value) >= judge.MinBare { // the value of a one-letter flag, as in -pVALUE
		try(value, int(formOf(value)%formsOfLength))
	}
	if has&(digit|symbol) == 0 {
		for len(word) >= minLetters {
			n := chars.Letter.With("-_").Prefix(word)
			if n >= minLetters {
				try(word[:n], 0)
			}
			word = word[min(n+1, len(word)):]
		}
		return
	}
	ends := make([]int, 0, 32)
	for i := 0; has&place != 0 && i < len(word); i++ {
		if traits[word[i]]&place != 0 {
			ends = append(ends, i)
		}
	}
	for start := 0; len(word)-start >= judge.MinBare; start, ends = ends[0]+1, ends[1:] {
		try(word[start:], min(len(ends), manyPlaces))
		for places, end := range ends[:min(len(ends), maxPlaces+1)] {
			if end-start >= judge.MinBare {
				try(word[start:end], places)
			}
		}
		if len(ends) == 0 {
			break
		}
	}
}

// hasPercentEscape reports whether text may be longer than the form of its fingerprint says.
func hasPercentEscape(text string) bool {
	for found := true; found; {
		_, text, found = strings.Cut(text, "%")
		if _, ok := chars.HexAt(text, 0, 2); ok {
			return true
		}
	}
	return false
}

// noise yields the whole strings and lines that could be secrets drawn from all printable characters.
func (f *forms) noise(text string, yield func(string)) {
	for done, at := 0, 0; at < len(text); at++ {
		if traits[text[at]]&symbol == 0 {
			continue
		}
		start := at
		for start > done && !endsString(text, start-1) {
			start--
		}
		for at < len(text) && !endsString(text, at) {
			at++
		}
		if done = at; at-start >= judge.MinNoise {
			f.noiseIn(text[start:min(at+1, len(text))], yield)
		}
	}
}

// endsString reports whether text[i] is a quote or a line break, or the end of an escape for one.
func endsString(text string, i int) bool {
	return traits[text[i]]&quote != 0 || text[i] == 'n' && i > 0 && text[i-1] == '\\'
}

func (f *forms) noiseIn(line string, yield func(string)) {
	if strings.Contains(line, `\`) {
		line = chars.String(chars.AppendUnescaped(make([]byte, 0, len(line)), line, chars.MaxDepth))
	}
	for start, end := 0, 0; start < len(line); start = end + 1 {
		for end = start; end < len(line) && traits[line[end]]&quote == 0; {
			end++
		}
		if whole := strings.TrimSpace(line[start:end]); (f.has(len(whole), severalWords) || len(whole) <= judge.MaxBare && hasPercentEscape(whole)) && judge.IsNoise(whole) {
			yield(whole)
		}
	}
}

// appPasswords yields the groups of letters that could be one.
func appPasswords(text string, yield func(string)) {
	for i := range len(text) - judge.AppPasswordLen + 1 {
		if groups := text[i : i+judge.AppPasswordLen]; (groups[4]^' ')|(groups[9]^' ')|(groups[14]^' ') == 0 && judge.LooksLikeSecret(groups) {
			yield(groups)
		}
	}
}

// phrases yields the runs of words that could be seed phrases.
func (f *forms) phrases(text string, yield func(string)) {
	var starts []int // of the words in the run so far
	for i := 0; i < len(text); {
		end := i + chars.Lower.Prefix(text[i:])
		if i > 0 && text[i-1] == '\\' && end > i { // the n of an escaped line break
			i++
		}
		if end-i < judge.MinSeedWord || end-i > judge.MaxSeedWord {
			starts, i = starts[:0], end+1
			continue
		}
		starts = append(starts, i)
		for words := judge.MinSeedWords; words <= min(len(starts), judge.MaxSeedWords); words += 3 {
			if phrase := text[starts[len(starts)-words]:end]; f.has(len(phrase), severalWords) {
				yield(phrase)
			}
		}
		if i = end + 1; end < len(text) && text[end] != ' ' {
			starts = starts[:0]
		}
	}
}

// mayBeSecret is true for any word that [judge.LooksLikeSecret], and rules most others out more quickly than hashing would.
func mayBeSecret(word string) bool {
	var has, previous uint8
	digitRuns, capitals := 0, 0
	for i := range len(word) {
		t := traits[word[i]]
		digitRuns += int(t &^ previous & digit / digit)
		capitals += int(t & upper / upper)
		has, previous = has|t, t
	}
	switch mixed := has&(upper|lower) == upper|lower; {
	case digitRuns > 0:
		return mixed || digitRuns > 1 || has&symbol != 0 || previous&digit != 0 || len(word) >= judge.MinRandomLen
	case has&symbol != 0:
		return mixed
	case mixed:
		return len(word) >= minLetters && capitals*4 > len(word)
	}
	return len(word) >= minLetters
}
