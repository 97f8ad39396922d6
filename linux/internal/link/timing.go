package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

const (
	// longestStartUp is how long a device may be deaf after a connect. Many boards
	// restart when their serial port is opened.
	longestStartUp = 2 * time.Second
	// longestRest is how long a device may be deaf after a reply.
	longestRest = 500 * time.Millisecond
	// gapStep is the least gap that is advised, and what advice is rounded to.
	gapStep = 100 * time.Millisecond
)

// timing remembers when the device has answered, to tell whether a request that it
// ignored may have come too soon.
type timing struct {
	connectedAt core.Time
	repliedAt   core.Time
	replies     int // on this connection

	// The shortest time from a reply to a request that was answered too, if any was.
	shortestRest time.Duration
	rested       bool
}

func (t *timing) connected(now core.Time) { t.connectedAt, t.replies = now, 0 }

func (t *timing) answered(leftAt, now core.Time) {
	if t.replies > 0 && (!t.rested || t.shortestRest > 0 && time.Duration(leftAt-t.repliedAt) < t.shortestRest) {
		t.shortestRest, t.rested = time.Duration(max(leftAt-t.repliedAt, 0)), true
	}
	t.repliedAt = now
	t.replies++
}

// connectPause returns a pause that may cure the silence after a request, or 0.
func (t *timing) connectPause(leftAt core.Time) time.Duration {
	if t.replies > 0 || leftAt >= t.connectedAt.Add(longestStartUp/2) {
		return 0
	}
	return longestStartUp
}

// gaps returns a gap that may cure the silence after a request, and a longer one
// that has worked. Either may be 0.
func (t *timing) gaps(leftAt core.Time) (likely, proven time.Duration) {
	rest := time.Duration(max(leftAt-t.repliedAt, 0))
	if t.replies == 0 || rest >= longestRest || t.rested && t.shortestRest <= rest+gapStep/10 {
		return 0, 0
	}
	likely = roundUp(3 * rest)
	if t.rested && roundUp(t.shortestRest) > likely && t.shortestRest <= longestStartUp {
		proven = roundUp(t.shortestRest)
	}
	return likely, proven
}

func roundUp(d time.Duration) time.Duration { return d.Truncate(gapStep) + gapStep }

// closedAfterOneReply reports whether a connection that has just been lost served
// one request, and then refused another or did not wait for it.
func (t *timing) closedAfterOneReply(refused bool, now core.Time) bool {
	return t.replies == 1 && (refused || now < t.repliedAt.Add(longestRest))
}
