// Package names tells what a name, such as DB_PASSWORD, says about its value.
package names

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// A Strength is how much a name says about its value.
type Strength uint8

const (
	Never  Strength = iota
	Maybe           // a secret if the value looks random
	Likely          // a secret, unless the value is an ordinary word or a path
	Sure            // a secret, whatever the value
)

// A Meaning is what a name says about its value.
type Meaning struct {
	Kind     string
	Strength Strength
}

// KeySection is the meaning of a name such as Jwt, within which the bare name "key" is a secret's.
var KeySection = Meaning{KindKey, Maybe}

// A nameRule gives the meaning of names that end in word, when that follows one
// of after. Names are compared in lower case, without separators.
type nameRule struct {
	Word  string
	After []string // nil: anything
	whole bool     // word must start a word: "db_pass", not "bypass"
	Meaning
}

// Rules are tried in order. There is room for 64.
var Rules = []nameRule{
	{Word: "password", Meaning: Meaning{KindPassword, Sure}},
	{Word: "passwords", Meaning: Meaning{KindPassword, Sure}},
	{Word: "passwd", After: []string{"no"}}, // a tag in sudoers
	{Word: "passwd", Meaning: Meaning{KindPassword, Sure}},
	{Word: "passphrase", Meaning: Meaning{KindPassword, Sure}},
	{Word: "passcode", Meaning: Meaning{KindPassword, Sure}},
	{Word: "pass", After: []string{"db", "ssh", "smtp", "admin", "user", "store", "key", "require"}, Meaning: Meaning{KindPassword, Sure}},
	{Word: "pass", whole: true, Meaning: Meaning{KindPassword, Likely}},
	{Word: "pw", After: []string{"db", "sql", "admin", "user", "root", "bind"}, Meaning: Meaning{KindPassword, Sure}},
	{Word: "psk", whole: true, Meaning: Meaning{KindPassword, Likely}},
	{Word: "mnemonic", Meaning: Meaning{KindPassword, Likely}},
	{Word: "pwd", After: []string{"db", "sql", "admin", "user"}, Meaning: Meaning{KindPassword, Sure}},
	{Word: "pwd", Meaning: Meaning{KindPassword, Likely}},

	{Word: "secret", After: []string{"existing", "pull"}}, // names of Kubernetes Secrets
	{Word: "secret", Meaning: Meaning{KindSecret, Sure}},
	{Word: "securestring", Meaning: Meaning{KindSecret, Likely}},
	{Word: "secrets", Meaning: Meaning{KindSecret, Likely}},
	{Word: "credential", Meaning: Meaning{KindSecret, Likely}},
	{Word: "credentials", Meaning: Meaning{KindSecret, Likely}},
	{Word: "creds", Meaning: Meaning{KindSecret, Likely}},

	{Word: "token", After: []string{ // cursors, request ids and the tokens of models
		"progress", "page", "next", "prev", "previous", "continuation", "continue", "pagination", "paging", "cursor",
		"sync", "resume", "skip", "delta", "start", "starting", "change", "idempotency", "request", "cancel", "cancellation",
		"bos", "eos", "pad", "unk", "sep", "cls", "mask", "stop", "first", "last", "per", "max", "publickey",
	}},
	{Word: "token", After: []string{"access", "auth", "api", "refresh", "session", "bearer", "secret", "private", "security", "bot"}, Meaning: Meaning{KindToken, Sure}},
	{Word: "token", Meaning: Meaning{KindToken, Likely}},
	{Word: "tokens", After: []string{"access", "auth", "api", "refresh"}, Meaning: Meaning{KindToken, Likely}},
	{Word: "tokens", Meaning: Meaning{KindToken, Maybe}},
	{Word: "pat", After: []string{"devops", "github", "gitlab"}, Meaning: Meaning{KindToken, Maybe}},
	{Word: "login", After: []string{"sonar"}, Meaning: Meaning{KindToken, Likely}},
	{Word: "jwt", Meaning: KeySection},
	{Word: "encryption", Meaning: KeySection},
	{Word: "signing", whole: true, Meaning: KeySection},

	{Word: "salt", After: []string{"password", "derivation", "encryption", "session", "secret", "auth", "nonce", "token", "hash", "hashids"}, Meaning: Meaning{KindSecret, Likely}},
	{Word: "salt", whole: true, Meaning: Meaning{KindSecret, Maybe}},
	{Word: "pepper", After: []string{"password", "hash", "auth", "secret", "devise"}, Meaning: Meaning{KindSecret, Likely}},
	{Word: "pepper", Meaning: Meaning{KindSecret, Maybe}},

	{Word: "key", After: []string{"api", "subscription"}, Meaning: Meaning{KindAPIKey, Sure}},
	{Word: "keys", After: []string{"api"}, Meaning: Meaning{KindAPIKey, Likely}},
	{Word: "keys", After: []string{"unseal", "recovery"}, Meaning: Meaning{KindSecret, Likely}},
	{Word: "key", After: []string{"private", "priv"}, Meaning: Meaning{KindPrivateKey, Likely}},
	{Word: "key", After: []string{"secret", "secretaccess"}, Meaning: Meaning{KindSecret, Sure}},
	{Word: "key", After: []string{
		"access", "account", "auth", "app", "application", "master", "signing", "encryption", "license", "shared", "hmac", "jwt",
	}, Meaning: Meaning{KindSecret, Likely}},
	{Word: "key", After: []string{
		"public", "pub", "publishable", "host", "site", "sort", "partition", "gpg", "foreign", "row", "range", "hash",
		"cache", "object", "s3", "file", "idempotency", "dedup", "routing", "issue", "project", "item", "node", "websocket",
	}},
	{Word: "key", After: []string{""}}, // "key" alone
	{Word: "key", whole: true, Meaning: Meaning{KindSecret, Maybe}},

	{Word: "authorization", Meaning: Meaning{KindAuthorization, Sure}},
	{Word: "auth", Meaning: Meaning{KindAuthorization, Likely}},
	{Word: "cookie", Meaning: Meaning{KindCookie, Likely}},
	{Word: "cookies", Meaning: Meaning{KindCookie, Likely}},

	{Word: "signature", After: []string{"amz", "goog"}, Meaning: Meaning{KindSecret, Likely}},
	{Word: "sessid", Meaning: Meaning{KindCookie, Maybe}},
	{Word: "jsessionid", Meaning: Meaning{KindCookie, Maybe}},
}

