//go:build linux

// Package sitetest runs a site on simulated devices, for the tests of what shows one.
package sitetest

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/site"
)

// Patience is longer than any wait for something that must happen.
const Patience = 30 * time.Second

// Names are hard to keep as text, and to keep apart.
var Names = []string{
	`a/b#c+d`, `"quoted" 'too'`, `back\slash\n`, "back\\slash\n", `x"} 1` + "\n" + `forged{a="`,
	`<script>document.title="run"</script>`, `"><img src=x>&amp;`, "{{.}}", "..", "Zähler ⚡",
	"\x1b[2J\r\x00", "\u202eevil", "\xff", "\xfe", "\ufffd", "\ufffdff",
}

// Site is a site that a test builds up. It closes with the test.
type Site struct {
	site.State

	t      testing.TB
	poller *poll.Poller
}

// New returns a site with no links.
func New(t testing.TB, o linux.LoopOptions) *Site {
	loop, err := linux.NewLoop(o)
	require.NoError(t, err)
	s := &Site{State: site.State{Loop: loop, Loaded: time.Now()}, t: t, poller: poll.New(poll.Options{})}
	t.Cleanup(func() {
		s.poller.Close()
		require.NoError(t, loop.Close())
	})
	return s
}

// Simulate starts a Modbus TCP device.
func (s *Site) Simulate(o loopback.Options) *loopback.Device {
	o.Protocol, o.Link = modbus.TCP{}, loopback.TCP
	sim, err := loopback.Start(o)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { sim.Close() })
	return sim
}

// Link adds a Modbus TCP link.
func (s *Site) Link(name, address string, timeout time.Duration) *site.Link {
	device, err := s.Loop.Open(address, linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: timeout, MaxBackoff: 100 * time.Millisecond})
	require.NoError(s.t, err)
	l := &site.Link{Name: name, Address: device.Address(), Device: device}
	s.Links = append(s.Links, l)
	return l
}

// Device adds a device, and starts to poll it.
func (s *Site) Device(name string, link *site.Link, unit uint8, m *points.Map, every time.Duration) *site.Device {
	d := site.NewDevice(name, link, unit)
	_, err := d.Poll(s.poller, poll.Config{Map: m, Every: every})
	require.NoError(s.t, err)
	s.Devices = append(s.Devices, d)
	return d
}

// Awkward adds a link and a device of each of [Names], with a point of each too. The
// points are read once.
func (s *Site) Awkward() {
	sim := s.Simulate(loopback.Options{})
	var list []points.Point
	for _, name := range Names {
		list = append(list, points.Point{Name: name, Unit: name, Labels: []points.Label{{Raw: points.IntValue(0), Text: name}}})
	}
	require.NoError(s.t, sim.Holding(1).Set(0, make([]uint16, len(list))...))
	m := s.Map(list...)
	for _, name := range Names {
		s.Await(s.Device(name, s.Link(name, sim.Address(), Patience), 1, m, time.Hour), poll.Good)
	}
}

// Large adds devices of 50 points each, spread over links. The points are read once.
func (s *Site) Large(devices, links int) {
	sim, m := s.Simulate(loopback.Options{}), s.Numbered(50)
	var on []*site.Link
	for i := range links {
		on = append(on, s.Link("link-"+strconv.Itoa(i), sim.Address(), Patience))
	}
	for i := range devices {
		s.Device("meter-"+strconv.Itoa(i), on[i%links], uint8(1+i/links), m, time.Hour)
	}
	for _, d := range s.Devices[len(s.Devices)-devices:] {
		s.Await(d, poll.Good)
	}
}

// Misconfigured adds a link and a device whose replies have a wrong byte count, so that
// their errors come with advice.
func (s *Site) Misconfigured(name string) *site.Device {
	sim := s.Simulate(loopback.Options{Handler: func(r loopback.Request) loopback.Response {
		registers := r.Payload[4]
		return loopback.Response{Payload: append([]byte{r.Payload[0], registers}, make([]byte, 2*registers)...)}
	}})
	return s.Device(name, s.Link(name, sim.Address(), Patience), 1, s.Numbered(3), time.Second)
}

// Map returns a map of points. Those with no address get holding registers, in order.
func (s *Site) Map(list ...points.Point) *points.Map {
	next := 0
	for i := range list {
		if p := &list[i]; p.Address == (modbus.Address{}) {
			p.Address = modbus.Address{Table: modbus.Holding, Offset: uint16(next)}
			next = p.Range().End()
		}
	}
	m, err := points.NewMap(list)
	require.NoError(s.t, err)
	return m
}

// Numbered returns a map of n holding registers, named from p0.
func (s *Site) Numbered(n int) *points.Map {
	list := make([]points.Point, n)
	for i := range list {
		list[i] = points.Point{Name: "p" + strconv.Itoa(i), Unit: "V"}
	}
	return s.Map(list...)
}

// Await waits until a device's points have the qualities given, in order. The last one
// stands for all the rest.
func (s *Site) Await(d *site.Device, want ...poll.Quality) {
	s.t.Helper()
	holds := func() bool {
		for i, r := range d.Readings(nil) {
			if r.Time.IsZero() || r.Quality != want[min(i, len(want)-1)] {
				return false
			}
		}
		return true
	}
	if !holds() {
		require.Eventually(s.t, holds, Patience, 5*time.Millisecond, "the points of %q are not %v", d.Name, want)
	}
}
