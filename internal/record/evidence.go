package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// These members stand between a record's salt and its seq, where readers of
// attributes do not look.
const (
	sealMember = `,"seal":"`
	// erasedMembers takes the salt's place in an erased record.
	erasedMembers = saltMember + `","digest":"`

	// MaxSealedEnd is how much of a line's end ParseSeal needs.
	MaxSealedEnd = 320
)

// isProof reports whether a member serves only to verify the line.
func isProof(name string) bool { return name == KeySalt || name == "digest" || name == "seal" }

// ParseSeal returns the seal at the end of a line, given without its newline, or "".
func ParseSeal(line []byte) string {
	_, end := parseLink(line)
	seal, _ := cutLast(line[:end], sealMember)
	return string(seal)
}

// cutLast cuts the last member off text, if that opens with prefix and is a
// string without escapes. Otherwise the value is nil.
func cutLast(text []byte, prefix string) (value, before []byte) {
	open, closed := bytes.CutSuffix(text, []byte(`"`))
	start := bytes.LastIndexByte(open, '"') + 1
	if !closed || !bytes.HasSuffix(open[:start], []byte(prefix)) {
		return nil, text
	}
	return open[start:], open[:start-len(prefix)]
}

// body is the line up to its seal or, without one, its link.
func (r *Record) body() []byte {
	_, body := cutLast(skim.ReadOnly(r.text[:r.attributes.end]), sealMember)
	return body
}

// Erased reports whether the record's content has been erased, so that its hash
// can no longer be computed.
func (r *Record) Erased() bool {
	digest, _ := cutLast(r.body(), erasedMembers)
	return digest != nil
}

// Digest is the SHA-256, in hex, of the line as it was written, up to its seal.
// An erased record keeps it, and without the salt it gives nothing away.
func (r *Record) Digest() string {
	digest, body := cutLast(r.body(), erasedMembers)
	if digest != nil {
		return string(digest)
	}
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// AppendFacts appends what a seal vouches for even after an erasure: the
// envelope, the server, the tool, and an end record's outcome or the change that
// a writer found in the trail. This is part of the format, and must not change.
func (r *Record) AppendFacts(out []byte) []byte {
	var server, tool, outcome, outcomeName string
	switch {
	case strings.HasSuffix(r.Event(), ".end"):
		outcomeName = "tooltrail.outcome"
	case r.Event() == "trail.gap":
		outcomeName = "tooltrail.change"
	}
	for name, value := range r.Attributes {
		switch {
		case name == "tooltrail.server" && server == "":
			server = value
		case name == "gen_ai.tool.name" && tool == "":
			tool = value
		case name == outcomeName && outcome == "" && outcomeName != "":
			outcome = value
		}
		if server != "" && tool != "" && (outcome != "" || outcomeName == "") {
			break
		}
	}
	for _, fact := range [...]string{r.text[:r.attributes.start], server, tool, outcome} {
		out = append(append(out, fact...), '\n')
	}
	return out
}

// Erase returns the line with only those attributes that keep accepts, or nil if
// it accepts all. The seal and the link stay as they are.
func (r *Record) Erase(keep func(attribute.Key) bool) []byte {
	out, changed := []byte(r.text[:r.attributes.start]), false
	for name, value := range r.Attributes {
		switch key := attribute.Key(name); {
		case key == telemetry.KeyErased:
		case keep(key):
			out = append(appendName(out, name), value...)
		default:
			changed = true
		}
	}
	if !changed {
		return nil
	}
	out = append(appendName(out, string(telemetry.KeyErased)), "true"+erasedMembers+r.Digest()+`"`...)
	return append(out, r.text[len(r.body()):]...)
}

// Rescue returns a record of a chain that is gone as a line for another. It names
// its old link. Its payloads are gone too, so their references become the values.
func (r *Record) Rescue() Line {
	l := Line{Event: strings.Clone(r.Event()), text: []byte(r.text[:r.attributes.start])}
	if r.Raw(telemetry.KeyRescued) == "" {
		l.text = fmt.Appendf(appendName(l.text, string(telemetry.KeyRescued)), `"%d:%s"`, r.Seq, r.Hash())
	}
	for level := telemetry.Metadata; level <= telemetry.Full; level++ {
		for name, value := range r.Attributes {
			if telemetry.Describe(attribute.Key(name)).Level == level {
				l.text = append(appendName(l.text, strings.TrimSuffix(name, telemetry.PayloadSuffix)), value...)
			}
		}
		l.ends[level] = len(l.text)
	}
	return l
}
