// Package credentials picks the secrets out of a file of credentials, where a value is one unless it plainly is not.
package credentials

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
)

// A Secret is a value, with the name that it stands under, if any.
type Secret struct {
	Name, Value string
	// AlsoPlain says that the file has the same word where it is no secret, as with the user postgres and its password.
	AlsoPlain bool
	// MayBeID says that its name is one that an id has, although its value looks like a key.
	MayBeID bool
}

// InFile returns the secrets in a whole file.
func InFile(data string, vocabulary *names.Vocabulary) []Secret {
	return find(plainText(data), vocabulary, func(string) bool { return true })
}

// InExcerpt returns the secrets in a part of a file, as a tool shows it or is to write it.
func InExcerpt(text string, vocabulary *names.Vocabulary) []Secret {
	// A plain word that is no whole line may be any setting's value, as in an edit.
	return find(withoutMargins(text), vocabulary, func(v string) bool { return strings.HasSuffix(text, "\n") || judge.IsCredible(v) })
}

// InOutput returns the secrets among the variables in a text that may hold anything else besides.
func InOutput(text string, vocabulary *names.Vocabulary) []Secret {
	var variables []entry
	for line := range strings.Lines(text) {
		if strings.Contains(line, "=") {
			line = strings.TrimPrefix(strings.TrimSpace(withoutMargins(syntax().fileName.ReplaceAllString(line, ""))), "export ")
			if name, value, _ := strings.Cut(line, "="); chars.Upper.Prefix(name) > 0 && chars.EnvName.All(name) && strings.Trim(value, "=") != "" {
				variables = append(variables, readValue(name, value, new(""))...)
			}
		}
	}
	return judgeAll(variables, vocabulary)
}

func withoutMargins(text string) string {
	return syntax().margin.ReplaceAllString(plainText(text), "$1")
}

// find returns the secrets in a file. One that holds only a value counts as a secret if the value
// passes mayBeAlone.
func find(text string, vocabulary *names.Vocabulary, mayBeAlone func(string) bool) []Secret {
	text = strings.TrimSpace(text)
	if (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
		return judgeAll(readJSON("", text, nil, 0), vocabulary)
	}
	entries := readEntries(text)
	isAlone := len(entries) > 0 && !strings.Contains(text, "\n") && !strings.ContainsAny(text[:1], "#;<") && !strings.Contains(text, "://") &&
		!slices.ContainsFunc(entries, func(e entry) bool { return !e.loose })
	if isAlone && mayBeAlone(text) && (len(entries) == 1 || judge.IsPassphrase(text, " ") || judge.LooksLikeSecret(text)) {
		entries = append(entries, entry{name: "secret", value: text})
	}
	return judgeAll(entries, vocabulary)
}

func judgeAll(entries []entry, vocabulary *names.Vocabulary) (secrets []Secret) {
	plain := map[string]bool{}
	for _, e := range entries {
		role := vocabulary.RoleOf(e.name)
		if role == names.Untold && strings.HasSuffix(strings.ToLower(e.section), "s") && vocabulary.RoleOf(e.section) == names.Hint {
			role = names.Hint // as under [passwords]
		}
		if isSecret(e, role) {
			secrets = append(secrets, Secret{Name: e.name, Value: e.value, MayBeID: role == names.Subject})
			continue
		}
		parts := strings.FieldsFunc(e.value, func(r rune) bool { return chars.OneOf(r, "/?&=;:,@# ") })
		var within []Secret
		if !vocabulary.IsExempt(e.name) && (role != names.Setting && role != names.Subject || strings.Contains(e.value, "://")) {
			within = secretParts(e, parts)
		}
		for _, part := range parts {
			plain[part] = plain[part] || !e.loose && !slices.Contains(within, Secret{Value: part})
		}
		secrets = append(secrets, within...)
	}
	for i := range secrets {
		secrets[i].AlsoPlain = plain[secrets[i].Value]
	}
	return secrets
}

// secretParts finds the password in user:password, and the keys within a URL or a list, as in a webhook's path.
func secretParts(e entry, parts []string) (secrets []Secret) {
	if len(parts) < 2 || judge.IsLocation(e.value) && !strings.Contains(e.value, "://") || strings.Contains(e.value, "-----") {
		return nil
	}
	name := strings.ToLower(e.name + e.value)
	if user, password, ok := strings.Cut(e.value, ":"); ok && len(parts) == 2 && chars.Letter.All(user) && judge.IsCredible(password) && !judge.IsAddress(password) && len(password) >= judge.MinBare {
		return []Secret{{Value: password}}
	}
	for _, part := range parts {
		isID := judge.IsUUID(part) && !strings.Contains(name, "hook") && !strings.Contains(name, "ping")
		if judge.IsRandom(part) && judge.LooksLikeSecret(part) && !isID && !judge.IsCloudID(part) && !strings.Contains(e.value, "sha256:"+part) {
			secrets = append(secrets, Secret{Value: part})
		}
	}
	return secrets
}

func isSecret(e entry, role names.Role) bool {
	v := e.value
	switch {
	case v == "" || role == names.Setting || role != names.Hint && judge.IsCloudID(v) || strings.Contains(v, "-----BEGIN ") || strings.Contains(v, judge.MarkerPrefix):
		return false
	case role == names.Subject:
		return judge.IsRandom(v) && judge.LooksLikeSecret(v) && !isPlainlyID(v)
	case judge.LooksLikeSecret(v):
		return role == names.Hint || judge.IsSeedPhrase(v) && !e.loose || judge.IsRandom(v) || judge.IsNoise(v) || !isCompound(v) && (!e.loose || !judge.IsCode(v))
	case e.loose || !judge.IsSecret(names.Meaning{Kind: names.KindPassword, Strength: names.Sure}, judge.InData, v):
		return false
	case judge.IsLocation(v) || chars.Listed(judge.OrdinaryWords, v) || strings.Contains(v, "${") || strings.Contains(v, "$(") || strings.Contains(v, "<%"):
		return false
	case role == names.Hint:
		return len(v) >= 4 && !judge.IsAddress(v) && !judge.IsLabel(v) && (!judge.IsCode(v) || !judge.RefersToSecret(v))
	}
	return !judge.IsAddress(v) && !isCompound(v) && !judge.IsProse(v) && !judge.IsCode(v) && (judge.IsPassphrase(v, " ") || !judge.ReadsAsWords(v))
}

// isPlainlyID matches a UUID, a name with a random end such as shop-4f1c9a2b7e, and an id that says what it is of, such as price_1MoBy5LkdIwHu7ix.
func isPlainlyID(v string) bool {
	word := chars.Lower.Prefix(v)
	return judge.IsUUID(v) || word >= 3 && word < len(v) && chars.OneOf(rune(v[word]), "_-")
}

// isCompound reports whether v is several settings in one, as a connection string is.
func isCompound(v string) bool {
	name, _, _ := strings.Cut(v, "=")
	return strings.Contains(v, "://") || strings.HasPrefix(v, "jdbc:") ||
		strings.Count(v, "=") >= 2 && strings.ContainsAny(v, "; ") && chars.Letter.With(" _:").All(name)
}
