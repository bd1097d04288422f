// Command tooltrail-hook is `tooltrail hook` without the libraries that only other commands need, which
// saves a fifth of a hook's time. It records an ordinary event, and leaves all else to
// the tooltrail beside it: a mistake, a setting that it does not know, or a policy with conditions.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

type commands struct {
	settings.Globals
	Hook writer.Hook `cmd:""`
}

func main() {
	own, _ := os.Executable() // without it, the files cannot be compared, and tooltrail is not found
	name := strings.Replace(filepath.Base(own), "-hook", "", 1)
	full := exec.Command(filepath.Join(filepath.Dir(own), name), os.Args[1:]...)
	full.Env = os.Environ() // parsing hides some of it

	var cli commands
	if !installedTogether(own, full.Path) || !cli.parse(os.Args[1:]) {
		os.Exit(handOver(full, os.Stdin))
	}
	run := cli.Hook.Receive(os.Stdin)
	run.Program, run.Args = full.Path, os.Args[1:]
	if !cli.Hook.LoadPolicy(run, noConditions) {
		os.Exit(handOver(full, bytes.NewReader(run.Input)))
	}
	os.Exit(cli.Hook.Answer(&cli.Globals, run))
}

// installedTogether keeps an old program from going on when only tooltrail has been replaced.
func installedTogether(own, full string) bool {
	a, errA := os.Stat(own)
	b, errB := os.Stat(full)
	return errA == nil && errB == nil && a.ModTime().Sub(b.ModTime()).Abs() < time.Minute
}

// parse reports whether it has understood all flags and settings.
func (cli *commands) parse(args []string) bool {
	parser := kong.Must(cli, kong.NoDefaultHelp(), kong.Resolvers(&cli.Settings))
	cli.Settings.AllCommands = func() *kong.Application { return parser.Model }
	ctx, err := parser.Parse(args)
	return err == nil && cli.Accept(ctx) == nil && len(cli.Settings.Mistakes) == 0
}

func noConditions(string) (*condition.Condition, error) { return nil, errors.ErrUnsupported }

func handOver(full *exec.Cmd, in io.Reader) (status int) {
	full.Stdin, full.Stdout, full.Stderr = in, os.Stdout, os.Stderr
	if err := full.Run(); full.ProcessState == nil {
		fmt.Fprintln(os.Stderr, "tooltrail:", err)
		return 2 // a call that cannot be recorded is refused
	}
	return full.ProcessState.ExitCode()
}
