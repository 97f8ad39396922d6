//go:build linux

package site

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/devsdk/devsdk/points/poll"
)

// This file is what is known of a leased point, and what is due. The writes are in keeper.go.
//
// Set-points, repeats and fallbacks run on different goroutines, and no lock is held over a
// write. Instead each asks the lease, at the moment when it has the unit to itself, whether it
// is still wanted: see [poll.Change.Allow]. So whichever reaches the device last is the newest.

// The pause between attempts at a fallback doubles from the first to the longest.
const firstRetry, longestRetry = 250 * time.Millisecond, 30 * time.Second

// ErrLeaseOver is why a set-point is not written once its own lease has passed.
var ErrLeaseOver = errors.New("it waited for longer than its lease")

var (
	errLeaseEnded = errors.New("the site is stopping, or a reload is removing the point's lease")
	errOutdated   = errors.New("a newer set-point has come, or the lease has ended")
)

// lease looks after one point that has [Rules.Lease]. It lasts as long as its [Device].
type lease struct {
	device *Device
	point  string // as the configuration has it
	rules  Rules
	wake   chan struct{} // for its keeper

	mu sync.Mutex
	term
	waiting   map[*SetPoint]struct{} // accepted, and not yet written or dropped
	failing   bool                   // the latest set-point that had its turn was not taken
	closed    bool                   // it admits no more set-points
	interrupt context.CancelFunc     // ends the keeper's latest write
}

// term is the part of a lease that outlasts a reload.
type term struct {
	renewals uint64 // set-points that have been taken

	// While a set-point is in force.
	running       bool
	value         poll.Assignment
	arrived, ends time.Time
	repeatAt      time.Time

	// Otherwise.
	debt    debt
	retryAt time.Time
	pause   time.Duration // before that attempt
	problem error         // why the fallback is not in force

	lost bool // the device has stopped answering since it last took a value
}

// debt is whether a point is owed its fallback.
type debt uint8

const (
	noDebt        debt = iota
	debtIfChanged      // the device has most likely kept it
	fullDebt
)

func newLease(d *Device, point string, rules Rules) *lease {
	return &lease{
		device: d, point: point, rules: rules, wake: make(chan struct{}, 1),
		term: term{debt: fullDebt}, waiting: map[*SetPoint]struct{}{}, interrupt: func() {},
	}
}

// signal has the keeper look again. It does not block.
func (l *lease) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// inherit goes on where the lease of a device that has been stopped left off.
func (l *lease) inherit(old *lease) {
	old.mu.Lock()
	defer old.mu.Unlock()
	l.term = old.term
	l.ends = earlier(l.ends, l.arrived.Add(l.rules.Lease))
	l.repeatAt = earlier(l.repeatAt, time.Now().Add(l.rules.Repeat))
	if !l.running && l.rules.Fallback != old.rules.Fallback {
		l.owe(fullDebt)
	}
	l.hurry()
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// expect notes a set-point that has arrived.
func (l *lease) expect(s *SetPoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting[s] = struct{}{}
}

// admit returns why a set-point may no longer be written, or nil.
func (l *lease) admit(s *SetPoint) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return errLeaseEnded
	case time.Since(s.arrived) >= l.rules.Lease:
		return fmt.Errorf("%w of %v", ErrLeaseOver, l.rules.Lease)
	}
	return nil
}

// renew is for a set-point that may be in force now, whatever it reads back as.
func (l *lease) renew(s *SetPoint, value poll.Assignment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term = term{
		renewals: l.renewals + 1, running: true, value: value,
		arrived: s.arrived, ends: s.arrived.Add(l.rules.Lease), repeatAt: time.Now().Add(l.rules.Repeat),
	}
	l.failing = false
	delete(l.waiting, s)
	l.interrupt() // which can only be waiting for an older value to show, or for its turn
	l.signal()
}

// forget is for a set-point that has ended. It has failed if it had its turn, and was not taken.
func (l *lease) forget(s *SetPoint, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, s)
	l.failing = l.failing || failed
	l.signal()
}

// lapsesAt is when the lease ends, unless set-points are waiting that are likely to renew it. A
// controller that keeps sending should see no fallback just because the device has a queue. But
// an old value never stays for more than a second lease.
func (l *lease) lapsesAt() time.Time {
	at := l.ends
	for s := range l.waiting {
		if held := earlier(s.arrived, l.ends).Add(l.rules.Lease); held.After(at) && !l.failing {
			at = held
		}
	}
	return at
}

// owe needs the lock.
func (l *lease) owe(d debt) {
	if l.debt == noDebt {
		l.hurry()
	}
	l.debt = max(l.debt, d)
}

// hurry needs the lock.
func (l *lease) hurry() { l.retryAt, l.pause = time.Time{}, 0 }

// deviceLost is for a device that has stopped answering.
func (l *lease) deviceLost() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lost = true
}

// deviceFound is for a device that has begun to answer. If it was lost, it may have rebooted.
func (l *lease) deviceFound() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurry()
	switch {
	case l.lost && l.running:
		l.repeatAt = time.Time{}
	case l.lost:
		l.owe(fullDebt)
	}
	l.lost = false
}

// doubt is for a device that may have rebooted unseen. Some close every idle connection, so the
// point is read first, to spare the device's flash.
func (l *lease) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	differs := l.debt == noDebt && l.problem != nil // which another write would not mend
	if !l.running && !differs {
		l.owe(debtIfChanged)
		l.hurry() // a new map may have the point that the last one lacked
	}
}

// duty is a write that a lease is due.
type duty struct {
	term
	lapsed bool // the lease has ended just now
}

// due returns the write that is due now, or else when one may be. That is zero for never.
func (l *lease) due(now time.Time, interrupt context.CancelFunc) (d *duty, next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupt = interrupt
	lapsed := l.running && !now.Before(l.ends) && !now.Before(l.lapsesAt())
	if lapsed {
		l.running = false
		l.owe(fullDebt)
	}
	switch {
	case l.running && !now.Before(l.ends):
		return nil, l.lapsesAt()
	case l.running && l.rules.Repeat == 0:
		return nil, l.ends
	case l.running && now.Before(l.repeatAt):
		return nil, earlier(l.repeatAt, l.ends)
	case l.running:
		l.repeatAt = now.Add(l.rules.Repeat)
	case l.debt == noDebt:
		return nil, time.Time{}
	case now.Before(l.retryAt):
		return nil, l.retryAt
	}
	return &duty{term: l.term, lapsed: lapsed}, now
}

// stillDue returns an error if a duty has been overtaken.
func (l *lease) stillDue(d *duty) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewals != d.renewals || d.running && (l.closed || !time.Now().Before(l.ends)) {
		return errOutdated
	}
	return nil
}

// fellBack records what came of a fallback. Unless it is settled, it is tried again.
func (l *lease) fellBack(d *duty, settled bool, problem error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewals != d.renewals {
		return
	}
	l.problem = problem
	if settled {
		l.debt, l.lost = noDebt, false
		return
	}
	l.pause = min(max(2*l.pause, firstRetry), longestRetry)
	l.retryAt = time.Now().Add(l.pause)
}

// close admits no more set-points or repeats, and reports whether the point is known to have
// had its fallback since the last.
func (l *lease) close() (safe bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return !l.running && l.debt != fullDebt && l.problem == nil
}

// err returns why the point lacks a fallback that it should have, or nil.
func (l *lease) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.problem == nil {
		return nil
	}
	return fmt.Errorf("device %q, point %.80q: %w", l.device.Name, l.point, l.problem)
}
