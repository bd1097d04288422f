package lineage

import (
	"os"
	"strconv"
)

func all() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it, none is known
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func directory(pid int) string {
	cwd, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd") // another user's is not known
	return cwd
}
