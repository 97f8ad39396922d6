//go:build linux

package site

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestADefaultStandsInForADeviceThatCannotBeDiscovered(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		f, err := points.ParseFormula("default({pv/w}, -1)", nil)
		require.NoError(t, err)
		house, err := points.NewMap([]points.Point{{Name: "load", NoAddress: true, Formula: f}})
		require.NoError(t, err)
		var asleep atomic.Bool
		discover := discoverFunc(func(_ context.Context, _ *linux.Device, c *poll.Config) (err error) {
			if asleep.Load() {
				return errors.New("no answer")
			}
			c.Map, err = points.NewMap([]points.Point{{Name: "w", Address: modbus.Address{Offset: 7}}})
			return err
		})
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
		options := linux.Options{Protocol: modbus.TCP{}, Quirks: linux.Quirks{ConnectPause: 1500 * time.Millisecond}}
		c := Config{
			Links:   []LinkConfig{{Name: "roof", Address: peer.Address(), Options: options}},
			Devices: []DeviceConfig{{Name: "house", Poll: poll.Config{Map: house}}, {Name: "pv", Link: "roof", Poll: poll.Config{Unit: 1}, Discover: &discover}},
		}
		s, err := Start(t.Context(), c, linux.LoopOptions{})
		require.NoError(t, err)
		defer s.Close()
		// seen returns the values in a while, without repeats.
		seen := func() (values []string) {
			for range 1000 {
				time.Sleep(5 * time.Millisecond)
				values = append(values, s.State().Devices[0].Readings(nil)[0].Value.String())
			}
			return slices.Compact(values)
		}
		require.Equal(t, []string{"", "7"}, seen(), "a link that is still connecting is no reason for the default")

		asleep.Store(true)
		c.Devices[1].Poll.Every = 2 * time.Second
		require.NoError(t, s.Apply(t.Context(), c))
		time.Sleep(time.Second)
		require.Equal(t, []string{"-1"}, seen())
		asleep.Store(false)
		time.Sleep(longestPause)
		require.Equal(t, []string{"7"}, seen())

		c.Devices = c.Devices[:1]
		require.ErrorContains(t, s.Apply(t.Context(), c), `device "house": point "load": formula: "pv/w" is no point`)
	})
}
