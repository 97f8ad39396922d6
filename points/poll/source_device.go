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

	readyAt time.Time // the earliest for the next poll
	changed bool      // the points must be asked for again
	call    sourceCall
	talker

	writes  uint64         // so far
	written map[int]uint64 // for a point, the number of its latest write
}

// sourceCall is the one call that a source may have in progress.
type sourceCall struct {
	cancel    context.CancelFunc // nil if there is none
	startedAt time.Time
}

func (d *sourceDevice) plan() {
	d.written = map[int]uint64{}
	d.asked = d.asked[:0]
	for n := range d.jobs {
		d.asked = append(d.asked, d.jobs[n].period)
	}
	d.setPeriods()
}

// A source itself says when its points change, and the poller learns nothing else of it.
func (d *sourceDevice) tendMap(time.Time) time.Time { return time.Time{} }
func (d *sourceDevice) distrust(bool, time.Time)    {}
func (d *sourceDevice) replan()                     {}

func (d *sourceDevice) cancel() {
	if d.inCall() {
		d.call.cancel()
	}
}

func (d *sourceDevice) inCall() bool { return d.call.cancel != nil }

// waitsFor returns the source whose call must end before this one can have another, or nil.
func (d *sourceDevice) waitsFor() *sourceDevice {
	if d.inCall() {
		return d
	}
	return d.scheduler.caller
}

// endTurn lets the link's other sources go on.
func (d *sourceDevice) endTurn(now time.Time) {
	s := d.scheduler
	if s.caller == d {
		s.caller = nil
	}
	s.serve(now)
}

func (d *sourceDevice) begin(due jobSet, now time.Time) {
	for n := range due.all {
		d.jobs[n].start(1, now)
	}
}

// heldBack has a Read wait for room in the link's window, so that it takes its turn. But it
// uses up none, so that one which hangs holds up only the other sources.
func (d *sourceDevice) heldBack(now time.Time) (held bool, until time.Time) {
	if s := d.scheduler; d.waitsFor() != nil || s.writeWaits || s.healthy >= s.window {
		return true, time.Time{}
	}
	return now.Before(d.readyAt), d.readyAt
}

// send starts one Read for all the jobs that wait, or else asks for the points.
func (d *sourceDevice) send(_ *job, _ submitFunc, now time.Time) {
	s := d.scheduler
	if s.link != nil && s.link.Up() {
		s.generation = cmp.Or(s.generation, s.link.Generation())
	}
	var jobs jobSet
	for n := range d.jobs {
		if d.jobs[n].state == jobReading {
			jobs |= 1 << n
		}
	}
	ctx, changed := d.beginCall(context.Background(), now), d.changed
	d.changed = false
	go func() {
		defer d.endCall()
		if changed {
			d.askPoints()
		} else {
			d.poll(ctx, jobs)
		}
	}()
}

// beginCall takes the link's turn, which must be free, and returns the call's context.
func (d *sourceDevice) beginCall(ctx context.Context, now time.Time) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	d.scheduler.caller, d.call = d, sourceCall{cancel, now}
	d.poller.running.Add(1)
	return ctx
}

// endCall is called without the lock.
func (d *sourceDevice) endCall() {
	defer d.poller.running.Done()
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	d.call.cancel()
	d.call = sourceCall{}
	d.endTurn(time.Now())
}

// read calls the source's Read, unless the link is down. It releases the lock meanwhile.
func (d *sourceDevice) read(ctx context.Context, due []int, jobs jobSet, w *sourceWrite) (*Sink, error) {
	s := d.scheduler
	to := &Sink{device: d, m: d.config.Map, writes: d.writes, given: map[int]bool{}, jobs: jobs, write: w}
	err := cmp.Or(ctx.Err(), s.linkError())
	if err == nil {
		func() {
			s.mu.Unlock()
			defer s.mu.Lock() // so that a panic in Read is reported as itself
			err = d.config.Source.Read(ctx, slices.Clone(due), to)
		}()
	}
	to.jobs, to.write = 0, nil
	return to, err
}

// poll reads the points of some jobs. If ctx ends, the jobs are left to wait for another turn.
func (d *sourceDevice) poll(ctx context.Context, jobs jobSet) {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	var due []int
	if d.remap.outdated == nil {
		due = d.pointsOf(jobs)
	}
	var err error
	var gave, put bool
	for try := 0; ; try++ {
		var to *Sink
		to, err = d.read(ctx, due, jobs, nil)
		gave, put = gave || len(to.given) > 0, put || to.put
		due = slices.DeleteFunc(due, func(i int) bool { return to.given[i] })
		if ctx.Err() != nil {
			return
		}
		if to.talks {
			jobs |= 1 // so that the end of its Read counts as a cycle
			d.jobs[0].state = jobReading
			d.cycleBy(time.Now()) // since it hears nothing until the next
			break
		}
		if err == nil || len(due) == 0 || try == d.config.Retries || d.scheduler.linkError() != nil {
			break
		}
	}
	now := time.Now()
	d.sourceErr = cmp.Or(d.remap.outdated, err)
	switch {
	case d.sourceErr == nil:
	case gave:
		for _, i := range due {
			d.miss(i, d.sourceErr, now)
		}
	default:
		d.discardAll(d.sourceErr, now)
	}
	if d.sourceErr != nil || !put || d.talks {
		d.readyAt = now.Add(idlePause)
	}
	d.endCycles(jobs, now)
}

func (d *sourceDevice) endCycles(jobs jobSet, now time.Time) {
	s := d.scheduler
	took := now.Sub(d.call.startedAt)
	if !d.talks {
		d.jobs[jobs.first()].busy = took
	}
	d.formulas.replied(d.polled) // since a source cannot say which values came together
	for n := range jobs.all {
		j := &d.jobs[n]
		j.reached = true // a source's pause after a failure is in readyAt
		j.abort(now)
		// A cycle may have been long because a Read hung. That must not keep values good,
		// so they age only by the wait that the link's other devices can explain.
		j.stretched = min(j.realPeriod-took, time.Duration(len(s.devices)-1)*d.grace)
	}
}

// askPoints changes to the source's new points, unless they change again meanwhile.
func (d *sourceDevice) askPoints() {
	c := d.config // which needs no lock, since only this call changes its map
	err := c.mapSource()
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	now := time.Now()
	d.readyAt = now.Add(idlePause) // or else a source whose points always change would spin
	switch {
	case d.changed || d.stage == deviceRemoved:
	case err != nil && d.config.Map.Len() == 0:
		d.remap.outdated = fmt.Errorf("its points cannot be used: %w", err)
		d.discardAll(d.remap.outdated, now)
	case err != nil:
		d.remap.outdated = fmt.Errorf("%w, and its new points cannot be used: %w", ErrMoved, err)
		d.discardAll(d.remap.outdated, now)
	default:
		d.change(c.Map, now)
		d.jobEnded()
	}
}
