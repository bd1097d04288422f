package text

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// spell writes text as the inside of a JSON string, in one of the ways that senders do.
func spell(random *rand.Rand, text string) string {
	var out strings.Builder
	for _, r := range text {
		quoted, _ := json.Marshal(string(r))
		switch way := random.IntN(4); {
		case way == 0:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04X`, unit)
			}
		case way == 1 && r == '/':
			out.WriteString(`\/`)
		default:
			out.Write(quoted[1 : len(quoted)-1])
		}
	}
	return out.String()
}

func TestTextIsFoundHoweverItIsEscaped(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 3))
	for _, text := range []string{"x", "rm -rf /", `C:\new\users`, `say "hi"`, "café 😀", "a<b&c", "two\nlines", "src/cart.js"} {
		n := newNeedle(strings.Replace(text, "rm", "RM", 1))
		for range 300 {
			spelled := spell(random, text)
			if random.IntN(2) == 0 {
				inner, _ := json.Marshal(spelled) // JSON within a string
				spelled = string(inner[1 : len(inner)-1])
			}
			around := strings.Repeat(".", random.IntN(20))
			if !n.in([]byte(around + spelled + around[:len(around)/2])) {
				t.Fatalf("%q is not found in %s", text, spelled)
			}
			sieve := NewSieve(1 << 10)
			sieve.Add([]byte(around + spelled))
			sieve.Shrink(1 << 10)
			if !sieve.MayHold(Search{n}) {
				t.Fatalf("%q is ruled out of %s", text, spelled)
			}
			if wrong := around + spell(random, text[:len(text)-1]+"~"); n.in([]byte(wrong)) {
				t.Fatalf("%q is found in %s", text, wrong)
			}
		}
	}
	if n := newNeedle("a[1]"); n.in([]byte("..........a{1}..........")) {
		t.Error("brackets were taken for letters of another case")
	}
}

func TestRepetitiveTextIsSearchedInLinearTime(t *testing.T) {
	run := strings.Repeat("a", MaxBytes/2-1) // trying every place would take minutes
	n, text := newNeedle(run+"b"+run), strings.Repeat("A", 8<<20)
	if n.in([]byte(text)) || !n.in([]byte(text+"b"+run)) {
		t.Error("the answer is wrong")
	}
}

func TestTextIsFoundAcrossChunks(t *testing.T) {
	n := newNeedle("é needle")
	edge := searchChunk + 2*blobBytes
	for _, around := range []int{searchChunk, edge, edge + searchChunk} {
		for at := around - 16; at <= around; at++ {
			found, err := InStream(strings.NewReader(strings.Repeat(".", at)+`\u00e9 needle`), []Search{{n}, {newNeedle("other")}})
			if err != nil || !slices.Equal(found, []bool{true, false}) {
				t.Fatalf("at %d: %v, %v", at, found, err)
			}
		}
	}
}

func TestAnImageMatchesNothingByChance(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	image := base64.StdEncoding.EncodeToString(noise)
	chance, copied := image[500_000:500_006], image[600_000:600_020]
	for _, data := range []string{image, strings.ReplaceAll(image, "/", `\/`)} {
		result := `{"data":"` + data + `","text":"dropped src/Components2/Table"}`
		sieve := NewSieve(1 << 12)
		if err := sieve.AddStream(strings.NewReader(result)); err != nil {
			t.Fatal(err)
		}
		for text, want := range map[string]bool{chance: false, "zebra": false, copied: true, `"data":"` + image[:3]: true, "dropped": true, "components2": true} {
			search := NewSearch(text)
			found, err := InStream(strings.NewReader(result), []Search{search})
			if err != nil || found[0] != want || search.In([]byte(result)) != want || sieve.MayHold(search) != want {
				t.Errorf("%q: found %v, %v, and the sieve says %v", text, found, err, sieve.MayHold(search))
			}
		}
	}
	for _, run := range []string{strings.Repeat("ACGT", 200), strings.Repeat("0f3a", 200), strings.Repeat("src/Components2/", 50)} {
		if !NewSearch(run[400:406]).In([]byte(run)) {
			t.Errorf("%.20s is taken for an image", run)
		}
	}
}

func TestSieveHoldsWhatASearchFindsAmongScatteredEscapes(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	pieces := []string{`\\`, `\n`, `\/`, `\u0041`, `\\u0042`, `\\/`, `\u005cu0043`, `\ud83d\ude00`, `\\ud83d\\ude00`, strings.Repeat(`\\`, 30)}
	for range 300 {
		var text []byte
		for range 30 {
			text = append(text, pieces[random.IntN(len(pieces))]...)
			for range random.IntN(1 << random.IntN(8)) {
				text = append(text, "abcdefghijklmnopqrst ."[random.IntN(22)])
			}
		}
		sieve := NewSieve(1 << 20)
		sieve.Add(text)
		for layer := range escapeLayers + 1 {
			for at := range len(text) - gramBytes {
				if piece := string(text[at : at+gramBytes]); !sieve.MayHold(NewSearch(piece)) {
					t.Fatalf("%q is ruled out of layer %d: %s", piece, layer, text)
				}
			}
			text = appendUnescaped(nil, text)
		}
	}
}
