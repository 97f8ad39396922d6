//go:build linux

package poll

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/internal/spacing"
)

// The pauses between two calls of [Config.Remap].
const (
	leastRemapPause = 100 * time.Millisecond // even if there is reason to hurry
	firstRemapPause = time.Second            // after a failure or an incomplete map; it doubles
	usualRemapPause = time.Minute

	// longestDarkPause holds while no point is good, even after a call that ran into timeouts.
	longestDarkPause = 15 * time.Second

	// remapShare keeps a link's routine calls to about a fiftieth of its time, and
	// hastyRemapShare one device's others to a tenth.
	remapShare, hastyRemapShare = 50, 10
)

// maxGone bounds what a device keeps of the points of its earlier maps: their last updates, if
// nobody takes those, and the totals of counters. A source may make up names for ever.
const maxGone = 1024

var (
	errGone = fmt.Errorf("%w: it no longer has this point", ErrMoved)

	// errRedefined is undecided, since the point has not failed, and is about to be read.
	errRedefined error = &undecidedError{ErrMoved}
)

// remap is when to ask a device for its map again.
type remap struct {
	dueAt    time.Time
	earliest time.Time     // to which dueAt can be brought forward
	pause    time.Duration // the next after a failure or an incomplete map
	hastened bool          // since the latest call began

	cancel context.CancelFunc // of the call in progress, or nil
	found  *points.Map        // a new map, until the device can change to it

	outdated error     // why the map cannot be trusted until it has been made again, or nil
	gone     []Reading // updates for points that only an earlier map had
}

// hasten is for a device that may have changed.
func (r *remap) hasten() { r.dueAt, r.pause, r.hastened = r.earliest, firstRemapPause, true }

// schedule sets the time for the next call, after one that took so long.
func (r *remap) schedule(settled bool, took time.Duration, devices int, now time.Time) {
	r.earliest = now.Add(min(max(leastRemapPause, hastyRemapShare*took), longestDarkPause))
	pause := max(usualRemapPause, remapShare*took*time.Duration(devices))
	if !settled {
		pause = min(pause, max(r.pause, firstRemapPause, hastyRemapShare*took))
		r.pause = 2 * pause
	}
	if !settled && r.outdated != nil {
		pause = min(pause, longestDarkPause)
	}
	r.dueAt = now.Add(pause)
}

// tendMap changes to a new map or starts a call of Remap, if it is time. It returns when to
// come again, unless that depends on some other event.
func (d *modbusDevice) tendMap(now time.Time) (next time.Time) {
	r, s := &d.remap, d.scheduler
	switch {
	case r.found != nil && d.exchange.inFlight == nil:
		d.change(r.found, now)
		r.found = nil
		return r.dueAt
	case d.config.Remap == nil, r.found != nil, s.remapping, d.exchange.answeredIn == 0:
		return time.Time{} // an absent unit is not asked, and a link has one call at a time
	case now.Before(r.dueAt):
		return r.dueAt
	}
	ctx, cancel := context.WithCancel(context.Background())
	old, wasOutdated := d.config.Map, r.outdated != nil
	s.remapping, r.cancel, r.hastened = true, cancel, false
	d.poller.running.Go(func() {
		defer cancel()
		d.callRemap(ctx, old, wasOutdated)
	})
	return time.Time{}
}

// callRemap runs on a goroutine of its own.
func (d *modbusDevice) callRemap(ctx context.Context, old *points.Map, wasOutdated bool) {
	start, m := time.Now(), old
	var pause spacing.Spacing
	var err error
	refusal := d.visit(ctx, false, &pause, func() {
		if setup := d.config.Setup; setup.due() {
			err = setup.run(ctx, setupRun{doer: direct{d.scheduler.link}, pause: &pause})
		}
		err = cmp.Or(err, pause.Wait(ctx))
		if err == nil {
			m, err = d.config.Remap(ctx, old)
			d.config.Setup.Observe(err)
		}
		pause.Used(time.Now())
	})
	err = cmp.Or(refusal, err)
	s, r := d.scheduler, &d.remap
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && m != old {
		c := d.config
		c.Map = m
		err = Check(s.link.Protocol(), c)
	}
	now := time.Now()
	r.schedule(err == nil && m.Incomplete() == "", now.Sub(start), len(s.devices), now)
	switch {
	case err == nil && m != old:
		r.found = m
	case err == nil && wasOutdated: // the change has been undone
		r.outdated = nil
		d.cycleBy(now)
	case r.hastened:
		r.hasten()
	}
	if err != nil && wasOutdated {
		r.outdated = fmt.Errorf("%w, and the map cannot be made again: %w", ErrMoved, err)
	}
	s.remapping, r.cancel = false, nil
	s.serve(now)
}

// change replaces the map of a device that has no read in flight. A point that is exactly as
// it was keeps its reading until the next, which is due at once.
func (d *Device) change(m *points.Map, now time.Time) {
	old, states, cycles := d.config.Map, d.points, d.jobs[0].cycles
	var shown []Reading
	for _, i := range d.shown {
		shown = append(shown, d.reading(i))
	}
	d.config.Map, d.remap.outdated = m, nil
	_ = d.layOut(now) // the map has been checked
	d.jobs[0].cycles = cycles
	if old.Len() > 0 && m.Len() == 0 {
		d.absence = errGone
	}

	d.poller.switchboard.remapped(d)

	byName := make(map[string]int, len(d.polled))
	for i, p := range m.All() {
		if d.points[i].job != notPolled {
			byName[p.Name] = i
		}
	}
	for name := range d.counters {
		if _, stays := byName[name]; !stays && len(d.counters) > len(byName)+maxGone {
			delete(d.counters, name)
		}
	}
	for o, was := range states {
		switch i, stays := byName[old.Point(o).Name]; {
		case was.job == notPolled || was.time.IsZero() || !stays:
		case reflect.DeepEqual(old.Point(o), m.Point(i)):
			d.carry(i, was)
		case !d.poller.options.EveryReading:
			d.fail(i, Unreachable, errRedefined, now)
		}
	}
	d.reportGone(shown, byName, now)
	d.announce()
	d.scheduler.devicesChanged()
}

// reportGone ends the readings of an earlier map that nothing has taken over. byName has the
// points that are polled now.
func (d *Device) reportGone(earlier []Reading, byName map[string]int, now time.Time) {
	d.remap.gone = slices.DeleteFunc(d.remap.gone, func(r Reading) bool {
		i, back := byName[r.Point.Name]
		if back {
			d.fail(i, Unreachable, errNotYet, now)
		}
		return back && d.shows(i)
	})
	d.remap.gone = slices.Delete(d.remap.gone, 0, max(len(d.remap.gone)-maxGone, 0))
	for _, r := range earlier {
		switch i, stays := byName[r.Point.Name]; {
		case r.Time.IsZero():
		case !stays || !d.shows(i):
			d.remap.gone = append(d.remap.gone, Reading{Device: r.Device, Unit: r.Unit, Point: r.Point, Time: now, Period: r.Period, Err: errGone})
		case d.formulas.of(i) != nil && !d.poller.options.EveryReading:
			d.formulas.fail(d.formulas.of(i), Unreachable, errNotYet, now)
		}
	}
}

// carry gives point i the state that it had in an earlier map.
func (d *Device) carry(i int, was pointState) {
	pending := was.updated
	was.job, was.direct, was.updated = d.points[i].job, d.points[i].direct, false
	d.points[i] = was
	if pending {
		d.markUpdated(i)
	}
}
