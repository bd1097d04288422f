// Package formats finds the secrets that have no telling name or shape, but lie at a known
// place in a file or an output. A new format is a row in marks, with a rule that reads on from it.
package formats

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/anchors"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules/named"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A region is a range of bytes in the text.
type region = syntax.Region

// Rules are those for formats, at work on one text.
type Rules struct {
	*named.Rules

	// How far rules have read, as in [named.Rules].
	read struct {
		key, resource, insert, kind, partialKinds int

		mark                  [markCount]int
		object, webKey, azure depths
		// data has the starts of Secrets' data, once many kinds may lead to the same.
		data map[int]bool
	}
}

const markCount = 31

// marks are literals that give a format away. Each rule returns how far it has read.
var marks = [markCount]struct {
	literal string
	rule    func(s *Rules, mark region) (end int)
	// ordinary says that the mark is also in ordinary words, so that its rule
	// decides when to look for a margin.
	ordinary bool
}{
	{literal: "e-Lines: ", rule: (*Rules).puttyKey},
	{literal: "seal Key ", rule: (*Rules).numberedKey},
	{literal: "ery Key ", rule: (*Rules).numberedKey},
	{literal: postgresPort, rule: (*Rules).pgpassLine},
	{literal: ":*:", rule: (*Rules).pgpassLine},
	{literal: "vault.azure.net", rule: (*Rules).azureSecret},
	{literal: "sqlplus ", rule: (*Rules).oracleLogin},
	{literal: "expdp ", rule: (*Rules).oracleLogin},
	{literal: "impdp ", rule: (*Rules).oracleLogin},
	{literal: "e:thin:", rule: (*Rules).oracleLogin}, // jdbc:oracle:thin:
	{literal: "e:oci:", rule: (*Rules).oracleLogin},
	{literal: "PDO(", rule: argument(3)},
	{literal: "mysqli(", rule: argument(3)},
	{literal: "qli_connect(", rule: argument(3)},
	{literal: "ager.getConnection(", rule: argument(3)}, // JDBC's DriverManager
	{literal: "Sequelize(", rule: argument(3)},
	{literal: "PlainAuth(", rule: argument(3)},
	{literal: "BasicAuth(", rule: argument(2)},
	{literal: "DigestAuth(", rule: argument(2)},
	{literal: "kCredential(", rule: argument(2)},  // NetworkCredential
	{literal: "dCredentials(", rule: argument(2)}, // UsernamePasswordCredentials
	{literal: "rdAuthentication(", rule: argument(2)},
	{literal: ".login(", rule: argument(2)},
	{literal: " on ", rule: (*Rules).redisUser, ordinary: true},
	{literal: " off ", rule: (*Rules).redisUser, ordinary: true},
	{literal: "kty", rule: (*Rules).webKey, ordinary: true},
	{literal: "sensitive", rule: (*Rules).sensitive, ordinary: true},
	{literal: "m_password", rule: (*Rules).randomPassword, ordinary: true},
	{literal: "VALUES", rule: (*Rules).insert, ordinary: true},
	{literal: "values", rule: (*Rules).insert, ordinary: true},
	{literal: "cripts", rule: (*Rules).Scripts, ordinary: true}, // "script" is too common, and only six bytes are searched for
}

const postgresPort = ":5432:"

// AddMarks makes x report each mark with rule, and with its argument for [Rules.Mark].
func AddMarks(x *anchors.Index, rule uint8) {
	for i, mark := range marks {
		x.Add(mark.literal, rule, i)
	}
}

// Mark runs the rule for a mark, if that is at text[i].
func (s *Rules) Mark(which, i int) {
	mark := &marks[which]
	if i < s.read.mark[which] || !strings.HasPrefix(s.Text[i:], mark.literal) {
		return
	}
	if !mark.ordinary {
		s.Notice(i)
	}
	s.read.mark[which] = mark.rule(s, region{Start: i, End: i + len(mark.literal)})
}

// SecretWord runs the rules for the word "secret" at text[i], in any case.
func (s *Rules) SecretWord(i int) {
	end := i + chars.Base64URL.Prefix(s.Text[i:min(len(s.Text), i+names.MaxNameLen)])
	if word := s.Text[i:end]; (word == "Secret" || word == "SecretList") && (i == 0 || !chars.Letter.Has(rune(s.Text[i-1])) || chars.Whitespace.Has(s.Before(i))) {
		s.kubernetesSecret(i)
	}
	if chars.Quote.Has(s.At(end).R) {
		s.declaredSecret(region{Start: s.SkipBack(i, chars.Dotted, names.MaxNameLen), End: end})
	}
}

// webKey masks the private members of the JSON Web Key (RFC 7518) whose "kty" is the mark.
func (s *Rules) webKey(mark region) (end int) {
	style, _, ok := s.MemberNamed(mark)
	if !ok {
		return mark.End
	}
	s.Notice(mark.Start)
	for name, value := range s.objectAround(mark, style, &s.read.webKey) {
		if slices.Contains([]string{"d", "p", "q", "dp", "dq", "qi", "k"}, s.Sample(name)) {
			s.stringValue(names.Meaning{Kind: names.KindPrivateKey, Strength: names.Likely}, value, style)
		}
	}
	return mark.End
}