// nameAnchors occur in every name that Rules give a meaning.
var nameAnchors = []string{
	"pwd", "_pw", "-pw", "bpw", "lpw", "npw", "rpw", "tpw", "dpw", "psk", "mnemon", "secure", "s_pat", "b_pat", "s-pat", "b-pat", "opspat", "bpat", "pass", "secret", "creden", "creds", "token", "jwt", "key", "auth", "cookie", "z-sign", "z_sign", "zsigna", "g-sign", "g_sign", "gsigna", "sessid", "jsessi",
	"r.logi", "r-logi", "r_logi", "rlogin", "ryptio", "signin", "salt", "pepper",
}

// Carriers are last words that leave a name's meaning as it is.
var Carriers = []string{
	"value", "values", "string", "str", "text", "plain", "plaintext", "raw", "data", "base", "b", "hex", "hash", "header",
	"confirm", "confirmation", "old", "new", "prod", "production", "staging", "dev", "live",
}

// describers are last words of names that say something about a secret, such as
// where it is kept, rather than hold it.
var describers = []string{
	"id", "ids", "uid", "uuid", "name", "names", "type", "kind", "ref", "arn", "url", "uri", "endpoint", "host", "domain",
	"path", "file", "dir", "user", "username", "login", "email", "address", "version", "format", "pattern", "title",
	"description", "label", "prefix", "scope", "scopes", "region", "at", "time", "date", "expires", "expiry", "expiration",
	"sha", "thumbprint", "digest", "checksum", "fingerprint", "integrity", "resolved", "required", "enum", "algorithm", "method", "provider",
}

const MaxNameLen = 64 // only the end of a longer name is looked at

// A Vocabulary is the built-in names, with those that a user added or exempted.
type Vocabulary struct {
	custom, exempt []string   // squashed
	byLastLetter   [32]uint64 // a bit for each of the Rules
}

// NewVocabulary returns a vocabulary, or an error that names the setting at fault.
func NewVocabulary(custom, exempt []string) (v Vocabulary, err error) {
	for i, r := range Rules {
		v.byLastLetter[r.Word[len(r.Word)-1]%32] |= 1 << i
	}
	if v.custom, err = squashNames("mask.names", custom); err != nil {
		return v, err
	}
	v.exempt, err = squashNames("mask.exempt-names", exempt)
	return v, err
}

// IsCustom reports whether the user added or exempted any name.
func (v *Vocabulary) IsCustom() bool { return len(v.custom)+len(v.exempt) > 0 }

// Literals returns pieces of text, one of which occurs in each name that has a meaning.
func (v *Vocabulary) Literals() []string {
	literals := slices.Clone(nameAnchors)
	for _, name := range v.custom {
		// The name's last letters, with a separator or none in each gap.
		n := max(0, len(name)-3)
		tails := []string{name[n : n+1]}
		for _, c := range name[n+1:] {
			var longer []string
			for _, tail := range tails {
				for _, separator := range []string{"", "_", "-", ".", " "} {
					longer = append(longer, tail+separator+string(c))
				}
			}
			tails = longer
		}
		literals = append(literals, tails...)
	}
	return literals
}

