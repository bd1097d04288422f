package secrets

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// places are what a call works on. An agent can have any name taken for a secret by writing it into a
// file of credentials, so a name that stands in one of them is not masked for its value.
type places struct {
	// sure cannot be a secret's place, and likely can: a host's name can carry one out, and a command can be misread.
	// The paths of URLs are possible, and often hold a key.
	sure, likely, possible []string
}

func (p *places) sources() []redact.Source {
	lines := func(names []string) string { return strings.Join(append(names, ""), "\n") } // the result is a copy
	return []redact.Source{{Text: lines(p.sure), Kind: redact.Places}, {Text: lines(p.likely), Kind: redact.LikelyPlaces}, {Text: lines(p.possible), Kind: redact.PossiblePlaces}}
}

// addHosts is sure of a host's domain. Nobody gets a key by a domain of that name without having had it before.
func (p *places) addHosts(hosts ...string) {
	for _, host := range hosts {
		if p.likely = append(p.likely, host); hasDomain(host) {
			labels := strings.Split(host, ".")
			p.sure = append(p.sure, strings.Join(labels[len(labels)-2:], "."))
		}
	}
}

// addURLs adds the hosts and paths of those in a text.
func (p *places) addURLs(text string) {
	for _, rest := range strings.Split(text, "://")[1:] {
		_, path, _ := strings.Cut(before(rest, `?#"' \`), "/")
		if p.addHosts(hostOf(rest)); !strings.Contains(path, "@") { // otherwise a password holds a slash
			p.possible = append(p.possible, path)
		}
	}
}

// addOperand adds a word that is given to an unknown program, if it is spelt as a host is, or as a path from a folder
// that is there. Slashes alone make no path: s/OLD/KEY/ and an API's /hooks/KEY have them too.
func (p *places) addOperand(word string, isThere func(name string) bool) {
	first, _, hasFolder := strings.Cut(strings.TrimLeft(word, "/"), "/")
	if strings.HasPrefix(word, "/") {
		first = "/" + first
	}
	if host := hostOf(word); hasDomain(host) && !strings.ContainsAny(word, "=!#$%^&*?") {
		p.addHosts(host)
	} else if hasFolder && !strings.ContainsAny(word, "@=: ") && isThere(first+"/") {
		p.likely = append(p.likely, word)
	}
}

// maxLookups bounds how many of a command line's words are looked for on the disk.
const maxLookups = 100

// placesIn returns the programs, files and hosts in a command line, and what it deletes.
func (c *call) placesIn(line string, does *effects.Effects) (p places) {
	lookups := 0
	exists := func(find func() error) bool {
		lookups++
		return c.Local && lookups <= maxLookups && find() == nil
	}
	isFile := func(path string) bool { return exists(func() error { _, err := os.Lstat(path); return err }) }
	for _, f := range does.Files[:min(len(does.Files), maxNames)] {
		switch {
		case f.Is(effects.Changes) || f.Located() && isFile(filepath.FromSlash(f.Path)):
			// Its name is how the line may spell it. The working folder is not spelt out, and a password can have its name.
			if p.sure = append(p.sure, f.Path); !folders.IsUnder(c.directory, filepath.FromSlash(f.Path)) {
				p.sure = append(p.sure, filepath.Base(f.Path))
			}
		case f.Is(effects.Read | effects.Sent | effects.Staged):
			p.likely = append(p.likely, f.Path)
		}
	}
	for _, path := range c.named {
		if lookups < maxLookups && !slices.Contains(p.sure, filepath.ToSlash(path)) && isFile(path) {
			p.sure = append(p.sure, path)
		}
	}
	commands := cmdline.Read(line).Commands // whose names have their capitals
	for _, command := range commands[:min(len(commands), maxNames)] {
		p.sure = append(p.sure, command.Dir)
		switch words := plainWords(command); {
		case len(command.Name) < redact.MinSecret && words == nil:
		case exists(func() error { _, err := exec.LookPath(command.Name); return err }):
			p.sure = append(append(p.sure, command.Name), words...)
		case len(command.Args) > 0: // a word on its own may be a password that is typed at a prompt
			p.likely = append(p.likely, command.Name)
		}
	}
	for _, command := range does.Commands[:min(len(does.Commands), maxNames)] {
		p.addHosts(hosts(command)...)
		p.likely = append(p.likely, deleted(command)...)
		for _, arg := range command.Args[:min(len(command.Args), maxNames)] {
			if strings.Contains(arg, "://") {
				p.addURLs(arg)
			} else if !command.IsKnown() && !strings.HasPrefix(arg, "-") {
				p.addOperand(arg, func(name string) bool { return isFile(c.absolute(name)) })
			}
		}
	}
	return p
}

// plainWords returns a command's long runs of words, which are no seed phrase unless it only prints them.
func plainWords(c cmdline.Command) []string {
	if len(c.Args) < 11 || glob.IsListed("echo printf", c.Name) || slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, " ") }) {
		return nil
	}
	return patterns().phrase.FindAllString(c.Name+" "+strings.Join(c.Args, " "), -1)
}

var patterns = sync.OnceValue(func() (p struct{ phrase, dropped *regexp.Regexp }) {
	p.phrase = regexp.MustCompile(`(?:[a-z]{3,8} ){11,}[a-z]{3,8}`)
	p.dropped = regexp.MustCompile(`(?i)\b(?:drop \w+(?: if exists)?|truncate(?: table)?|delete from) ([^\s;]+)`)
	return p
})

// hostOptions name a host that a program goes through.
var hostOptions = map[string]string{"ssh": "-J", "scp": "-J", "sftp": "-J", "curl": "-x --proxy"}

// hosts returns those that a command is told to reach, other than by a URL.
func hosts(c *effects.Command) (found []string) {
	for _, variable := range c.Env {
		if name, value, _ := strings.Cut(variable, "="); strings.HasSuffix(name, "HOST") {
			found = append(found, hostOf(value))
		}
	}
	for _, address := range c.Values(hostOptions[c.Name]) {
		found = append(found, hostOf(address))
	}
	isGit := c.Name == "git" && glob.IsListed("push pull fetch remote", c.Operand(0))
	for i, arg := range c.Args {
		option, value, _ := strings.Cut(arg, "=")
		isOperand := c.Sends && value == "" && slices.Contains(c.Operands[:min(len(c.Operands), maxOthers)], arg)
		switch host := hostOf(arg); {
		case strings.Contains(arg, "://"):
		case isGit && !strings.HasPrefix(arg, "-") && slices.Contains(c.Operands[:min(len(c.Operands), maxOthers)], arg): // a remote or a branch
			found = append(found, arg)
		case c.Name == "socat":
			_, address, _ := strings.Cut(arg, ":")
			found = append(found, hostOf(strings.ReplaceAll(address, ",", " "))) // its options follow a comma
		case strings.HasPrefix(arg, "-h") && arg != "-h" && glob.IsListed("mysql mariadb mysqldump psql pg_dump", c.Name):
			found = append(found, arg[len("-h"):])
		case option == "--host":
			found = append(found, value)
		case i > 0 && glob.IsListed("-h --host", c.Args[i-1]), isOperand && (arg == c.Operand(0) || strings.Contains(arg, host+":") || hasDomain(host)):
			found = append(found, host)
		}
	}
	return found
}

// hostOf returns the host of an address that has no scheme.
func hostOf(address string) string {
	authority := before(address, `/?#"' \`)
	return before(authority[strings.LastIndexByte(authority, '@')+1:], ":")
}

func before(text, delimiters string) string {
	return text[:strings.IndexAny(text+"\n", delimiters+"\n")]
}

func hasDomain(host string) bool {
	domain := strings.TrimPrefix(filepath.Ext(host), ".")
	return domain != "" && strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz") == ""
}

// deleted returns what a command names as a database, a branch or another thing to destroy.
func deleted(c *effects.Command) (names []string) {
	if glob.IsListed("psql mysql mariadb sqlite3 sqlcmd duckdb clickhouse-client", c.Name) {
		for _, match := range patterns().dropped.FindAllStringSubmatch(strings.Join(c.Args, " ")+" "+c.Input, maxNames) {
			names = append(names, match[1])
		}
	}
	if !slices.ContainsFunc(c.Args, func(arg string) bool { return len(arg) >= redact.MinSecret }) || !risk.Destroys(c) {
		return names
	}
	for i, arg := range c.Args {
		option := ""
		if strings.HasPrefix(arg, "-") {
			option, arg, _ = strings.Cut(arg, "=")
		} else if i > 0 && strings.HasPrefix(c.Args[i-1], "-") && !strings.Contains(c.Args[i-1], "=") {
			option = c.Args[i-1]
		}
		// Any other option may take a password.
		if option == "" || glob.IsListed("f D d n rf force exists name id ids identifier app namespace bucket", option[strings.LastIndexByte(option, '-')+1:]) {
			names = append(names, arg)
		}
	}
	return names
}
