//go:build linux

package gateway

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func openDevice(t *testing.T, p proto.Protocol) (*linux.Device, *loopback.Device) {
	peer := testrig.Serve(t, loopback.Options{Protocol: p})
	return testrig.Open(t, peer.Address(), linux.Options{Protocol: p, ReplyTimeout: testrig.Patience}), peer
}

func TestManyLinksBehindOneListener(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		bus, meters := openDevice(t, modbus.RTU{})
		s := newSite(t, b, modbus.TCP{}, func(_ *site, c *config) {
			c.Routes = []Route{{Units: []uint8{1}, Map: map[uint8]uint8{255: 1}}, {Device: bus, Units: []uint8{2, 10}, Map: map[uint8]uint8{10: 1}}}
		})
		require.NoError(t, s.peer.Holding(1).Set(5, 100))
		require.NoError(t, meters.Holding(1).Set(5, 201))
		require.NoError(t, meters.Holding(2).Set(5, 202))
		c := s.dial()
		for unit, want := range map[uint8]uint16{1: 100, 255: 100, 10: 201, 2: 202} {
			c.ask(unit, read(5), value(want))
		}
		c.ask(3, read(5), refused(3, modbus.GatewayPathUnavailable))

		s.block()
		c.ask(2, read(5), value(202)) // while the other link is taken
	})
}

func TestBadSettings(t *testing.T) {
	rtu, _ := openDevice(t, modbus.RTU{})
	tcp, _ := openDevice(t, modbus.TCP{})
	frames, _ := openDevice(t, nil)
	for want, spoil := range map[string]func(*Options){
		"needs a route":        func(o *Options) { o.Routes = nil },
		"has no Device":        func(o *Options) { o.Routes[0].Device = nil },
		"must speak modbus":    func(o *Options) { o.Routes[0].Device = frames },
		"second with no Units": func(o *Options) { o.Routes = append(o.Routes, Route{Device: tcp}) },
		"unit 4 is on two":     func(o *Options) { o.Routes = []Route{{rtu, nil, map[uint8]uint8{4: 1}}, {tcp, []uint8{4}, nil}} },
		"from 0 to 10":         func(o *Options) { o.Retries = 11 },
		"cache time":           func(o *Options) { o.Cache = -1 },
		"deadline":             func(o *Options) { o.Deadline = -1 },
		"-1 clients":           func(o *Options) { o.Clients.MaxClients = -1 },
		"cannot be both":       func(o *Options) { o.Broadcast, o.Routes[0].Map = true, map[uint8]uint8{0: 1} },
		"has no broadcasts":    func(o *Options) { o.Broadcast, o.Routes[0].Device = true, tcp },
		"a route for unit 0":   func(o *Options) { o.Broadcast, o.Routes[0].Units = true, []uint8{1} },
	} {
		o := Options{Routes: []Route{{Device: rtu}}}
		spoil(&o)
		_, err := New(o)
		require.ErrorIs(t, err, core.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

// The server lets 0 and 255 through for a TCP client, and a device may take either for its own.
func TestOnlyListedUnitsAreReached(t *testing.T) {
	t.Parallel()
	s := newSite(t, linux.Auto, modbus.TCP{}, func(_ *site, c *config) { c.Clients.Units = []uint8{1} })
	for _, unit := range []uint8{0, 2, 255} {
		s.dial().ask(unit, modbus.AppendWriteRegister(nil, 5, 1), refused(6, modbus.GatewayTargetFailed))
	}
	require.Empty(t, s.addresses())

	s = newSite(t, linux.Auto, modbus.TCP{}, func(_ *site, c *config) {
		c.Clients.Units, c.Routes[0].Map = []uint8{1}, map[uint8]uint8{255: 1}
	})
	s.dial().ask(255, read(5), value(5))
}
