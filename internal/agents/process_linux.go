package agents

import (
	"fmt"
	"os"
	"strings"
)

// inspectProcess leaves out what it cannot read.
func inspectProcess(pid int) (p process) {
	dir := fmt.Sprint("/proc/", pid)
	line, _ := os.ReadFile(dir + "/cmdline")
	p.args = strings.Split(string(line), "\x00")
	status, _ := os.ReadFile(dir + "/status")
	_, parent, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(parent, &p.parent)
	for _, stream := range []string{"/fd/0", "/fd/1"} {
		target, err := os.Readlink(dir + stream)
		isTerminal := strings.HasPrefix(target, "/dev/pts/") || strings.HasPrefix(target, "/dev/tty") || target == "/dev/console"
		p.redirected = p.redirected || err == nil && !isTerminal
	}
	return p
}
