//go:build linux

package gateway

import (
	"sync/atomic"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Snapshot is what a gateway has counted. Its maps have every key from the
// start, with a count of zero.
type Snapshot struct {
	Device linux.Snapshot

	// LinkUp says that the link has been ready, and has since neither failed an
	// attempt to connect nor had to wait before one.
	LinkUp bool

	Clients    int    // connected now
	Unanswered int    // requests in the clients' queues
	Requests   uint64 // received

	// Exceptions counts those that the gateway made itself.
	Exceptions map[modbus.Exception]uint64

	// ClientsDropped counts the connections that the gateway refused or ended, by
	// reason: not_allowed, too_many, malformed, idle or stalled.
	ClientsDropped map[string]uint64
}

// Snapshot never blocks, and still works after Close.
func (g *Gateway) Snapshot() Snapshot {
	return Snapshot{
		Device:         g.device.Snapshot(),
		LinkUp:         g.link.up.Load(),
		Clients:        int(g.clients.Load()),
		Unanswered:     int(g.unanswered.Load()),
		Requests:       g.requests.Load(),
		Exceptions:     g.exceptions.load(),
		ClientsDropped: g.dismissed.load(),
	}
}

// counters has a counter for each of a fixed set of keys.
type counters[K comparable] map[K]*atomic.Uint64

func newCounters[K comparable](keys ...K) counters[K] {
	c := counters[K]{}
	for _, key := range keys {
		c[key] = new(atomic.Uint64)
	}
	return c
}

func (c counters[K]) load() map[K]uint64 {
	counts := make(map[K]uint64, len(c))
	for key, n := range c {
		counts[key] = n.Load()
	}
	return counts
}
