package risk

import (
	"path"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
)

const (
	downloaders  = "curl wget iwr irm invoke-webrequest invoke-restmethod"
	interpreters = "sh bash zsh dash ash ksh fish source . eval iex python python2 python3 node perl ruby php pwsh powershell"
)

// runsDownload matches a download that is piped into an interpreter, given to one
// as a substitution, or saved and then run.
func runsDownload(s *subject) string {
	saved := map[string]*effects.Command{} // by the name of each downloaded file
	latest := -1
	for i, c := range s.Commands {
		switch {
		case glob.IsListed(downloaders, c.Name) && c.Sends:
			latest = i
			for _, name := range savedNames(c) {
				saved[strings.ToLower(cmdline.ProgramName(path.Base(name)))] = c
			}
		case latest >= c.From && (runsInput(c) || runsSubstitution(c)):
			return s.Commands[latest].String() + " → " + c.String()
		case saved[scriptOf(c)] != nil:
			return saved[scriptOf(c)].String() + " → " + c.String()
		}
	}
	return ""
}

// savedNames lists the names under which a download may be saved.
func savedNames(c *effects.Command) []string {
	names := c.Values("-o -O --output --output-document -outfile")
	for _, address := range c.Operands {
		if file, _, _ := strings.Cut(address, "?"); strings.Contains(file, "://") && path.Ext(file) != "" {
			names = append(names, file)
		}
	}
	return names
}

// runsInput reports whether the command runs what is piped into it as a program.
func runsInput(c *effects.Command) bool {
	return c.Piped && glob.IsListed(interpreters, c.Name) && !c.Has("-c -m -n -p --version") && len(c.Values("-e -E")) == 0 &&
		(glob.IsListed("- /dev/stdin $@", c.Operand(0)) || c.Operand(0) == "" || c.Has("-s"))
}

// runsSubstitution reports whether the command's program is the output of another.
func runsSubstitution(c *effects.Command) bool {
	code := c.Operand(0)
	return glob.IsListed(interpreters, c.Name) && (strings.HasPrefix(code, "$(") || strings.HasPrefix(code, "<(") || strings.HasPrefix(code, "`"))
}

// scriptOf returns the name of the file that the command runs, in lower case as a command's name is.
func scriptOf(c *effects.Command) string {
	if glob.IsListed(interpreters, c.Name) {
		return strings.ToLower(path.Base(c.Operand(0)))
	}
	return c.Name
}
