package verify

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

func sum(parts ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(parts, "")))
	return string(digest[:])
}

func decode(text string) string { return string(get(base64.RawURLEncoding.DecodeString(text))) }

// signedBy returns the next key, or "" if the seal is false.
func signedBy(key, found, text string) (next string) {
	parts := strings.Split(found, ".")
	next = parts[0] + "." + parts[1]
	x, y := elliptic.UnmarshalCompressed(elliptic.P256(), []byte(decode(strings.Split(key, ".")[1])))
	public := get(ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, x.FillBytes(make([]byte, 32)), y.FillBytes(make([]byte, 32)))))
	if !ecdsa.VerifyASN1(public, []byte(sum(fmt.Sprintf("tooltrail seal\n%s\n%x", next, sum(text)))), []byte(decode(parts[2]))) {
		return ""
	}
	return next
}

func hashAsDocumented(previous string, seq uint64, line, proof string) string {
	fields := strings.Split(proof, ".")
	text := strings.TrimSuffix(line[:strings.LastIndex(line, `,"salt":`)], `,"tooltrail.erased":true`)
	salt := fields[0]
	commitment := func(field string) string {
		size, err := strconv.Atoi(field)
		if err != nil {
			return decode(field)
		}
		part := text[len(text)-size:]
		text = text[:len(text)-size]
		defer func() { salt = base64.RawURLEncoding.EncodeToString([]byte(sum("who ", salt)[:15])) }()
		return sum(salt, part)
	}
	content := commitment(fields[2])
	who := commitment(fields[1])
	return fmt.Sprintf("%x", sum("tooltrail 2\n", previous, string(binary.BigEndian.AppendUint64(nil, seq)), who, content, text))
}

// The rules in docs/building/format.md, written without the help of the packages that follow them.
func TestTheFormatIsAsDocumented(t *testing.T) {
	dir := t.TempDir()
	record100(t, trail.Config{Dir: dir})
	file := get(trail.Open(trail.Config{Dir: dir}))
	must(t, file.DeclareErasure(seal.Runs{{4, 9}}))
	must(t, file.Erase(seal.Runs{{4, 9}}, func(r *record.Record) []byte { return r.Erase(r.Seq > 6) }))
	must(t, file.Shutdown(t.Context()))

	type checkpoint struct {
		Seq, Reach                       uint64
		Hash, Key, Counter, Target, Seal string
	}
	places := map[uint64]checkpoint{}
	var before checkpoint
	for line := range strings.Lines(string(get(os.ReadFile(filepath.Join(dir, "seals/ledger.jsonl"))))) {
		var c checkpoint
		must(t, json.Unmarshal([]byte(line), &c))
		if before.Seal != "" {
			counter := decode(c.Counter)
			for range before.Reach - c.Seq {
				counter = sum("tooltrail counter\n", counter)
			}
			if signedBy(before.Seal, c.Seal, line[:strings.Index(line, `,"seal":`)]) == "" || counter != decode(before.Target) {
				t.Fatalf("the checkpoint %s is false", line)
			}
		}
		places[c.Seq], before = c, c
	}
	key, previous, seals, erased := places[0].Key, strings.Repeat("0", 64), 0, 0
	for line := range strings.Lines(string(get(os.ReadFile(filepath.Join(dir, "audit.jsonl"))))) {
		var r struct {
			Seq              uint64
			Salt, Seal, Hash string
		}
		must(t, json.Unmarshal([]byte(line), &r))
		if previous = hashAsDocumented(previous, r.Seq, line, r.Salt); previous != r.Hash {
			t.Fatalf("the hash of %s is false", line)
		}
		if r.Seal != "" {
			if key, seals = signedBy(key, r.Seal, r.Hash), seals+1; key == "" {
				t.Fatalf("the seal of %s is false", line)
			}
		}
		if c, ends := places[r.Seq]; ends {
			if key = c.Key; c.Hash != r.Hash || r.Seal == "" {
				t.Fatalf("%s does not end its stretch", line)
			}
		}
		erased += strings.Count(line, `"tooltrail.erased":true`)
	}
	if seals < 60 || erased != 6 || len(places) != 2 {
		t.Fatalf("it has %d seals, %d erased records and %d checkpoints", seals, erased, len(places))
	}
}

