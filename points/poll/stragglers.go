//go:build linux

package poll

import (
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// quietTimeouts is how many reply timeouts a unit is left alone while a reply may be on its way.
const quietTimeouts = 2

// stragglers is what a unit may still send, on a link where replies have no id.
//
// With a doubtful reply the link stops waiting for the others that are owed. If that reply
// was an earlier read's, the true one is still to come, and would pass for the answer to the
// next read, and so on down the cycle. If no read is waiting, the link sees it for what it is.
type stragglers struct {
	sizes      uint64    // a bit for the size of each reply that did not come in time
	quietUntil time.Time // no read is sent before this
}

// sizeBit is the same for reads whose replies are of one length, and seldom for others.
func sizeBit(r points.Range) uint64 {
	if r.Start.Table.HasBits() {
		return 1 << ((r.Count + 7) / 8 % 64)
	}
	return 1 << (r.Count % 64)
}

// expect records a read whose reply did not come in time.
func (s *stragglers) expect(r points.Range) { s.sizes |= sizeBit(r) }

// doubted takes a doubtful reply to r. If no earlier reply could look like it, it is r's own,
// and since a unit answers in order, nothing more will come.
func (s *stragglers) doubted(r points.Range, reply []byte, now time.Time, timeout time.Duration) {
	if s.sizes&sizeBit(r) != 0 || modbus.ReplyError(reply) != nil {
		s.sizes, s.quietUntil = s.sizes|sizeBit(r), now.Add(quietTimeouts*timeout)
	} else {
		s.sizes = 0
	}
}

// isQuiet reports whether the unit is being left alone.
func (s *stragglers) isQuiet(now time.Time) bool { return now.Before(s.quietUntil) }
