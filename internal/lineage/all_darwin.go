package lineage

import "golang.org/x/sys/unix"

func all() (pids []int) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", unix.Getuid()) // if a sandbox refuses it, none is known
	for i := range infos {
		pids = append(pids, int(infos[i].Proc.P_pid))
	}
	return pids
}

// directory is not known, since asking for it needs C.
func directory(int) string { return "" }
