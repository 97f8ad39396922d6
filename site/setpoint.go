//go:build linux

package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/poll"
)

// SetPoint is values for one or more of a device's points, which have arrived and wait to be
// written. End it with one call of [SetPoint.Write] or [SetPoint.Drop].
type SetPoint struct {
	device  *Device
	polled  *poll.Device
	serial  uint64 // which is never 0
	arrived time.Time
	change  poll.Change
	leases  []*lease // for each of change.Set; nil where a point has none
}

// lastSerial is the whole program's, since a lease remembers its set-point through reloads.
var lastSerial atomic.Uint64

// Accept takes a set-point as it arrives, for an output that may have to queue it. It makes the
// checks that need nothing from the device, and does not block. Several points must be
// adjacent, and are written in one request.
//
// A lease counts from this call. One that ends while the set-point waits does not fall back
// just yet, since its controller is alive.
func (d *Device) Accept(settings ...Setting) (*SetPoint, error) {
	p := d.current()
	if p.err != nil {
		return nil, p.err
	}
	s := &SetPoint{device: d, polled: p.device, serial: lastSerial.Add(1), arrived: time.Now()}
	if err := s.parse(p, settings); err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	if err := p.device.CheckChange(s.change); err != nil {
		return nil, err
	}
	s.change.Allow, s.change.Taken, s.change.GiveWay = s.allow, s.taken, s.inTheWay
	for _, l := range s.eachLease {
		l.expect(s)
	}
	return s, nil
}

func (s *SetPoint) parse(p *polling, settings []Setting) (err error) {
	for _, setting := range settings {
		point, err := p.pointToWrite(setting.Point)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(s.change.Set, func(a poll.Assignment) bool { return a.Point == point.Name }) {
			return fmt.Errorf("point %.80q is given twice", point.Name)
		}
		name := p.writable[point]
		rules := s.device.config.Rules[name]
		a, err := rules.assign(point, setting.Value)
		if err != nil && len(settings) > 1 {
			return fmt.Errorf("point %.80q: %w", point.Name, err)
		}
		if err != nil {
			return err
		}
		if rules.Lease > 0 {
			a.Fallback, err = point.Parse(rules.Fallback)
			if err != nil {
				return fmt.Errorf("the fallback of %.80q: %w", point.Name, err)
			}
		}
		s.change.Set = append(s.change.Set, a)
		s.leases = append(s.leases, s.device.leases[name])
	}
	s.change.Unlock, err = parseUnlock(p.points, s.device.config.Unlock)
	return err
}

// eachLease yields the leases of the points that have one, with their places in change.Set.
func (s *SetPoint) eachLease(yield func(int, *lease) bool) {
	for i, l := range s.leases {
		if l != nil && !yield(i, l) {
			return
		}
	}
}

func (s *SetPoint) allow() error {
	for _, l := range s.eachLease {
		if err := l.admit(s); err != nil {
			return err
		}
	}
	return nil
}

func (s *SetPoint) taken() {
	now := time.Now() // the same for all, so that they are repeated together
	for i, l := range s.eachLease {
		l.renew(s, s.change.Set[i], now)
	}
}

// Overdue reports whether the set-point has waited for half of its lease. A queue should then
// skip to each point's latest value, which would otherwise come too late.
func (s *SetPoint) Overdue() bool {
	for _, l := range s.eachLease {
		if l.overdue(s) {
			return true
		}
	}
	return false
}

// inTheWay reports whether waiting for this set-point to show could cost a later one its lease.
func (s *SetPoint) inTheWay() bool {
	for _, l := range s.device.leases {
		if l.pressed(s) {
			return true
		}
	}
	return false
}

// Write writes the set-point and reads it back, as [Device.Write] does. The results, one for
// each point, and the error are those of [poll.Device.WriteChange].
func (s *SetPoint) Write(ctx context.Context) (results []poll.Result, err error) {
	if err := s.allow(); err != nil {
		s.Drop()
		return make([]poll.Result, len(s.change.Set)), err
	}
	results, err = s.device.write(ctx, s.polled, s.change)
	failed := results[0].Outcome == poll.WriteNotSent || results[0].Outcome == poll.WriteRefused
	for _, l := range s.eachLease {
		l.forget(s, failed && !errors.Is(err, ErrLeaseOver))
	}
	return results, err
}

// Drop gives up a set-point that is not going to be written. After Write it does nothing.
func (s *SetPoint) Drop() {
	for _, l := range s.eachLease {
		l.forget(s, false)
	}
}
