//go:build linux

// Package agents runs real agent clients against a scripted model, with
// tooltrail installed in them. They get dummy keys, a clean environment and a
// network that has only loopback.
package agents

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// programsVariable tells the tests, once they are cut off from the network, where the built programs are.
const programsVariable = "AGENTS_TEST_PROGRAMS"

func program(name string) string { return filepath.Join(os.Getenv(programsVariable), name) }

func TestMain(m *testing.M) {
	run := isolate
	if os.Getenv(programsVariable) != "" {
		run = enableLoopback
	}
	err := run()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(failed.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if os.Getenv(programsVariable) != "" {
		m.Run()
	}
}

// isolate builds the programs, and runs these tests again in a network namespace of their own.
func isolate() error {
	dir, err := os.MkdirTemp("", "tooltrail-agents")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for name, folder := range map[string]string{
		"tooltrail": "../../../cmd/tooltrail", "tooltrail-hook": "../../../cmd/tooltrail/tooltrail-hook", "server": "../server", "collector": "../collector",
	} {
		build := exec.Command("go", "build", "-o", filepath.Join(dir, name), ".")
		build.Dir, build.Env, build.Stderr = folder, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	for _, name := range []string{"tooltrail", "tooltrail-hook"} { // as one go install leaves them, however long the builds took
		if err := os.Chtimes(filepath.Join(dir, name), time.Now(), time.Now()); err != nil {
			return err
		}
	}
	tests := exec.Command(os.Args[0], os.Args[1:]...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), programsVariable+"="+dir), os.Stdout, os.Stderr
	// With a process namespace too, whatever a client leaves running ends with the tests.
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		tests.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		tests.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		tests.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	return tests.Run()
}

// enableLoopback sets up the new namespaces from within.
func enableLoopback() error {
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
