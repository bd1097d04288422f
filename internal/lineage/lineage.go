// Package lineage names the processes above this one, and those after it, so that another can later ask whether they still run.
package lineage

import (
	"fmt"
	"os"
	"sync"
)

// depth is enough to reach a client through the shells and launchers that it runs a hook with.
const depth = 6

// A Process is a word that names one for good, also once its id is used again.
type Process string

// A status is what the system says of a process that runs.
type status struct {
	parent  int
	started uint64 // in the system's own unit
}

// scope tells apart the places that have process ids of their own. Machines that share a home folder are among them.
var scope = sync.OnceValue(func() string {
	host, _ := os.Hostname() // without it, all machines count as one
	return namespace() + "@" + host
})

func name(pid int, s status) Process {
	return Process(fmt.Sprintf("%d-%d-%s", pid, s.started, scope()))
}

// Ancestors lists this process's parent, that one's parent and so on, as far as they can be seen.
func Ancestors() (ancestors []Process) {
	for pid := os.Getppid(); pid > 0 && len(ancestors) < depth; {
		s, err := look(pid)
		if err != nil {
			break
		}
		ancestors, pid = append(ancestors, name(pid, s)), s.parent
	}
	return ancestors
}

// Gone reports whether p is known to have ended. That is not known in another container, or on another machine.
func (p Process) Gone() bool {
	pid, started, known := p.parts()
	if !known {
		return false
	}
	s, err := look(pid)
	return os.IsNotExist(err) || err == nil && s.started != started
}

func (p Process) parts() (pid int, started uint64, known bool) {
	var where string
	_, err := fmt.Sscanf(string(p), "%d-%d-%s", &pid, &started, &where)
	return pid, started, err == nil && where == scope()
}
