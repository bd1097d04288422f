package lineage

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func namespace() string { return "" }

func look(pid int) (status, error) {
	if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return status{}, os.ErrNotExist
	}
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return status{}, err
	}
	return status{parent: int(info.Eproc.Ppid), started: uint64(info.Proc.P_starttime.Nano())}, nil
}
