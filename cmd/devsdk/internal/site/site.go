//go:build linux

package site

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/owed"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points/poll"
)

// Site runs links, devices and gateways. State may be called from any goroutine, and the
// other methods from one at a time.
type Site struct {
	loop    *linux.Loop
	poller  *poll.Poller
	notes   owed.Folder
	log     *slog.Logger
	changed func(*Device)
	state   atomic.Pointer[State]
	updates sync.WaitGroup // the goroutine that takes the poller's updates

	// What is running, by the names and keys in its configuration.
	links    map[identity]*runningLink
	devices  map[identity]*runningDevice
	gateways map[identity]*runningGateway

	mu     sync.Mutex
	polled map[*poll.Device]*Device
}

// identity is all that must stay the same for a part to be kept.
type identity struct {
	name, key string
	link      *runningLink // of a device or a gateway
}

// New returns a site with nothing in it. It calls changed, which must not block, whenever
// a device has new readings or a new [Device.Err]. Each link starts from its note, and
// leaves one when it closes.
func New(backend linux.Backend, notes owed.Folder, log *slog.Logger, changed func(*Device)) (*Site, error) {
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: backend, Logger: log})
	if err != nil {
		return nil, err
	}
	s := &Site{
		loop: loop, poller: poll.New(poll.Options{}), notes: notes, log: log, changed: changed,
		links: map[identity]*runningLink{}, devices: map[identity]*runningDevice{}, gateways: map[identity]*runningGateway{},
		polled: map[*poll.Device]*Device{},
	}
	s.state.Store(&State{Loop: loop})
	s.updates.Go(s.passUpdates)
	return s, nil
}

// State returns what the site consists of now.
func (s *Site) State() *State { return s.state.Load() }

// Apply makes the site match c. It stops what c lacks before it starts what is new, so a
// port can pass from one part to another. After an error the site lacks the parts that
// failed, and another Apply can take it back. The context bounds only the call.
func (s *Site) Apply(ctx context.Context, c *Config) error {
	s.stopAllBut(c)
	var errs []error
	for i := range c.Links {
		errs = append(errs, s.startLink(&c.Links[i]))
	}
	links := s.linksOf(c)
	for i := range c.Gateways {
		errs = append(errs, s.startGateway(ctx, &c.Gateways[i], links))
	}
	for i := range c.Devices {
		errs = append(errs, s.startDevice(&c.Devices[i], links))
	}
	s.publish(c)
	return errors.Join(errs...)
}

// RecordLoad sets [State.ReloadErr] and, if that is nil, [State.Loaded].
func (s *Site) RecordLoad(err error) {
	state := *s.State()
	if state.ReloadErr = err; err == nil {
		state.Loaded = time.Now()
	}
	s.state.Store(&state)
}

// Close stops everything, and reports a link whose books do not balance.
func (s *Site) Close() error {
	links := s.State().Links
	s.stopAllBut(&Config{})
	s.poller.Close()
	s.updates.Wait()
	err := s.loop.Close()
	for _, l := range links {
		err = errors.Join(err, l.checkClosed())
	}
	return err
}

// linksByName has those links of a configuration that are running.
type linksByName map[string]*runningLink

func (s *Site) linksOf(c *Config) linksByName {
	links := linksByName{}
	for i := range c.Links {
		links[c.Links[i].Name] = s.links[c.Links[i].identity()]
	}
	return links
}

func (c *LinkConfig) identity() identity { return identity{name: c.Name, key: c.Key} }

func (c *DeviceConfig) identity(links linksByName) identity {
	return identity{c.Name, c.Key, links[c.Link]}
}

func (c *GatewayConfig) identity(links linksByName) identity {
	return identity{key: c.Key, link: links[c.Link]}
}

// stopAllBut stops the users of a link before the link.
func (s *Site) stopAllBut(c *Config) {
	links := s.linksOf(c)
	wanted := identities(c.Gateways, func(g *GatewayConfig) identity { return g.identity(links) })
	for _, g := range takeOthers(s.gateways, wanted) {
		g.stop()
	}
	wanted = identities(c.Devices, func(d *DeviceConfig) identity { return d.identity(links) })
	for _, d := range takeOthers(s.devices, wanted) {
		s.stopDevice(d)
	}
	s.closeLinks(takeOthers(s.links, identities(c.Links, (*LinkConfig).identity)))
}

func identities[C any](configs []C, of func(*C) identity) map[identity]bool {
	set := make(map[identity]bool, len(configs))
	for i := range configs {
		set[of(&configs[i])] = true
	}
	return set
}

// takeOthers removes the parts that are not wanted, and returns them.
func takeOthers[T any](running map[identity]T, wanted map[identity]bool) (others []T) {
	for id, part := range running {
		if !wanted[id] {
			others = append(others, part)
			delete(running, id)
		}
	}
	return others
}

// publish makes a state of those parts of c that are running.
func (s *Site) publish(c *Config) {
	old, links := s.State(), s.linksOf(c)
	state := &State{Loop: s.loop, Loaded: old.Loaded, ReloadErr: old.ReloadErr}
	for i := range c.Links {
		if l := links[c.Links[i].Name]; l != nil {
			state.Links = append(state.Links, l.Link)
		}
	}
	for i := range c.Devices {
		if d := s.devices[c.Devices[i].identity(links)]; d != nil {
			state.Devices = append(state.Devices, d.Device)
		}
	}
	for i := range c.Gateways {
		if g := s.gateways[c.Gateways[i].identity(links)]; g != nil {
			state.Gateways = append(state.Gateways, g.Gateway)
		}
	}
	s.state.Store(state)
}
