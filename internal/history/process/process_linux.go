package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of a process's start in /proc, which counts from boot.
const tick = 10 * time.Millisecond

func onClock(t time.Time) int64 {
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) // every kernel that Go runs on has it
	return int64((time.Duration(sinceBoot.Nano()) - time.Since(t)) / tick)
}

func space() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	// This fails without /proc, and with one of another namespace.
	namespace, err := os.Readlink("/proc/" + strconv.Itoa(os.Getpid()) + "/ns/pid")
	if self, _ := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	return string(boot) + namespace
}

// describe does not find a process that has ended, also while its parent has yet to ask for its status.
func describe(id int) (p Process, parent int, found bool) {
	const stateAt, parentAt, startAt = 0, 1, 19 // of the fields after the name, in proc_pid_stat(5)
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(id) + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startAt || fields[stateAt] == "Z" {
		return Process{}, 0, false
	}
	parent, _ = strconv.Atoi(fields[parentAt])
	started, _ := strconv.ParseInt(fields[startAt], 10, 64)
	return Process{id, started}, parent, true
}

func all() (ids []int) {
	entries, _ := os.ReadDir("/proc") // without it, there is no space either
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func directory(id int) string {
	cwd, _ := os.Readlink("/proc/" + strconv.Itoa(id) + "/cwd") // another user's is not known
	return cwd
}
