//go:build linux

package monitor

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// connections keeps a server within a limit by closing an old connection for each one too
// many. Refusing the new one would let connections that do nothing lock everybody out.
type connections struct {
	limit int

	// Each open connection is in one of these lists, which have the oldest first.
	mu   sync.Mutex
	idle []net.Conn // waiting for a whole request
	busy []net.Conn // being answered
}

// track is the server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasOpen := remove(&c.idle, conn) || remove(&c.busy, conn)
	switch {
	case state == http.StateNew:
		c.makeRoom()
		c.idle = append(c.idle, conn)
	case state == http.StateIdle && wasOpen:
		c.idle = append(c.idle, conn)
	case state == http.StateActive && wasOpen:
		c.busy = append(c.busy, conn)
	}
}

// makeRoom closes an idle connection if it can. It spares the newest of those, since
// their requests may be on the way.
func (c *connections) makeRoom() {
	if len(c.idle)+len(c.busy) < c.limit {
		return
	}
	from := &c.idle
	if len(c.idle) <= c.limit/4 {
		from = &c.busy
	}
	oldest := (*from)[0]
	remove(from, oldest)
	oldest.Close()
}

func remove[T comparable](list *[]T, item T) (found bool) {
	i := slices.Index(*list, item)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}
