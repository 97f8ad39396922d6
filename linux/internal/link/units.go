package link

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

const (
	// probeShare keeps probes to about a fifteenth of the wire's time.
	probeShare = 15
	// longestProbe is the limit on spreading probes among many dead units.
	longestProbe = time.Minute
)

var errDead = fmt.Errorf("%w: it keeps timing out, and is only probed now and then", core.ErrDeadUnit)

// UnitStatus mirrors linux.UnitSnapshot.
type UnitStatus struct {
	Unit      uint8
	Dead      bool
	Held      bool
	Replies   uint64
	Timeouts  uint64
	LastError error
}

// unit is one of the devices on a link. A protocol without units has only unit 0.
type unit struct {
	UnitStatus
	urgent, ordinary queue
	debt

	last    core.Ticket // the latest to have left the wire, to name strays
	slow    bool        // the reply to that one came during its hold
	strikes streak
	timeout time.Duration // of the latest command written
	probeAt core.Time     // while dead
}

type health struct {
	strikes streak // on this connection
	dead    int
	owed    int // units that owe a reply
	held    int // those of them that are held
}

// streak counts timeouts in a row. Commands that were on the wire together
// were lost together, and count once.
type streak struct {
	count int
	last  core.Time
}

func (s *streak) add(left, now core.Time) {
	if left >= s.last {
		s.count, s.last = s.count+1, now
	}
}

func (s *streak) reached(limit int) bool { return limit > 0 && s.count >= limit }

// AppendUnits appends the status of every unit that has been addressed.
func (l *Link) AppendUnits(dst []UnitStatus) []UnitStatus {
	if l.Traits.Units {
		for _, u := range l.units {
			dst = append(dst, u.UnitStatus)
		}
	}
	return dst
}

// answered records a good reply from u.
func (l *Link) answered(u *unit) {
	u.Replies++
	u.slow = false
	u.strikes.count, l.strikes.count = 0, 0
	if l.setupDone == len(l.Setup) {
		l.backoff = 0
	}
	if u.Dead {
		u.Dead = false
		l.dead--
		l.notify(Notice{Kind: UnitRevived, Unit: u.Unit})
	}
}

// unanswered records that f's unit did not answer it.
func (l *Link) unanswered(f *flight, cause error, now core.Time) {
	u := f.queue.unit
	u.Timeouts++
	u.LastError = cause
	u.strikes.add(f.left, now)
	// A lone unit keeps nobody waiting, so it is never given up on.
	if !u.Dead && len(l.units) > 1 && u.strikes.reached(l.DeadAfter) {
		u.Dead = true
		l.dead++
		l.notify(Notice{Kind: UnitDied, Unit: u.Unit, Err: cause})
		for u.ordinary.head != 0 {
			l.machine.Fail(l.ticket(l.pop(&u.ordinary)), errDead)
		}
	}
	if u.Dead {
		u.probeAt = now.Add(l.probeInterval(u))
	}
}

// strike counts a timeout against the connection.
func (l *Link) strike(left, now core.Time) {
	l.strikes.add(left, now)
	if l.strikes.reached(l.ReopenAfter) {
		l.fault = fmt.Errorf("no good reply through %d timeouts in a row", l.strikes.count)
	}
}

// allDead leaves out a unit that is only ever told things, as a broadcast
// address is: it can neither die nor show that the link works.
func (l *Link) allDead() bool {
	return l.dead > 0 && !slices.ContainsFunc(l.units, func(u *unit) bool {
		return !u.Dead && (u.Replies+u.Timeouts > 0 || u.ordinary.head != 0 || u.urgent.head != 0)
	})
}

func (l *Link) mayProbe(u *unit, now core.Time) bool {
	if now < u.probeAt {
		return false
	}
	u.probeAt = now.Add(l.probeInterval(u))
	return true
}

func (l *Link) probeInterval(u *unit) time.Duration {
	timeout := min(u.timeout, time.Hour) // the products stay in range
	if l.allDead() {
		return cmp.Or(l.ProbeEvery, timeout) // nobody else wants the wire
	}
	one := probeShare * timeout
	return cmp.Or(l.ProbeEvery, max(one, min(one*time.Duration(l.dead), longestProbe)))
}
