// Command trailbench measures what tooltrail costs, beside other recorders and a
// relay that only copies bytes. All contenders run in turn, round after round, so that they
// share whatever else the machine is doing, and each figure is a median.
//
//	go run ./cmd/trailbench
//	go run ./cmd/trailbench --only calls --wrapper 'other=other-wrapper --log {dir}/log --'
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type options struct {
	Tooltrail string   `placeholder:"FILE" help:"The binary to measure (default: build it)."`
	Wrapper   []string `sep:"none" placeholder:"NAME=COMMAND" help:"Another stdio wrapper. The server's command is appended; {dir} is a new folder and {otlp} a collector's URL."`
	Proxy     []string `sep:"none" placeholder:"NAME=COMMAND" help:"Another HTTP proxy, which serves {listen} from {url}."`
	Hook      []string `sep:"none" placeholder:"NAME=COMMAND" help:"Another recorder's hook for Claude Code, which is given {event}."`
	Usage     []string `sep:"none" placeholder:"NAME=COMMAND" help:"Another report on the tokens in Claude Code's transcripts."`
	Only      []string `placeholder:"NAME" help:"Run only these: ${scenarios}."`
	Rounds    int      `default:"5" help:"How often each contender runs."`
	Calls     int      `default:"100000" help:"Calls in a round of small calls."`
	Histories string   `placeholder:"DIR" help:"Keep the trails for reading here, and use them again."`
}

// A bench is one run.
type bench struct {
	options
	self, scratch string
	corpus        *corpus
	collector     *collector
	missed        int
}

func main() {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		exitOn(roles[os.Args[1]](os.Args[2:]))
		return
	}
	var b bench
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	kong.Parse(&b.options, kong.Name("trailbench"), kong.Vars{"scenarios": strings.Join(names, ", ")})
	for _, name := range b.Only {
		if !slices.Contains(names, name) {
			exitOn(fmt.Errorf("--only %s: use %s", name, strings.Join(names, ", ")))
		}
	}
	exitOn(b.run())
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "trailbench:", err)
		os.Exit(1)
	}
}

func (b *bench) run() (err error) {
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "trailbench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.Tooltrail == "" {
		b.Tooltrail = filepath.Join(b.scratch, "tooltrail")
		build := exec.Command("go", "install", "github.com/tooltrail/tooltrail/cmd/tooltrail/...") // as the README says
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+b.scratch), os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("build tooltrail: %w", err)
		}
	}
	if b.corpus, err = loadCorpus(); err != nil {
		return err
	}
	b.collector = newCollector()
	defer b.collector.Close()
	for _, s := range scenarios {
		if len(b.Only) == 0 || slices.Contains(b.Only, s.name) {
			if err := s.run(b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	fmt.Printf("\nTargets missed: %d\n", b.missed)
	return nil
}
