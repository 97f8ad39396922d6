//go:build linux

package site

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/devsdk/devsdk/internal/app/pattern"
	"github.com/devsdk/devsdk/points"
)

// This file takes leases through a reload. Those that the new configuration lacks are ended
// before anything stops. The others are handed over only once it is known which configuration
// runs, so one that is taken back has written nothing and shortened no lease.

// target is a leased point, as a configuration has it.
type target struct {
	place
	device *DeviceConfig
	known  *points.Map // the device's knownMap
	point  string
}

// place is a unit at an address, or the name of a device that has no link.
type place struct {
	address, name string
	unit          uint8
}

func newTarget(d *DeviceConfig, known *points.Map, address, point string) target {
	if d.Link == "" {
		return target{place{name: d.Name}, d, known, point}
	}
	return target{place{address: address, unit: d.Poll.Unit}, d, known, point}
}

func (l *lease) target() target {
	var address string
	d := l.keeper.device
	if d.Link != nil {
		address = d.Link.config.Address
	}
	return newTarget(&d.config, l.keeper.known, address, l.point)
}

// targets returns the leased points of a configuration.
func (c *Config) targets() map[place][]target {
	addresses := map[string]string{}
	for _, l := range c.Links {
		addresses[l.Name] = l.Address
	}
	all := map[place][]target{}
	for i := range c.Devices {
		d := &c.Devices[i]
		if !d.hasRules() {
			continue
		}
		known := d.knownMap()
		for name, rules := range d.Rules {
			if t := newTarget(d, known, addresses[d.Link], name); rules.Lease > 0 {
				all[t.place] = append(all[t.place], t)
			}
		}
	}
	return all
}

// is reports whether two targets in one place are the same point.
func (t target) is(other target) bool {
	a, b := t.device, other.device
	if (a.Discover == nil) != (b.Discover == nil) || !same(reflect.ValueOf(a.Poll.Source), reflect.ValueOf(b.Poll.Source)) {
		return false
	}
	if t.known == nil || other.known == nil {
		return same(reflect.ValueOf(a.Source), reflect.ValueOf(b.Source)) && pointKey(nil, t.point) == pointKey(nil, other.point)
	}
	p, errP := pattern.Writable(t.known, t.point)
	q, errQ := pattern.Writable(other.known, other.point)
	return errP == nil && errQ == nil && p.Name == q.Name && encodingOf(p) == encodingOf(q)
}

// encoding is what decides where a value of a point goes, and as which bits.
type encoding struct {
	registers          points.Range
	kind               points.Type
	bits               points.Bits
	order              uint8
	multiplier, offset points.Value
	scaleFactor, set   string
}

func encodingOf(p *points.Point) encoding {
	return encoding{p.WriteRange(), p.Type, p.Bits, uint8(p.Order), p.Multiplier, p.Offset, p.ScaleFactor, p.Set}
}

// removeLeases ends those that the next configuration lacks, with their fallbacks. If that
// could leave a set-point in force for ever, it fails, and they all go on.
func (s *Site) removeLeases(next *Config) error {
	last := s.writeLastFallbacks(next)
	var errs []error
	for _, d := range last {
		if d.undelivered != nil && d.serial != 0 {
			errs = append(errs, fmt.Errorf("device %q, point %.80q: its lease cannot end while a set-point may be in force; "+
				"reload once it has its fallback, or restart: %w", d.lease.keeper.device.Name, d.lease.point, d.undelivered))
		}
	}
	if errs == nil {
		s.endLeases(last)
		return nil
	}
	for _, d := range last {
		d.lease.reopen(d.undelivered)
	}
	return errors.Join(errs...)
}

// writeLastFallbacks closes the leases that the next configuration lacks, and returns their duties.
func (s *Site) writeLastFallbacks(next *Config) (last []*duty) {
	wanted := next.targets()
	for _, l := range s.leases {
		if t := l.target(); !slices.ContainsFunc(wanted[t.place], t.is) {
			last = append(last, l.close())
		}
	}
	writeLast(last)
	return last
}

// endLeases forgets the leases that have had their last duties.
func (s *Site) endLeases(last []*duty) {
	ended := map[*lease]bool{}
	for _, d := range last {
		ended[d.lease] = true
		if d.undelivered != nil {
			d.lease.abandon(d.undelivered)
		}
	}
	s.leases = slices.DeleteFunc(s.leases, func(l *lease) bool { return ended[l] })
}

// keepLeases starts the keepers of the devices that are new. Each lease goes on from the one that
// a stopped device had on the same point, if there is one.
func (s *Site) keepLeases() {
	stopped := map[place][]*lease{}
	s.leases = slices.DeleteFunc(s.leases, func(l *lease) bool {
		if l.keeper.device.running.Err() == nil {
			return false
		}
		at := l.target().place
		stopped[at] = append(stopped[at], l)
		return true
	})
	for _, d := range s.running.devices {
		if d.shown.Load() || d.keeper == nil {
			continue
		}
		for _, l := range d.leases {
			t := l.target()
			others := stopped[t.place]
			if i := slices.IndexFunc(others, func(old *lease) bool { return t.is(old.target()) }); i >= 0 {
				l.inherit(others[i])
				stopped[t.place] = slices.Delete(others, i, i+1)
			}
			s.leases = append(s.leases, l)
		}
		d.background.Go(d.keeper.run)
	}
	for _, left := range stopped {
		for _, l := range left {
			if l.close().debt != noDebt {
				l.abandon(errors.New("its device could not be started again"))
			}
		}
	}
}

// checkLeases refuses two leases on one point, each of which would undo the other's set-points.
func (c *Config) checkLeases() (errs []error) {
	for _, all := range c.targets() {
		for i, t := range all {
			if j := slices.IndexFunc(all[:i], t.is); j >= 0 && all[j].device != t.device {
				errs = append(errs, fmt.Errorf("devices %q and %q both have a lease on point %.80q of one unit", all[j].device.Name, t.device.Name, t.point))
			}
		}
	}
	return errs
}
