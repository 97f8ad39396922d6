//go:build linux

package client

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/bench/internal/work"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// goroutineEach has a goroutine for each device, which sleeps, reads and decodes.
func goroutineEach(reads []read) pollFunc {
	w := newWorkers(len(reads))
	return func(ctx context.Context, s *schedule) error {
		w.start(func(i int) error {
			for sleepUntil(ctx, s.devices[i].due) {
				registers, err := reads[i]()
				if err != nil {
					return err
				}
				if err := s.take(i, work.DecodeMeter(registers)); err != nil {
					return err
				}
			}
			return nil
		})
		return w.wait()
	}
}

// sleepUntil reports whether ctx is still live afterwards. It does not select on ctx,
// which would cost more than a plain sleep.
func sleepUntil(ctx context.Context, t time.Time) bool {
	time.Sleep(time.Until(t))
	return ctx.Err() == nil
}

// pacer submits every poll from one goroutine, and decodes in the callbacks.
type pacer struct {
	devices  []*linux.Device
	busy     []atomic.Bool // a device's poll is under way
	underWay sync.WaitGroup
	schedule *schedule
	stop     context.CancelFunc

	// The owner's, while any poll is under way.
	registers [work.Registers]uint16
	err       error
}

// shortestSleep keeps the pacer from waking for each of thousands of devices.
const shortestSleep = time.Millisecond

func newPacer(devices []*linux.Device) *pacer {
	return &pacer{devices: devices, busy: make([]atomic.Bool, len(devices))}
}

func (p *pacer) poll(ctx context.Context, s *schedule) error {
	p.schedule = s
	ctx, p.stop = context.WithCancel(ctx)
	defer p.stop()
	due := make([]time.Time, len(p.devices))
	for i := range due {
		due[i] = s.devices[i].due
	}
	for i := 0; ; i = (i + 1) % len(due) {
		if wait := time.Until(due[i]); wait > 0 {
			time.Sleep(max(wait, shortestSleep))
		}
		if ctx.Err() != nil {
			p.underWay.Wait()
			return p.err
		}
		// A poll is left out if the last is under way, or ended after this one was due.
		if !p.busy[i].Load() && !s.devices[i].due.After(due[i]) {
			if err := p.submit(i); err != nil {
				return err
			}
		}
		due[i] = due[i].Add(Period)
	}
}

func (p *pacer) submit(device int) error {
	p.busy[device].Store(true)
	p.underWay.Add(1)
	_, err := p.devices[device].Submit(core.Command{Payload: request, Unit: work.Unit, Tag: uint64(device), Receiver: p})
	return err
}

// Receive implements [core.Receiver].
func (p *pacer) Receive(e core.Event) {
	if !e.Last() {
		return
	}
	p.err = cmp.Or(p.err, e.Err)
	if p.err == nil {
		p.err = modbus.ParseRegisters(e.Payload, p.registers[:])
	}
	if p.err == nil {
		p.err = p.schedule.take(int(e.Tag), work.DecodeMeter(p.registers[:]))
	}
	if p.err != nil {
		p.stop()
	}
	p.busy[e.Tag].Store(false)
	p.underWay.Done()
}

// withPoller leaves the timing and the decoding to package poll, and takes its updates.
func withPoller(links []*linux.Device, m *points.Map) pollFunc {
	return func(ctx context.Context, s *schedule) error {
		p := poll.New(poll.Options{})
		defer p.Close()
		var mu sync.Mutex
		index := make(map[*poll.Device]int, len(links))
		taken := make(chan error, 1)
		go func() {
			defer close(taken)
			for d, readings := range p.Updates(ctx) {
				mu.Lock()
				device := index[d]
				mu.Unlock()
				if err := takeReadings(s, device, readings); err != nil {
					taken <- err
					return
				}
			}
		}()
		for i, link := range links {
			// A device's polls are timed from when it is added.
			time.Sleep(time.Until(s.devices[i].due))
			mu.Lock()
			s.devices[i].due = time.Now()
			d, err := p.Add(link, poll.Config{Unit: work.Unit, Map: m, Every: Period})
			index[d] = i
			mu.Unlock()
			if err != nil {
				return err
			}
		}
		return <-taken
	}
}

func takeReadings(s *schedule, device int, readings []poll.Reading) error {
	if readings[0].Quality == poll.Unreachable {
		return nil // no reply, but word that one is overdue; it shows in the polls a second
	}
	var m work.Meter
	if len(readings) != len(m) {
		return work.ErrWrongReply
	}
	for i := range m {
		m[i] = readings[i].Value.Float64()
	}
	return s.take(device, m)
}
