//go:build linux

package poll

import (
	"container/ring"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
)

// Device is one unit or [Source] that is being polled.
type Device struct {
	// Fixed.
	poller    *Poller
	scheduler *scheduler
	reader    reader
	grace     time.Duration // how late a reading may be, beyond twice its period
	serial    uint32        // among the poller's devices

	// Guarded by the scheduler's lock, and replaced when the map is.
	config  Config       // of which only the Map changes
	polled  []int        // the indexes of the points that are read from the device
	shown   []int        // and of those that have readings
	jobs    []job        // by period, shortest first
	points  []pointState // by index in the map
	updated []int32      // the points that the consumer has yet to take

	formulas *formulas // nil unless it has some, or another device's name it

	// Guarded by the scheduler's lock.
	stage      deviceStage
	nextExpiry time.Time           // no reading is too old before this
	announced  bool                // it is in the update queue
	counters   map[string]*counter // by name, so that they outlast a map
	remap      remap
	presence   presence
	sourceErr  error // as in [Status]
	absence    error // why it has no points, or nil while a source has yet to find out

	queued ring.Ring // its place in the update queue, whose lock guards it
}

// reader is a way to read and write a device: a [modbusDevice], a [sourceDevice] or a
// [formulaDevice]. The device says when its points are due, and the reader stores their readings
// and ends the cycles. All but the last two are called under the scheduler's lock, and do not block.
type reader interface {
	plan()                                  // the map and the jobs are new
	replan()                                // formulas need other points than they did
	tendMap(now time.Time) (next time.Time) // cycles are about to start; next is when to come again
	begin(due jobSet, now time.Time)        // starts a cycle of these jobs

	// heldBack reports whether the next read must wait, and until when if that is known.
	heldBack(now time.Time) (held bool, until time.Time)
	send(j *job, submit submitFunc, now time.Time) // it is the job's turn on the link

	distrust(outage bool, now time.Time) // there was a break, so it may be another device now
	cancel()                             // the device has been removed

	// These are given the config as it was when the device's own method was called. writeChange
	// returns no results if nothing was sent.
	checkChange(c Config, change Change) error
	writeChange(ctx context.Context, c Config, change Change) ([]Result, error)
}

type deviceStage uint8

const (
	devicePolling   deviceStage = iota
	deviceFinishing             // it starts no more cycles
	deviceFinished
	deviceRemoved
)

func newDevice(p *Poller, link *linux.Device, c Config, now time.Time) (*Device, error) {
	d := &Device{poller: p, config: c, grace: time.Second, counters: map[string]*counter{}}
	d.queued.Value = d
	if link != nil { // one lost reply can cost a timeout, a hold, and the wait for a fence
		d.grace = max(d.grace, 4*link.ReplyTimeout())
	}
	switch {
	case c.Source != nil:
		d.reader = &sourceDevice{Device: d}
	case link == nil:
		d.reader = formulaDevice{d}
	default:
		d.reader = newModbusDevice(d, link, now)
	}
	return d, d.layOut(now)
}

// layOut makes the jobs for the map. No point has a reading, and all are due.
func (d *Device) layOut(now time.Time) error {
	c := &d.config
	chosen, err := c.choose()
	if err != nil {
		return err
	}
	d.polled, d.shown, d.jobs = chosen.polled, chosen.shown, make([]job, len(chosen.periods))
	for n, period := range chosen.periods {
		d.jobs[n] = job{device: d, number: n, period: period, due: now}
	}
	d.points = make([]pointState, c.Map.Len())
	for i, period := range chosen.periodOf {
		d.points[i].job = notPolled
		if n, used := slices.BinarySearch(chosen.periods, period); used {
			d.points[i] = pointState{job: int8(n), err: errNotYet}
		}
	}
	for _, i := range d.shown {
		d.points[i].direct = c.Map.Point(i).Formula == nil
	}
	d.formulas = nil
	if len(c.Map.Formulas()) > 0 {
		d.formulas = newFormulas(d)
	}
	d.updated, d.nextExpiry = make([]int32, 0, len(d.shown)), now
	d.reader.plan()
	return nil
}

// Map returns the device's map, which changes only through [Config.Remap] or
// [Sink.PointsChanged].
func (d *Device) Map() *points.Map {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	return d.config.Map
}

// Name returns the device's [Config.Name].
func (d *Device) Name() string { return d.config.Name }

// Unit returns the device's unit.
func (d *Device) Unit() uint8 { return d.config.Unit }

// Readings appends the latest reading of each point that is polled and not hidden, in the
// order of the map.
func (d *Device) Readings(dst []Reading) []Reading {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	dst = slices.Grow(dst, len(d.shown))
	now := time.Now()
	for _, i := range d.shown {
		dst = append(dst, d.current(i, now))
	}
	return dst
}

