package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/hooks"
)

// catchUp brings in the sessions that ran without their hooks, and what the calls of killed clients have changed, so that no
// answer passes them over. Nothing else would, since only a hook starts the helper. A hook's process does it, as that has the hooks' settings.
func catchUp(g *globals) error {
	dir := hookTrail(g).Dir
	if len(hooks.Unread(dir)) == 0 && len(hooks.WithOrphans(dir)) == 0 {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"hook", "--catch-up", "--dir", dir, "--ignore-env"}
	if home := settings.OtherHome(); home != "" {
		args = append(args, "--home", home)
	}
	if g.Settings.File.IsNamed() {
		args = append(args, "--config", g.Settings.File.Path)
	}
	args = append(args, clients.JobFlags(hookTrail(g))...)
	if complaint, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("sessions that ran without hooks may be missing: %s", cmp.Or(strings.TrimSpace(string(complaint)), err.Error()))
	}
	return nil
}

// catchUp is what that hook process runs. It leaves delivery to the helper.
func (c *hookCommand) catchUp(g *globals, args []string, mistake error) error {
	dir, err := g.TrailDir()
	if err = cmp.Or(mistake, err); err != nil {
		return err
	}
	if c.Record.File == telemetry.Off {
		return errors.New("the setting file is off")
	}
	recording, err := c.Open(g, writer.CatchUpRole())
	if err != nil {
		return err
	}
	defer recording.Close()
	t := c.transcriber(dir, recording)
	err = errors.Join(t.CatchUp(hooks.Unread(dir)), t.RecordOrphans())
	if recording.Collector != nil || c.Record.OnFinding != "" {
		program, _ := os.Executable() // without it, starting fails
		t.Settings = writer.SettingsVersion(g)
		err = errors.Join(err, t.StartHelper(program, append(slices.DeleteFunc(args, func(arg string) bool { return arg == "--catch-up" }), "--helper")))
	}
	return err
}

func (c *hookCommand) transcriber(dir string, recording *writer.Recording) *hooks.Transcriber {
	recording.RememberSecrets()
	hook := hooks.Hook{Dir: dir, User: settings.UserName(), History: history.New(dir, c.Record.HistoryRoom())}
	return &hooks.Transcriber{Hook: hook, Recorder: recording.Recorder, Since: c.Record.MaxAuditAge.Oldest()}
}
