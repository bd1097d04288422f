package risk

import (
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/effects"
)

// Destroys reports whether a command's operands name something that it destroys, and that is no file.
func Destroys(c *effects.Command) bool {
	return isListedLoss()(c) || effects.AnyListed("delete remove rm destroy drop purge", c.Args) && hasDeletingVerb(c)
}

var isListedLoss = sync.OnceValue(func() func(*effects.Command) bool {
	return oneOf(strings.Join([]string{rewritesBranch, dropsData, wipesStorage, deletesInCloud, deletesSomething, removesContainers}, "\n"))
})

// removesContainers is no finding, since they are made to be thrown away.
const removesContainers = `docker|podman rm|rmi|kill|stop`
