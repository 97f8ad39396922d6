// Package health knows which of a link's units answer, when a dead one is probed, and
// when the connection itself is suspect.
//
// A dead unit is refused only to protect a unit in use: one that has answered, is
// not dead, and was asked for lately. The link is reopened only if no such unit is
// left that could show that it works.
package health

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

// Unit numbers a link's units in the order in which they were added.
type Unit int16

// Config has the limits, as in linux.Options.
type Config struct {
	DeadAfter, ReopenAfter int           // negative: never
	ProbeEvery             time.Duration // zero: see probeInterval
}

// Record is what has become of a unit's commands.
type Record struct {
	Dead      bool
	Replies   uint64
	Timeouts  uint64
	Late      uint64 // replies
	LastError error
	Timeout   time.Duration // of the latest request
}

// Table is the health of a link's units.
type Table struct {
	config Config

	units      []unitHealth
	dead       int
	connection streak
	replies    uint64 // from all units

	// selectable has the devices behind a shared unit that answered their latest selection, and when.
	selectable map[uint64]core.Time

	// "Lately" is measured on a demand clock, which stands still while units are
	// first timing out: a caller that polls in sequence is then held up, and has
	// not lost interest in the others.
	stopped      time.Duration // in all
	stoppedUntil core.Time
}

type unitHealth struct {
	Record

	slow    bool // its latest reply was late
	streak  streak
	askedAt core.Time // on the demand clock
	probeAt core.Time // while dead

	// The times here are values of Table.replies.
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
		s.count++
		s.last = now
	}
}

func (s *streak) reached(limit int) bool { return limit > 0 && s.count >= limit }

// New returns a table without units.
func New(c Config) Table { return Table{config: c} }

// AddUnit adds the next unit.
func (h *Table) AddUnit() { h.units = append(h.units, unitHealth{}) }

// Record returns a unit's record, for reading. It is valid until a unit is added.
func (h *Table) Record(i Unit) *Record { return &h.units[i].Record }

// Connected starts the count of timeouts again, for a new connection.
func (h *Table) Connected(now core.Time) { h.connection = streak{last: now} }

// ConverterAnswered records that the connection works, though a unit behind it does not.
func (h *Table) ConverterAnswered() { h.connection.count = 0 }

// ConnectionTimeouts returns how many timeouts in a row count against the connection.
func (h *Table) ConnectionTimeouts() int { return h.connection.count }

// Written records a request to a unit.
func (h *Table) Written(i Unit, timeout time.Duration) { h.units[i].Timeout = timeout }

// Delivered counts a command's good reply.
func (h *Table) Delivered(i Unit) {
	h.units[i].Replies++
	h.units[i].slow = false
}

// DeliveredInStep is Delivered and Answered, while AllAnswer holds.
func (h *Table) DeliveredInStep(i Unit) {
	u := &h.units[i]
	h.replies++
	u.Replies++
	u.answeredAt, u.slow = h.replies, false
}

// AllAnswer reports whether no unit is suspect or dead, and no timeout counts against the connection.
func (h *Table) AllAnswer() bool {
	for i := range h.units {
		if h.units[i].streak.count > 0 {
			return false
		}
	}
	return h.connection.count == 0
}

// Failed records why a command's reply could not be used.
func (h *Table) Failed(i Unit, cause error) { h.units[i].LastError = cause }

// Late counts a reply that came after its command had ended. slow says that the unit
// took longer than the reply timeout.
func (h *Table) Late(i Unit, slow bool) {
	u := &h.units[i]
	u.Late++
	u.slow = u.slow || slow
}

// TakeSlow reports, once, that a unit's latest reply was slow.
func (h *Table) TakeSlow(i Unit) bool {
	slow := h.units[i].slow
	h.units[i].slow = false
	return slow
}

// Suspect reports whether a unit's latest command went unanswered. A unit that has
// never answered is also suspect while the connection keeps timing out.
func (h *Table) Suspect(i Unit) bool {
	u := &h.units[i]
	return u.streak.count > 0 || u.answeredAt == 0 && h.connection.count > 0
}

// Asked records a command for a unit.
func (h *Table) Asked(i Unit, now core.Time) { h.units[i].askedAt = now - core.Time(h.stopped) }

// Admit is Asked, and reports whether the command may be sent.
func (h *Table) Admit(i Unit, urgent bool, now core.Time) bool {
	h.Asked(i, now)
	u := &h.units[i]
	if !u.Dead || urgent || !h.Refuses(i, now) {
		return true
	}
	if now < u.probeAt {
		return false
	}
	u.probeAt = now.Add(h.probeInterval(u))
	return true
}

