package link

import (
	"math/rand/v2"
	"time"

	"github.com/devsdk/devsdk/core"
)

// shortestIdle is the least time after which devices close an unused connection.
const shortestIdle = time.Second

// redial decides when a failed link is tried again.
type redial struct {
	rules *Rules

	backoff time.Duration // after the next failure
	at      core.Time     // while the link is failed
	jitter  rand.PCG
}

func newRedial(r *Rules) redial {
	return redial{rules: r, backoff: r.MinBackoff, jitter: *rand.NewPCG(r.Instance, 0)}
}

// failed schedules the next attempt. The back-off runs from the start of the one
// that failed, so a connection that outlasted it is replaced at once.
func (r *redial) failed(startedAt core.Time) {
	jitter := time.Duration(rand.New(&r.jitter).Int64N(int64(r.backoff/2) + 1))
	r.at = startedAt.Add(r.backoff - jitter)
	r.backoff = max(min(r.backoff, r.rules.MaxBackoff/2)*2, r.rules.MinBackoff)
	if r.rules.NoReconnect {
		r.giveUp()
	}
}

// routine reports whether the peer's closing of an idle connection is no failure,
// as many devices close one that is not in use. A peer that closes each connection
// soon after accepting it is refusing service.
func (r *redial) routine(replied bool, startedAt, now core.Time) bool {
	return !r.rules.NoReconnect && now >= startedAt.Add(r.rules.MinBackoff) && (replied || now >= startedAt.Add(shortestIdle))
}

// worked records that the connection has proved itself.
func (r *redial) worked() { r.backoff = 0 }

func (r *redial) giveUp() { r.at = core.Never }
