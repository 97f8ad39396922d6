package link

import (
	"cmp"
	"time"

	"github.com/devsdk/devsdk/core"
)

const (
	// probeShare keeps probes to about a fifteenth of the wire's time.
	probeShare = 15
	// longestProbe is the limit on spreading probes among many dead units.
	longestProbe = time.Minute
	// excusedTimeouts is how many timeouts of each unit stop the demand clock.
	excusedTimeouts = 3
)

// health knows which units answer, when a dead one is probed, and when the
// connection itself is suspect.
//
// A dead unit is refused only to protect a unit in use: one that has answered, is
// not dead, and was asked for lately. The link is reopened only if no such unit is
// left that could show that it works.
type health struct {
	deadAfter, reopenAfter int           // negative: never
	probeEvery             time.Duration // zero: see probeInterval

	units      []unitHealth
	dead       int
	connection streak
	replies    uint64 // good ones, from all units

	// "Lately" is measured on a demand clock, which stands still while units are
	// first timing out: a caller that polls in sequence is then held up, and has
	// not lost interest in the others.
	stopped      time.Duration // in all
	stoppedUntil core.Time
}

type unitHealth struct {
	dead      bool
	replies   uint64
	timeouts  uint64
	late      uint64 // replies
	lastError error

	slow    bool // its latest reply was late
	belated bool // as in UnitStatus
	streak  streak
	timeout time.Duration // of the latest command written to it
	askedAt core.Time     // on the demand clock
	probeAt core.Time     // while dead

	// These are dated by the link's count of replies.
	answeredAt, diedAt uint64
	missedAt           uint64
	missed             int // timeouts since missedAt
}

// streak counts timeouts in a row. Commands that were on the wire together were
// lost together, and count once.
type streak struct {
	count int
	last  core.Time
}

func (s *streak) add(leftAt, now core.Time) {
	if leftAt >= s.last {
		s.count, s.last = s.count+1, now
	}
}

func (s *streak) reached(limit int) bool { return limit > 0 && s.count >= limit }

func (h *health) addUnit() { h.units = append(h.units, unitHealth{}) }

func (h *health) connected(now core.Time) { h.connection = streak{last: now} }

// suspect reports whether a unit's latest command went unanswered.
// While timeouts follow each other, so is a unit that has never answered.
func (h *health) suspect(i unitIndex) bool {
	u := &h.units[i]
	return u.streak.count > 0 || u.replies == 0 && h.connection.count > 0
}

// admit records a command for a unit, and reports whether it may be sent.
func (h *health) admit(i unitIndex, urgent bool, now core.Time) bool {
	u := &h.units[i]
	u.askedAt = now.Add(-h.stopped)
	if !u.dead || urgent || !h.refuses(i, now) {
		return true
	}
	if now < u.probeAt {
		return false
	}
	u.probeAt = now.Add(h.probeInterval(u))
	return true
}

// refuses reports whether a unit is sent nothing but probes.
func (h *health) refuses(i unitIndex, now core.Time) bool {
	if !h.units[i].dead {
		return false
	}
	for j := range h.units {
		if h.inUse(&h.units[j], &h.units[i], now) {
			return true
		}
	}
	return false
}

// inUse reports whether u is in use, judged on the time scale of a failing unit.
func (h *health) inUse(u, failing *unitHealth, now core.Time) bool {
	lately := max(h.probeEvery, h.defaultProbeInterval(failing))
	return !u.dead && u.replies > 0 && now.Add(-h.stopped) <= u.askedAt.Add(lately)
}

func (h *health) probeInterval(u *unitHealth) time.Duration {
	return cmp.Or(h.probeEvery, h.defaultProbeInterval(u))
}

func (h *health) defaultProbeInterval(u *unitHealth) time.Duration {
	one := probeShare * min(u.timeout, time.Hour) // the products stay in range
	return max(one, min(one*time.Duration(h.dead), longestProbe))
}

// answered records a good reply, and reports whether it revived the unit.
func (h *health) answered(i unitIndex) (revived bool) {
	u := &h.units[i]
	revived = u.streak.count > 0 && h.revive(i)
	h.replies++
	u.replies++
	u.answeredAt, u.slow, h.connection.count = h.replies, false, 0
	return revived
}

// revive forgets a unit's timeouts, and reports whether it was dead. Units often
// fail and return together, so the other dead ones are then probed at once. If it
// had only begun to time out, so are those that have died since its last reply.
func (h *health) revive(i unitIndex) (wasDead bool) {
	u := &h.units[i]
	for j := 0; u.streak.count > 0 && j < len(h.units); j++ {
		if other := &h.units[j]; u.dead || other.diedAt >= u.answeredAt {
			other.probeAt = 0
		}
	}
	if wasDead = u.dead; wasDead {
		h.dead--
	}
	u.dead, u.slow, u.streak.count = false, false, 0
	return wasDead
}

// missed records that a request which left at leftAt got no reply, and reports
// whether that makes the unit dead.
func (h *health) missed(i unitIndex, cause error, leftAt, now core.Time) (died bool) {
	u := &h.units[i]
	u.timeouts++
	u.lastError = cause
	u.streak.add(leftAt, now)
	u.missed, u.missedAt = h.missedSinceReply(u)+1, h.replies
	if until := now.Add(time.Duration(now - leftAt)); u.missed <= excusedTimeouts && until > h.stoppedUntil {
		// The clock stops for the timeout, and for a hold of the same length.
		h.stopped += time.Duration(until - max(leftAt, h.stoppedUntil))
		h.stoppedUntil = until
	}
	// A lone unit keeps nobody waiting, so it is never given up on.
	if died = !u.dead && len(h.units) > 1 && u.streak.reached(h.deadAfter); died {
		u.dead, u.diedAt = true, h.replies
		h.dead++
	}
	if u.dead {
		u.probeAt = now.Add(h.probeInterval(u))
	}
	return died
}

// missedSinceReply counts u's timeouts since the latest good reply from any unit.
func (h *health) missedSinceReply(u *unitHealth) int {
	if u.missedAt != h.replies {
		return 0
	}
	return u.missed
}

// blameConnection follows missed. It counts the timeout against the connection if
// the unit is not the likelier cause, and reports whether to reopen the link.
func (h *health) blameConnection(i unitIndex, hasQueued func(unitIndex) bool, leftAt, now core.Time) (reopen bool) {
	failing, untried := &h.units[i], false
	for j := range h.units {
		u := &h.units[j]
		untried = untried || !u.dead && h.missedSinceReply(u) == 0 && (h.inUse(u, failing, now) || hasQueued(unitIndex(j)))
	}
	mayNotExist := failing.replies == 0 && failing.timeouts == 1 && h.connection.count > 0
	if mayNotExist || failing.dead && untried {
		return false
	}
	return h.connectionMissed(leftAt, now) && !untried
}

// connectionMissed counts a timeout against the connection, and reports whether
// there have been too many.
func (h *health) connectionMissed(leftAt, now core.Time) bool {
	h.connection.add(leftAt, now)
	return h.connection.reached(h.reopenAfter)
}
