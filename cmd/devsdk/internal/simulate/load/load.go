//go:build linux

// Package load drives devices through the driver's public API, and audits the
// result against a tally of its own.
//
// Each outstanding command has a lane, whose callback submits the next. Unless
// a rate is set, a command therefore costs no lock, channel or clock reading
// beyond the driver's own.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
)

const (
	watchEvery = 250 * time.Millisecond
	// leastWarmUp is how many commands may allocate, in a run of ten times as many.
	leastWarmUp = 1000
)

// Config describes a run. It needs a Count or a Duration, and ends at whichever
// comes first.
type Config struct {
	Addresses []string      // one for each device
	Options   linux.Options // with a ReplyTimeout; Ingress, Quota and OnState are replaced
	Work      Work
	Depth     int // commands outstanding on each device

	Count    int64 // commands accepted, in all
	Duration time.Duration
	Rate     float64 // commands a second, in all; zero is no limit

	// Patience is how long a link may stay down in a run that has no Duration.
	Patience time.Duration

	// Progress, unless nil, is called a few times a second, off the owner.
	Progress func(books ledger.Books, elapsed time.Duration, down int)
}

type run struct {
	// Fixed once the first command is submitted.
	Config
	devices []*device
	lanes   []lane
	warmUp  int64
	free    chan *lane // lanes that wait for the pacer; nil without a rate
	done    chan error // hears the first reason to end

	stopping atomic.Bool

	// The owner's, and Run's once the loop has closed.
	left  int64 // of the count, not yet given to a lane; the pacer's if there is one
	ended int64
	warm  mark
	tally Tally
}

// mark is a point in a run, for counting allocations.
type mark struct {
	ended   int64
	mallocs uint64
}

func markAt(ended int64) mark {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return mark{ended, m.Mallocs}
}

// Run connects every device, drives the load and closes them. An error means
// that nothing was sent. The end of ctx ends the run early, and is no error.
func Run(ctx context.Context, c Config) (*Report, error) {
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: c.Options.Backend, Logger: c.Options.Logger})
	if err != nil {
		return nil, err
	}
	defer loop.Close()
	r := &run{Config: c, done: make(chan error, 1)}
	if err := r.connect(ctx, loop); err != nil {
		return nil, err
	}
	report, mallocs := r.drive(ctx)
	if err := loop.Close(); err != nil {
		return nil, err
	}
	report.Ledger, report.Tally = r.ledger(), r.tally
	for i := range r.lanes {
		report.Tally.Tickets += r.lanes[i].tickets
	}
	for _, d := range r.devices {
		report.Reconnects += uint64(d.connects - 1)
		if report.Owed == nil {
			report.Owed = d.Owed()
		}
	}
	if r.ended > r.warm.ended && mallocs > r.warm.mallocs {
		report.AllocsPerOp = float64(mallocs-r.warm.mallocs) / float64(r.ended-r.warm.ended)
	}
	return report, nil
}

// drive returns when no further command will be submitted. The allocations are
// counted before the audit, whose snapshots make some for each device.
func (r *run) drive(ctx context.Context) (report *Report, mallocs uint64) {
	r.prepare()
	pacing, stopPacing := context.WithCancel(ctx)
	var pacer sync.WaitGroup
	start := time.Now()
	if r.Rate > 0 {
		pacer.Go(func() { r.pace(pacing, start) })
	} else {
		r.launch()
	}
	report = &Report{Capabilities: r.devices[0].Capabilities()}
	report.Aborted = r.watch(ctx, start)
	r.stopping.Store(true)
	report.Elapsed = time.Since(start)
	mallocs = markAt(0).mallocs
	report.PerSecond = float64(r.ledger().Completed) / report.Elapsed.Seconds()
	stopPacing()
	pacer.Wait()
	r.drain(ctx)
	return report, mallocs
}

func (r *run) prepare() {
	// Neighbouring lanes are on different devices, so a small count is shared.
	r.lanes = make([]lane, len(r.devices)*r.Depth)
	for i := range r.lanes {
		r.lanes[i].init(r, r.devices[i%len(r.devices)], uint64(i))
	}
	r.left = cmp.Or(r.Count, math.MaxInt64)
	r.warmUp = min(r.left/10, max(leastWarmUp, 4*int64(len(r.lanes))))
	if r.Rate > 0 {
		r.free = make(chan *lane, len(r.lanes))
		for i := range r.lanes {
			r.free <- &r.lanes[i]
		}
	}
	r.warm = markAt(0)
}

// launch starts the lanes. Their share of the count is taken first, because
// from the first Submit on the rest is the owner's.
func (r *run) launch() {
	n := min(int64(len(r.lanes)), r.left)
	r.left -= n
	for i := range n {
		r.lanes[i].submit()
	}
}

// finish ends the run, with the reason if that is a failure.
func (r *run) finish(err error) {
	select {
	case r.done <- err:
	default:
	}
}

// watch waits for the end of the run, and returns the failure that cut it short.
func (r *run) watch(ctx context.Context, start time.Time) error {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	timeUp := time.After(cmp.Or(r.Duration, math.MaxInt64))
	for {
		select {
		case err := <-r.done:
			return err
		case <-ctx.Done():
			return nil
		case <-timeUp:
			return nil
		case <-tick.C:
			if err := r.inspect(start); err != nil {
				return err
			}
		}
	}
}

func (r *run) inspect(start time.Time) error {
	down := 0
	for _, d := range r.devices {
		if outage := d.outage(); outage > r.Patience && r.Duration == 0 {
			return fmt.Errorf("gave up after %v: %w", r.Patience, d.Snapshot().LastError)
		} else if outage > 0 {
			down++
		}
	}
	if r.Progress != nil {
		r.Progress(r.ledger().Books, time.Since(start), down)
	}
	return nil
}

// drain gives the outstanding commands time to end by themselves.
func (r *run) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.Options.ReplyTimeout*3/2)
	defer cancel()
	for _, d := range r.devices {
		for s := d.Snapshot(); s.Pending+s.Live > 0 && ctx.Err() == nil; s = d.Snapshot() {
			time.Sleep(time.Millisecond)
		}
	}
}

func (r *run) ledger() (sum ledger.Ledger) {
	for _, d := range r.devices {
		s := d.Snapshot()
		sum.Add(&s.Ledger)
	}
	return sum
}