// Refuses reports whether a unit is sent nothing but probes.
func (h *Table) Refuses(i Unit, now core.Time) bool {
	if !h.units[i].Dead {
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
func (h *Table) inUse(u, failing *unitHealth, now core.Time) bool {
	lately := max(h.config.ProbeEvery, h.defaultProbeInterval(failing))
	return !u.Dead && u.answeredAt > 0 && now.Add(-h.stopped) <= u.askedAt.Add(lately)
}

func (h *Table) probeInterval(u *unitHealth) time.Duration {
	return cmp.Or(h.config.ProbeEvery, h.defaultProbeInterval(u))
}

func (h *Table) defaultProbeInterval(u *unitHealth) time.Duration {
	one := probeShare * min(u.Timeout, time.Hour) // the products stay in range
	return max(one, min(one*time.Duration(h.dead), longestProbe))
}

// Answered records a reply to a command or to a fence, and reports whether it revived the unit.
func (h *Table) Answered(i Unit) (revived bool) {
	u := &h.units[i]
	revived = u.streak.count > 0 && h.Revive(i)
	h.replies++
	u.answeredAt = h.replies
	h.connection.count = 0
	return revived
}

// Revive forgets a unit's timeouts, and reports whether it was dead. Units often
// fail and return together, so if it was dead the other dead ones are probed at once. If
// it had only begun to time out, just those that died since its last reply are.
func (h *Table) Revive(i Unit) (wasDead bool) {
	u := &h.units[i]
	for j := 0; u.streak.count > 0 && j < len(h.units); j++ {
		if other := &h.units[j]; u.Dead || other.diedAt >= u.answeredAt {
			other.probeAt = 0
		}
	}
	wasDead = u.Dead
	if wasDead {
		h.dead--
	}
	u.Dead, u.streak.count = false, 0
	return wasDead
}

// Missed records that a request which left at leftAt got no reply, and reports
// whether that makes the unit dead.
func (h *Table) Missed(i Unit, cause error, leftAt, now core.Time) (died bool) {
	u := &h.units[i]
	u.Timeouts++
	u.LastError = cause
	u.streak.add(leftAt, now)
	u.missed, u.missedAt = h.missedSinceReply(u)+1, h.replies
	if until := now.Add(time.Duration(now - leftAt)); u.missed <= excusedTimeouts && until > h.stoppedUntil {
		// The clock stops for the timeout, and for a hold of the same length.
		h.stopped += time.Duration(until - max(leftAt, h.stoppedUntil))
		h.stoppedUntil = until
	}
	// A lone unit keeps nobody waiting, so it is never given up on.
	died = !u.Dead && len(h.units) > 1 && u.streak.reached(h.config.DeadAfter)
	if died {
		u.Dead, u.diedAt = true, h.replies
		h.dead++
	}
	if u.Dead {
		u.probeAt = now.Add(h.probeInterval(u))
	}
	return died
}

// missedSinceReply counts u's timeouts since the latest good reply from any unit.
func (h *Table) missedSinceReply(u *unitHealth) int {
	if u.missedAt != h.replies {
		return 0
	}
	return u.missed
}

// BlameConnection follows Missed. It counts the timeout against the connection if
// the unit is not the likelier cause, and reports whether to reopen the link.
func (h *Table) BlameConnection(i Unit, hasQueued func(Unit) bool, leftAt, now core.Time) (reopen bool) {
	failing, untried := &h.units[i], h.anyUntried(i, hasQueued, now)
	mayNotExist := failing.answeredAt == 0 && failing.Timeouts == 1 && h.connection.count > 0
	if mayNotExist || failing.Dead && untried {
		return false
	}
	return h.ConnectionMissed(leftAt, now) && !untried
}

// anyUntried reports whether something other than a failing unit may yet show that the connection works.
func (h *Table) anyUntried(failing Unit, hasQueued func(Unit) bool, now core.Time) bool {
	for j := range h.units {
		u := &h.units[j]
		if Unit(j) != failing && !u.Dead && h.missedSinceReply(u) == 0 && (h.inUse(u, &h.units[failing], now) || hasQueued(Unit(j))) {
			return true
		}
	}
	return h.anySelectable(now)
}

// ConnectionMissed counts a timeout against the connection, and reports whether
// there have been too many.
func (h *Table) ConnectionMissed(leftAt, now core.Time) bool {
	h.connection.add(leftAt, now)
	return h.connection.reached(h.config.ReopenAfter)
}
