package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/install"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
)

// backupsFolder has clients' config files as they were. An earlier version did not mask them.
var backupsFolder = trail.Own(trail.Part{Name: "backups", Holds: "backups"})

type installFlags struct {
	Targets []string `arg:"" optional:"" sep:"none" name:"client|file" help:"${clients}, or a config file (default: every client found)."`
	Yes     bool     `short:"y" help:"Do not ask."`
	DryRun  bool     `help:"Show the change and stop."`
	NoHooks bool     `xor:"hooks" help:"Change only the servers, and leave the hooks as they are."`
	Managed bool     `xor:"hooks,remote" help:"Change only the hooks, in the clients' administrator files, which hold for all users."`
}

type installCommand struct {
	installFlags
	writer.JobFlags
	Remote bool `xor:"remote" help:"Wrap remote servers too. For one that needs a login, then run tooltrail login URL."`
}

func (*installCommand) Help() string {
	return `Adds hooks that record each client's own tools and your prompts, and puts tooltrail in front of each
stdio server. Nothing else in a file changes, and a backup is kept. A project's files, which teammates
share, are changed only when named.

Examples:

	tooltrail install
	tooltrail install cursor codex --yes
	tooltrail install .mcp.json --dry-run
	sudo tooltrail install --managed`
}

func (c *installCommand) Run(g *globals) error {
	installer, err := c.newInstaller(g)
	if err != nil {
		return err
	}
	if install.IsFromGoRun(installer.Setup.Binary) {
		return errors.New("this binary is a temporary one from go run, which clients would not find later: use go install")
	}
	if home, _ := os.UserHomeDir(); c.Managed && home != "" && strings.HasPrefix(installer.Setup.Binary, home+string(filepath.Separator)) {
		return fmt.Errorf("%s is in a home folder, where other users may not reach it: install tooltrail for all users first", installer.Setup.Binary)
	}
	if !c.Managed { // an administrator's hooks are for every user
		installer.Setup.Home = settings.OtherHome()
	}
	if installer.Setup.HookFlags, err = c.Words(); err != nil {
		return err
	}
	file := g.Settings.File
	installer.Setup.Remote, installer.Setup.RunUnrecorded = c.Remote, file.Text("on-audit-failure") == "continue"
	if file.IsNamed() {
		config, err := filepath.Abs(file.Path)
		if err != nil {
			return err
		}
		installer.Setup.Flags = []string{"--config", config}
	}
	dirIsInFile := g.Settings.Origin("dir") != "" && g.Settings.Origin("dir") == file.Origin("dir")
	if !installer.Trail.Usual && !dirIsInFile {
		installer.Setup.Flags = append(installer.Setup.Flags, "--dir", installer.Trail.Dir)
	}
	if name := file.PathOf("policy"); name != "" {
		installer.Policy, err = policy.Load(name, celexpr.Compile)
		if err != nil {
			return settings.Usagef("with this policy every call would be refused: %w", err)
		}
	}
	err = installer.Install()
	remarkOnVariables(file)
	if err == nil && !c.DryRun {
		offerAnchor(installer.Trail.Dir)
	}
	return err
}

// remarkOnVariables names the settings of this shell that will not reach hooks and wrappers.
func remarkOnVariables(file *settings.File) {
	names := settings.SetVariables(func(name string) bool {
		return settings.IsVariable(name) && name != "TOOLTRAIL_DIR" && name != "TOOLTRAIL_CONFIG" ||
			settings.IsNetworkVariable(name) && file.Text("otlp-endpoint") != ""
	})
	if names != nil {
		remark("", fmt.Sprintf("Hooks and wrapped servers ignore the environment, which has %s. Put what they should use in %s.", strings.Join(names, ", "), file.Path))
	}
}

func (f installFlags) newInstaller(g *globals) (*install.Installer, error) {
	if _, err := clients.Find(f.Targets...); err != nil {
		return nil, settings.UsageError{Err: err}
	}
	if _, err := g.TrailDir(); err != nil {
		return nil, err
	}
	masker, _ := writer.NewMasker(g, nil) // uninstall has to work in spite of a wrong pattern
	binary, err := install.OwnPath()
	backups := backupsFolder.Path(hookTrail(g).Dir)
	if f.Managed { // under sudo the trail may be a user's, where root must create nothing
		backups = backupsFolder.Path(filepath.Dir(settings.ManagedPath))
	}
	return &install.Installer{
		Targets: f.Targets, Yes: f.Yes, DryRun: f.DryRun, NoHooks: f.NoHooks, Managed: f.Managed, Backups: backups, Masker: masker,
		Setup: clients.Setup{Binary: binary, Shared: f.Managed}, Trail: hookTrail(g), User: settings.UserName(), In: os.Stdin, Out: os.Stdout,
	}, err
}
