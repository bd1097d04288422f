package auth

import (
	"context"
	"slices"
	"time"
)

// watchInterval is how often WatchTokens looks at the tokens.
const watchInterval = 500 * time.Millisecond

// HasUser reports whether a user can still authenticate, as far as is known here.
// Only in ModeToken is there a list of users.
func (g *Guard) HasUser(name string) bool {
	return g.Mode != ModeToken || slices.ContainsFunc(g.Tokens(), func(token Token) bool { return token.User == name })
}

// WatchTokens tells of each token that is withdrawn, until ctx ends. The user
// is removed if that was their last. A token must be missing for over a second,
// because a file can be empty for a moment while it is being saved.
func (g *Guard) WatchTokens(ctx context.Context, withdrawn func(user string, removed bool)) {
	if g.Mode != ModeToken {
		return
	}
	type held struct{ user, secret string }
	const patience = 3 // how many checks in a row a token may be missing
	missed := map[held]int{}
	for {
		for token := range missed {
			missed[token]++
		}
		for _, token := range g.Tokens() {
			missed[held{token.User, token.Secret}] = 0
		}
		users := map[string]bool{}
		for token, looks := range missed {
			if looks > patience {
				delete(missed, token)
				users[token.user] = true
			}
		}
		for user := range users {
			withdrawn(user, !g.HasUser(user))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchInterval):
		}
	}
}
