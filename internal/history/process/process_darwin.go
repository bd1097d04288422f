package process

import (
	"time"

	"golang.org/x/sys/unix"
)

func onClock(t time.Time) int64 { return t.UnixNano() }

func space() string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid") // a sandbox may refuse it, and then nothing is known
	return boot
}

func describe(id int) (p Process, parent int, found bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", id)
	if err != nil || info.Proc.P_stat == zombie {
		return Process{}, 0, false
	}
	return Process{id, info.Proc.P_starttime.Nano()}, int(info.Eproc.Ppid), true
}

func all() (ids []int) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", unix.Getuid())
	for i := range infos {
		ids = append(ids, int(infos[i].Proc.P_pid))
	}
	return ids
}

// directory is not known, since asking needs C.
func directory(int) string { return "" }
