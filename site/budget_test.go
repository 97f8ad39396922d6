//go:build linux

package site

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestTheLatencyBudgetFollowsTheSite(t *testing.T) {
	mapWith := func(every time.Duration) *points.Map {
		m, err := points.NewMap([]points.Point{{Name: "one", Address: modbus.Address{Table: modbus.Holding}, Every: every}})
		require.NoError(t, err)
		return m
	}
	pair := func(offset uint16) *points.Map {
		m, err := points.NewMap([]points.Point{
			{Name: "one", Address: modbus.Address{Table: modbus.Holding}},
			{Name: "two", Address: modbus.Address{Table: modbus.Holding, Offset: offset}},
		})
		require.NoError(t, err)
		return m
	}
	plain := pair(2) // which is one read
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
	line := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY})
	// large returns a site that is just large enough, on links that are just idle enough.
	large := func() (c Config) {
		for i := range largeSite / busyLink {
			name := fmt.Sprint(i)
			c.Links = append(c.Links, LinkConfig{Name: name, Address: peer.Address(), Options: linux.Options{Protocol: modbus.TCP{}}})
			c.Devices = append(c.Devices, DeviceConfig{Name: name, Link: name, Poll: poll.Config{Unit: 1, Map: plain, Every: time.Second / busyLink}})
		}
		return c
	}
	s, err := Start(t.Context(), Config{}, linux.LoopOptions{})
	require.NoError(t, err)
	defer s.Close()
	var budget time.Duration
	set := s.setBudget
	s.setBudget = func(d time.Duration) error {
		budget = d
		return set(d)
	}
	for name, change := range map[string]func(*Config){
		"one device fewer": func(c *Config) { c.Devices = c.Devices[1:] },
		"one with no link": func(c *Config) {
			c.Devices[0] = DeviceConfig{Name: "0", Poll: poll.Config{Source: &counting{}, Every: time.Second / busyLink}}
		},
		"two on one link":    func(c *Config) { c.Devices[0].Link = "1" },
		"one back to back":   func(c *Config) { c.Devices[0].Poll.Every = poll.BackToBack },
		"one quicker point":  func(c *Config) { c.Devices[0].Poll.Map = mapWith(10 * time.Millisecond) },
		"one with two reads": func(c *Config) { c.Devices[0].Poll.Map = pair(1000) },
		"one with limits":    func(c *Config) { c.Devices[0].Poll.Limits = &points.Limits{MaxRead: 1} },
		"a gateway":          func(c *Config) { c.Gateways = []GatewayConfig{{Link: "0", Listen: "127.0.0.1:0"}} },
		"a serial line": func(c *Config) {
			c.Links[0].Address = line.Address()
			c.Links[0].Options.Protocol = modbus.RTU{}
		},
	} {
		c := large()
		require.NoError(t, s.Apply(t.Context(), c))
		assert.Equal(t, largeSiteBudget, budget, "before %s", name)
		change(&c)
		require.NoError(t, s.Apply(t.Context(), c))
		assert.Zero(t, budget, name)
	}
}

func TestALatencyBudgetThatIsGivenStays(t *testing.T) {
	s, err := Start(t.Context(), Config{}, linux.LoopOptions{LatencyBudget: time.Millisecond})
	require.NoError(t, err)
	defer s.Close()
	assert.Nil(t, s.setBudget)
}
