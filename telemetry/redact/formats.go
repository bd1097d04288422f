package redact

import (
	"slices"
	"strings"
)

// In some files and outputs the secret has no telling name or shape, but lies at
// a known place near one of these marks.
const (
	markWebKey   = "kty"
	markPutty    = "e-Lines: "
	markUnseal   = "seal Key "
	markRecovery = "ery Key "
	markPort     = ":5432:"
	markAnyPort  = ":*:"
	markAzure    = "vault.azure.net"
	markOracle   = "sqlplus "
)

var formatMarks = [...]string{markWebKey, markPutty, markUnseal, markRecovery, markPort, markAnyPort, markAzure, markOracle}

func (x *index) addFormats() {
	for i, mark := range formatMarks {
		x.add(mark, ruleFormat, i)
	}
}

// format runs the rule for the mark at text[i]. Each returns how far it has read.
func (s *scan) format(which, i int) {
	text, read := formatMarks[which], &s.read.format[which]
	if i < *read || !strings.HasPrefix(s.text[i:], text) {
		return
	}
	switch mark := (region{i, i + len(text)}); text {
	case markWebKey:
		*read = s.webKey(mark, *read)
	case markPutty:
		*read = s.puttyKey(mark)
	case markUnseal, markRecovery:
		*read = s.numberedKey(mark)
	case markPort, markAnyPort:
		*read = s.pgpassLine(mark)
	case markAzure:
		*read = s.azureSecret(mark)
	case markOracle:
		*read = s.oracleLogin(mark)
	}
}

// maxFormatMembers is more than a JSON Web Key or a Key Vault secret has.
const maxFormatMembers = 32

// maskMembers masks the strings that have one of names, among the object members from text[i] on.
func (s *scan) maskMembers(n meaning, i int, style char, names ...string) (end int) {
	for range maxFormatMembers {
		name, start, ok := s.nextMember(i, style)
		if !ok {
			break
		}
		i = s.skip(start, whitespace)
		if r, ok := s.quoted(s.at(i), s.ends(style)); ok {
			if slices.Contains(names, s.sample(name)) {
				s.value(n, inData, r)
			}
			i = s.at(r.end).next
		} else if open := s.at(i).r; open == '[' || open == '{' {
			length := strings.IndexAny(s.text[i:], "]}") // these formats nest no deeper
			if length < 0 {
				return len(s.text)
			}
			i += length + 1
		} else {
			i = s.skip(i, token68)
		}
	}
	return i
}

// webKey masks the private members of the JSON Web Key (RFC 7518) whose "kty" is the mark.
func (s *scan) webKey(mark region, read int) (end int) {
	style := s.at(mark.end)
	if !quote.has(style.r) || s.at(s.skip(style.next, blank)).r != ':' {
		return read
	}
	open := strings.LastIndexByte(s.text[read:mark.start], '{')
	if open < 0 {
		return mark.end
	}
	return max(mark.end, s.maskMembers(meaning{kindPrivateKey, likely}, read+open+1, style, "d", "p", "q", "dp", "dq", "qi", "k"))
}

// azureSecret masks the value that follows a secret's id in Key Vault's answers.
func (s *scan) azureSecret(mark region) (end int) {
	path, ok := s.spells(mark.end, "/secrets/", false)
	end = s.skip(max(path, mark.end), token68)
	if style := s.at(end); ok && quote.has(style.r) {
		end = s.maskMembers(meaning{kindSecret, sure}, style.next, style, "value")
	}
	return end
}

// puttyKey masks the lines after "Private-Lines: 14".
func (s *scan) puttyKey(mark region) (end int) {
	start := s.skip(s.skip(mark.end, digit), whitespace)
	end = start
	for i := start; strings.HasSuffix(s.text[:mark.start], "Privat"); i = s.skip(end, whitespace) {
		line := s.skip(i, base64Std)
		if line == i || !s.endsLine(s.at(line)) && !quote.has(s.at(line).r) {
			break
		}
		end = line
	}
	s.mask(region{start, end}, kindPrivateKey, byShape)
	return end
}

// numberedKey masks Vault's "Unseal Key 1: ..." and "Recovery Key 1: ...".
func (s *scan) numberedKey(mark region) (end int) {
	start, ok := s.spells(s.skip(mark.end, digit), ": ", false)
	if !ok {
		return mark.end
	}
	key := region{start, s.skip(start, base64Std)}
	s.value(meaning{kindSecret, maybe}, inData, key)
	return key.end
}

// pgpassLine masks the last field of host:port:database:user:password, if the mark is its port.
func (s *scan) pgpassLine(mark region) (end int) {
	field := class{dotted.low | 1<<'*', dotted.high}
	if lead := s.before(s.skipBack(mark.start, field, sampleLen)); lead != endOfText && !whitespace.has(lead) && !quote.has(lead) && lead != '>' {
		return mark.start
	}
	end = mark.end
	for range 2 {
		colon := s.at(s.skipUpTo(end, field, maxNameLen))
		if colon.r != ':' || s.at(end) == colon {
			return end
		}
		end = colon.next
	}
	password := s.word(end, false)
	if letter.any(s.sample(region{mark.end, end})) || s.at(mark.end).r == '*' { // or it is a list of numbers
		s.password(password)
	}
	return password.end
}

// oracleLogin masks the password in sqlplus -s user/password@database.
func (s *scan) oracleLogin(mark region) (end int) {
	end = mark.end
	for s.at(end).r == '-' {
		end = s.skip(s.skip(end, dotted), blank)
	}
	user := s.skipUpTo(end, quote, 1)
	slash := s.at(s.skip(user, identifier))
	if slash.r != '/' || s.at(user) == slash {
		return end
	}
	password := s.argument(slash.next)
	if at := strings.LastIndexByte(s.text[password.start:password.end], '@'); at >= 0 {
		password.end = password.start + at
	}
	s.password(password)
	return password.end
}
