//go:build linux

package poll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// sourceDevice is the [reader] of a [Source]. It has a goroutine only during a call of the
// source, and is guarded by the scheduler's lock.
type sourceDevice struct {
	*Device

	endCall  context.CancelFunc // of the call in progress, or nil
	calledAt time.Time
	readyAt  time.Time // the earliest for the next poll
	changed  bool      // the points must be asked for again
	talks    bool      // it has been seen to stay in Read

	turn    chan struct{}  // is full while a write has its turn
	wanted  bool           // by that write, so no poll may start
	writes  uint64         // so far
	written map[int]uint64 // for a point, the number of its latest write
}

func (d *sourceDevice) plan() { d.written = map[int]uint64{} }

// A source itself says when its points change, and the poller learns nothing else of it.
func (d *sourceDevice) tendMap(time.Time) time.Time { return time.Time{} }
func (d *sourceDevice) distrust(bool, time.Time)    {}

// linkDown does not wait for a Read to fail, since it may never return.
func (d *sourceDevice) linkDown(err error, now time.Time) { d.discardAll(err, now) }

func (d *sourceDevice) cancel() {
	if d.endCall != nil {
		d.endCall()
	}
}

func (d *sourceDevice) begin(due jobSet, now time.Time) {
	for n := range d.jobs {
		if due.has(n) {
			d.jobs[n].start(1, now)
		}
	}
}

// heldBack has a Read wait for room in the link's window, so that it takes its turn. But it
// uses up none, so that one which hangs holds up only the other sources.
func (d *sourceDevice) heldBack(now time.Time) (held bool, until time.Time) {
	if s := d.scheduler; d.endCall != nil || d.wanted || s.inRead != nil || s.healthy >= s.window {
		return true, time.Time{}
	}
	return now.Before(d.readyAt), d.readyAt
}

// send starts one Read for all the jobs that wait, or else asks for the points.
func (d *sourceDevice) send(_ *job, now time.Time) {
	s := d.scheduler
	if d.changed {
		d.goCall(context.Background(), d.askPoints)
		return
	}
	if err := s.linkError(); err != nil {
		d.sourceErr, d.readyAt = err, now.Add(idlePause)
		d.discardAll(err, now)
		d.endCycles(allJobs, now)
		return
	}
	if s.link != nil {
		s.generation = cmp.Or(s.generation, s.link.Generation())
	}
	var jobs jobSet
	for n := range d.jobs {
		if d.jobs[n].state == jobReading {
			jobs |= 1 << n
		}
	}
	due := slices.DeleteFunc(slices.Clone(d.polled), func(i int) bool { return !jobs.has(int(d.points[i].job)) })
	s.inRead = d.Device
	d.goCall(context.Background(), func(ctx context.Context) { d.poll(ctx, jobs, due) })
}

// goCall calls f on a goroutine, with the source to itself.
func (d *sourceDevice) goCall(ctx context.Context, f func(context.Context)) {
	ctx, d.endCall = context.WithCancel(ctx)
	ended := make(chan struct{})
	d.calledAt, d.callEnded = time.Now(), ended
	d.poller.calls.Go(func() {
		defer close(ended)
		f(ctx)
		s := d.scheduler
		s.mu.Lock()
		defer s.mu.Unlock()
		d.endCall()
		d.endCall = nil
		if s.inRead == d.Device {
			s.inRead = nil
		}
		s.serve(time.Now())
	})
}

func (d *sourceDevice) newSink(jobs jobSet, w *sourceWrite) *Sink {
	return &Sink{device: d, m: d.config.Map, writes: d.writes, given: map[int]bool{}, jobs: jobs, write: w}
}

// poll reads the points of some jobs. If ctx ends, the jobs are left to wait for another turn.
func (d *sourceDevice) poll(ctx context.Context, jobs jobSet, due []int) {
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	var to *Sink
	var err error
	for try := 0; ctx.Err() == nil && (try == 0 || err != nil && len(due) > 0 && try <= d.config.Retries); try++ {
		to = d.newSink(jobs, nil)
		asked := slices.Clone(due)
		if d.remap.outdated != nil {
			asked = nil
		}
		s.mu.Unlock()
		err = d.config.Source.Read(ctx, asked, to)
		s.mu.Lock()
		to.jobs, due = 0, slices.DeleteFunc(due, func(i int) bool { return to.given[i] })
	}
	if ctx.Err() != nil {
		return
	}
	now := time.Now()
	d.sourceErr = cmp.Or(d.remap.outdated, err)
	if d.sourceErr != nil {
		for _, i := range due {
			d.fail(i, Unreachable, d.sourceErr, now)
			d.readSoon(i, now)
		}
	}
	if d.sourceErr != nil || !to.put {
		d.readyAt = now.Add(idlePause)
	}
	if !d.talks {
		d.jobs[jobs.first()].busy = now.Sub(d.calledAt)
	}
	d.endCycles(jobs, now)
}

func (d *sourceDevice) endCycles(jobs jobSet, now time.Time) {
	for n := range d.jobs {
		if jobs.has(n) {
			j := &d.jobs[n]
			j.reached = true // readyAt has the pause for one that has not
			j.abort(now)
			// A cycle may have been long because a Read hung. That must not keep values
			// good, so they age only by what the link's other devices can explain.
			j.stretched = min(j.stretched, time.Duration(len(d.scheduler.devices)-1)*d.grace)
		}
	}
}

// nextCycle is for a source that has begun to give its points again within one Read.
func (d *sourceDevice) nextCycle(to *Sink, now time.Time) {
	d.talks = true
	clear(to.given)
	d.endCycles(allJobs, now)
	if d.stage != devicePolling {
		d.cancel()
		return
	}
	for n := range d.jobs {
		if to.jobs.has(n) {
			d.jobs[n].state = jobReading
		}
	}
}

// askPoints changes to the source's new points, unless they change again meanwhile.
func (d *sourceDevice) askPoints(ctx context.Context) {
	c := d.config // whose map only this changes
	err := c.mapSource()
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	now := time.Now()
	d.changed = false
	if err != nil {
		d.remap.outdated = fmt.Errorf("%w, and its new points cannot be used: %w", ErrMoved, err)
		d.discardAll(d.remap.outdated, now)
		return
	}
	d.change(c.Map, now)
	d.jobEnded()
}
