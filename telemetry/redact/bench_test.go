package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"go/build"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

const mebibyte = 1 << 20

// goFiles returns up to a mebibyte of the Go distribution's files.
func goFiles(b *testing.B, pattern string) string {
	paths, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, pattern))
	var text []byte
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil && !strings.HasSuffix(path, "_test.go") {
			text = append(text, data...)
		}
	}
	if len(text) == 0 {
		b.Skip("no Go distribution here")
	}
	return string(text[:min(len(text), mebibyte)])
}

func textResult(text string) []byte {
	return []byte(`{"content":[{"type":"text","text":` + encoders["minimal"](text) + `}]}`)
}

func secretLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "SERVICE_API_KEY=%s\n", generate(uint64(i), chars.Alnum, 30))
	}
	return text.String()
}

func shortSecrets(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "PASS=k%05x ", i)
	}
	return text.String()
}

// remembered are secrets of many lengths, a third of them with punctuation.
func remembered() (secrets []string) {
	for i := range 100 {
		class := []chars.Class{chars.Alnum, chars.HexDigit, chars.Alnum.With("!@#$^&*.")}[i%3]
		secrets = append(secrets, generate(uint64(i), class, []int{10, 12, 14, 16, 20, 24, 32, 40, 44, 64}[i%10]))
	}
	return secrets
}

func BenchmarkJSON(b *testing.B) {
	image := make([]byte, mebibyte*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	rows := "[" + strings.Repeat(`{"id":4711,"title":"Fix the parser","author":"bob","labels":["bug","p1"],"open":true},`, mebibyte/86) + "0]"
	for _, c := range []struct {
		name string
		src  []byte
	}{
		{"message", textResult(strings.Repeat("Wrote 12 lines to /home/bob/project/src/main.go\n", 6)[:257])},
		{"source", textResult(goFiles(b, "src/runtime/*.go"))},
		{"http-source", textResult(goFiles(b, "src/net/http/*.go"))},
		{"tls-source", textResult(goFiles(b, "src/crypto/tls/*.go"))},
		{"numbered-source", textResult(margins["cat -n"](goFiles(b, "src/runtime/*.go")))},
		{"numbered-http-source", textResult(margins["cat -n"](goFiles(b, "src/net/http/*.go")))},
		{"numbered-tls-source", textResult(margins["cat -n"](goFiles(b, "src/crypto/tls/*.go")))},
		{"source-and-secret", textResult(goFiles(b, "src/runtime/*.go") + githubToken)},
		{"prose", textResult(goFiles(b, "src/testdata/*Opticks.txt"))},
		{"image", textResult(base64.StdEncoding.EncodeToString(image))},
		{"secrets", textResult(secretLines(mebibyte / 48))},
		{"short-secrets", textResult(shortSecrets(1_000_000))},
		{"objects", []byte(rows)},
		{"objects-in-text", textResult(rows)},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := newMasker(b, Config{})
			m.Learn(generate(10, chars.Alnum, 32), generate(11, chars.HexDigit, 40), NewToken())
			if !json.Valid(c.src) {
				b.Fatal("invalid input")
			}
			b.SetBytes(int64(len(c.src)))
			b.ReportAllocs()
			for b.Loop() {
				var found Findings
				m.JSON(c.src, &found)
			}
		})
		b.Run(c.name+"/remembering", func(b *testing.B) {
			m := newMasker(b, Config{})
			scope := Scope{Masker: m, Memory: m.NewMemory(storeOf(m, remembered()...))}
			b.SetBytes(int64(len(c.src)))
			b.ReportAllocs()
			for b.Loop() {
				var found Findings
				scope.JSON(c.src, Content, &found)
				scope.Finish(func() string { return "" })
			}
		})
	}
}

// BenchmarkRepetitive has inputs that set a rule off every few bytes. Their
// speed must be the same at both sizes.
func BenchmarkRepetitive(b *testing.B) {
	m := newMasker(b, Config{})
	for _, unit := range []string{
		"sk-", "token=", "-eyJ", `:\/`, "curl -", `\\`, `{\"secret\":`, "Cookie: a=", `a,key\n`, "echo a|sudo -S ", "vault login ", keyBegin,
		`{\"kty\":[`, ":*:", "e-Lines: 1\\n", "sqlplus a/", "vault.azure.net/secrets/", `{\"vault.azure.net/secrets/\"`,
		`+-+-+-+-+-+-password: a\n`, `1:2:3:4:5:6:7:password\n`, `a-b-password: a\n`, `\"password\",`, `{\"sensitive\":true,\"a\":`, `sensitive: true\n`,
		`kind: Secret\ndata:\n`, `a,password\n\"`, `password = (`, `a\u0000`, `- name: password\n`, `a:b://c:1#`, ` secrets:\n`, "--secret ",
		`password = <<A\n`, `[secrets]\na = `, `(a) VALUES (`, `a\n[secrets]\n`, `kubernetes_secret\"\n `,
		` x\tsecret:\n`, ` x \"kind: Secret\n`, `\"kind: Secret\",`, "x sensitive: true ", `variable \"password\" { `, `a = \"[secrets]\n`,
	} {
		for _, size := range []int{mebibyte / 10, mebibyte} {
			src := []byte(`"` + strings.Repeat(unit, size/len(unit)) + `"`)
			b.Run(unit+"/"+strconv.Itoa(size), func(b *testing.B) {
				b.SetBytes(int64(len(src)))
				for b.Loop() {
					m.JSON(src, nil)
				}
			})
		}
	}
}

func BenchmarkName(b *testing.B) {
	m := newMasker(b, Config{})
	b.ReportAllocs()
	for b.Loop() {
		m.Text("read_file", nil)
	}
}

func BenchmarkFirstUse(b *testing.B) {
	for b.Loop() {
		newMasker(b, Config{}).Text("read_file", nil)
	}
}
