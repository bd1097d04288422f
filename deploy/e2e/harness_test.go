package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var long = flag.Bool("long", false, "run the long forms of the tests")

// programs holds what the tests have built, by source folder.
var programs struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tooltrail-e2e")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	programs.dir, programs.paths = dir, map[string]string{}
	m.Run()
}

// build compiles the command in a folder or at an import path, once for all tests, and returns its path.
func build(t testing.TB, folder string) string {
	t.Helper()
	programs.Lock()
	defer programs.Unlock()
	if path, ok := programs.paths[folder]; ok {
		return path
	}
	path := filepath.Join(programs.dir, filepath.Base(folder))
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", "build", "-o", path, ".")
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "CGO_ENABLED=0")
	if strings.HasPrefix(folder, "github.com/") {
		cmd.Dir, cmd.Args[len(cmd.Args)-1] = "", folder
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", folder, err, out)
	}
	programs.paths[folder] = path
	return path
}

// tooltrail returns a command that has an empty home folder, and no settings
// from the environment of whoever runs the tests.
func tooltrail(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(build(t, "../../cmd/tooltrail"), args...)
	home := t.TempDir()
	cmd.Env = append(cleanEnv(), "HOME="+home, "USERPROFILE="+home)
	return cmd
}

func cleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "OTEL_") || strings.HasPrefix(variable, "TOOLTRAIL_")
	})
}

// A process is a started command, which ends with its test at the latest.
type process struct {
	*exec.Cmd
	done chan struct{}
	err  error // once done
}

// start runs cmd. If the test fails, it shows the end of cmd's stderr, unless that is taken.
func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	var stderr bytes.Buffer
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &process{Cmd: cmd, done: make(chan struct{})}
	go func() { p.err = cmd.Wait(); close(p.done) }()
	t.Cleanup(func() {
		if p.kill(); t.Failed() && stderr.Len() > 0 {
			t.Logf("stderr of %s:\n%s", filepath.Base(cmd.Path), stderr.Bytes()[max(stderr.Len()-4000, 0):])
		}
	})
	return p
}

func (p *process) wait() error {
	<-p.done
	return p.err
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	<-p.done
}

// freeAddress returns a loopback address that nothing listens on.
func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// eventually waits up to two minutes for something to be so.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func waitForListener(t testing.TB, address string) {
	t.Helper()
	eventually(t, address+" is listened on", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// scaled returns the size of a test's short form or, with -long, of its long one.
func scaled(short, full int) int {
	if *long {
		return full
	}
	return short
}
