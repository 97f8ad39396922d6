//go:build linux

// Package site runs a whole installation from one [Config]: it opens the links, polls the
// devices, shares links with Modbus clients, and keeps its outputs informed. It is what
// devsdk serve runs, and a program can give it devices and outputs of its own.
//
// A device is anything that package poll can read, so also a [poll.Source]. An [Output] is
// anything that follows the readings: see the packages mqtt and web. Package sitefile reads
// a configuration from YAML.
package site

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/report"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
)

// Site is a running installation. Its methods may be called from any goroutine, except
// that an output or a source must not wait for Apply or Close, which may wait for it.
type Site struct {
	loop    *linux.Loop
	poller  *poll.Poller
	log     *slog.Logger
	state   atomic.Pointer[State]
	updates sync.WaitGroup // the goroutine that takes the poller's updates
	passing sync.Once      // starts that goroutine
	polled  sync.Map       // *poll.Device to *Device

	ownDescriptors int                       // those that the process had with an empty site
	setBudget      func(time.Duration) error // the loop's, or nil if the caller chose its latency budget

	changing sync.Mutex // held for Apply and Close, and guards these:
	config   Config     // the latest that was applied
	running  parts
	leases   []*lease // of the latest State, but for those that have ended
	closed   bool
}

// Start runs a site until Close. Devices and brokers need not be there yet. All links share
// one loop, whose Logger is also the site's, and must not block. Unless o has a
// LatencyBudget, the site gives the loop one while it is large and its links have time to
// spare. The context bounds only the call.
func Start(ctx context.Context, c Config, o linux.LoopOptions) (*Site, error) {
	loop, err := linux.NewLoop(o)
	if err != nil {
		return nil, err
	}
	s := &Site{loop: loop, poller: poll.New(poll.Options{OnTheClock: true}), log: o.Logger, ownDescriptors: openDescriptors()}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if o.LatencyBudget == 0 {
		s.setBudget = loop.SetLatencyBudget
	}
	s.state.Store(&State{Loop: loop})
	if err := s.Apply(ctx, c); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// State returns what the site consists of now.
func (s *Site) State() *State { return s.state.Load() }

// Apply makes the site match c, and leaves alone the parts that are as they were, as
// [Config] defines that. After an error it goes on with its earlier configuration. The
// context bounds only the call.
func (s *Site) Apply(ctx context.Context, c Config) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.closed {
		return fmt.Errorf("%w: the site has stopped", core.ErrClosed)
	}
	c = c.clone()
	// These come first so that the usual failures disturb nothing, and a second daemon that
	// was started by mistake leaves the devices and the broker alone.
	err := c.check()
	if err == nil {
		err = errors.Join(s.checkDescriptors(&c), s.tryNewPorts(ctx, &c))
	}
	if err == nil {
		err = s.removeLeases(&c)
	}
	if err != nil {
		s.recordFailure(err)
		return err
	}
	outputs, err := s.change(ctx, &c)
	if err != nil {
		outputs, undoErr := s.change(ctx, &s.config)
		err = errors.Join(err, undoErr)
		s.publish(outputs, s.State().Loaded, err)
		return err
	}
	s.config = c
	s.publish(outputs, time.Now(), nil)
	return nil
}

// RecordFailure sets [State.ReloadErr], for a configuration that could not be read.
func (s *Site) RecordFailure(err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.recordFailure(err)
}

func (s *Site) recordFailure(err error) {
	state := *s.State()
	state.ReloadErr = err
	s.state.Store(&state)
}

// publish shows what is running to everybody. Outputs change only here, so that none sees
// a configuration that is then taken back, and drops what it has of a device that returns.
func (s *Site) publish(outputs []*View, loaded time.Time, reloadErr error) {
	r := &s.running
	s.keepLeases()
	if s.setBudget != nil {
		_ = s.setBudget(r.latencyBudget()) // which refuses only a budget that is out of range
	}
	stopOutputs(slices.DeleteFunc(r.outputs, func(v *View) bool { return slices.Contains(outputs, v) }))
	r.outputs = outputs
	s.state.Store(&State{
		Loop: s.loop, Loaded: loaded, ReloadErr: reloadErr,
		Links: slices.Clone(r.links), Devices: slices.Clone(r.devices), Gateways: slices.Clone(r.gateways), outputs: slices.Clone(r.outputs),
	})
	for _, d := range r.devices {
		d.shown.Store(true)
	}
	for _, v := range r.outputs {
		v.news.markAll()
		v.start()
	}
}

// Close stops the outputs, writes the fallbacks for 12 s at most, and then stops everything
// else. It reports a link whose books do not balance. It may be called more than once.
func (s *Site) Close() error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	stopOutputs(s.running.outputs) // so that no set-point comes after the fallbacks
	s.endLeases(s.writeLastFallbacks(&Config{}))
	s.stop(&s.running)
	s.poller.Close()
	s.passing.Do(func() {}) // so that nothing starts during the wait, or after it
	s.updates.Wait()
	err := s.loop.Close()
	for _, l := range s.running.links {
		if bad := report.CheckClosed(l.Device.Snapshot().Books); bad != nil {
			err = errors.Join(err, fmt.Errorf("link %q: %w", l.Name, bad))
		}
	}
	return err
}

// followUpdates starts to take the poller's updates. That is left until an output asks for
// changes, since a site that serves only HTTP and gateways has no use for them.
func (s *Site) followUpdates() {
	s.passing.Do(func() { s.updates.Go(s.passUpdates) })
}

// passUpdates runs until the poller is closed.
func (s *Site) passUpdates() {
	for polled := range s.poller.Updates(context.Background()) {
		if d, ok := s.polled.Load(polled); ok { // or it has just been added or removed
			s.changed(d.(*Device))
		}
	}
}

// changed tells the outputs that a device has new readings, or a new [Device.Err].
func (s *Site) changed(d *Device) { s.tell(changes, d) }

// tell does not block, and allocates nothing once each output has been told of each device.
func (s *Site) tell(what event, d *Device) {
	if !d.shown.Load() {
		return
	}
	for _, v := range s.State().outputs {
		v.news.mark(what, d)
	}
}
