package redact

import (
	"fmt"
	"strings"
	"testing"
)

func TestARememberedSecretIsMaskedBare(t *testing.T) {
	const secret, use = "Tr0ub4dor-x9Qz", `{"command":"./login Tr0ub4dor-x9Qz"}`
	m, _ := New(Config{})
	read := func(value string) string { return string(m.JSON([]byte(`"A=1\nDB_PASSWORD=`+value+`\n"`), nil)) }
	isMasked := func() bool { return !strings.Contains(string(m.JSON([]byte(use), nil)), secret) }
	read(secret)
	if isMasked() {
		t.Fatal("it is masked without being remembered")
	}
	m.Remember()
	first := read(secret)
	for i := range maxRemembered - 1 {
		read(fmt.Sprintf("other-%d-Xq7", i))
	}
	if !isMasked() || !strings.Contains(string(m.JSON([]byte(use), nil)), m.Fingerprint(secret)) || read(secret) != first {
		t.Errorf("got %s, and %s after %s", m.JSON([]byte(use), nil), read(secret), first)
	}
	named := string(m.JSON([]byte(`{"secret":"db_password"}`), nil))
	if later := string(m.JSON([]byte(`"rename db_password"`), nil)); !strings.Contains(named, "REDACTED") || strings.Contains(later, "REDACTED") {
		t.Errorf("got %s and then %s", named, later)
	}
	read("one-more-Xq7")
	if isMasked() {
		t.Errorf("more than %d secrets are remembered", maxRemembered)
	}
}
