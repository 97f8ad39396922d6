package sim

import (
	"math/rand/v2"
	"time"
)

// fault is something that can go wrong during the storm.
type fault int

const (
	// In the kernel and the owner's thread.
	shortRead fault = iota
	shortWrite
	stuckWrite
	slowOperation
	earlyTimer
	lateTimer
	stall
	failedConnect
	disconnect
	outage // one direction of a socket stalls

	// In the device.
	lateReply
	slowReply // late by any amount
	slowSpell // several replies in a row are late
	lateGreeting
	refusal
	droppedReply
	duplicateReply
	splitReply
	damagedReply
	noise
	otherUnit

	// In the caller.
	cancel
	recovery
	earlyStop
	callbackPanic

	faults
)

// dice makes every choice of a run.
type dice struct {
	*rand.Rand
	weather [faults]float64 // the odds of each
	calm    bool

	// fair makes faults and quirks rare, so that a link is mostly healthy when one strikes.
	fair bool
}

// newWeather leaves half of the faults out of each run, since some hide others.
func (d *dice) newWeather() (odds [faults]float64) {
	for f := range odds {
		odds[f] = pick(d, 0, 0, 0, 0.01, 0.05, 0.3)
		if d.fair {
			odds[f] = pick(d, 0, 0.02)
		}
	}
	odds[slowSpell] /= 4
	odds[stall] /= 4
	odds[disconnect] /= 4
	odds[outage] /= 4
	odds[recovery] /= 4
	odds[earlyStop] /= 20
	return odds
}

func (d *dice) strikes(f fault) bool {
	return !d.calm && d.weather[f] > 0 && d.Float64() < d.weather[f]
}

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// upTo returns a duration below limit. Most are whole milliseconds, so that
// things often happen at the very same instant.
func (d *dice) upTo(limit time.Duration) time.Duration {
	t := time.Duration(d.Int64N(int64(max(limit, 1))))
	if d.oneIn(16) {
		return t
	}
	return t.Truncate(time.Millisecond)
}

// lag returns a delay if f strikes, and otherwise none.
func (d *dice) lag(f fault) time.Duration {
	if !d.strikes(f) {
		return 0
	}
	return d.upTo(pick(d, 3*ms, 30*ms, 300*ms))
}

func pick[T any](d *dice, from ...T) T { return from[d.IntN(len(from))] }