// Reading returns the latest reading of one point. It fails only for a name that has none.
func (d *Device) Reading(name string) (Reading, error) {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	i, err := d.config.Map.Index(name)
	if err != nil {
		return Reading{}, invalid(err)
	}
	if !d.shows(i) {
		return Reading{}, invalid(fmt.Errorf("point %.80q is not polled, or is hidden", name))
	}
	return d.current(i, time.Now()), nil
}

// ReadingsOf is [Device.Readings] for some indexes in the map. A point that has no readings
// gives the zero Reading, which is unreachable.
func (d *Device) ReadingsOf(dst []Reading, indexes []int) []Reading {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	now := time.Now()
	for _, i := range indexes {
		var r Reading
		if d.shows(i) {
			r = d.current(i, now)
		}
		dst = append(dst, r)
	}
	return dst
}

func (d *Device) shows(i int) bool {
	_, found := slices.BinarySearch(d.shown, i)
	return found
}

// startDue starts a cycle of each job that is due, and returns when the next one is.
func (d *Device) startDue(now time.Time) (next time.Time) {
	if d.stage != devicePolling || d.waitsForConsumer() {
		return time.Time{}
	}
	next = d.refresh(now)
	next = earlier(next, d.reader.tendMap(now))
	var due jobSet
	for n := range d.jobs {
		if j := &d.jobs[n]; j.state == jobIdle && (!j.due.After(now) || j.missed && due.has(0)) {
			due |= 1 << n
		}
	}
	if due != 0 {
		d.formulas.begin(due)
		d.reader.begin(due, now)
	}
	for n := range d.jobs {
		if j := &d.jobs[n]; j.state == jobIdle {
			next = earlier(next, j.due)
		}
	}
	return next
}

// nextJob returns the job whose read the device would send next, if it has one.
func (d *Device) nextJob() (next *job) {
	for n := range d.jobs {
		switch j := &d.jobs[n]; {
		case j.midRead:
			return j
		case j.state == jobIdle, next != nil && d.formulas.insists(next):
		case next == nil, d.formulas.insists(j), j.before(next):
			next = j
		}
	}
	return next
}

// jobsOf returns the jobs in whose cycles point i, which is polled, is read.
func (d *Device) jobsOf(i int) jobSet {
	jobs := jobSet(1) << d.points[i].job
	if d.formulas != nil {
		jobs |= d.formulas.needs[i]
	}
	return jobs
}

// pointsOf returns those that are read in the cycles of some jobs.
func (d *Device) pointsOf(jobs jobSet) []int {
	return slices.DeleteFunc(slices.Clone(d.polled), func(i int) bool { return d.jobsOf(i)&jobs == 0 })
}

// longestWait is the most that a device waits for another try, whatever its periods.
const longestWait = 30 * time.Second

// readSoon has point i read in the device's next cycle, whatever its own period, and keeps
// that cycle from being far off.
func (d *Device) readSoon(i int, now time.Time) {
	if d.points[i].job == notPolled {
		return
	}
	for n := range d.jobsOf(i).all {
		d.jobs[n].missed = true
	}
	d.cycleBy(now.Add(longestWait))
}

// cycleBy has the device's next cycle start no later than at.
func (d *Device) cycleBy(at time.Time) { d.jobs[0].due = earlier(d.jobs[0].due, at) }

// discardAll makes every point unreachable, and has them all read in the next cycle. What
// answers then may be another device, so what was learnt of this one is checked again too.
func (d *Device) discardAll(err error, now time.Time) {
	d.reader.distrust(true, now)
	if d.config.Map.Len() == 0 {
		d.markAbsent(err, now)
		d.cycleBy(now.Add(longestWait))
	}
	for _, i := range d.polled {
		wasDue := d.jobs[d.points[i].job].state == jobReading
		if d.discard(i, Unreachable, err, now) || wasDue && d.poller.options.EveryReading {
			d.markUpdated(i)
		}
		d.readSoon(i, now)
	}
	d.announce()
}

// jobEnded finishes the device if that was the last work that it had to do.
func (d *Device) jobEnded() {
	if d.stage == deviceFinishing && d.nextJob() == nil {
		d.stage = deviceFinished
		d.poller.updates.countPolled(-1)
	}
}

func (d *Device) stop(now time.Time) {
	d.poller.updates.remove(d)
	if d.stage != deviceFinished {
		d.poller.updates.countPolled(-1)
	}
	d.stage = deviceRemoved
	d.reader.cancel()
	for _, i := range d.polled {
		d.discard(i, Unreachable, errRemoved, now)
	}
	d.formulas.stop(now)
	d.poller.switchboard.remove(d)
}