// azureSecret masks the value beside a secret's id in Key Vault's answers.
func (s *Rules) azureSecret(mark region) (end int) {
	path, ok := s.Spells(mark.End, "/secrets/", false)
	end = s.Skip(max(path, mark.End), chars.Token68)
	style := s.At(end)
	if !ok || !chars.Quote.Has(style.R) {
		return end
	}
	id := region{End: s.SkipBack(s.SkipBack(mark.Start, chars.Token68.With(":"), judge.SampleLen), chars.QuoteOrSpace.With(":"), syntax.MaxGap)}
	id.Start = s.SkipBack(id.End, chars.Identifier, names.MaxNameLen)
	for name, value := range s.objectAround(id, style, &s.read.azure) {
		if s.Sample(name) == "value" {
			s.stringValue(names.Meaning{Kind: names.KindSecret, Strength: names.Sure}, value, style)
		}
	}
	return end
}

// puttyKey masks the lines after "Private-Lines: 14".
func (s *Rules) puttyKey(mark region) (end int) {
	start := s.Skip(s.Skip(mark.End, chars.Digit), chars.Whitespace)
	if !strings.HasSuffix(s.Text[:mark.Start], "Privat") { // the mark is only the end of the name
		return start
	}
	end = start
	for i := start; ; i = s.Skip(end, chars.Whitespace) {
		line := s.Skip(i, chars.Base64Std)
		if line == i || !s.EndsLine(s.At(line)) && !chars.Quote.Has(s.At(line).R) {
			break
		}
		end = line
	}
	s.MaskBy(region{Start: start, End: end}, names.KindPrivateKey, scan.ByShape)
	return end
}

// numberedKey masks Vault's "Unseal Key 1: ..." and "Recovery Key 1: ...".
func (s *Rules) numberedKey(mark region) (end int) {
	start, ok := s.Spells(s.Skip(mark.End, chars.Digit), ": ", false)
	if !ok {
		return mark.End
	}
	key := region{Start: start, End: s.Skip(start, chars.Base64Std)}
	s.Value(names.Meaning{Kind: names.KindSecret, Strength: names.Maybe}, judge.InData, key)
	return key.End
}

// pgpassLine masks the last field of host:port:database:user:password, if the mark is its port.
func (s *Rules) pgpassLine(mark region) (end int) {
	field := chars.Dotted.With("*@") // Azure's users are name@server
	host := region{Start: s.SkipBack(mark.Start, field.With("/"), judge.SampleLen), End: mark.Start}
	if !s.startsPgpassLine(host) {
		return mark.Start
	}
	end = mark.End
	for range 2 {
		colon := s.At(s.SkipUpTo(end, field, names.MaxNameLen))
		if colon.R != ':' || s.At(end) == colon {
			return end
		}
		end = colon.Next
	}
	password := s.Word(end, false)
	for c := s.At(password.End); c.R == '\\' && s.At(c.Next).R == ':'; c = s.At(password.End) {
		password.End = s.Word(c.Next, false).End
	}
	if !chars.Letter.Any(s.Sample(region{Start: mark.End, End: end})) && s.At(mark.End).R != '*' { // a list of numbers
		return password.End
	}
	// Key patterns, Maven coordinates and grep's output have the same shape, so a plain word needs more.
	isPostgres := s.Text[mark.Start:mark.End] == postgresPort || chars.Listed([]string{"*", "localhost"}, s.Sample(host))
	if v := s.Sample(password); !judge.IsCredible(v) && (!isPostgres || s.At(password.End).R == ' ') {
		return password.End
	}
	address, _, _ := strings.Cut(s.Sample(region{Start: host.Start, End: password.End}), "/")
	isIPv6 := address != "" && chars.HexDigit.With(":").All(address) && chars.HexDigit.Suffix(address) <= 4
	if !isIPv6 {
		s.Password(password)
	}
	return password.End
}

// startsPgpassLine allows a socket's folder, but no ARN and no file's path, as grep -n prints it.
func (s *Rules) startsPgpassLine(host region) bool {
	lead, name := s.Before(host.Start), s.Sample(host)
	isMark := lead == '\uFEFF' || strings.HasSuffix(s.Text[:host.Start], "\uFEFF") // a byte order mark
	return (lead == chars.EndOfText || chars.Whitespace.Has(lead) || chars.Quote.Has(lead) || lead == '>' || isMark) &&
		name != "arn" && (name == "" || !chars.Digit.All(name)) && (!strings.Contains(name, "/") || !strings.Contains(name, "."))
}

// oracleLogin masks the password in sqlplus -s user/password@database, and in a JDBC URL.
func (s *Rules) oracleLogin(mark region) (end int) {
	end = s.Skip(mark.End, chars.Blank)
	for s.At(end).R == '-' {
		end = s.Skip(s.Skip(end, chars.Dotted), chars.Blank)
	}
	user := region{Start: s.SkipUpTo(end, chars.Quote, 1)}
	user.End = s.Skip(user.Start, chars.Identifier.With("#${}")) // c##bob, ${USER}
	slash := s.At(user.End)
	if slash.R != '/' || user.Start == user.End || chars.Listed(judge.ProseWords, s.Sample(user)) { // "sqlplus and/or"
		return end
	}
	password := s.Argument(slash.Next)
	isQuoted := password.Start > slash.Next // only a quoted password can hold an @
	if at := strings.LastIndexByte(s.Text[password.Start:password.End], '@'); at >= 0 && !isQuoted {
		password.End = password.Start + at
	}
	s.Password(password)
	return password.End
}
