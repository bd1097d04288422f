package redact

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

type growingStore map[string]bool

func (s growingStore) Fingerprints() map[string]bool { return s }

func (s growingStore) Keep(fingerprints []string, _ string) {
	for _, fingerprint := range fingerprints {
		s[fingerprint] = true
	}
}

// A few that are generated do read as words or paths, and stay where nothing says what they are.
func TestGeneratedSecretsAreRecalledInAnotherProcess(t *testing.T) {
	const (
		lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
		letters       = lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
		samples       = 300
	)
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []struct {
		alphabet string
		length   int
	}{
		{letters + digits, 12}, {letters + digits, 32}, {digits + "abcdef", 32}, {letters + digits + "+/", 40}, {letters + digits + "-_", 43},
		{lower + digits, 20}, {letters + digits + "!@#$%^&*", 16}, {letters + digits + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|", 64},
	} {
		missed := 0
		for range samples {
			var secret strings.Builder
			for range kind.length {
				secret.WriteByte(kind.alphabet[random.IntN(len(kind.alphabet))])
			}
			m, store := newMasker(t, Config{}), growingStore{}
			first := Scope{Masker: m, Memory: m.NewMemory(store)}
			first.Learn(Source{Text: fmt.Sprintf("VENDOR='%s'\n", &secret)})
			first.Finish(func() string { return "" })
			second := Scope{Masker: m, Memory: m.NewMemory(store)}
			if use := fmt.Sprintf("run '%s' now", &secret); second.Text(use, Command, nil) == use {
				missed++
				t.Log(use)
			}
		}
		if missed*50 > samples {
			t.Errorf("%d of %d were missed that have %d of %s", missed, samples, kind.length, kind.alphabet)
		}
	}
}

func FuzzCredentialsFile(f *testing.F) {
	for _, seed := range []string{"A='b\nc'\n# D=e\n", "define('A', \"b\\\"\");", `{"a":["b"]}`, "\xff\xfea\x00=\x00", "<a b='c'>d</a>", "-----BEGIN A\nb\n"} {
		f.Add(seed)
	}
	const secret = "pX9vK2mN7qR4tY6w"
	m := newMasker(f, Config{})
	f.Fuzz(func(t *testing.T, rest string) {
		for _, kind := range []SourceKind{CredentialsFile, CredentialsExcerpt, CredentialsOutput} {
			scope := Scope{Masker: m, Memory: m.NewMemory(growingStore{"a": true})}
			scope.Learn(Source{rest, kind}, Source{"VENDOR=" + secret + "\n" + strings.ReplaceAll(rest, "\x00", ""), kind})
			if got := scope.Text(secret+"\n"+rest, Content, nil); strings.HasPrefix(got, secret) {
				t.Errorf("what follows a secret has hidden it: %q", got)
			}
		}
	})
}
