package link

import "sync/atomic"

// changes counts the times that this link may have changed a unit's data, so that a
// cache of its replies knows when to drop them. Any goroutine may read it.
type changes struct {
	counts atomic.Pointer[changeCounts] // nil until somebody asks
}

type changeCounts struct {
	total    atomic.Uint64
	allUnits atomic.Uint64
	byUnit   [256]atomic.Uint64
}

// standsForOthers reports whether a number may reach a unit that has its own number: 0 is
// a broadcast, and 0 and 255 both mean "whichever is there" to a Modbus TCP device.
func standsForOthers(unit uint8) bool { return unit == 0 || unit == 255 }

func (c *changes) count(unit uint8) uint64 {
	if c.counts.Load() == nil {
		c.counts.CompareAndSwap(nil, new(changeCounts))
	}
	n := c.counts.Load()
	if standsForOthers(unit) {
		return n.total.Load()
	}
	return n.allUnits.Load() + n.byUnit[unit].Load()
}

func (c *changes) watched() bool { return c.counts.Load() != nil }

func (c *changes) add(unit uint8) {
	n := c.counts.Load()
	if n == nil {
		return
	}
	n.total.Add(1)
	if standsForOthers(unit) {
		n.allUnits.Add(1)
	} else {
		n.byUnit[unit].Add(1)
	}
}

func (c *changes) addToAll() { c.add(0) }
