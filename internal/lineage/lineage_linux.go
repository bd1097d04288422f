package lineage

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// namespace tells a machine's containers apart. Outside them, it is the same on every machine.
func namespace() string {
	link, _ := os.Readlink("/proc/self/ns/pid") // without /proc, no process is named either
	return link
}

// look reads the fields that proc_pid_stat(5) numbers 3, 4 and 22. They follow the program's name, which can hold anything.
func look(pid int) (s status, err error) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return s, err
	}
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 20 {
		return s, strconv.ErrSyntax
	}
	if fields[0] == "Z" {
		return s, os.ErrNotExist
	}
	if s.parent, err = strconv.Atoi(fields[1]); err == nil {
		s.started, err = strconv.ParseUint(fields[19], 10, 64)
	}
	return s, err
}
