//go:build linux

package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/bench/internal/stats"
	"github.com/devsdk/devsdk/bench/internal/work"
)

// Period is how often each device is polled.
const Period = 100 * time.Millisecond

// A pollFunc polls each device from its first due time on, until ctx ends, and then
// waits for the polls that are under way.
type pollFunc func(ctx context.Context, s *schedule) error

// schedule says when each poll of a turn is due, and records how late its values were.
type schedule struct {
	devices []polled

	measuring atomic.Bool
	recorded  atomic.Int64
	latencies []float64 // in nanoseconds
}

// polled belongs to whoever is polling the device.
type polled struct {
	due      time.Time
	previous float64
}

func (j Job) polling() (runner, error) {
	poll, err := j.pollFunc()
	s := &schedule{devices: make([]polled, j.Devices)}
	return func(periods int) (Turn, error) { return s.takeTurn(poll, j.Pace, periods) }, err
}

func (j Job) pollFunc() (pollFunc, error) {
	switch j.Kind {
	case Callbacks:
		devices, err := j.open()
		return newPacer(devices).poll, err
	case Poller:
		devices, err := j.open()
		m, mapErr := work.MeterMap()
		return withPoller(devices, m), errors.Join(err, mapErr)
	}
	reads, err := j.reads()
	return goroutineEach(reads), err
}

// takeTurn polls for about a period in which nothing is measured, and then for so many more.
func (s *schedule) takeTurn(poll pollFunc, pace Pace, periods int) (Turn, error) {
	// A turn's goroutines get this long to start.
	const lead = Period / 10

	if room := 2 * (periods + 1) * len(s.devices); len(s.latencies) < room {
		s.latencies = make([]float64, room)
	}
	s.recorded.Store(0)
	start := time.Now().Add(lead)
	for i := range s.devices {
		s.devices[i].due = start
		if pace == Spread {
			s.devices[i].due = start.Add(Period * time.Duration(i) / time.Duration(len(s.devices)))
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- poll(ctx, s) }()

	warmUp := 2*Period + lead // by when every device has had its first poll, and the start's garbage is gone
	if pace == Together {
		warmUp = Period - lead // between two bursts
	}
	time.Sleep(time.Until(start.Add(warmUp)))
	began, cpu := time.Now(), cpuTime()
	s.measuring.Store(true)
	time.Sleep(time.Duration(periods) * Period)
	for s.recorded.Load() == 0 && len(ended) == 0 && time.Since(began) < work.Timeout {
		time.Sleep(Period) // the machine is overloaded
	}
	s.measuring.Store(false)
	t := Turn{Elapsed: time.Since(began), CPU: cpuTime() - cpu}
	stop()
	if err := <-ended; err != nil {
		return t, err
	}
	return s.summarise(t)
}

func (s *schedule) summarise(t Turn) (Turn, error) {
	t.Commands = int(s.recorded.Load())
	if t.Commands == 0 {
		return t, errors.New("no poll was answered")
	}
	latencies := s.latencies[:min(t.Commands, len(s.latencies))]
	t.P50, t.P99 = time.Duration(stats.Percentile(latencies, 50)), time.Duration(stats.Percentile(latencies, 99))
	return t, nil
}

// take checks and records a device's values.
func (s *schedule) take(device int, m work.Meter) error {
	d := &s.devices[device]
	late := d.advance(time.Now())
	if s.measuring.Load() {
		if i := int(s.recorded.Add(1)) - 1; i < len(s.latencies) {
			s.latencies[i] = float64(late)
		}
	}
	err := m.Check(d.previous)
	d.previous = m[0]
	return err
}

// advance returns how late a poll's values are, and moves the due time on, past any polls
// that were missed meanwhile.
func (d *polled) advance(now time.Time) (late time.Duration) {
	if late = now.Sub(d.due); late < -Period/2 {
		return late + Period // the client has made up for the last poll that it missed
	}
	d.due = d.due.Add((max(late, 0)/Period + 1) * Period)
	return late
}
