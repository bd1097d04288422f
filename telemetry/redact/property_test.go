package redact

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

const knownSecret = "d83d-known-1"

// fragments of the inside of a JSON string set off every rule, in odd company.
var fragments = strings.Split(expand(`password|PASSWORD=|token|api_key|secret|Cookie: |Authorization: |Bearer |Digest |--password|name|value|`+
	`\n+|\n-|\n |\n- |\n12\t|\n1:|\n# |\na.yml-|\n@@ \n|\n@@@\n|\n[a] |\r|a\u0000|\u0000|sensitive: true|\"sensitive\":true|\"kind\":\"Secret\"|\"items\":|`+
	`random_password|result|[secrets]|VALUES (|<<A\n|\"\"\"|--secret|gcloud |scripts|&a | = |\"type\":|:5432:|\ufeff|`+
	`a,password\n|echo |sudo -S|vault login |\u001b[0m|?key=|</key>|\u007c|kind: Secret|data:|\n  |curl |-u |mysql |-p|a://|@|@tcp(|?sig=|%3D|IDENTIFIED BY |BEGIN!|END!|LINE1|eyJ|sk-|ghp_|:AA|8Q~|hunter2|RANDOM|1234567890123|`+knownSecret+
	`|=|:|: |,|;|&|.|-|/|{|}|[|]|(|)|<|>|</|'| |  |a|n|u|0|$|%|\"|\":\"|\",\"|\\|\\\"|\\n|\n|\/|\u0022|\u005c|\u0067|\ud83d|\ude00|\u`+knownSecret+"|é|\xff|\xe2\x82|`"), "|")

func randomString(r *rand.Rand) string {
	var b strings.Builder
	for range r.IntN(3)*r.IntN(8) + 1 {
		b.WriteString(fragments[r.IntN(len(fragments))])
	}
	return b.String()
}

func randomJSON(r *rand.Rand, depth int) string {
	gap := []string{"", "", " ", "\r\n"}[r.IntN(4)]
	kind := r.IntN(7)
	switch {
	case kind == 0:
		return []string{"null", "true", "-1.5e3", "1234567890123", "0.1234567890123"}[r.IntN(5)]
	case kind < 4 || depth == 0:
		return `"` + randomString(r) + `"`
	}
	var items []string
	for range r.IntN(4) {
		item := randomJSON(r, depth-1)
		if kind > 4 {
			item = `"` + randomString(r) + `"` + gap + ":" + gap + item
		}
		items = append(items, item)
	}
	if kind > 4 {
		return "{" + strings.Join(items, ","+gap) + "}"
	}
	return "[" + gap + strings.Join(items, ",") + "]"
}

func strictMasker(t testing.TB) *Masker {
	m := newMasker(t, Config{Names: []string{"pin"}, Patterns: []string{`u0\S`}})
	m.Learn(knownSecret, "1234567890123")
	return m
}

// outline returns the kinds of a value's tokens, with strings and numbers alike.
func outline(src []byte, opts ...jsontext.Options) (kinds []byte) {
	dec := jsontext.NewDecoder(bytes.NewReader(src), append(opts, jsontext.AllowDuplicateNames(true))...)
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		kinds = append(kinds, byte(token.Kind()))
	}
	return bytes.ReplaceAll(kinds, []byte("0"), []byte(`"`))
}

// checkInvariants checks what holds for any input.
func checkInvariants(t *testing.T, m *Masker, src []byte) {
	original := string(src)
	if got := m.Text(original, nil); !utf8.ValidString(got) || strings.Contains(got, knownSecret) {
		t.Fatalf("%q as text became %q", src, got)
	}
	m.Named("Cookie", original, nil)
	m.Named("Authorization", original, nil)
	if !json.Valid(src) {
		return
	}
	var found Findings
	got := m.JSON(src, &found)
	strict := jsontext.AllowDuplicateNames(true)
	switch {
	case string(src) != original:
		t.Fatalf("%q was modified", original)
	case !jsontext.Value(got).IsValid(strict) || bytes.ContainsAny(got, "\r\n"):
		t.Fatalf("%q became invalid: %q", src, got)
	case !bytes.Equal(outline(got), outline(src, jsontext.AllowInvalidUTF8(true))):
		t.Fatalf("%q changed its structure: %q", src, got)
	case bytes.Contains(got, []byte(knownSecret)):
		t.Fatalf("%q leaks: %q", src, got)
	case len(found) == 0 && jsontext.Value(src).IsValid(strict) && !bytes.ContainsAny(src, "\r\n") && &got[0] != &src[0]:
		t.Fatalf("%q is clean but became %q", src, got)
	}
}

func TestRandomJSON(t *testing.T) {
	m, r := strictMasker(t), rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		checkInvariants(t, m, []byte(randomJSON(r, 3)))
	}
}

func TestTokenIsMaskedInAnyCompany(t *testing.T) {
	m, r := newMasker(t, Config{}), rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		src := `"` + randomString(r) + githubToken + randomString(r) + `"`
		if got := m.JSON([]byte(src), nil); bytes.Contains(got, []byte(githubToken[8:24])) {
			t.Fatalf("%s became %s", src, got)
		}
	}
}

func TestImagesAreUnchanged(t *testing.T) {
	m := newMasker(t, Config{})
	image := generate(1, chars.Alnum.With("+/"), 4<<20)
	for _, data := range []string{image, strings.ReplaceAll(image, "/", `\/`)} {
		src := []byte(`{"type":"image","data":"` + data + `=","mimeType":"image/png"}`)
		if got := m.JSON(src, nil); &got[0] != &src[0] {
			t.Errorf("masked %s", anyMarker.Find(got))
		}
	}
}

func FuzzMasker(f *testing.F) {
	m, r := strictMasker(f), rand.New(rand.NewPCG(5, 6))
	for range 100 {
		f.Add([]byte(randomJSON(r, 2)))
	}
	f.Add([]byte(`\u002` + knownSecret))
	f.Fuzz(func(t *testing.T, src []byte) {
		checkInvariants(t, m, src)
		if got := m.Text("Done "+knownSecret+"\n"+string(src), nil); !strings.HasPrefix(got, "Done [REDACTED:") {
			t.Fatalf("before %q, the text became %q", src, got)
		}
	})
}

// TestDamagedViews cuts and splices files as they are shown, to set the rules that
// span lines off in odd company.
func TestDamagedViews(t *testing.T) {
	m, r := strictMasker(t), rand.New(rand.NewPCG(9, 10))
	shows := slices.Sorted(maps.Keys(margins))
	piece := func() string {
		file, _ := parseCase(m, files[r.IntN(len(files))])
		shown := margins[shows[r.IntN(len(shows))]](file)
		start := r.IntN(2) * r.IntN(len(shown))
		return shown[start : start+1+r.IntN(len(shown)-start)]
	}
	for range 3000 {
		text := piece() + fragments[r.IntN(len(fragments))] + piece()
		checkInvariants(t, m, []byte(text))
		checkInvariants(t, m, []byte(encoders["Go"](text)))
		checkInvariants(t, m, []byte("["+encoders["minimal"](piece())+","+encoders["PHP"](encoders["Go"](text))+"]"))
	}
}
