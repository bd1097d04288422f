package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/tools/auth"
)

// minTokenLength keeps a token from being guessed.
const minTokenLength = 16

var tokenFile = trail.Own(trail.Part{Name: "token", Holds: "credentials"})

// tokens returns the source of bearer tokens: the operator's own, and the config file's.
func (l *httpServer) tokens(g *globals) (func() []auth.Token, error) {
	config := g.Settings.File
	own := strings.TrimSpace(os.Getenv("TOOLTRAIL_TOKEN"))
	if own == "" && len(config.Tokens) == 0 {
		trail := l.recording.Pipeline.Trail()
		if trail == nil {
			return nil, settings.Usagef("--listen needs a token, and with --file off there is no folder to keep one in: set TOOLTRAIL_TOKEN")
		}
		file := tokenFile.Path(trail.Dir)
		var err error
		if own, err = auth.TokenFile(file); err != nil {
			return nil, err
		}
		l.notices = append(l.notices, "the bearer token is in "+file)
	}
	load := func() (tokens []auth.Token, err error) {
		fresh, err := config.Reread()
		if err != nil {
			return nil, err
		}
		entries, err := fresh.ExpandedTokens()
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			tokens = append(tokens, auth.Token{User: entry.User, Secret: entry.Token, Auditor: entry.Auditor, Groups: entry.Groups})
		}
		if own != "" {
			tokens = append(tokens, auth.Token{User: settings.UserName(), Secret: own})
		}
		for _, token := range tokens {
			if len(token.Secret) < minTokenLength {
				return nil, fmt.Errorf("the token of %s has under %d characters: make one with openssl rand -hex 24", token.User, minTokenLength)
			}
			l.recording.Masker().Learn(token.Secret)
		}
		return tokens, auth.CheckTokens(tokens)
	}
	first, err := load()
	if err != nil {
		return nil, settings.UsageError{Err: err}
	}
	return writer.Reloading(l.recording, first, load), nil
}
