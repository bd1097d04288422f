package names

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// A Role is what a name says in a file of credentials, where a hint is enough.
type Role uint8

// These are the roles.
const (
	Untold  Role = iota // the value has to speak for itself
	Setting             // such as a host, a port or a level
	Subject             // such as a database or an app's id, which may stand for a name or for a key
	Hint                // such as a salt, a PIN or a seed
)

var (
	// hintEndings end a last word, and hintWords are one.
	hintEndings = []string{"pass", "password", "passwd", "pwd", "phrase", "secret", "token", "key", "salt", "pepper", "seed", "signature", "credential"}
	hintWords   = []string{"pw", "pin", "psk", "otp", "totp", "iv", "nonce", "hmac", "hash", "mnemonic", "license", "licence", "passcode"}
	// settingWords are last words, besides the describers.
	settingWords = []string{
		"env", "environment", "mode", "level", "driver", "adapter", "port", "hostname", "addr", "ip", "origin", "zone", "timezone", "tz",
		"locale", "lang", "schema", "table", "bucket", "queue", "topic", "channel", "index", "namespace",
		"org", "organization", "owner", "branch", "tag", "image", "release", "commit", "model", "profile", "role", "context", "alias",
		"issuer", "audience", "subject", "from", "to", "sid", "tenant", "account", "timeout", "ttl", "limit", "size", "length", "rounds",
		"charset", "collate", "encoding", "suffix", "options", "opts", "flags", "args", "command", "cmd", "cert", "certificate", "ca",
	}
	subjectWords = []string{"server", "database", "db", "project", "repo", "cluster"}
	publicWords  = []string{"public", "publishable", "pub", "site", "certificate"}
)

// hasPublicID reports whether a word is for something whose id never serves as its key.
func hasPublicID(word string) bool {
	return slices.Contains(publicWords, word) || slices.Contains(settingWords, word) || slices.Contains([]string{"client", "subscription", "user", "key", "team"}, word)
}

// RoleOf tells a name's role by its last word.
func (v *Vocabulary) RoleOf(name string) Role {
	var w Words
	w.Split(name)
	var words []string // the last one first
	for ; w.n > 0; w.n -= len(w.Last()) {
		last := w.Last()
		if words != nil || !chars.Digit.All(last) && (last == "hash" || !chars.Listed(Carriers, last)) {
			words = append(words, strings.Clone(last))
		}
	}
	if words == nil {
		return Untold
	}
	last, meaning := strings.TrimSuffix(words[0], "s"), v.Classify(name)
	switch {
	case v.IsExempt(name):
		return Setting
	case meaning.Strength > Maybe, words[0] == "id" && slices.Contains(words, "secret") && !slices.Contains(words, "aws"):
		return Hint
	case last == "key" && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(publicWords, word) }):
		return Setting
	case last == "key" && meaning.Strength == Never: // a sort key, or the word alone
		return Untold
	case slices.Contains(hintWords, last) || slices.ContainsFunc(hintEndings, func(ending string) bool { return strings.HasSuffix(last, ending) }):
		return Hint
	case slices.Contains(subjectWords, last) && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(hintEndings, word) }):
		return Untold
	case slices.Contains(subjectWords, last), (last == "id" || last == "appid") && !slices.ContainsFunc(words, hasPublicID):
		return Subject
	case slices.Contains(describers, words[0]) || slices.Contains(settingWords, words[0]) || slices.Contains(settingWords, last) ||
		slices.Contains(describers, last) || slices.Contains(words, "certificate"):
		return Setting
	}
	return Untold
}
