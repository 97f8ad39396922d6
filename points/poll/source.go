//go:build linux

package poll

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/devsdk/devsdk/points"
)

// A Source gives the values of a device that is not read by Modbus. The poller does the
// rest: periods, turns on a link, quality and age.
//
// The sources of a link get one call at a time between them. A call must return once its
// context ends, and must not write to a source on that link, remove one or close the poller.
// Modbus units do not wait for a call: use [linux.Device.Exclusive] to keep them out.
type Source interface {
	// Points is called by [Poller.Add] and [Check], and again after [Sink.PointsChanged]. It
	// may return none, if a Read has to find them. A point is known by its index in the
	// latest list. It needs only a Name, and is then any number: see [points.NewPlainMap].
	Points() []points.Point

	// Read gives the points that are due, and may give others. A point that it leaves out
	// keeps its reading until that is too old for its period, however slow Read is. After an
	// error such a point is unreachable if it was due, or if Read gave none at all. A Read
	// that fails or puts nothing is followed by a pause of 100 ms.
	//
	// A source that talks by itself stays in Read: see [Sink.Talks].
	Read(ctx context.Context, due []int, to *Sink) error
}

// A Writer is a [Source] that can be written to. The point is then read back by a Read of
// its own, whose context ends as soon as the value shows.
//
// A write waits for a Read in progress on the link, but interrupts one that talks by itself,
// or has lasted both a second and four reply timeouts. That Read is made again afterwards.
type Writer interface {
	// Write is given a value that has been checked against the point, and is never repeated.
	// An error that wraps [core.ErrInvalid] says that nothing was sent. After any other, the
	// outcome is [WriteUnknown] unless the point reads back with the value, or the error is
	// from [NotSent] or [Rejected]. See also [ErrUnacknowledged].
	Write(ctx context.Context, point int, v points.Value) error
}

// A Sink takes a source's readings. Its methods may be called from any goroutine, also after
// Read has returned, and wait for no consumer.
//
// It ignores an index that is out of range, a point that has been written since its Read
// began, and all readings once the points have changed or the device has been removed. So a
// source that keeps a Sink must replace it at each Read.
type Sink struct {
	device *sourceDevice
	m      *points.Map
	writes uint64 // the device's, when it was made

	// Guarded by the scheduler's lock.
	given map[int]bool // in this cycle
	put   bool         // some point was given a value
	talks bool         // its Read has said so
	jobs  jobSet       // whose cycle its Read is for, until that returns
	write *sourceWrite // that its Read reads back for, until that returns
}

var errNoReason = errors.New("the source gave no reason")

// Put gives a point's value as of now, in engineering units. The point is [Invalid] if v is
// no value, or one that its type cannot hold. For a point with a query, v is the raw value.
func (s *Sink) Put(point int, v points.Value) { s.give(point, v, Good, nil) }

// Fail says why a point has no value. A quality other than [Invalid] or [Refused] counts as
// [Unreachable].
func (s *Sink) Fail(point int, q Quality, err error) {
	if q != Invalid && q != Refused {
		q = Unreachable
	}
	if q != Invalid {
		err = cmp.Or(err, errNoReason)
	}
	s.give(point, points.Value{}, q, err)
}

// An Entry is what a source has for one point.
type Entry struct {
	Point int
	Value points.Value

	// Err, unless nil, makes the point [Invalid], and says why.
	Err error
}

// PutAll gives several points at once, so that nobody sees some of them without the others.
// After [Sink.Talks] they are a whole cycle, which ends there and then.
func (s *Sink) PutAll(entries []Entry) {
	d := s.device
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	now := time.Now()
	if s.talks && s.jobs != 0 {
		d.takeCycle(s, entries, now)
		return
	}
	for _, e := range entries {
		s.enter(e, now)
	}
	s.announce()
}

// Talks is for a source that talks by itself, about once in an interval. It calls Talks as its Read
// begins and when the interval changes, and gives each cycle with [Sink.PutAll].
//
// The link's other sources then do not wait for that Read, and if it returns the next one follows
// after 100 ms. No point has a shorter period than the interval. One with a longer period is
// taken from the first cycle after it is due, and left out of the others.
func (s *Sink) Talks(interval time.Duration) {
	d := s.device
	d.scheduler.locked(func() {
		if s.jobs != 0 {
			s.talks = true
			d.listen(interval, time.Now())
		}
	})
}

// PointsChanged ends the context of the source's call in progress, and has the poller ask for
// the points again and read them all. A point that is as it was keeps its reading. If the new
// list has a fault, every point is unreachable and none is due until the points change again.
func (s *Sink) PointsChanged() {
	d := s.device
	d.scheduler.locked(func() {
		now := time.Now()
		d.changed, d.remap.outdated = true, ErrMoved
		d.cancel()
		d.cycleBy(now)
		d.scheduler.serve(now)
	})
}

func (s *Sink) give(i int, v points.Value, q Quality, err error) {
	d := s.device
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	s.record(i, v, q, err, time.Now())
	s.announce()
}

func (s *Sink) takes(i int) bool {
	return s.device.checkMap(s.m) == nil && i >= 0 && i < s.m.Len() && s.writes >= s.device.written[i]
}

func (s *Sink) enter(e Entry, now time.Time) {
	if e.Err != nil {
		s.record(e.Point, points.Value{}, Invalid, e.Err, now)
	} else {
		s.record(e.Point, e.Value, Good, nil, now)
	}
}

func (s *Sink) record(i int, v points.Value, q Quality, err error, now time.Time) {
	d := s.device
	if !s.takes(i) {
		return
	}
	s.given[i], s.put = true, s.put || q == Good
	v, label, wrong := s.m.Point(i).Accept(v)
	if wrong != nil {
		q, err = Invalid, wrong
	}
	if s.write != nil && s.write.index == i {
		s.write.saw(v)
	} else if d.points[i].job == notPolled || d.stage == deviceFinished {
		return
	}
	switch q {
	case Good:
		d.sourceErr = nil
		d.store(i, v, label, now)
	case Unreachable:
		d.miss(i, err, now)
	default:
		d.fail(i, q, err, now)
	}
}

// announce is for readings that end no cycle. A log gets them with the rest of their cycle, if
// the end of a Read is about to bring that.
func (s *Sink) announce() {
	if s.jobs != 0 && !s.talks {
		s.device.announceChanges()
	} else {
		s.device.announce()
	}
}