func squashNames(setting string, names []string) ([]string, error) {
	var squashed []string
	for _, name := range names {
		var w Words
		w.Split(name)
		if w.n < 2 || len(name) > MaxNameLen || !chars.Dotted.All(strings.ReplaceAll(name, " ", "")) {
			return nil, fmt.Errorf(`%s: %q is not a name: use 2 to %d ASCII letters and digits, with "_", "-", "." or spaces `+
				"between words, or else mask.patterns", setting, name, MaxNameLen)
		}
		squashed = append(squashed, string(w.letters[:w.n]))
	}
	return squashed, nil
}

// Words is a name squashed: in lower case and without separators.
type Words struct {
	letters [MaxNameLen]byte
	n       int
	starts  uint64 // bit i: a word starts at letters[i]
}

// Split makes w the words of name.
func (w *Words) Split(name string) {
	name = name[max(0, len(name)-MaxNameLen):]
	previous := ' '
	for i := range len(name) {
		r := rune(name[i])
		if 'a' <= r && r <= 'z' && chars.Letter.Has(previous) { // as most are
			w.letters[w.n] = byte(r)
			w.n++
		} else if chars.Alnum.Has(r) {
			endsAcronym := i+1 < len(name) && chars.Lower.Has(rune(name[i+1]))
			if !chars.Alnum.Has(previous) || chars.Digit.Has(r) != chars.Digit.Has(previous) || chars.Upper.Has(r) && (chars.Lower.Has(previous) || endsAcronym) {
				w.starts |= 1 << w.n
			}
			w.letters[w.n] = byte(r) | 0x20 // digits have this bit already
			w.n++
		}
		previous = r
	}
}

func (w *Words) String() string { return chars.String(w.letters[:w.n]) }

// Last returns the last word.
func (w *Words) Last() string {
	i := max(0, w.n-1)
	for i > 0 && w.starts>>i&1 == 0 {
		i--
	}
	return w.String()[i:]
}

// EndsInWords reports whether the name's last words make up suffix.
func (w *Words) EndsInWords(suffix string) bool {
	return strings.HasSuffix(w.String(), suffix) && w.starts>>(w.n-len(suffix))&1 != 0
}

func (w *Words) endsInAny(suffixes []string) bool {
	for _, suffix := range suffixes {
		if w.EndsInWords(suffix) {
			return true
		}
	}
	return false
}

func (r *nameRule) matches(w *Words) bool {
	rest, ok := strings.CutSuffix(w.String(), r.Word)
	if !ok || r.whole && !w.EndsInWords(r.Word) {
		return false
	}
	for _, before := range r.After {
		// An exception must be whole words: "homepage_token" is no page token.
		if strings.HasSuffix(rest, before) && (before != "" || rest == "") &&
			(r.Strength != Never || w.starts>>(len(rest)-len(before))&1 != 0 || strings.HasSuffix(rest, "nextpage")) {
			return true
		}
	}
	return r.After == nil
}

// Classify returns the meaning of a name. Its last words decide. A secret's name
// further in, as in GITHUB_TOKEN_WORK, counts only for a random value.
func (v *Vocabulary) Classify(name string) Meaning {
	var w Words
	w.Split(name)
	for limit := Sure; w.n > 0; w.n -= len(w.Last()) {
		if w.endsInAny(v.exempt) {
			break
		}
		if w.endsInAny(v.custom) {
			return Meaning{KindCustom, limit}
		}
		for rules := v.byLastLetter[w.letters[w.n-1]%32]; rules != 0; rules &= rules - 1 {
			if r := &Rules[bits.TrailingZeros64(rules)]; r.matches(&w) {
				return Meaning{r.Kind, min(r.Strength, limit)}
			}
		}
		if last := w.Last(); !chars.Digit.All(last) && !chars.Listed(Carriers, last) {
			if limit == Sure && chars.Listed(describers, last) {
				break
			}
			limit = Maybe
		}
	}
	return Meaning{}
}

// Recent remembers the meanings of the names in one text, where the same few recur.
type Recent [256]struct {
	name string
	Meaning
}

// Classify is v.Classify for a name that is not empty and outlasts r. A nil r remembers nothing.
func (r *Recent) Classify(v *Vocabulary, name string) Meaning {
	if r == nil {
		return v.Classify(name)
	}
	entry := &r[uint8(len(name))*37+name[0]*11+name[len(name)/2]*5+name[len(name)-1]]
	if entry.name != name {
		entry.name, entry.Meaning = name, v.Classify(name)
	}
	return entry.Meaning
}

// IsDescriber reports whether name says something about a secret, such as where it is kept.
func IsDescriber(name string) bool {
	var w Words
	w.Split(name)
	return chars.Listed(describers, w.Last())
}

// IsExempt reports whether the user said that name is no reason to mask.
func (v *Vocabulary) IsExempt(name string) bool {
	var w Words
	w.Split(name)
	return w.endsInAny(v.exempt)
}
