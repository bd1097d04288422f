// Package commands finds the passwords on command lines that no flag's name gives away.
// A new command is a row in the table.
package commands

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/anchors"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules/named"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A region is a range of bytes in the text.
type region = syntax.Region

// Rules are those for commands, at work on one text.
type Rules struct {
	*named.Rules

	// How far rules have read, as in [named.Rules].
	read struct {
		pipe    int
		command [len(commands)]int
	}
}

// A command takes a password in a flag whose name does not say so, or as its last word.
type command struct {
	name     string // the name or its start: mysql covers mysqldump
	flags    []string
	attached bool   // only as -pPASSWORD; a separate word is something else
	user     rune   // what parts a user from the password in the value
	once     bool   // later flags belong to another command
	common   bool   // the name is also an ordinary word, so a flag after it may be another program's
	keyword  string // a word, in any case, after which the last word is the password
	lastOf   int    // the password is the last of at least this many words that are no flags
}

var commands = [...]command{
	{name: "curl", flags: []string{"-u", "--user", "-U", "--proxy-user"}, user: ':'},
	{name: "http ", flags: []string{"-a", "--auth"}, user: ':', common: true}, // HTTPie
	{name: "https ", flags: []string{"-a", "--auth"}, user: ':', common: true},
	{name: "smbclient", flags: []string{"-U"}, user: '%'},
	{name: "mysql", flags: []string{"-p"}, attached: true},
	{name: "mariadb", flags: []string{"-p"}, attached: true},
	{name: "7z ", flags: []string{"-p"}, attached: true},
	{name: "unzip", flags: []string{"-P"}},
	{name: "sshpass", flags: []string{"-p"}, once: true},
	{name: "ssh-keygen", flags: []string{"-N", "-P"}},
	{name: "redis-cli", flags: []string{"-a"}, keyword: "auth "},
	{name: "mongosh", flags: []string{"-p"}},
	{name: "mongodump", flags: []string{"-p"}},
	{name: "mongorestore", flags: []string{"-p"}},
	{name: "mosquitto_", flags: []string{"-P"}}, //nolint:misspell // its name
	{name: "sqlcmd", flags: []string{"-P"}},
	{name: "ldap", flags: []string{"-w"}},
	{name: "login", flags: []string{"-p"}},                                // docker, podman, helm registry, az, oc
	{name: "secret set", flags: []string{"-b", "--body", "--value"}},      // gh, az keyvault
	{name: "create secret", flags: []string{"--from-literal"}, user: '='}, // kubectl
	{name: "htpasswd -", lastOf: 2},
	{name: "rabbitmqctl add_user", lastOf: 2},
	{name: "mc alias set", lastOf: 4},
	{name: "vault operator unseal", lastOf: 1},
	{name: "vault login", lastOf: 1},
	{name: "ConvertTo-SecureString", lastOf: 1},
}

// AddNames makes x report each command with rule, and with its argument for [Rules.Command].
func AddNames(x *anchors.Index, rule uint8) {
	for i, c := range commands {
		x.Add(c.name, rule, i)
	}
}

