//go:build linux

package poll

import (
	"errors"
	"time"

	"github.com/devsdk/devsdk/internal/counting"
	"github.com/devsdk/devsdk/points"
)

// A total only rises, and not faster than a meter can count. A reading that breaks this is
// usually a passing fault, such as the zeros of a sleeping inverter, and the total later
// goes on from where it was. Sometimes it is a new level: the register has wrapped, or the
// meter has been replaced. Only time tells them apart, so such a reading is not good until
// its level has risen several times, or has stayed.
const (
	risesToAccept = 5
	heldToAccept  = 15 * time.Minute
)

var (
	errCounterFell   = errors.New("the total fell, and its new level is not confirmed")
	errCounterJumped = errors.New("the total jumped further than a meter counts in that time, and its new level is not confirmed")
)

// counter judges the readings of one total.
type counter struct {
	origin string // of the point whose total it is
	pace   counting.Pace
	good   level
	resets uint32 // how often a new level has been confirmed

	// doubted is where the latest readings were, unless they were good.
	doubted level
	rises   int
	held    time.Duration
	rate    float64 // of its latest rise, in a second

	// These are for a formula, whose inputs rise one by one. A rise that comes a moment after the
	// last may then have been counted in a quarter of an hour.
	lag     time.Duration // the period of its slowest input
	vouched bool          // its inputs are counters, and have judged this rise
}

// level is a reading of a total. Its times are zero if there is none.
type level struct {
	total             float64
	readAt, changedAt time.Time
}

func newLevel(total float64, now time.Time) level {
	// Some meters bring their total up to date only each quarter of an hour.
	return level{total: total, readAt: now, changedAt: now.Add(-15 * time.Minute)}
}

func (l *level) riseTo(total float64) float64 { return counting.Rise(l.total, total) }

// counting returns the time in which a rise that is seen now may have been counted. It
// includes a while in which the total stood still, since it may move in coarse steps.
func (l *level) counting(now time.Time) time.Duration {
	return max(now.Sub(l.readAt)+min(l.readAt.Sub(l.changedAt), time.Hour), time.Second)
}

func (l *level) moveTo(total float64, now time.Time) {
	if total != l.total {
		l.changedAt = l.readAt // at the earliest
	}
	l.total, l.readAt = total, now
}

// judge returns why a reading is not good, or nil. afterGap says that the read before it failed.
func (c *counter) judge(total float64, afterGap bool, now time.Time) error {
	switch {
	case c.good.readAt.IsZero(): // there is nothing to hold it against
		c.good = newLevel(total, now)
	case c.vouched && c.good.riseTo(total) >= 0:
		c.good.moveTo(total, now)
	case c.follows(&c.good, total, now):
		c.pace.Saw(c.good.riseTo(total) / c.counting(&c.good, now).Seconds())
		c.good.moveTo(total, now)
	case c.confirms(total, afterGap, now):
		c.good = c.doubted
		c.resets++
		if c.rises > 0 {
			c.pace.Saw(c.rate)
		}
	case c.good.riseTo(total) < 0:
		return errCounterFell
	default:
		return errCounterJumped
	}
	c.doubted = level{}
	return nil
}

// follows reports whether a meter could have counted from l to total.
func (c *counter) follows(l *level, total float64, now time.Time) bool {
	return c.pace.Allows(l.total, total, c.counting(l, now))
}

func (c *counter) counting(l *level, now time.Time) time.Duration { return max(l.counting(now), c.lag) }

// confirms records a reading that does not follow from the good level, and reports whether
// it confirms a new one.
func (c *counter) confirms(total float64, afterGap bool, now time.Time) bool {
	l := &c.doubted
	rate := l.riseTo(total) / max(now.Sub(l.readAt), time.Second).Seconds()
	// A meter may be faster than was allowed for. Its rises are then like each other.
	steady := rate > 0 && rate <= 3*c.rate && c.rate <= 3*rate
	if rate != 0 {
		c.rate = rate
	}
	// Zero is what a sleeping device shows, so time spent there counts for nothing.
	if l.total == 0 || !steady && !c.follows(l, total, now) {
		c.doubted, c.rises, c.held = newLevel(total, now), 0, 0
		return false
	}
	if rate != 0 {
		c.rises++
	}
	if !afterGap {
		c.held += now.Sub(l.readAt)
	}
	l.moveTo(total, now)
	return c.rises >= risesToAccept || c.held >= heldToAccept
}

func newCounter(p *points.Point) *counter {
	return &counter{origin: p.Origin, pace: counting.NewPace(p.Unit, counting.Resolution(p))}
}

func (d *Device) counterOf(p *points.Point) *counter {
	switch c := d.counters[p.Name]; {
	case c == nil:
		d.counters[p.Name] = newCounter(p)
	case c.origin != p.Origin:
		d.restartTotal(p)
	}
	return d.counters[p.Name]
}

// restartTotal is for a point that was set on purpose, or is now another meter's. If it is a
// counter, its next reading is accepted at any level, and counts as a reset.
func (d *Device) restartTotal(p *points.Point) {
	if old := d.counters[p.Name]; old != nil {
		c := newCounter(p)
		c.resets = old.resets + 1
		d.counters[p.Name] = c
	}
}
