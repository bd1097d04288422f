package agents

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

// inspectProcess leaves out what it cannot read. Of redirection, it sees only that there is no terminal at all.
func inspectProcess(pid int) (p process) {
	if info, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil {
		p.parent, p.redirected = int(info.Eproc.Ppid), info.Eproc.Tdev == -1
	}
	// The answer holds the number of arguments, the program's path, the arguments and the environment.
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return p
	}
	words := strings.FieldsFunc(string(data[4:]), func(r rune) bool { return r == 0 })
	p.args = words[:min(len(words), 1+int(binary.NativeEndian.Uint32(data)))]
	return p
}
