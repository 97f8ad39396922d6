//go:build linux

package poll

import (
	"container/ring"
	"context"
	"iter"
	"slices"
	"sync"
	"time"
)

// Updates yields a device and its new readings, in the order of its map, whenever there
// are some. [Options.EveryReading] says which are new. The slice is valid until the next
// iteration. What comes while nobody is iterating is kept, one reading for each point.
// A point that the device no longer has gets a last, unreachable reading, after the others.
//
// Readings come at once, except that a busy poller wakes its consumer less often: after ten
// updates within 10 ms, those of Modbus units may wait for up to 10 ms. They never wait
// after a write, with EveryReading, or if the unit has a period under 100 ms.
//
// It ends with ctx, with the poller, or once every device has had its [Options.Cycles].
// It is meant for one consumer: several would each get a part of the readings.
func (p *Poller) Updates(ctx context.Context) iter.Seq2[*Device, []Reading] {
	return func(yield func(*Device, []Reading) bool) {
		var readings []Reading
		var taken int // since the queue was last empty
		for ctx.Err() == nil {
			d, polled := p.updates.pop()
			if d != nil {
				taken++
				readings = d.takeUpdates(readings[:0])
				if len(readings) > 0 && !yield(d, readings) {
					return
				}
				continue
			}
			if polled == 0 && p.options.Cycles > 0 {
				return
			}
			p.updates.gatherIfBusy(taken, p.alarms.epoch)
			taken = 0
			select {
			case <-p.updates.changed:
			case <-p.updates.stepEnded.C:
				p.updates.stopGathering()
			case <-ctx.Done():
			case <-p.closed:
				return
			}
		}
	}
}

// Waking the consumer costs more than an update. So once it has taken busyUpdates in one
// gatherStep, further ones gather until that step ends. The steps are those of the alarms'
// coarsest grid, so the consumer wakes together with the poller's goroutine.
const (
	gatherStep  = coarsestStep
	busyUpdates = 10
)

// updateQueue lists the devices that have new readings, each at most once.
type updateQueue struct {
	changed   chan struct{}
	stepEnded *time.Timer // is set while updates gather

	mu     sync.Mutex
	head   ring.Ring // has no device, and stands between the last and the first
	polled int       // devices that may have more to come

	step      time.Duration // when the latest one began, since the epoch
	taken     int           // in that step
	gathering bool          // an update that may wait does not wake the consumer
}

func (q *updateQueue) push(d *Device) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.head.Prev().Link(&d.queued)
	if !q.gathering || !d.updatesMayWait() {
		q.signal()
	}
}

// gatherIfBusy is for a consumer that is about to sleep, after taking so many updates.
func (q *updateQueue) gatherIfBusy(taken int, epoch time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Since(epoch)
	if step := now.Truncate(gatherStep); step != q.step {
		q.step = step
		q.taken = 0
	}
	q.taken += taken
	if q.taken >= busyUpdates && !q.gathering {
		q.gathering = true
		q.stepEnded.Reset(q.step + gatherStep - now)
	}
}

// stopGathering is for a consumer that is about to take what has gathered.
func (q *updateQueue) stopGathering() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.gathering = false
}

// pop returns nil if the queue is empty.
func (q *updateQueue) pop() (d *Device, polled int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	d, _ = q.head.Unlink(1).Value.(*Device)
	return d, q.polled
}

// remove takes a device out, if it is in, so that a queue which nobody reads does not keep it alive.
func (q *updateQueue) remove(d *Device) {
	q.mu.Lock()
	defer q.mu.Unlock()
	d.queued.Prev().Unlink(1)
}

func (q *updateQueue) countPolled(change int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.polled += change
	q.signal()
}

func (q *updateQueue) signal() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// announce offers the device's new readings to the consumer.
func (d *Device) announce() {
	d.formulas.spread()
	if !d.announced && len(d.updated)+len(d.remap.gone) > 0 && d.stage != deviceRemoved {
		d.announced = true
		d.poller.updates.push(d)
	}
}

// announceChanges is for the middle of a cycle, which a log would rather have whole.
func (d *Device) announceChanges() {
	if !d.poller.options.EveryReading {
		d.announce()
	}
}

// updatesMayWait reports whether a wait of gatherStep is harmless. It is not if it would hold
// up the next cycle, or if newer readings might replace these meanwhile: a source may give
// some at any time.
func (d *Device) updatesMayWait() bool {
	return !d.poller.options.EveryReading && d.config.Source == nil && d.jobs[0].period >= 10*gatherStep
}

// waitsForConsumer reports whether another cycle could overwrite readings that must be kept.
func (d *Device) waitsForConsumer() bool { return d.announced && d.poller.options.EveryReading }

func (d *Device) takeUpdates(dst []Reading) []Reading {
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.stage == deviceRemoved {
		return dst
	}
	now, waited := time.Now(), d.waitsForConsumer()
	d.expire(now)
	slices.Sort(d.updated)
	for _, i := range d.updated {
		d.points[i].updated = false
		dst = append(dst, d.reading(int(i)))
	}
	dst = append(dst, d.remap.gone...)
	d.updated, d.remap.gone, d.announced = d.updated[:0], nil, false
	if waited {
		s.serve(now)
	}
	return dst
}
