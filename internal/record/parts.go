package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A rank is an attribute's place in a line. Ranks go up with levels, so that each
// destination takes a prefix, and with how readily an erasure takes the attribute.
type rank int

const (
	rankFact rank = iota // never erased
	rankWho              // erased on request
	// The remaining ranks are content. rankTelling is metadata that can give content away.
	rankTelling
	rankArguments
	rankFull
)

func rankOf(key attribute.Key, level telemetry.Level) rank {
	if level > telemetry.Metadata {
		return rankTelling + rank(level-telemetry.Metadata)
	}
	switch key {
	case telemetry.KeyUser, telemetry.KeyAddress, telemetry.KeyPort:
		return rankWho
	case telemetry.KeySecrets, telemetry.KeyMessage:
		return rankTelling
	}
	return rankFact
}

// rankOfMember is rankOf for a name as it stands in a line, which may have the payload suffix.
func rankOfMember(name string) rank {
	return rankOf(attribute.Key(strings.TrimSuffix(name, telemetry.PayloadSuffix)), telemetry.Describe(attribute.Key(name)).Level)
}

// endRank notes that the members of a rank end after so many bytes.
func (l *Line) endRank(r rank, size int) {
	switch r {
	case rankFact:
		l.facts = size
	case rankWho:
		l.who = size
	default:
		l.ends[telemetry.Metadata+telemetry.Level(r-rankTelling)] = size
	}
}

const (
	saltBytes, saltDigits = 15, 20
	// commitmentDigits is the length of a SHA-256 in base64. No size has that many digits, which
	// tells the two apart.
	commitmentDigits = 43
	erasedMember     = `,"tooltrail.erased":true`
)

// parts are a line up to its seal. The hash takes who and content only as salted
// commitments, so it can still be computed when those are erased.
type parts struct {
	facts        []byte
	who, content part
	// salt is that of the last part that is not erased.
	salt []byte
}

// A part is some members of a line or, once they are erased, the commitment to them.
type part struct {
	text       []byte
	erased     bool
	commitment [sha256.Size]byte
}

func (p *parts) append(out []byte) []byte {
	out = append(append(append(out, p.facts...), p.who.text...), p.content.text...)
	if p.content.erased {
		out = append(out, erasedMember...)
	}
	out = append(append(out, saltMember...), p.salt...)
	return append(p.content.append(p.who.append(out)), '"')
}

func (p *part) append(out []byte) []byte {
	if p.erased {
		return base64.RawURLEncoding.AppendEncode(append(out, '.'), p.commitment[:])
	}
	return strconv.AppendInt(append(out, '.'), int64(len(p.text)), 10)
}

// split reads what [parts.append] writes, and refuses all else.
func split(body []byte) (p parts, ok bool) {
	fields, text := cutLast(body, saltMember)
	salt, fields, _ := bytes.Cut(fields, []byte("."))
	who, content, ok := bytes.Cut(fields, []byte("."))
	if ok && len(content) == commitmentDigits {
		text, ok = bytes.CutSuffix(text, []byte(erasedMember))
	}
	if !ok || !p.content.cut(&text, content) || !p.who.cut(&text, who) {
		return p, false
	}
	p.facts, p.salt = text, salt
	if p.who.erased {
		return p, p.content.erased && len(salt) == 0
	}
	return p, len(salt) == saltDigits
}

// cut takes the part that a field describes off the end of text.
func (p *part) cut(text *[]byte, field []byte) bool {
	if p.erased = len(field) == commitmentDigits; p.erased {
		n, err := base64.RawURLEncoding.Decode(p.commitment[:], field)
		return err == nil && n == sha256.Size
	}
	size, err := strconv.ParseUint(skim.View(field), 10, 31)
	start := len(*text) - int(size)
	if err != nil || start < 0 {
		return false
	}
	*text, p.text = (*text)[:start], (*text)[start:]
	return true
}

// commitment returns the salted hash of a part. It is valid until the Chainer's next hash.
func (c *Chainer) commitment(salt []byte, p *part) []byte {
	if p.erased {
		c.sum = p.commitment
		return c.sum[:]
	}
	return c.sha256(salt, p.text)
}

var whoPrefix = []byte("who ")

// saltOfWho derives the salt of the who part from the content's salt, by a hash that does not
// reveal that.
func (c *Chainer) saltOfWho(p *parts) []byte {
	if p.content.erased {
		return p.salt
	}
	base64.RawURLEncoding.Encode(c.whoSalt[:], c.sha256(whoPrefix, p.salt)[:saltBytes])
	return c.whoSalt[:]
}

// body is the line up to its seal or, without one, its link.
func (r *Record) body() []byte {
	_, body := cutLast(skim.ReadOnly(r.text[:r.attributes.end]), sealMember)
	return body
}

// Erased reports whether the record's content has been erased.
func (r *Record) Erased() bool {
	if p, ok := split(r.body()); ok {
		return p.content.erased
	}
	digest, _ := cutLast(r.body(), format1Erased)
	return digest != nil
}

// Erase returns the line without its content and, with who, without the user's name and
// address. It returns nil if there is nothing to take. The seal and the link stay as they are.
func (r *Record) Erase(who bool) []byte {
	p, ok := split(r.body())
	if !ok {
		return r.eraseFormat1(who)
	}
	who = who && len(p.who.text) > 0
	if !who && len(p.content.text) == 0 {
		return nil
	}
	c := Chainer{digest: sha256.New()}
	whoSalt := c.saltOfWho(&p)
	p.content, p.salt = part{erased: true, commitment: [sha256.Size]byte(c.commitment(p.salt, &p.content))}, whoSalt
	if who {
		p.who, p.salt = part{erased: true, commitment: [sha256.Size]byte(c.commitment(p.salt, &p.who))}, nil
	}
	return append(p.append(nil), r.text[len(r.body()):]...)
}

// Rescue turns a record of a chain that is gone into a line for a new chain, which names the
// record's old link. Its payloads are gone too, so their references become the values.
func (r *Record) Rescue() Line {
	l := Line{Event: strings.Clone(r.Event()), text: []byte(r.text[:r.attributes.start])}
	if r.Raw(telemetry.KeyRescued) == "" {
		l.text = fmt.Appendf(appendName(l.text, string(telemetry.KeyRescued)), `"%d:%s"`, r.Seq, r.Hash())
	}
	for rank := rankFact; rank <= rankFull; rank++ {
		for name, value := range r.Attributes {
			if rankOfMember(name) == rank {
				l.text = append(appendName(l.text, strings.TrimSuffix(name, telemetry.PayloadSuffix)), value...)
			}
		}
		l.endRank(rank, len(l.text))
	}
	return l
}
