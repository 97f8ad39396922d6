//go:build linux

package poll

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
)

// claim is a write's place among those to its unit, which are sent in the order in which
// they came.
//
// A device may show a new value only after a while. Until then, a write that keeps part of
// the same registers would find the old value there, and put it back. So such a write and
// any other to its registers also wait until the earlier one has shown.
type claim struct {
	unit      unitOnLink
	registers []points.Range // where it writes, and where that shows
	merges    bool           // or compares with what they hold

	sent  chan struct{} // or given up
	shown chan struct{} // or no longer expected to

	// overtakes says that an earlier write to the registers may not have shown yet. What
	// this one reads back may then be the value from before both.
	overtakes bool
	verified  atomic.Bool
}

type unitOnLink struct {
	link *linux.Device
	unit uint8
}

// claims are those of the whole program, since [Write] needs no poller.
var claims = struct {
	sync.Mutex
	of map[unitOnLink][]*claim
}{of: map[unitOnLink][]*claim{}}

// await joins the unit's claims, and waits for its turn. The caller must then close sent and
// call release, even after an error.
func (c *claim) await(ctx context.Context) error {
	c.sent, c.shown = make(chan struct{}), make(chan struct{})
	claims.Lock()
	earlier := slices.Clone(claims.of[c.unit])
	claims.of[c.unit] = append(claims.of[c.unit], c)
	claims.Unlock()

	for _, other := range earlier {
		turn := other.sent
		switch {
		case !anyOverlap(other.registers, c.registers):
		case other.merges || c.merges:
			turn = other.shown
		case !other.verified.Load():
			c.overtakes = true
		}
		select {
		case <-turn:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *claim) release() {
	claims.Lock()
	defer claims.Unlock()
	claims.of[c.unit] = slices.DeleteFunc(claims.of[c.unit], func(other *claim) bool { return other == c })
	if len(claims.of[c.unit]) == 0 {
		delete(claims.of, c.unit)
	}
	close(c.shown)
}
