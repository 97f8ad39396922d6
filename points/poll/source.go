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
// For one device, the poller makes one call at a time, whether of Points, Read or
// [Writer.Write]. None of them may call that device's Write, or remove it or close the poller.
type Source interface {
	// Points is called by [Poller.Add] and [Check], and again after [Sink.PointsChanged]. It
	// may return none, if a Read has to find them.
	//
	// A point needs only a Name, and is then any decimal number. Otherwise its Type is
	// [points.Bool], [points.String], or an integer type other than Uint16, which is the
	// zero Type. See [points.NewPlainMap].
	Points() []points.Point

	// Read gives the points that are due, which are indexes into Points, and may give others.
	// After an error, those that it has not given are unreachable. Without one, they keep
	// their readings until those are too old. That goes by the period asked for, which other
	// devices on the link can stretch, but not a Read that is slow. A Read that fails or puts
	// nothing is followed by a pause of 100 ms.
	//
	// A source that talks by itself stays in Read and gives all that comes. A cycle then ends
	// whenever it puts a point that it has given. The sources of a link are read one at a time, so such
	// a source must be the only one there. Modbus units take turns with them, but do not
	// wait for a Read to end: use [linux.Device.Exclusive] for commands that belong together.
	//
	// Read must return once ctx ends. That is when the device is removed or has had its
	// cycles, when its points have changed, and for a write: see [Writer].
	Read(ctx context.Context, due []int, to *Sink) error
}

// A Writer is a [Source] that can be written to.
//
// A write waits for a Read in progress. It ends the context of one that has given a point
// twice, or has lasted a second or four of the link's reply timeouts if that is more, and
// that Read is made again afterwards. The point is read back by a Read of its own, whose
// context ends as soon as the value shows.
type Writer interface {
	// Write is given a value that has been checked against the point, and is never repeated.
	// An error that wraps [core.ErrInvalid] says that nothing was sent. After any other, the
	// outcome is [WriteUnknown] unless the point reads back with the value.
	Write(ctx context.Context, point int, v points.Value) error
}

// A Sink takes a source's readings. Its methods may be called from any goroutine, also after
// Read has returned, and wait for no consumer.
//
// It ignores an index that is out of range, a point that has been written since its Read
// began, and all readings once the points have changed or the device has been removed.
type Sink struct {
	device *sourceDevice
	m      *points.Map
	writes uint64 // the device's, when it was made

	// Guarded by the scheduler's lock.
	given map[int]bool // in this cycle
	put   bool         // some point was given by Put
	jobs  jobSet       // whose cycle its Read is for, until that returns
	write *sourceWrite // that it reads back for, or nil
}

// gatherTime is how long a log waits for the rest of a cycle, so as to have it whole.
const gatherTime = 5 * time.Millisecond

var errNoReason = errors.New("the source gave no reason")

// Put gives a point's value as of now, in engineering units. The point is [Invalid] if v is
// no value, or one that its type cannot hold.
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

// PointsChanged has the poller ask for the points again, and then read them all. It ends the
// context of the call in progress, and the next Read gets a Sink for the new indexes. A point
// that is as it was keeps its reading. If the new list has a fault, every point is
// unreachable, and Read is called with none due until the points change again.
func (s *Sink) PointsChanged() {
	d := s.device
	d.scheduler.locked(func() {
		now := time.Now()
		d.changed, d.remap.outdated, d.readyAt = true, ErrMoved, now.Add(idlePause)
		d.cancel()
		d.cycleBy(now)
		d.scheduler.serve(now)
	})
}

func (s *Sink) give(i int, v points.Value, q Quality, err error) {
	d := s.device
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	if d.checkMap(s.m) != nil || i < 0 || i >= s.m.Len() || s.writes < d.written[i] {
		return
	}
	now := time.Now()
	if q == Good && s.given[i] && s.jobs != 0 {
		d.nextCycle(s, now)
	}
	s.given[i], s.put = true, s.put || q == Good
	v, label, wrong := s.m.Point(i).Accept(v)
	if wrong != nil {
		q, err = Invalid, wrong
	}
	if s.write != nil && s.write.index == i {
		s.write.saw(Reading{Quality: q, Value: v, Label: label, Err: err})
	}
	if d.points[i].job == notPolled || d.stage == deviceFinished && s.write == nil {
		return
	}
	if d.poller.options.EveryReading && len(d.updated) == 0 {
		time.AfterFunc(gatherTime, func() { d.scheduler.locked(d.announce) })
	}
	switch q {
	case Good:
		d.sourceErr = nil
		d.store(i, v, label, now)
	case Unreachable:
		d.readSoon(i, now)
		fallthrough
	default:
		d.fail(i, q, err, now)
	}
	d.announceChanges()
}
