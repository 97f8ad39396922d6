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
)

// health knows which units answer, when a dead one is probed, and when the
// connection itself is suspect.
type health struct {
	deadAfter, reopenAfter int           // negative: never
	probeEvery             time.Duration // zero: see probeInterval

	units      []unitHealth
	dead       int
	connection streak
}

type unitHealth struct {
	dead      bool
	replies   uint64
	timeouts  uint64
	lastError error

	slow    bool // its latest reply came during its hold
	streak  streak
	timeout time.Duration // of the latest command written to it
	probeAt core.Time     // while dead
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

// answered records a good reply, and reports whether it revived the unit.
func (h *health) answered(i unitIndex) (revived bool) {
	u := &h.units[i]
	u.replies++
	u.slow, u.streak.count, h.connection.count = false, 0, 0
	if revived = u.dead; revived {
		u.dead = false
		h.dead--
	}
	return revived
}

// missed records that a request which left at leftAt got no reply, and reports
// whether that makes the unit dead.
func (h *health) missed(i unitIndex, cause error, leftAt, now core.Time) (died bool) {
	u := &h.units[i]
	u.timeouts++
	u.lastError = cause
	u.streak.add(leftAt, now)
	// A lone unit keeps nobody waiting, so it is never given up on.
	if died = !u.dead && len(h.units) > 1 && u.streak.reached(h.deadAfter); died {
		u.dead = true
		h.dead++
	}
	return died
}

// connectionMissed counts a timeout against the connection, and reports whether
// it should be reopened.
func (h *health) connectionMissed(leftAt, now core.Time) (reopen bool) {
	h.connection.add(leftAt, now)
	return h.connection.reached(h.reopenAfter)
}

// allDead leaves out a unit that is only ever told things, as a broadcast address
// is: it can neither die nor show that the link works.
func (h *health) allDead(hasQueued func(unitIndex) bool) bool {
	for i := range h.units {
		if u := &h.units[i]; !u.dead && (u.replies+u.timeouts > 0 || hasQueued(unitIndex(i))) {
			return false
		}
	}
	return h.dead > 0
}

// scheduleProbe sets when a dead unit is next sent a command.
func (h *health) scheduleProbe(i unitIndex, allDead bool, now core.Time) {
	u := &h.units[i]
	interval := min(u.timeout, time.Hour) // the products stay in range
	if !allDead {
		one := probeShare * interval
		interval = max(one, min(one*time.Duration(h.dead), longestProbe))
	}
	u.probeAt = now.Add(cmp.Or(h.probeEvery, interval))
}
