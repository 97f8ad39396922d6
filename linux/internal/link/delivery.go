package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// ackDelay is how long a TCP peer with no data to send may delay its
// acknowledgement: up to 200 ms on Linux and Windows, and 250 ms with lwIP.
const ackDelay = 250 * time.Millisecond

// offset counts bytes from the start of a link's output, across connections.
type offset uint64

// delivery follows the bytes that the kernel has taken on their way to the device.
type delivery struct {
	taken offset

	// A command without a reply completes while it may still be in the kernel.
	// lastUnanswered is where the latest one ends, and the device is known to have
	// had everything up to confirmed.
	lastUnanswered, confirmed offset

	lastBody offset // where the latest body or abort ends; zero once it has surely arrived

	// The requests that timed out, and must be acknowledged by now or soon. It is
	// enough to keep the oldest and the newest.
	checks  [2]ackCheck
	pending int
}

type ackCheck struct {
	end offset
	at  core.Time
}

// disconnected stops tracking the bytes of a connection that has closed.
func (d *delivery) disconnected() { *d = delivery{taken: d.taken, confirmed: d.taken} }

// confirm records that the device has surely had everything up to end.
func (d *delivery) confirm(end offset) {
	d.confirmed = max(d.confirmed, end)
	if d.lastBody <= end {
		d.lastBody = 0
	}
}

// completedInKernel reports whether a command that has completed may not have
// reached the device.
func (d *delivery) completedInKernel() bool { return d.lastUnanswered > d.confirmed }

// acknowledged takes the port's count of unacknowledged bytes, which may include
// some or all of a running write. In doubt a request counts as acknowledged, to avoid a
// needless reset. A body does not, since a needless abort does no harm.
func (d *delivery) acknowledged(unacknowledged, writing int) {
	d.confirm(d.taken - min(d.taken, offset(unacknowledged)))
	d.confirmed = max(d.confirmed, d.taken-min(d.taken, offset(max(unacknowledged-writing, 0))))
}

// timedOut schedules a check that a request was acknowledged.
func (d *delivery) timedOut(end offset, leftAt core.Time) {
	d.pending = min(d.pending+1, len(d.checks))
	d.checks[d.pending-1] = ackCheck{end, leftAt.Add(ackDelay)}
}

func (d *delivery) checkAt() core.Time {
	if d.pending == 0 {
		return core.Never
	}
	return d.checks[0].at
}

// check makes the checks that are due, and reports whether they all pass.
func (d *delivery) check(now core.Time) bool {
	for now >= d.checkAt() {
		if d.checks[0].end > d.confirmed {
			d.pending = 0
			return false
		}
		d.checks[0] = d.checks[1]
		d.pending--
	}
	return true
}
