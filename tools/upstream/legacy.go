package upstream

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
)

// endpointPatience is how long a stream may take to name where messages go.
const endpointPatience = 10 * time.Second

// mayBeLegacy reports whether the answer to initialize has a status after which the specification
// has a client try HTTP+SSE.
func mayBeLegacy(response *http.Response) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, response.StatusCode)
}

// openLegacy tries the HTTP+SSE transport of 2024-11-05, and reports whether the server speaks it. There
// all that the server says comes in one stream, whose first event names where to post. When it ends, so does the session.
func (u *client) openLegacy() (opened bool) {
	ctx, cancel := context.WithCancel(u.ctx)
	defer func() {
		if !opened {
			cancel()
		}
	}()
	defer time.AfterFunc(endpointPatience, cancel).Stop()
	response, _ := u.get(ctx, new(position))
	if response == nil {
		return false
	}
	events := mcphttp.NewEventReader(response.Body, u.c.Relay.MessageLimit())
	first, err := events.Next()
	for err == nil && !first.HasMessage() {
		first, err = events.Next()
	}
	if err != nil || !regexp.MustCompile(`(?m)^event: ?endpoint$`).Match(first.Fields) {
		return false
	}
	inbox := *u.Endpoint
	inbox.URL, err = response.Request.URL.Parse(strings.TrimSpace(string(first.Data)))
	if err != nil || inbox.URL.Host != u.URL.Host || inbox.URL.Scheme != u.URL.Scheme { // credentials stay with their server
		return false
	}
	inbox.URL.User = u.URL.User
	u.legacy.Store(&inbox)
	u.running.Go(func() {
		relayEvents(u.c.FromServer(), new(position), events, never)
		u.hungUp.Store(u.ctx.Err() == nil)
		u.abort()
		u.Stop(nil)
	})
	return true
}
