package lineage

import (
	"os"

	"github.com/tooltrail/tooltrail/internal/folders"
)

// Self names this process, or is empty if it cannot be seen.
func Self() Process {
	s, err := look(os.Getpid())
	if err != nil {
		return ""
	}
	return name(os.Getpid(), s)
}

// Since lists the processes that started no earlier than p, and may be working in a folder. It reports whether that is known.
func (p Process) Since(dir string) (found []Process, known bool) {
	_, since, known := p.parts()
	pids := all()
	for _, pid := range pids {
		if s, err := look(pid); err == nil && s.started >= since {
			if cwd := directory(pid); cwd == "" || folders.IsUnder(cwd, dir) {
				found = append(found, name(pid, s))
			}
		}
	}
	return found, known && pids != nil
}
