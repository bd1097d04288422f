package doctor

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Hooks checks that each client on this machine reports its own tool calls to the trail.
// fileOff says that the config file, which hooks read, turns the trail's file off.
func (c *Checkup) Hooks(trail clients.Trail, fileOff bool) {
	all, _ := clients.HookClients() // Clients reports a failure
	found := false
	for _, client := range all {
		if client.Found() {
			found = true
			c.checkHooks(client, trail, fileOff)
		}
	}
	if !found {
		c.Note("no client that has hooks was found")
	}
}

func (c *Checkup) checkHooks(client clients.HookClient, trail clients.Trail, fileOff bool) {
	status := client.Status(trail)
	if fileOff && status.File != "" {
		status.Problems = append(status.Problems, "they can record only to the file, which the config file turns off: remove `file: off` from it")
	}
	fired := "none has fired yet"
	if !status.LastFired.IsZero() {
		fired = "one last fired " + humanize.Time(status.LastFired) + ", at " + status.LastFired.Format(time.DateTime)
	}
	switch {
	case status.File == "":
		c.Note("%s has no hooks set, so its own tools are not recorded: run tooltrail install %s", client.Title, client.ID)
	case status.Elsewhere:
		c.Note("%s has hooks in %s, which record in another trail than %s", client.Title, status.File, trail.Dir)
	case len(status.Problems) > 0 || status.LastFired.IsZero():
		c.Note("%s has hooks in %s; %s", client.Title, status.File, fired)
	default:
		c.OK("%s has hooks in %s; %s", client.Title, status.File, fired)
	}
	for _, problem := range status.Problems {
		c.Problem("the hooks of %s: %s", client.Title, problem)
	}
	if status.Caveat != "" {
		c.Note("the hooks of %s: %s", client.Title, status.Caveat)
	}
	if status.File == "" || status.Elsewhere { // hooks with a problem may still record some calls
		c.unrecorded = append(c.unrecorded, client.Title)
	}
}

// Unrecorded names the sessions of the last week that ran without their hooks.
func (c *Checkup) Unrecorded(dir string) {
	opened, err := query.Open(dir)
	if err != nil {
		return // Checkup.Trail has reported the failure
	}
	defer opened.Close()
	list, err := opened.Sessions(context.Background(), query.Query{Filter: query.Filter{Finding: telemetry.FindingUnrecorded, Since: "7d"}}, 1)
	if c.Check(err); err == nil && list.Matches > 0 {
		c.Problem("%s of the last week ran without hooks, the latest in %s %s: tooltrail sessions --finding %s lists them",
			english.Plural(list.Matches, "session", ""), list.Sessions[0].Client, humanize.Time(list.Sessions[0].End), telemetry.FindingUnrecorded)
	}
}
