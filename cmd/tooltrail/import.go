package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/query/when"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/hooks"
)

type importCommand struct {
	Clients []string `arg:"" optional:"" sep:"none" name:"client" help:"The clients whose sessions to read (default: all)."`
	Since   string   `placeholder:"TIME" help:"Only what has happened since, as in 7d or 2027-01-31."`
	Send    bool     `help:"Also send the collector what happened before install."`
	Yes     bool     `short:"y" help:"Do not ask."`

	Record writer.Flags `embed:"" group:"record settings"`
}

func (*importCommand) Help() string {
	return `Reads past sessions from your clients' own transcripts, masked like all records. It shows what it found
and asks first. A second run adds nothing twice.

Examples:

	tooltrail import
	tooltrail import --since 7d --yes`
}

func (c *importCommand) Run(g *globals) error {
	dir, err := g.TrailDir()
	if err != nil {
		return err
	}
	since, err := c.since()
	if err != nil {
		return err
	}
	if c.Record.File == telemetry.Off {
		return settings.Usagef("--file is off, so there is no trail to import into")
	}
	out := terminal.NewPrinter(os.Stdout)
	found, unreadable := c.find(out, dir, since)
	if errors.As(unreadable, new(settings.UsageError)) {
		return unreadable
	}
	if len(found) == 0 {
		if unreadable == nil {
			out.Linef("No transcript has anything new.")
		}
		return cmp.Or(unreadable, out.Flush())
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if !c.Yes && !terminal.Confirm(os.Stdin, os.Stdout, fmt.Sprintf("Import them into %s?", dir)) {
		return errors.New("nothing was imported: answer y, or pass --yes")
	}
	counts, left, err := c.record(g, dir, since, found)
	out.Linef("Imported %s of %s.", english.Plural(counts.Records, "record", ""), english.Plural(counts.Sessions, "session", ""))
	for _, what := range slices.Sorted(maps.Keys(counts.Skipped)) {
		out.Linef("Left out of %s (%s).", what, english.Plural(counts.Skipped[what], "time", ""))
	}
	if len(left) > 0 {
		out.Linef("There is no room for the oldest %s, up to %s, without pushing records out: raise --max-audit-archive-bytes and import again.",
			english.Plural(len(left), "transcript", ""), left[len(left)-1].Modified.Format(time.DateOnly))
	}
	if counts.Records > 0 {
		out.Linef("To see them: tooltrail sessions, tooltrail report or tooltrail usage")
	}
	return errors.Join(unreadable, err, out.Flush())
}

// since leaves out what --max-audit-age would remove.
func (c *importCommand) since() (since time.Time, err error) {
	if c.Since != "" {
		if since, _, err = when.Range(c.Since, "", time.Now()); err != nil {
			return since, settings.UsageError{Err: err}
		}
	}
	if oldest := c.Record.MaxAuditAge.Oldest(); since.Before(oldest) {
		return oldest, nil
	}
	return since, nil
}

// find lists the transcripts, the oldest first, and prints how many each client has.
func (c *importCommand) find(out *terminal.Printer, dir string, since time.Time) (all []agents.Transcript, err error) {
	readable := slices.DeleteFunc(slices.Clone(agents.All), func(client *agents.Client) bool { return client.Transcripts == nil })
	var ids []string
	for _, client := range readable {
		ids = append(ids, client.ID)
	}
	for _, id := range c.Clients {
		if !slices.Contains(ids, id) {
			return nil, settings.Usagef("tooltrail cannot read the transcripts of %q: the clients are %s", id, english.WordSeries(ids, "and"))
		}
	}
	var rows [][]terminal.Cell
	for _, client := range readable {
		if len(c.Clients) > 0 && !slices.Contains(c.Clients, client.ID) {
			continue
		}
		found, failure := hooks.Importable(dir, client, since)
		if all, err = append(all, found...), errors.Join(err, failure); len(found) == 0 {
			continue
		}
		agents.SortByStart(found)
		rows = append(rows, []terminal.Cell{
			{Text: client.Title}, {Text: humanize.Comma(int64(len(found)))}, {Text: humanize.Bytes(uint64(sizeOf(found)))}, {Text: found[0].Began().Local().Format(time.DateOnly)},
		})
	}
	if rows != nil {
		out.Table("CLIENT", "TRANSCRIPTS>", "SIZE>", "OLDEST").Print(rows)
	}
	agents.SortByStart(all)
	return all, err
}

func sizeOf(transcripts []agents.Transcript) (size int64) {
	for _, t := range transcripts {
		size += t.Size
	}
	return size
}

// record imports the newest transcripts that are sure to fit, until no more do. It returns the ones
// that are left.
func (c *importCommand) record(g *globals, dir string, since time.Time, found []agents.Transcript) (counts hooks.Import, left []agents.Transcript, err error) {
	tuneForImporting()
	c.Record.Stderr = new(telemetry.Off)
	present, err := c.Record.Open(g, writer.ImporterRole(true))
	if err != nil {
		return counts, nil, err
	}
	defer present.Close()
	past := present
	if !c.Send && present.Collector != nil {
		if past, err = c.Record.Open(g, writer.ImporterRole(false)); err != nil {
			return counts, nil, err
		}
		defer past.Close()
		past.RememberSecrets()
	}
	present.RememberSecrets()
	hook := hooks.Hook{Dir: dir, User: settings.UserName(), History: history.New(dir, c.Record.HistoryRoom())}
	t := &hooks.Transcriber{Hook: hook, Recorder: present.Recorder, Importer: past.Recorder, Since: since}
	release, err := t.Prepare()
	if err != nil {
		return counts, nil, err
	}
	defer release()
	progress, clear := terminal.Progress(os.Stderr, "Importing")
	defer clear()
	done, total := int64(0), sizeOf(found)
	advance := func(by agents.Transcript) {
		if done += by.Size; progress != nil {
			progress(done, total)
		}
	}
	for len(found) > 0 {
		room, err := past.Pipeline.Trail().Room()
		first := len(found)
		for ; err == nil && first > 0 && hooks.RoomFor(found[first-1]) <= room; first-- {
			room -= hooks.RoomFor(found[first-1])
		}
		if first == len(found) {
			if first--; err != nil || hooks.MeasureRoomFor(found[first]) > room {
				return counts, found, err
			}
		}
		if err := t.Import(found[first:], &counts, advance); err != nil {
			return counts, nil, err
		}
		found = found[:first]
	}
	return counts, nil, nil
}
