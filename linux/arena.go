//go:build linux

package linux

import (
	"sync"

	"github.com/devsdk/devsdk/core"
)

// largestBlock is 256 KiB of receivers, which is enough for 256 devices by default.
const largestBlock = 1 << 14

// arena gives each device of a loop the room for the receivers in its ingress. Submit must not
// allocate, so that room is there from the start, though a device with one command at a time
// never uses it. It cannot be mapped memory, into which the collector does not look. So it is
// cut from large blocks, whose pages Go leaves untouched if they are new from the kernel.
//
// A block is collected once all its devices have been.
type arena struct {
	mu   sync.Mutex
	free []core.Receiver
	size int // of the latest block
}

func (a *arena) take(n int) []core.Receiver {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.free) < n {
		a.size = max(min(2*a.size, largestBlock), n)
		a.free = make([]core.Receiver, a.size)
	}
	room := a.free[:n:n]
	a.free = a.free[n:]
	return room
}
