//go:build linux

package poll

import (
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/points"
)

// Quality says whether a reading has a value and, if not, why.
type Quality uint8

// The qualities.
const (
	Unreachable Quality = iota // the latest read failed, or there has been none lately
	Good
	Invalid // the device has no reading, as by a NaN, or one that cannot be true
	Refused // the device answers other reads, but not one of this point
)

// String returns "unreachable", "good", "invalid" or "refused".
func (q Quality) String() string {
	return name(q, "unreachable", "good", "invalid", "refused")
}

// MarshalText returns what String does.
func (q Quality) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprintf("%T(%d)", v, uint8(v))
}

// Reading is what is known of a point.
type Reading struct {
	// Device and Unit are the [Config.Name] and the [Config.Unit] of the device.
	Device string
	Unit   uint8

	Point *points.Point

	// Time is when the reply came or the value was put, or the failure was seen. It is zero
	// until the first read. The result of a formula has that of its oldest input.
	Time time.Time

	// Period is how often the point is meant to be read, which is zero for back to back. For a
	// formula it is at least that of its slowest input from another device.
	Period time.Duration

	Quality Quality

	// Resets counts how often a counter's total has been accepted at a new level, as after a
	// wrap, a change of meter or a write. Two totals can be subtracted only if it is the same
	// in both.
	Resets uint32

	// Basis is for the result of a formula. It changes with that formula, its parameters, the scaling
	// of its inputs on any device, and which of them a default stands in for. Unlike Resets it
	// outlasts the program. Two totals can be subtracted only if it is the same in both.
	Basis uint64

	// Value, and its Label if it has one, are set only in a good reading.
	Value points.Value
	Label string

	// Err is why the point is refused or unreachable, or why its value cannot be true. It is
	// nil if the device itself says that it has no reading.
	Err error
}

var (
	errNotYet  error = &undecidedError{errors.New("not read yet")}
	errOverdue       = errors.New("its read is overdue")
)

// pointState is a point's latest reading.
type pointState struct {
	value   points.Value
	label   string
	time    time.Time
	err     error
	resets  uint32
	quality Quality
	job     int8 // that polls it, or notPolled
	updated bool // it is in the device's list of updates
	direct  bool // it is shown as it was read: neither hidden, nor the x of a formula
}

const notPolled = -1

// set records a value, which may be none or be doubted, and reports whether that is news.
func (p *pointState) set(value points.Value, label string, doubt error, at time.Time) (changed bool) {
	quality := Good
	if value.IsNone() || doubt != nil {
		quality, value = Invalid, points.Value{}
	}
	changed = quality != p.quality || value != p.value || (doubt == nil) != (p.err == nil)
	p.value, p.label, p.time, p.err, p.quality = value, label, at, doubt, quality
	return changed
}

// clear drops the value, and reports whether that is news.
func (p *pointState) clear(q Quality, err error, at time.Time) (changed bool) {
	changed = q != p.quality || p.time.IsZero()
	p.value, p.label, p.time, p.err, p.quality = points.Value{}, "", at, err, q
	return changed
}

// ages reports whether the reading came from the device, and so can grow too old.
func (p *pointState) ages() bool { return p.quality == Good || p.quality == Invalid }

func (d *Device) reading(i int) Reading {
	p, period := &d.points[i], d.jobs[d.points[i].job].period
	var basis uint64
	if f := d.formulas.of(i); f != nil {
		p, period, basis = &f.result, max(period, f.period), f.basis
	}
	return Reading{
		Device: d.config.Name, Unit: d.config.Unit, Point: d.config.Map.Point(i), Period: period,
		Time: p.time, Quality: p.quality, Resets: p.resets, Basis: basis, Value: p.value, Label: p.label, Err: p.err,
	}
}

// store records a value of point i that was just read, which may be none.
func (d *Device) store(i int, value points.Value, label string, now time.Time) {
	p := &d.points[i]
	if d.remap.outdated != nil {
		d.miss(i, d.remap.outdated, now)
		return
	}
	var doubt error
	if point := d.config.Map.Point(i); point.Formula == nil { // or else its bounds are for the result
		doubt = d.doubt(point, p, value, label, now)
	}
	was := p.quality
	changed := p.set(value, label, doubt, now)
	if changed {
		d.formulas.changed(i, p.quality != was)
	}
	if changed || d.poller.options.EveryReading {
		d.markUpdated(i)
	}
}