// Command reads the command line or argument array at text[i].
func (s *Rules) Command(which, i int) {
	cmd := &commands[which]
	if i < s.read.command[which] || !strings.HasPrefix(s.Text[i:], cmd.name) || chars.Alnum.Has(s.Before(i)) {
		return
	}
	if !cmd.common || s.Before(i) == '-' {
		s.Notice(i)
	}
	if chars.Base64URL.Has(s.Before(i)) || cmd.name == "login" && s.Before(i) == '=' {
		return
	}
	i += len(strings.TrimSuffix(cmd.name, " "))
	i += chars.Dotted.Prefix(s.Text[i:min(len(s.Text), i+names.MaxNameLen)])
	if c := s.At(i); !chars.Blank.Has(c.R) && !chars.Quote.Has(c.R) {
		return
	}
	if cmd.lastOf > 0 {
		s.read.command[which] = s.lastWord(cmd.lastOf, i)
		return
	}
	for previous := ' '; ; {
		c := s.At(i)
		if c.R == chars.EndOfText || chars.OneOf(c.R, "|;}]") && s.Delimits(c.Next) || c.R == '&' && previous == '&' ||
			c.R == '\n' && !chars.OneOf(previous, `\,[`) {
			break
		}
		if c.R == '-' && (chars.Whitespace.Has(s.Before(i)) || chars.Quote.Has(s.Before(i))) && s.commandFlag(cmd, i) && cmd.once {
			break
		}
		if cmd.keyword != "" && chars.HasPrefixFold(s.Text[i:], cmd.keyword) && chars.Blank.Has(s.Before(i)) {
			i = s.lastWord(1, i+len(cmd.keyword)-1)
			break
		}
		if !chars.Whitespace.Has(c.R) {
			previous = c.R
		}
		i = c.Next
	}
	s.read.command[which] = i
}

// lastWord masks the last word of the command whose arguments start at text[i],
// and returns the command's end. It may be a user's name, so it must look like a password.
func (s *Rules) lastWord(atLeast, i int) (end int) {
	var last region
	words := 0
	for c := s.At(i); chars.Blank.Has(c.R); c = s.At(i) {
		first := s.At(s.Skip(i, chars.Blank))
		r, quoted := s.Quoted(first, false)
		if i = s.At(r.End).Next; !quoted {
			r = s.Word(s.Skip(c.Next, chars.Blank), false)
			i = r.End
		}
		if r.Start == r.End || chars.OneOf(first.R, "|&;<>#") {
			break
		}
		if first.R != '-' {
			last, words = r, words+1
		}
	}
	if v := s.Sample(last); words >= atLeast && judge.IsCredible(v) && !judge.IsLocation(v) && !strings.Contains(strings.TrimRight(v, "="), "=") {
		s.Password(last)
	}
	return i
}

// commandFlag masks the value of the flag at text[i], if it is one of cmd's.
func (s *Rules) commandFlag(cmd *command, i int) bool {
	n := slices.IndexFunc(cmd.flags, func(flag string) bool { return strings.HasPrefix(s.Text[i:], flag) })
	end := i + 1 + chars.Letter.Prefix(s.Text[i+1:min(len(s.Text), i+8)])
	switch {
	case n >= 0:
		end = i + len(cmd.flags[n])
	case cmd.name == "curl" && s.Text[end-1] == 'u': // -fsSLu
		n = 0
	case cmd.name == "curl" && s.Text[i:end] == "-b":
		r, ok := s.NextArgument(i, end)
		return ok && s.Cookies(r)
	default:
		return false
	}
	r, ok := s.NextArgument(i, end)
	if c := s.At(end); ok && cmd.attached {
		return false
	} else if !ok && (c.R == '=' || len(cmd.flags[n]) == 2) {
		if c.R == '=' {
			end = c.Next
		}
		r = s.Argument(end)
	}
	if v := s.Sample(r); cmd.common && (judge.IsLocation(v) || strings.HasPrefix(v[chars.Letter.Prefix(v):], "=")) {
		return false // a URL, or the rest of -addr=host:80
	}
	if cmd.user != 0 {
		user := region{Start: r.Start, End: r.Start}
		for s.At(user.End).R != cmd.user {
			if user.End = s.At(user.End).Next; user.End >= min(r.End, r.Start+judge.SampleLen) {
				return false
			}
		}
		if v := s.Sample(user); cmd.name == "curl" && judge.IsRandom(v) && !judge.IsUUID(v) {
			s.Mask(user, names.KindToken)
		}
		r.Start = s.At(user.End).Next
	}
	// In `docker run mysql -p3306:3306` the flag is not mysql's.
	if v := s.Sample(r); !strings.Contains(v, ":") || chars.Letter.Any(v) {
		s.Password(r)
	}
	return true
}
