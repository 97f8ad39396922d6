//go:build linux

package poll

import (
	"context"
	"time"

	"github.com/devsdk/devsdk/points/internal/spacing"
)

// This file is about how writes, and calls of Remap, get in between a device's polls.

// lookEvery is how often one of them looks whether its turn has come.
const lookEvery = 5 * time.Millisecond

// visits is who wants a unit besides its polls, and the pause that they all must keep.
type visits struct {
	spacing spacing.Spacing
	count   int  // waiting or under way
	private int  // those of them that want it to themselves, pause or not
	alone   bool // one of them has the unit to itself
}

func (v *visits) add(n int, private bool) {
	v.count += n
	if private {
		v.private += n
	}
}

// visit calls f, which talks to the unit. If the visit is private, or the unit needs a pause
// between requests, f has it to itself. It must keep to pause, which is the unit's for that time.
func (d *modbusDevice) visit(ctx context.Context, private bool, pause *spacing.Spacing, f func()) error {
	s := d.scheduler
	s.locked(func() { d.visits.add(1, private) })
	defer s.locked(func() {
		d.visits.add(-1, private)
		s.serve(time.Now())
	})
	var alone, removed bool
	err := s.await(ctx, func() bool {
		removed = d.stage == deviceRemoved
		alone = (private || d.visits.spacing.Pause() > 0) && !removed
		if alone && (d.visits.alone || d.exchange.inFlight != nil) {
			return false
		}
		d.visits.alone, *pause = d.visits.alone || alone, d.visits.spacing
		return true
	})
	if err != nil {
		return err
	}
	if removed {
		return errRemoved
	}
	defer s.locked(func() {
		if alone || d.visits.spacing.Pause() == 0 { // otherwise the polls have learnt a newer pause meanwhile
			d.visits.spacing = *pause
		}
		d.visits.alone = d.visits.alone && !alone
	})
	f()
	return nil
}

func (d *modbusDevice) heldBack(now time.Time) (held bool, until time.Time) {
	switch count, limit := d.lane(); {
	case d.exchange.inFlight != nil || *count >= limit || d.visits.private > 0:
		return true, time.Time{}
	case d.visits.spacing.Pause() == 0 && !d.visits.alone:
		return false, time.Time{}
	case d.visits.count > 0:
		return true, time.Time{}
	}
	return now.Before(d.visits.spacing.ReadyAt()), d.visits.spacing.ReadyAt()
}

// writeBurst is how long writes may keep polls waiting, before they have to share.
const writeBurst = 250 * time.Millisecond

// writeShare keeps a flood of writes, which go ahead of polls, to half of a link's time.
// They run up a debt while they are under way. Once it is over the burst, the next write
// waits until it is paid.
type writeShare struct {
	active int
	debt   time.Duration
	paying bool
	since  time.Time
}

// settle brings the debt up to date. There is none while no poll has to wait. The limit
// keeps one slow write from delaying the next for long.
func (w *writeShare) settle(idle bool, limit time.Duration, now time.Time) {
	passed := now.Sub(w.since)
	switch {
	case idle:
		w.debt = 0
	case w.active > 0:
		w.debt = max(w.debt, min(w.debt+passed, limit))
	default:
		w.debt = max(w.debt-passed, 0)
	}
	w.since, w.paying = now, w.debt > writeBurst || w.paying && w.debt > 0
}

// shareWrite calls f, which writes to a unit that needs this pause, once writes may go on.
func (s *scheduler) shareWrite(ctx context.Context, pause *spacing.Spacing, f func() error) error {
	settle := func() { s.writes.settle(s.idle, 2*writeBurst+2*pause.Pause(), time.Now()) }
	err := s.await(ctx, func() bool {
		settle()
		if !s.writes.paying {
			s.writes.active++
		}
		return !s.writes.paying
	})
	if err != nil {
		return err
	}
	defer s.locked(func() {
		settle()
		s.writes.active--
	})
	return f()
}

func (s *scheduler) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// await calls ready under the lock, until it returns true or ctx ends.
func (s *scheduler) await(ctx context.Context, ready func() bool) error {
	for {
		var done bool
		s.locked(func() { done = ready() })
		if done {
			return nil
		}
		if err := spacing.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}
