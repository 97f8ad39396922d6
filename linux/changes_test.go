//go:build linux

package linux_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestChangesGrowsForWhatMayChangeAUnit(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		ctx := testrig.Context(t)
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}})
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Protocol: modbus.RTU{}, ReplyTimeout: testrig.Patience})
		changedBy := func(act func() error) (units []uint8) {
			watched, before := []uint8{0, 1, 2, 255}, map[uint8]uint64{}
			for _, u := range watched {
				before[u] = dev.Changes(u)
			}
			require.NoError(t, act())
			for _, u := range watched {
				if dev.Changes(u) != before[u] {
					units = append(units, u)
				}
			}
			return units
		}
		write := func(unit uint8) func() error {
			return func() error { return modbus.NewClient(dev, unit).WriteRegister(ctx, 1, 1) }
		}
		require.Empty(t, changedBy(func() error { return modbus.NewClient(dev, 1).ReadHolding(ctx, 1, make([]uint16, 1)) }))
		require.Empty(t, changedBy(func() error { return errors.Join(dev.Recover(), dev.WaitReady(ctx)) }))
		require.Equal(t, []uint8{0, 1, 255}, changedBy(write(1)))
		require.Equal(t, []uint8{0, 1, 2, 255}, changedBy(write(0)))
		require.Equal(t, []uint8{0, 1, 2, 255}, changedBy(func() error { return dev.Clear(ctx) }))
	})
}

// A read that overlaps a write may have either value, so it must not outlive the write.
func TestChangesGrowsWhenAWriteIsSentAndWhenItIsAnswered(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		var dev *linux.Device
		opened, during := make(chan struct{}), make(chan uint64, 1)
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(loopback.Request) loopback.Response {
			<-opened
			during <- dev.Changes(1)
			return loopback.Response{}
		}})
		dev = testrig.Open(t, peer.Address(), linux.Options{Backend: b, Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience})
		close(opened)
		before := dev.Changes(1)
		require.NoError(t, modbus.NewClient(dev, 1).WriteRegister(testrig.Context(t), 1, 1))
		sent := testrig.Next(t, during)
		require.Less(t, before, sent)
		require.Less(t, sent, dev.Changes(1))
	})
}

func TestUntilDownEndsAtAFailedConnectAndAtTheStop(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
		dev := testrig.Open(t, peer.Address(), linux.Options{Backend: b, Protocol: modbus.TCP{}, MinBackoff: time.Millisecond})
		first := dev.UntilDown()
		require.NoError(t, dev.Clear(testrig.Context(t)))
		require.NoError(t, first.Err(), "a reconnect that succeeds")

		peer.Vanish()
		testrig.Next(t, first.Done())
		require.False(t, dev.Up())
		require.NoError(t, peer.Return())
		testrig.Until(t, "the link is up", dev.Up)
		second := dev.UntilDown()
		require.NoError(t, second.Err())
		require.NoError(t, dev.Close())
		require.Error(t, second.Err())
		require.Equal(t, core.StateClosed, dev.State())
	})
}
