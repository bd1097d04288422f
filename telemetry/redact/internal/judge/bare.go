package judge

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// These judge a value that has nothing around it to go by.

// The lengths of a secret that can be recognised on its own.
const MinBare, MaxBare = 8, 256

// LooksLikeSecret reports whether v could be nothing but a secret: no word, host,
// path or command. Only such a value is masked wherever it turns up, since an agent
// can write anything into a file of credentials to have it taken for one.
func LooksLikeSecret(v string) bool {
	if len(v) < MinBare || strings.Contains(v, MarkerPrefix) {
		return false
	}
	if IsNoise(v) {
		return true
	}
	if chars.Whitespace.Any(v) {
		return isAppPassword(v) || IsSeedPhrase(v)
	}
	if IsLocation(v) || IsPlaceholder(v, InData) || IsVersion(v) || IsCloudID(v) || strings.Contains(v, "${") || strings.Contains(v, "$(") {
		return false
	}
	if IsRandom(v) && !IsAddress(v) && !isPathOfWords(v) {
		return true
	}
	if v[0] == '-' || isSubcommand(v) || IsAddress(v) || strings.ContainsAny(v, `/\`) && isPathOfWords(v) {
		return false
	}
	upper, lower, digit := chars.Upper.Any(v), chars.Lower.Any(v), chars.Digit.Any(v)
	switch {
	case !upper && !lower:
		return len(v) >= MinRandomLen && chars.Digit.All(v)
	case strings.ContainsAny(v[1:], "!@#$%^*?") && (digit || upper && lower), upper && lower && digit:
		return true
	case upper && lower:
		return chars.Letter.All(v) && len(v) >= 12 && count(v, chars.Upper)*4 > len(v) // more capitals than CamelCase words have
	case !digit && chars.Letter.All(v):
		return len(v) >= 12 && (hasConsonants(v, 5) || strings.HasSuffix(v, "secret") || strings.HasSuffix(v, "pass") || strings.Contains(v[1:], "password"))
	case len(v) >= MinRandomLen && chars.Alnum.All(v) && hasConsonants(v, 5):
		return true
	case !digit:
		return IsPassphrase(v, "-_")
	}
	// Names of machines and programs have a number too, but seldom within a word or of three digits.
	for part := range strings.FieldsFuncSeq(v, isSeparator) {
		if countRuns(part, chars.Digit) >= 2 && len(part) >= 6 || len(part) == len(v) && chars.Digit.Suffix(v) >= 3 {
			return true
		}
	}
	return false
}

// MayBeName reports whether a value that [LooksLikeSecret] is one that people choose,
// and so could be the name of a folder or a machine as well: Backup2024, ProdDB01.
func MayBeName(v string) bool {
	for part := range strings.FieldsFuncSeq(v, isSeparator) {
		if len(part) >= MinRandomLen || countRuns(part, chars.Digit) >= 2 {
			return false
		}
	}
	return chars.Dotted.All(v) && !IsRandom(v) && !IsUUID(v)
}

// verbs start the commands of cloud tools and of PowerShell.
var verbs = strings.Fields(`add attach authorize batch cancel clear create delete deregister describe detach disable disassociate
	enable export get invoke list modify new purge put register remove reset restore revoke send set start stop terminate update`)

// isSubcommand matches the likes of delete-load-balancer-policy and Remove-S3Bucket.
func isSubcommand(v string) bool {
	verb, _, ok := strings.Cut(v, "-")
	return ok && chars.Alnum.With("-").All(v) && slices.Contains(verbs, strings.ToLower(verb))
}

// IsCloudID reports whether v names one of AWS's resources, as ami-0c55b159cbfafe1f0 does.
func IsCloudID(v string) bool {
	kind, id, _ := strings.Cut(v, "-")
	return chars.Lower.All(kind) && len(id) == 17 && chars.HexDigit.All(id)
}

func isSeparator(r rune) bool { return r < 0x80 && !chars.Alnum.Has(r) }

// MinNoise is the length from which a value can be told to be noise.
const MinNoise = 20

// IsNoise reports whether v was drawn from all printable characters, as WordPress's salts are.
func IsNoise(v string) bool {
	if len(v) < MinNoise || !chars.Upper.Any(v) || !chars.Lower.Any(v) || chars.LineBreak.Any(v) {
		return false
	}
	var symbols [128]bool
	kinds, inWords, run := 0, 0, 0
	for i := range len(v) {
		c := rune(v[i])
		if run++; !chars.Lower.Has(c) {
			run = 0
		} else if run >= 3 {
			inWords++
		}
		if c > ' ' && isSeparator(c) && !symbols[c] {
			symbols[c], kinds = true, kinds+1
		}
	}
	return kinds >= 5 && inWords*8 < len(v) && countRuns(v, chars.Upper)*12 >= len(v) && strings.Count(v, " ")*8 < len(v)
}

// AppPasswordLen is the length of four groups of four letters, which is how Google hands them out.
const AppPasswordLen = 19

func isAppPassword(v string) bool {
	if len(v) != AppPasswordLen || v[4] != ' ' || v[9] != ' ' || v[14] != ' ' || strings.Count(v, " ") != 3 {
		return false
	}
	return chars.Lower.With(" ").All(v) && hasConsonants(v, 3)
}

// A wallet's seed phrase has so many words, in steps of three, and each so many letters (BIP 39).
const MinSeedWords, MaxSeedWords, MinSeedWord, MaxSeedWord = 12, 24, 3, 8

// IsSeedPhrase reports whether v has the form of one.
func IsSeedPhrase(v string) bool {
	words := 0
	for word := range strings.SplitSeq(v, " ") {
		if words++; len(word) < MinSeedWord || len(word) > MaxSeedWord || !chars.Lower.All(word) {
			return false
		}
	}
	return words >= MinSeedWords && words <= MaxSeedWords && words%3 == 0
}

// IsPassphrase reports whether v is four or more words in lower case, divided by any of the separators.
func IsPassphrase(v, separators string) bool {
	words := 0
	for word := range strings.FieldsFuncSeq(v, func(r rune) bool { return chars.OneOf(r, separators) }) {
		if words++; len(word) < 4 || !chars.Lower.All(word) {
			return false
		}
	}
	return words >= 4
}

// IsAddress reports whether v is a host's name or address, a mail address or a file's name, with or without a port.
func IsAddress(v string) bool {
	if strings.Count(v, ":") >= 2 && chars.HexDigit.With(":[]").All(v) && (strings.Contains(v, "::") || strings.Count(v, ":") == 7) {
		return true
	}
	name, port, hasPort := strings.Cut(v, ":")
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 || !chars.Dotted.With("@+").All(name) || hasPort && !chars.Digit.All(port) {
		return hasPort && chars.Digit.All(port) && chars.Base64URL.All(name) && !IsRandom(name)
	}
	last := name[dot+1:]
	return chars.Digit.With(".").All(name) || len(last) >= 1 && len(last) <= 12 && chars.Lower.Has(rune(last[0])) && chars.Lower.All(strings.TrimRight(last, "0123456789"))
}

// isPathOfWords reports whether v has slashes, and a word between them. Base64 has the slashes alone.
func isPathOfWords(v string) bool {
	for part := range strings.FieldsFuncSeq(v, func(r rune) bool { return r == '/' || r == '\\' }) {
		if len(part) < len(v) && (IsAddress(part) || len(part) >= 3 && chars.Lower.With("-_").All(part[1:]) && (len(part) >= 5 || !chars.Upper.Any(v))) {
			return true
		}
	}
	return false
}

func count(v string, of chars.Class) (n int) {
	for i := range len(v) {
		if of.Has(rune(v[i])) {
			n++
		}
	}
	return n
}

func countRuns(v string, of chars.Class) (runs int) {
	for i := range len(v) {
		if of.Has(rune(v[i])) && (i == 0 || !of.Has(rune(v[i-1]))) {
			runs++
		}
	}
	return runs
}

// hasConsonants reports whether so many come in a row, which words seldom have.
func hasConsonants(v string, inARow int) bool {
	run := 0
	for i := range len(v) {
		if run++; !chars.Letter.Has(rune(v[i])) || strings.IndexByte("aeiou", v[i]|0x20) >= 0 {
			run = 0
		} else if run >= inARow {
			return true
		}
	}
	return false
}

// ReadsAsWords reports whether v is made of words, numbers and short codes, as
// settings are: us-east-1, utf8mb4, My Shop, 0 3 * * *.
func ReadsAsWords(v string) bool {
	if strings.ContainsAny(strings.TrimPrefix(v, "#"), "#$%^") && !chars.Whitespace.Any(v) {
		return false
	}
	for part := range strings.FieldsFuncSeq(v, isSeparator) {
		letters := strings.TrimRight(part, "0123456789")
		isWord := !chars.Digit.Any(letters) && len(part)-len(letters) <= 2
		if !isWord && len(part) > 7 && !chars.Digit.All(part) {
			return false
		}
	}
	return true
}
