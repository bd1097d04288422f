package redact

import (
	"slices"
	"strings"
)

// A command takes a password in a flag whose name does not say so.
type command struct {
	name     string // or the start of it: mysql covers mysqldump
	flags    []string
	attached bool // only as -pPASSWORD; a separate word is something else
	withUser bool // the value is user:password
	once     bool // later flags belong to another command
}

var commands = [...]command{
	{name: "curl", flags: []string{"-u", "--user", "-U", "--proxy-user", "-su", "-sSu"}, withUser: true},
	{name: "mysql", flags: []string{"-p"}, attached: true},
	{name: "mariadb", flags: []string{"-p"}, attached: true},
	{name: "sshpass", flags: []string{"-p"}, once: true},
	{name: "redis-cli", flags: []string{"-a"}},
	{name: "mongosh", flags: []string{"-p"}},
	{name: "mongodump", flags: []string{"-p"}},
	{name: "mongorestore", flags: []string{"-p"}},
	{name: "sqlcmd", flags: []string{"-P"}},
	{name: "ldapsearch", flags: []string{"-w"}},
	{name: "login", flags: []string{"-p"}}, // docker, podman, helm registry, az, oc
}

func (x *index) addCommands() {
	for i, c := range commands {
		x.add(c.name, ruleCommand, i)
	}
}

// command reads the command line or argument array at text[i].
func (s *scan) command(which, i int) {
	cmd := &commands[which]
	if i < s.read.command[which] || !strings.HasPrefix(s.text[i:], cmd.name) || base64URL.has(s.before(i)) {
		return
	}
	i += dotted.prefix(s.text[i:min(len(s.text), i+maxNameLen)])
	if c := s.at(i); !blank.has(c.r) && !quote.has(c.r) {
		return
	}
	for previous := ' '; ; {
		c := s.at(i)
		if c.r == endOfText || oneOf(c.r, "|;}]") && s.delimits(c.next) || c.r == '&' && previous == '&' ||
			c.r == '\n' && !oneOf(previous, `\,[`) {
			break
		}
		if c.r == '-' && (whitespace.has(s.before(i)) || quote.has(s.before(i))) && s.commandFlag(cmd, i) && cmd.once {
			break
		}
		if !whitespace.has(c.r) {
			previous = c.r
		}
		i = c.next
	}
	s.read.command[which] = i
}

// commandFlag masks the value of the flag at text[i], if it is one of cmd's.
func (s *scan) commandFlag(cmd *command, i int) bool {
	n := slices.IndexFunc(cmd.flags, func(flag string) bool { return strings.HasPrefix(s.text[i:], flag) })
	if n < 0 {
		return false
	}
	end := i + len(cmd.flags[n])
	r, ok := s.nextArgument(i, end)
	if c := s.at(end); ok && cmd.attached {
		return false
	} else if !ok && (c.r == '=' || len(cmd.flags[n]) == 2) {
		if c.r == '=' {
			end = c.next
		}
		if r, ok = s.quoted(s.at(end), false); !ok {
			r = s.word(end, false)
		}
	}
	if cmd.withUser {
		user, _, hasPassword := strings.Cut(s.text[r.start:min(r.end, r.start+sampleLen)], ":")
		if !hasPassword {
			return false
		}
		if isRandom(user) && !isUUID(user) {
			s.mask(region{r.start, r.start + len(user)}, kindToken, byPlace)
		}
		r.start += len(user) + 1
	}
	// In `docker run mysql -p3306:3306` the flag is not mysql's.
	if v := s.sample(r); !strings.Contains(v, ":") || letter.any(v) {
		s.password(r)
	}
	return true
}

// nextArgument returns the argument after the flag text[start:end], on a command
// line, in an array or in a YAML list.
func (s *scan) nextArgument(start, end int) (r region, ok bool) {
	c := s.at(end)
	if quote.has(c.r) && s.before(start) == c.r {
		i := s.skipUpTo(c.next, whitespace, maxGap)
		if comma := s.at(i); comma.r == ',' {
			return s.quoted(s.at(s.skip(comma.next, whitespace)), s.ends(c))
		}
		if s.ends(c) {
			return region{}, false
		}
		end = c.next
	}
	i := s.skipUpTo(end, blank, maxGap)
	if c = s.at(i); c.r == '\\' && lineBreak.has(s.at(c.next).r) {
		i = s.skipUpTo(c.next, whitespace, maxGap)
	} else if lineBreak.has(c.r) {
		if i = s.skipUpTo(i, whitespace, maxGap); !strings.HasPrefix(s.text[i:], "- ") {
			return region{}, false
		}
		i += len("- ")
	}
	if i == end {
		return region{}, false
	}
	if r, ok = s.quoted(s.at(i), false); ok {
		return r, true
	}
	return s.word(i, false), true
}

// flagWords follow a flag where documentation talks about it.
var flagWords = []string{"flag", "flags", "option", "options", "argument", "arguments", "parameter"}

// flagValue handles --password VALUE. It reports whether m has a next argument.
func (s *scan) flagValue(n meaning, m mention) bool {
	r, ok := s.nextArgument(m.start, m.end)
	if !ok || strings.HasPrefix(s.text[m.start:], "--no-") {
		return ok
	}
	switch v := s.sample(r); {
	case strings.HasPrefix(v, "-") && !isRandom(v), v == "=", v == "|", v == "&&", v == ">":
		return v != "=" // the flag takes no value
	case quote.has(s.before(r.start)):
		s.value(n, inData, r)
	case !listed(proseWords, v) && !listed(ordinaryWords, v) && !listed(flagWords, v):
		s.value(n, inData, r)
	}
	return true
}

// identifiedBy masks the password of SQL's IDENTIFIED BY, which ends at text[i].
func (s *scan) identifiedBy(i int) {
	const keyword = "identified by"
	if i < len(keyword) || !hasPrefixFold(s.text[i-len(keyword):], keyword) {
		return
	}
	open := s.at(s.skipUpTo(i, blank, maxGap))
	if r, ok := s.quoted(open, false); ok && open.r != '`' && (s.text[i-1] == 'Y' || open.r == '\'' && isCredible(s.sample(r))) {
		s.password(r)
	}
}