// doubt returns why a point's new value cannot be true, or nil.
func (d *Device) doubt(point *points.Point, last *pointState, v points.Value, label string, now time.Time) error {
	switch {
	case v.IsNone() || label != "":
		return nil
	case !point.Plausible(v):
		if lasting, ok := errors.AsType[*boundsError](last.err); ok {
			return lasting // so that a steady poll allocates nothing
		}
		return &boundsError{point, v}
	case !point.Counter:
		return nil
	}
	c := d.counterOf(point)
	err := c.judge(v.Float64(), !last.ages(), now)
	last.resets = c.resets
	return err
}

// boundsError has the first of a run of readings that are not plausible.
type boundsError struct {
	point *points.Point
	first points.Value
}

func (e *boundsError) Error() string {
	return fmt.Sprintf("it went to %v, far outside the map's min and max, %v to %v", e.first, e.point.Min, e.point.Max)
}

// fail records that a read of point i gave no value.
func (d *Device) fail(i int, q Quality, err error, now time.Time) {
	if d.discard(i, q, err, now) || d.poller.options.EveryReading {
		d.markUpdated(i)
	}
}

// miss records that point i could not be reached, and has it read again soon.
func (d *Device) miss(i int, err error, now time.Time) {
	d.fail(i, Unreachable, err, now)
	d.readSoon(i, now)
}

// discard drops the value of point i, and reports whether that is news.
func (d *Device) discard(i int, q Quality, err error, now time.Time) (changed bool) {
	changed = d.points[i].clear(q, err, now)
	d.formulas.changed(i, changed)
	return changed
}

// markUpdated is for news of what was read of point i.
func (d *Device) markUpdated(i int) {
	if d.points[i].direct {
		d.listUpdate(i)
	}
}

func (d *Device) listUpdate(i int) {
	if p := &d.points[i]; !p.updated {
		p.updated = true
		d.updated = append(d.updated, int32(i))
	}
}

// expiry returns when the reading of point i is too old, or zero if it has no need to expire.
// Age covers the cases in which no read fails since none is made, as on a link that another
// user holds.
func (d *Device) expiry(i int) time.Time {
	p := &d.points[i]
	if !p.ages() {
		return time.Time{}
	}
	return d.expiryFrom(p.time, p.job)
}

func (d *Device) expiryFrom(readAt time.Time, job int8) time.Time {
	j := &d.jobs[job]
	period := max(j.period, j.stretched)
	return readAt.Add(period).Add(period).Add(d.grace) // their sum may overflow
}

// current returns the reading of point i, unless it is too old.
func (d *Device) current(i int, now time.Time) Reading {
	at := d.expiry(i)
	if f := d.formulas.of(i); f != nil {
		at = d.formulas.expiry(f)
	}
	r := d.reading(i)
	if !at.IsZero() && !at.After(now) && (r.Quality == Good || r.Quality == Invalid) {
		r.Time, r.Quality, r.Value, r.Label, r.Err = at, Unreachable, points.Value{}, "", errOverdue
	}
	return r
}

// expire makes an update of each reading that has grown too old. A consumer of every reading
// gets none: it wants what was read, however long ago.
func (d *Device) expire(now time.Time) {
	if now.Before(d.nextExpiry) || d.poller.options.EveryReading {
		return
	}
	// No reading that is stored from now on can expire sooner than this.
	d.nextExpiry = now.Add(d.jobs[0].period).Add(d.grace)
	for _, i := range d.polled {
		if at := d.expiry(i); at.IsZero() || at.After(now) {
			d.nextExpiry = earlier(d.nextExpiry, at)
		} else {
			d.fail(i, Unreachable, errOverdue, at)
		}
	}
	d.nextExpiry = earlier(d.nextExpiry, d.formulas.expire(now))
	d.announce()
}

// earlier returns the earlier of two times, of which a zero one is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
