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

// This file is what is known of a leased point, and what is due. The writes are in keeper.go,
// batch.go and ending.go.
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
	keeper *keeper
	point  string // as the configuration has it
	rules  Rules

	mu sync.Mutex
	term
	waiting   map[*SetPoint]struct{} // accepted, and not yet written or dropped
	failing   bool                   // the latest set-point that had its turn was not taken
	closed    bool                   // it admits no more set-points, and is due nothing
	busy      bool                   // its keeper is carrying out a duty
	interrupt context.CancelFunc     // ends the latest of those
}

// term is the part of a lease that outlasts a reload.
type term struct {
	serial uint64 // of the latest set-point that was taken, or 0
	alone  bool   // its fallback has failed in one request with those of other points

	// While a set-point is in force.
	running       bool
	value         poll.Assignment
	arrived, ends time.Time
	repeatAt      time.Time
	missed        bool // the latest repeat failed

	// Otherwise.
	debt    debt
	retryAt time.Time
	pause   time.Duration // before that attempt
	problem error         // why the fallback is not in force

	lost bool // the device has had an outage since it last took a value
}

// debt is whether a point is owed its fallback.
type debt uint8

const (
	noDebt        debt = iota
	debtIfChanged      // the device has most likely kept it
	fullDebt
)

func newLease(k *keeper, point string, rules Rules) *lease {
	return &lease{
		keeper: k, point: point, rules: rules,
		term: term{debt: fullDebt}, waiting: map[*SetPoint]struct{}{}, interrupt: func() {},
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
func (l *lease) renew(s *SetPoint, value poll.Assignment, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term = term{
		serial: s.serial, running: true, value: value,
		arrived: s.arrived, ends: s.arrived.Add(l.rules.Lease), repeatAt: now.Add(l.rules.Repeat),
	}
	l.failing = false
	delete(l.waiting, s)
	l.interrupt() // which can only be waiting for an older value to show, or for its turn
	l.keeper.signal()
}

// forget is for a set-point that has ended. It has failed if it had its turn, and was not taken.
func (l *lease) forget(s *SetPoint, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, s)
	l.failing = l.failing || failed
	l.keeper.signal()
}

func (l *lease) overdue(s *SetPoint) bool { return time.Since(s.arrived) >= l.rules.Lease/2 }

// pressed reports whether a set-point other than s is waiting, and is overdue.
func (l *lease) pressed(s *SetPoint) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for other := range l.waiting {
		if other != s && l.overdue(other) {
			return true
		}
	}
	return false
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

// deviceLost is for a device that has an outage.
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
	case l.running && (l.lost || l.missed):
		l.repeatAt = time.Time{}
	case l.lost:
		l.owe(fullDebt)
	}
	l.lost = false
}

// doubt is for a device that may have rebooted unseen. Some close every idle connection, and some
// lines lose many replies, so the point is read first, to spare the device's flash.
func (l *lease) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	differs := l.debt == noDebt && l.problem != nil // which another write would not mend
	if !l.running && !differs {
		l.owe(debtIfChanged)
		l.hurry() // a new map may have the point that the last one lacked
	}
}

// duty is a write that a lease is due: a repeat if the term is running, or else the fallback.
type duty struct {
	lease *lease
	term
	lapsed bool // the lease has ended just now

	undelivered error // why a last fallback that was owed has failed
}

// due returns the write that is due now, or else when one may be. That is zero for never.
// After a duty, nothing is due until [lease.done].
func (l *lease) due(now time.Time) (d *duty, next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy || l.closed {
		return nil, time.Time{}
	}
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
	l.busy = true
	return &duty{lease: l, term: l.term, lapsed: lapsed}, time.Time{}
}

// begin takes what ends a duty early.
func (l *lease) begin(interrupt context.CancelFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupt = interrupt
}

// stillDue returns an error if a duty has been overtaken.
func (l *lease) stillDue(d *duty) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.serial != d.serial || l.closed || d.running && !time.Now().Before(l.ends) {
		return errOutdated
	}
	return nil
}

// done records what came of a duty. A fallback that has not settled is tried again.
func (l *lease) done(d *duty, a attempt, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.busy = false
	switch {
	case l.serial != d.serial || a.overtaken:
	case d.running:
		l.missed = a.err != nil
	case a.split:
		l.alone = true
	case a.settles():
		l.debt, l.lost, l.problem = noDebt, false, a.err
	default:
		l.pause = min(max(2*l.pause, firstRetry), longestRetry)
		l.retryAt, l.problem = now.Add(l.pause), a.err
	}
}

// close admits no more set-points or repeats, and returns the last duty, which is the fallback.
// Its debt is none if the point is known to have had that since the latest set-point.
func (l *lease) close() *duty {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.interrupt()
	d := &duty{lease: l, term: term{serial: l.serial, alone: l.alone}}
	if l.running || l.debt == fullDebt || l.problem != nil {
		d.debt = fullDebt
	}
	return d
}

// reopen takes back close, after the last duty. No set-point is in force any more, unless the
// fallback is undelivered.
func (l *lease) reopen(undelivered error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = false
	l.term = term{serial: l.serial, alone: l.alone, lost: l.lost, problem: undelivered}
	if undelivered != nil {
		l.debt = fullDebt
	}
	l.keeper.signal()
}

// err returns why the point lacks a fallback that it should have, or nil.
func (l *lease) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.problem == nil {
		return nil
	}
	return fmt.Errorf("device %q, point %.80q: %w", l.keeper.device.Name, l.point, l.problem)
}
