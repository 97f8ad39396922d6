package replies

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// unblockSurely is unblock where every unit answers the first fence. The latest request was
// for the blocked command's unit.
func (a *Account) unblockSurely(timeout time.Duration, now core.Time) Step {
	d := a.doubt
	f := a.offer(maxHabits)
	if d.wait < heardOwn || f == nil { // it may be absent
		d.Spent = 0
		return Send
	}
	// Each answer strikes out at least one request. But a long spell in which only some
	// replies got through can leave more than is worth the bus's time.
	if d.Spent >= maxSpent {
		d.Spent = 0
		a.rest(timeout, now)
		return Rest
	}
	d.Spent++
	f.look.Fits = f.look.Own
	d.fences.last.set(f)
	a.role = fencing
	return SendFence
}
