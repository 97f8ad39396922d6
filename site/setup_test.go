//go:build linux

package site

import (
	"context"
	"fmt"
	"slices"
	"sync"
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

// setupBus has the units 1 to 3, and a link whose setup writes to register 100.
type setupBus struct {
	config Config
	list   *points.Map

	mu    sync.Mutex
	heard map[uint8][]string // with no read repeated
}

func newSetupBus(t *testing.T) *setupBus {
	b := &setupBus{heard: map[uint8][]string{}}
	peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Units: []uint8{1, 2, 3}, Handler: b.hear})
	b.config.Links = []LinkConfig{{Name: "bus", Address: peer.Address(), Options: linux.Options{Protocol: modbus.TCP{}}, UnitSetup: writeTo(100)}}
	var err error
	b.list, err = points.NewMap([]points.Point{{Name: "limit", Address: modbus.Address{Table: modbus.Holding, Offset: 7}, Access: points.ReadWrite}})
	require.NoError(t, err)
	return b
}

func writeTo(register uint16) [][]byte { return [][]byte{modbus.AppendWriteRegister(nil, register, 1)} }

func (b *setupBus) hear(r loopback.Request) loopback.Response {
	b.mu.Lock()
	defer b.mu.Unlock()
	log := b.heard[r.Unit]
	if r.Payload[0] == 6 {
		b.heard[r.Unit] = append(log, fmt.Sprint(r.Payload[2]))
	} else if len(log) == 0 || log[len(log)-1] != "read" {
		b.heard[r.Unit] = append(log, "read")
	}
	return loopback.Response{}
}

func (b *setupBus) of(unit uint8) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.heard[unit])
}

func (b *setupBus) add(name string, unit uint8) *DeviceConfig {
	b.config.Devices = append(b.config.Devices, DeviceConfig{Name: name, Link: "bus", Poll: poll.Config{Unit: unit, Map: b.list}})
	return &b.config.Devices[len(b.config.Devices)-1]
}

func (b *setupBus) start(t *testing.T) *Site {
	s, err := Start(t.Context(), b.config, linux.LoopOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestEachUnitGetsTheLinksSetupOnceAndThenItsOwn(t *testing.T) {
	testrig.OnVirtualTime(t, func(t *testing.T) {
		b := newSetupBus(t)
		b.add("asleep", 9)
		b.add("meter", 1)
		b.add("twin", 1)
		inverter := b.add("inverter", 2)
		inverter.Setup, inverter.Poll.Map = writeTo(101), nil
		inverter.Discover = new(discoverFunc(func(ctx context.Context, link *linux.Device, c *poll.Config) error {
			c.Map = b.list
			return modbus.NewClient(link, c.Unit).ReadHolding(ctx, 0, make([]uint16, 1))
		}))
		s := b.start(t)
		link := s.State().Links[0]
		time.Sleep(time.Minute)
		require.ErrorContains(t, s.State().Devices[0].Readings(nil)[0].Err, "the link's setup command 1")
		require.Equal(t, []string{"7"}, valuesOf(s.State().Devices[3]))

		b.config.Devices[1].Poll.Every = 2 * time.Second
		added := b.add("battery", 3)
		added.Setup, added.Writable = writeTo(102), []string{"limit"}
		added.Rules = map[string]Rules{"limit": {Lease: time.Minute, Fallback: "0"}}
		require.NoError(t, s.Apply(t.Context(), b.config))
		time.Sleep(time.Minute)
		require.Same(t, link, s.State().Links[0])
		require.Zero(t, link.Device.Reconnects())
		require.Equal(t, []string{"100", "read"}, b.of(1))
		require.Equal(t, []string{"100", "101", "read"}, b.of(2))
		require.Equal(t, []string{"100", "102"}, b.of(3)[:2])
		require.Contains(t, b.of(3), "7", "the fallback")

		require.NoError(t, link.Device.Recover())
		time.Sleep(time.Minute)
		require.Equal(t, []string{"100", "read", "100", "read"}, b.of(1))
		require.Equal(t, []string{"100", "101", "read", "100", "101", "read"}, b.of(2))
	})
}

func TestAGatewaysClientFollowsTheLinksSetup(t *testing.T) {
	t.Parallel()
	b := newSetupBus(t)
	b.config.Links[0].Options.ReplyTimeout = testrig.Patience
	idle := b.add("idle", 1) // so only the client can cause the setup after a reconnect
	idle.Discover = new(discoverFunc(func(ctx context.Context, _ *linux.Device, _ *poll.Config) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	b.config.Gateways = []GatewayConfig{{Link: "bus", Listen: "127.0.0.1:0", Units: map[uint8]uint8{255: 1}}}
	state := b.start(t).State()
	link := state.Links[0].Device
	client := testrig.Open(t, state.Gateways[0].Listen, linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience})
	read := func(unit uint8) {
		require.NoError(t, modbus.NewClient(client, unit).ReadHolding(t.Context(), 7, make([]uint16, 1)))
	}
	read(255)
	generation := link.Generation()
	require.NoError(t, link.Recover())
	testrig.Until(t, "the link is back", func() bool { return link.Generation() != generation && link.Up() })
	read(255)
	read(2)
	require.Equal(t, []string{"100", "read", "100", "read"}, b.of(1))
	require.Equal(t, []string{"read"}, b.of(2))
}
