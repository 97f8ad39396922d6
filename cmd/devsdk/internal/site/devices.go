//go:build linux

package site

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/points/poll"
)

// The pause between attempts at discovery doubles from the first to the longest.
const firstPause, longestPause = time.Second, 30 * time.Second

type runningDevice struct {
	*Device
	discovery sync.WaitGroup
}

func (s *Site) startDevice(c *DeviceConfig, links linksByName) error {
	id := c.identity(links)
	if s.devices[id] != nil || id.link == nil { // it is running, or its link has failed
		return nil
	}
	d := &runningDevice{Device: NewDevice(c.Name, id.link.Link, c.Unit, c.Writable...)}
	if c.Discover != nil {
		search := discovery{site: s, device: d.Device, link: id.link, config: *c, log: s.log.With("device", c.Name)}
		d.discovery.Go(func() { search.run(d.running) })
	} else if err := s.poll(d.Device, c.Poll); err != nil {
		return fmt.Errorf("device %q: %w", c.Name, err)
	}
	s.devices[id] = d
	return nil
}

// stopDevice leaves no write in the link's queue, since the link may stay open.
func (s *Site) stopDevice(d *runningDevice) {
	d.cancel()
	d.discovery.Wait()
	if polled := d.polling.Load().device; polled != nil {
		s.poller.Remove(polled)
		s.mu.Lock()
		delete(s.polled, polled)
		s.mu.Unlock()
	}
	d.awaitWrites() // the poller refuses any later one
}

// poll holds the lock throughout, or else the device's first update could go unrecognised.
func (s *Site) poll(d *Device, c poll.Config) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	polled, err := d.Poll(s.poller, c)
	if err == nil {
		s.polled[polled] = d
	}
	return err
}

// passUpdates runs until the poller is closed.
func (s *Site) passUpdates() {
	for polled := range s.poller.Updates(context.Background()) {
		s.mu.Lock()
		d := s.polled[polled]
		s.mu.Unlock()
		if d != nil { // or it has just been removed
			s.changed(d)
		}
	}
}

// discovery is the search for a device's points.
type discovery struct {
	site   *Site
	device *Device
	link   *runningLink
	config DeviceConfig
	log    *slog.Logger
}

// run tries until the device is being polled, or ctx ends.
func (s *discovery) run(ctx context.Context) {
	failures := logthrottle.New(s.log)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := s.try(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			s.announce()
			return
		}
		if err = fmt.Errorf("%w: %w", errNotStarted, err); err.Error() != s.device.Err().Error() {
			s.device.polling.Store(&polling{err: err})
			s.site.changed(s.device)
			failures.Warn("discovery failed, and will be tried again", "cause", err)
		}
		if !s.link.Device.Up() {
			pause = firstPause // since such an attempt sends nothing
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *discovery) try(ctx context.Context) error {
	select {
	case s.link.discovering <- struct{}{}:
		defer func() { <-s.link.discovering }()
	case <-ctx.Done():
		return ctx.Err()
	}
	up := s.link.Device.UntilDown()
	if up.Err() != nil {
		return s.link.downError()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	switch c, err := s.config.Discover(ctx, s.link.Device, s.log); {
	case err == nil:
		return s.site.poll(s.device, c)
	case up.Err() != nil:
		return s.link.downError()
	default:
		return err
	}
}

func (s *discovery) announce() {
	s.site.changed(s.device)
	s.log.Info("found the device's points", "points", len(s.device.Readings(nil)))
	for _, name := range s.config.Writable {
		if _, err := WritablePoint(s.device.Map(), name); err != nil {
			s.log.Warn("a point in writable cannot be written", "cause", err)
		}
	}
}