// Every later version must verify and continue these folders, which have been pruned
// and have lost content. Never rewrite them.
func TestSealedTrailsOfEachFormat(t *testing.T) {
	for name, line := range map[string]string{"sealed": "1e103ece20c8d99a953974dc-44-54d49a350dd858aa", "format2": "ed9b06d2ebadba0de76a378b-47-bd3a0cdd32868315"} {
		dir, kept := filepath.Join(t.TempDir(), "trail"), get(ParseAnchor(line))
		must(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
		options := Options{Anchors: []Anchor{kept}}
		report := get(Trail(dir, options))
		if notes := fmt.Sprint(report.Notes); len(report.Findings) > 0 || report.SealedTo != kept.Seq || report.Erased == 0 || !strings.Contains(notes, "were pruned") ||
			report.Untied != (name == "sealed") || report.Untied != strings.Contains(notes, "format 1, which") {
			t.Fatalf("%s gives %+v", name, report)
		}
		record100(t, trail.Config{Dir: dir, MaxLogBytes: 40_000})
		if report := get(Trail(dir, options)); len(report.Findings) > 0 || report.SealedTo < kept.Seq+200 {
			t.Fatalf("after more records, %s gives %+v", name, report)
		}
		if keys := get(filepath.Glob(filepath.Join(dir, "seals/*.key"))); len(keys) != 1 {
			t.Errorf("%s has the keys %v", name, keys)
		}
		record100(t, trail.Config{Dir: dir, MaxLogBytes: 40_000, MaxArchiveBytes: 1})
		if report := get(Trail(dir, options)); len(report.Findings) > 0 || report.Untied {
			t.Fatalf("once its old records are pruned, %s gives %+v", name, report)
		}
	}
}

func TestAnUpgradeHealsNothing(t *testing.T) {
	edit := func(name string, change func(string) string) func(string) {
		return func(dir string) {
			path := filepath.Join(dir, name)
			must(t, os.WriteFile(path, []byte(change(string(get(os.ReadFile(path))))), 0o600))
		}
	}
	cutLast := func(text string) string { return text[:strings.LastIndex(text[:len(text)-1], "\n")+1] }
	for name, attack := range map[string]func(dir string){
		"an edit":              edit("audit.jsonl", func(text string) string { return strings.Replace(text, "INFO", "WARN", 1) }),
		"a cut-off end":        edit("audit.jsonl", cutLast),
		"a cut-off checkpoint": edit("seals/checkpoints.jsonl", cutLast),
		"a lost key":           edit("seals/record.key", func(string) string { return "" }),
		"no seals":             func(dir string) { must(t, os.RemoveAll(filepath.Join(dir, "seals"))) },
	} {
		dir := filepath.Join(t.TempDir(), "trail")
		must(t, os.CopyFS(dir, os.DirFS("testdata/sealed")))
		attack(dir)
		before := get(Trail(dir, Options{}))
		record100(t, trail.Config{Dir: dir})
		if after := get(Trail(dir, Options{})); len(before.Findings) == 0 || len(after.Findings) == 0 || after.HeadSeq < 200 {
			t.Errorf("%s gives %v, and after the upgrade %v", name, before.Findings, after.Findings)
		}
	}
}

func TestAnErasedRecordOfFormat1CannotGainContent(t *testing.T) {
	line := `{"time":"2027-01-01T00:00:00.000000Z","event":"x","severity":"INFO",%s,"salt":"","digest":"00","seq":1,"hash":"` + strings.Repeat("0", 64) + `"}`
	for members, want := range map[string]bool{
		`"tooltrail.erased":true`:                               true,
		`"salt":"x","tooltrail.text":"invented"`:                false,
		`"tooltrail.text":"invented","tooltrail.erased":true`:   false,
		`"tooltrail.erased":true,"salt":"x","tooltrail.text":1`: false,
	} {
		r, _ := record.Parse(fmt.Appendf(nil, line, members))
		if r.HoldsOnlyMetadata() != want {
			t.Errorf("with %s it is not %v", members, want)
		}
	}
}
