//go:build linux

package site

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
)

// rig is a site, and a configuration with two links that each have a device and a gateway.
type rig struct {
	*Site
	t       *testing.T
	config  Config
	peers   []*loopback.Device
	changes sync.Map // of the devices that have been reported
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	m, err := points.NewMap([]points.Point{{Name: "seven", Address: modbus.Address{Table: modbus.Holding, Offset: 7}}})
	require.NoError(t, err)
	r := &rig{t: t}
	for _, name := range []string{"a", "b"} {
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
		r.peers = append(r.peers, peer)
		c := &r.config
		c.Links = append(c.Links, LinkConfig{Name: name, Address: peer.Address(), Options: linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience}})
		c.Devices = append(c.Devices, DeviceConfig{Name: name, Link: name, Unit: 1, Poll: poll.Config{Map: m, Every: 10 * time.Millisecond}})
		c.Gateways = append(c.Gateways, GatewayConfig{Link: name, Listen: address.Address{Kind: address.TCP, Host: "127.0.0.1"}})
	}
	r.Site, err = New(linux.Auto, owed.Folder(filepath.Join(t.TempDir(), "notes")), slog.New(slog.DiscardHandler), func(d *Device) { r.changes.Store(d, true) })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func (r *rig) apply() *State {
	r.t.Helper()
	require.NoError(r.t, r.Apply(r.t.Context(), &r.config))
	return r.State()
}

func (r *rig) awaitGood(d *Device) {
	r.t.Helper()
	testrig.Until(r.t, "the device is read and reported", func() bool {
		_, reported := r.changes.Load(d)
		readings := d.Readings(nil)
		return reported && len(readings) == 1 && readings[0].Value.String() == "7"
	})
}

// kept says, for the links, the devices and the gateways in turn, which are the same.
func kept(before, after *State) (same []bool) {
	for _, l := range before.Links {
		same = append(same, slices.Contains(after.Links, l))
	}
	for _, d := range before.Devices {
		same = append(same, slices.Contains(after.Devices, d))
	}
	for _, g := range before.Gateways {
		same = append(same, slices.Contains(after.Gateways, g))
	}
	return same
}

func TestApplyReplacesOnlyWhatChangedAndItsUsers(t *testing.T) {
	r := newRig(t)
	first := r.apply()
	r.config.Devices[0].Key, r.config.Gateways[1].Key = "other", "other"
	second := r.apply()
	require.Equal(t, []bool{true, true, false, true, true, false}, kept(first, second))
	require.ErrorIs(t, first.Devices[0].Readings(nil)[0].Err, core.ErrClosed)
	r.awaitGood(second.Devices[0])

	r.config.Links[1].Key = "other"
	third := r.apply()
	require.Equal(t, []bool{true, false, true, false, true, false}, kept(second, third))
	require.ErrorIs(t, second.Links[1].Device.WaitReady(t.Context()), core.ErrClosed)
	r.awaitGood(third.Devices[1])
}

func TestApplyCanBeTakenBackAfterAFailure(t *testing.T) {
	r := newRig(t)
	first := r.apply()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	bad := Config{Links: r.config.Links[:1], Devices: r.config.Devices[:1], Gateways: []GatewayConfig{{Key: "other", Link: "a"}}}
	bad.Gateways[0].Listen, err = address.Parse(taken.Addr().String())
	require.NoError(t, err)
	require.ErrorContains(t, r.Apply(t.Context(), &bad), "address already in use")
	require.Empty(t, r.State().Gateways)

	back := r.apply()
	require.Equal(t, []bool{true, false, true, false, false, false}, kept(first, back))
	require.Len(t, back.Gateways, 2)
	r.awaitGood(back.Devices[1])
}

func TestAPartThatFailsKeepsOnlyItsUsersFromStarting(t *testing.T) {
	r := newRig(t)
	r.config.Links[0].Address = "no address"
	require.ErrorContains(t, r.Apply(t.Context(), &r.config), `link "a"`)
	state := r.State()
	require.Equal(t, []int{1, 1, 1}, []int{len(state.Links), len(state.Devices), len(state.Gateways)})
	r.awaitGood(state.Devices[0])
}

func TestDiscoveryKeepsTryingAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.peers[0].Vanish()
	var attempts atomic.Int32
	errNoMarker, found := errors.New("no marker"), r.config.Devices[0].Poll
	seen := make(chan struct{})
	r.config.Devices[0].Discover = func(ctx context.Context, link *linux.Device, _ *slog.Logger) (poll.Config, error) {
		if err := link.WaitReady(ctx); err != nil {
			return poll.Config{}, err
		}
		if attempts.Add(1) == 1 {
			return poll.Config{}, errNoMarker
		}
		select {
		case <-seen:
		case <-ctx.Done():
		}
		return found, nil
	}
	d := r.apply().Devices[0]
	testrig.Until(t, "the device says that its link is down, and is reported", func() bool {
		_, reported := r.changes.Load(d)
		return reported && errors.Is(d.Err(), core.ErrLinkDown)
	})
	require.NoError(t, r.peers[0].Return())
	testrig.Until(t, "the device gives the new cause", func() bool { return errors.Is(d.Err(), errNoMarker) })
	close(seen)
	r.awaitGood(d)
	require.NoError(t, d.Err())
}

func TestRemovingADeviceEndsItsDiscovery(t *testing.T) {
	r := newRig(t)
	began := make(chan context.Context, 1)
	r.config.Devices[0].Discover = func(ctx context.Context, _ *linux.Device, _ *slog.Logger) (poll.Config, error) {
		began <- ctx
		<-ctx.Done()
		return poll.Config{}, ctx.Err()
	}
	r.apply()
	ctx := testrig.Next(t, began)
	r.config.Devices = r.config.Devices[1:]
	require.Len(t, r.apply().Devices, 1)
	require.Error(t, ctx.Err())
}

func TestAWriteThatWaitsForItsLinkEndsWithItsDevice(t *testing.T) {
	r := newRig(t)
	peer, err := net.Listen("tcp", "127.0.0.1:0") // which never answers
	require.NoError(t, err)
	defer peer.Close()
	m, err := points.NewMap([]points.Point{{Name: "limit", Address: modbus.Address{Table: modbus.Holding}, Access: points.ReadWrite}})
	require.NoError(t, err)
	link, device := &r.config.Links[0], &r.config.Devices[0]
	link.Address, link.Options.Window, link.Options.ReplyTimeout = peer.Addr().String(), 1, time.Hour
	device.Poll.Map, device.Writable = m, []string{"limit"}
	d := r.apply().Devices[0]
	conn, err := peer.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1)) // of a poll, which now fills the window
	require.NoError(t, err)
	testrig.Until(t, "the link is up", d.Link.Device.Up)

	ended := make(chan poll.Outcome, 1)
	go func() {
		result, err := d.Write(t.Context(), "limit", "1")
		assert.ErrorIs(t, err, errStopped)
		ended <- result.Outcome
	}()
	testrig.Until(t, "the write waits behind the poll", func() bool { return d.Link.Device.Snapshot().Live == 2 })
	device.Key, device.Writable = "other", nil
	require.Same(t, d.Link, r.apply().Links[0])
	require.Equal(t, poll.WriteNotSent, testrig.Next(t, ended))
}
