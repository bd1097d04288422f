package redact

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

type growingStore struct{ prints Prints }

func (s *growingStore) Prints() *Prints { return &s.prints }

func (s *growingStore) Keep(prints []Print, _ string) {
	for _, p := range prints {
		s.prints.Add(p)
	}
}

// storeOf returns a store in which another process has left the secrets.
func storeOf(m *Masker, secrets ...string) *growingStore {
	store := new(growingStore)
	for _, secret := range secrets {
		store.prints.Add(m.Print(secret))
	}
	return store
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
			m, store := newMasker(t, Config{}), storeOf(nil)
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
			scope := Scope{Masker: m, Memory: m.NewMemory(storeOf(m, "Backup2024"))}
			scope.Learn(Source{Text: rest, Kind: kind}, Source{Text: "VENDOR=" + secret + "\n" + strings.ReplaceAll(rest, "\x00", ""), Kind: kind})
			if got := scope.Text(secret+"\n"+rest, Content, nil); strings.HasPrefix(got, secret) {
				t.Errorf("what follows a secret has hidden it: %q", got)
			}
		}
	})
}

const seedPhrase = "orbit fog lunar casino gravity web pistol ivory north syrup female oak"

func TestARememberedSecretIsFoundHoweverItIsWritten(t *testing.T) {
	m := newMasker(t, Config{})
	for secret, spellings := range map[string][]string{
		"pX9vK2mN":                 {"pX9vK2mN", `\n\tpX9vK2mN\n`, `\u0070X9vK2mN`, "-ppX9vK2mN", "pX9vK2mN\u00a0", "a=\fpX9vK2mN", "a(b,c=pX9vK2mN).d", `\\\"pX9vK2mN\\\"`},
		"qwrtzpsdfghk":             {"qwrtzpsdfghk", `x.y(qwrtzpsdfghk)\n`},
		"k3<Z/w9&Qp.x":             {"k3<Z/w9&Qp.x", `k3\u003cZ\/w9\u0026Qp.x`, "k3%3CZ%2Fw9%26Qp.x", "a=k3<Z/w9&Qp.x;b"},
		"a1.B.c.d2.E.f.g3.H.I":     {"a1.B.c.d2.E.f.g3.H.I", "v=a1.B.c.d2.E.f.g3.H.I"},
		"K9!x <Zq^2 Lm;4(Tr]w8-Pa": {`\"K9!x <Zq^2 Lm;4(Tr]w8-Pa\"`, `\n\tK9!x \u003cZq^2 Lm;4(Tr]w8-Pa\r\n`},
		seedPhrase:                 {seedPhrase, `one\n` + seedPhrase + `\n`, "some more words " + seedPhrase, `A=\"` + seedPhrase + `\"`},
		"qwrt zpsd fghk lxcv":      {"qwrt zpsd fghk lxcv"},
	} {
		store := storeOf(m, secret)
		for _, spelling := range spellings {
			for _, before := range []int{0, 1, 2, 3, 4, 5, 6, 7, minSharedText} {
				for _, after := range []string{"", " and so on"} {
					scope := Scope{Masker: m, Memory: m.NewMemory(store)}
					if got := scope.Text(strings.Repeat(" ", before)+spelling+after, Content, nil); !strings.Contains(got, m.Fingerprint(secret)) {
						t.Fatalf("after %d bytes, %s became %s", before, spelling, got[before:])
					}
				}
			}
		}
	}
}

// Only a secret that is at hand is found within a longer word.
func TestTheNewestSecretsStayAtHand(t *testing.T) {
	m := newMasker(t, Config{})
	scope := Scope{Masker: m, Memory: m.NewMemory(storeOf(m))}
	secret := func(i int) string { return generate(uint64(i), chars.HexDigit, 32) }
	isAtHand := func(i int) bool { return !strings.Contains(scope.Text("x"+secret(i)+"x", Content, nil), secret(i)) }
	for i := range 3 * maxAtHand {
		scope.Text("DB_PASSWORD="+secret(i), Content, nil)
		scope.Finish(func() string { return "" })
		if !isAtHand(i) || !isAtHand(max(i-maxAtHand+1, 0)) {
			t.Fatalf("one of the newest was forgotten after %d", i)
		}
	}
	if isAtHand(0) {
		t.Error("nothing is forgotten")
	}
}
