//go:build linux

package sitetest

import (
	"context"
	"log/slog"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// Formulas adds devices whose formulas say little of whether they answer. The devices pv, scaled
// and remote are on a link that is down. Mixed, derived and house are well, but need pv's power.
func (s *Site) Formulas() {
	formula := func(name, text string) points.Point {
		f, err := points.ParseFormula(text, nil)
		require.NoError(s.t, err)
		return points.Point{Name: name, Formula: f, NoAddress: true}
	}
	list := func(rows ...points.Point) *points.Map {
		m, err := points.NewMap(rows)
		require.NoError(s.t, err)
		return m
	}
	shown, hidden := points.Point{Name: "power"}, points.Point{Name: "power", Access: points.Hidden}
	roof := s.Link("roof", "unix://"+s.t.TempDir()+"/absent", time.Second)
	bus := s.Link("bus", s.Simulate(loopback.Options{}).Address(), testrig.Patience)
	sum := formula("sum", "power + {pv/power}")
	s.Await(s.Device("pv", roof, 1, list(shown, formula("safe", "default(power, 0)")), time.Hour), poll.Unreachable, poll.Good)
	s.Await(s.Device("scaled", roof, 2, list(hidden, formula("twice", "power * 2"), formula("rating", "5")), time.Hour), poll.Unreachable, poll.Good)
	s.Await(s.Device("remote", roof, 3, list(hidden, sum), time.Hour), poll.Unreachable)
	s.Await(s.Device("mixed", bus, 1, list(shown, sum), time.Hour), poll.Good, poll.Unreachable)
	s.Await(s.Device("derived", bus, 2, list(hidden, sum), time.Hour), poll.Unreachable)
	s.Devices = append(s.Devices, site.DeviceConfig{Name: "house", Discover: known{list(formula("sum", "{mixed/power} + {pv/power}"))}})
	house := s.Reload().Devices[len(s.Devices)-1]
	testrig.Until(s.t, "house has its points", func() bool { return house.Err() == nil })
	s.Await(house, poll.Unreachable)
}

// known is a [site.Discoverer] that needs no link.
type known struct{ points *points.Map }

func (k known) Discover(_ context.Context, _ *linux.Device, c *poll.Config, _ *slog.Logger) error {
	c.Map = k.points
	return nil
}
