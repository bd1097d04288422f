package main

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/lucasjones/reggen"
	"github.com/zricethezav/gitleaks/v8/cmd/generate/config/utils"
	"github.com/zricethezav/gitleaks/v8/config"
)

const tokensPerRule = 5

// A token is a made-up secret that fits one of gitleaks' rules.
type token struct{ rule, secret string }

// ruleTokens generates tokens from gitleaks' patterns, so that they owe nothing
// to tooltrail's own table.
func (s scanners) ruleTokens() ([]token, error) {
	var tokens []token
	rules := s.detector.Config.Rules
	for _, id := range slices.Sorted(maps.Keys(rules)) {
		if rules[id].Regex == nil || rules[id].Path != nil {
			continue // the rule needs a file name
		}
		pattern, err := secretPattern(rules[id])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		generator, err := reggen.NewGenerator(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		generator.SetSeed(int64(len(tokens)))
		for range tokensPerRule {
			// Patterns for whole blocks and commands yield noise, not tokens.
			if secret := generator.Generate(100); len(secret) >= 8 && !strings.ContainsFunc(secret, isNoTokenChar) {
				tokens = append(tokens, token{id, secret})
			}
		}
	}
	return tokens, nil
}

func isNoTokenChar(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'`\\", r) }

// secretPattern returns the part of a rule's pattern that gitleaks reports as the
// secret: its first group, or all of it.
func secretPattern(rule config.Rule) (string, error) {
	re, err := syntax.Parse(rule.Regex.String(), syntax.Perl)
	if err != nil {
		return "", err
	}
	for queue := []*syntax.Regexp{re}; len(queue) > 0; queue = append(queue[1:], queue[0].Sub...) {
		if queue[0].Op == syntax.OpCapture && queue[0].Cap == max(1, rule.SecretGroup) {
			re = queue[0]
			break
		}
	}
	keepToASCII(re)
	return re.String(), nil
}

// keepToASCII drops what case folding adds to a pattern: ſ and K in a class, and
// a literal's other case.
func keepToASCII(re *syntax.Regexp) {
	if re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0 {
		re.Rune, re.Flags = []rune(strings.ToLower(string(re.Rune))), re.Flags&^syntax.FoldCase
	}
	for re.Op == syntax.OpCharClass && len(re.Rune) > 2 && re.Rune[len(re.Rune)-2] > '~' {
		re.Rune = re.Rune[:len(re.Rune)-2]
	}
	for _, sub := range re.Sub {
		keepToASCII(sub)
	}
}

// bareTokens puts tokens in a plain sentence, and keeps those that gitleaks
// recognises there. The others have no shape of their own.
func (s scanners) bareTokens(tokens []token) (samples []sample) {
	for _, t := range tokens {
		if bare := (sample{t.rule, "It printed " + t.secret + " and stopped.", t.secret}); !bare.survives(s.gitleaks(bare.text)) {
			samples = append(samples, bare)
		}
	}
	return samples
}

// assignedTokens puts tokens in the assignments that gitleaks tests its rules with.
func assignedTokens(tokens []token) (samples []sample) {
	for _, t := range tokens {
		provider, _, _ := strings.Cut(t.rule, "-")
		for _, text := range utils.GenerateSampleSecrets(provider, t.secret) {
			form := strings.NewReplacer(t.secret, "…", provider, "x", strings.ToUpper(provider), "X").Replace(text)
			samples = append(samples, sample{form, text, t.secret})
		}
	}
	return samples
}

// places are model-written examples of where a tool call carries a secret.
var places = []string{
	"export DB_PASSWORD=%s", "API_KEY='%s' npm start", "docker run -e MYSQL_ROOT_PASSWORD=%s mysql:8",
	"deploy --token %s --force", "kubectl create secret generic db --from-literal=password=%s",
	"mysql -u root -p%s shop", "curl -u admin:%s https://example.com", "redis-cli -a %s ping",
	"echo %s | docker login -u bob --password-stdin", "htpasswd -b users bob %s", "openssl rsa -passin pass:%s -in a.pem",
	"postgres://app:%s@db.example.com:5432/app", "https://example.com/v1/items?api_key=%s&page=2",
	"Server=db;User Id=sa;Password=%s;", "jdbc:mysql://db/app?user=app&password=%s",
	"Authorization: Bearer %s", `curl -H "X-Api-Key: %s" https://example.com`, "Cookie: session=%s; lang=en",
	"database:\n  password: %s\n", "- name: SMTP_PASSWORD\n  value: %s\n", "[client]\npassword = %s\n",
	`{"client_secret": "%s"}`, `{"name": "API_TOKEN", "value": "%s"}`, `["login", "--password", "%s"]`,
	"<password>%s</password>", `connect(user="app", password="%s")`, "machine example.com login bob password %s",
	"CREATE USER app IDENTIFIED BY '%s';", "Your new password is %s", "user,password\nbob,%s\n",
}

var chosenPasswords = []string{
	"hunter2", "letmein", "Summer2024!", "P@ssw0rd", "correcthorsebattery", "BlueTiger", "qwerty123", "tr0ub4dor*3", "my-dog-rex", "20171103",
}

func randomKeys() (keys []string) {
	source := rand.NewChaCha8([32]byte{})
	for size := 12; size < 42; size += 3 {
		key := make([]byte, size)
		_, _ = source.Read(key)
		keys = append(keys, hex.EncodeToString(key), base64.RawURLEncoding.EncodeToString(key))
	}
	return keys
}

func placed(secrets []string) (samples []sample) {
	for _, place := range places {
		for _, secret := range secrets {
			samples = append(samples, sample{place, fmt.Sprintf(place, secret), secret})
		}
	}
	return samples
}
