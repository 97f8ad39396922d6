//go:build linux

package gateway

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testdevice"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// clientOf puts a gateway in front of a device, and returns a client that outwaits it.
// The client sends no fences, which would do the gateway's work for it.
func clientOf(t *testing.T, b linux.Backend, d *testdevice.Device, o Options) (*Gateway, modbus.Client) {
	o.Routes = []Route{{Device: testrig.Open(t, d.Address(), linux.Options{
		Backend: b, Protocol: d.Options().Protocol, ReplyTimeout: testdevice.Timeout,
	})}}
	g, err := New(o)
	require.NoError(t, err)
	listener := listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- g.Serve(ctx, listener) }()
	t.Cleanup(func() {
		cancel()
		require.NoError(t, testrig.Next(t, served))
	})
	return g, modbus.NewClient(testrig.Open(t, listener.Addr().String(), linux.Options{
		Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience, Fence: linux.NoFence, DeadAfter: -1, ReopenAfter: -1,
	}), 1)
}

func readOne(t *testing.T, c modbus.Client, address int) (int, error) {
	var got [1]uint16
	err := c.ReadHolding(t.Context(), uint16(address), got[:])
	return int(got[0]), err
}

func TestNoClientGetsAnotherRequestsValue(t *testing.T) {
	testdevice.ModbusCases().Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		_, c := clientOf(t, b, d, Options{})
		d.Check(t, func(address int) (int, error) { return readOne(t, c, address) })
	})
}

// A wrong value that got into the cache would be served for good.
func TestRetriesAndTheCacheKeepNoWrongValue(t *testing.T) {
	testdevice.Cases{"deaf while late": {
		Protocol: modbus.RTU{}, Script: []testdevice.Step{{Takes: testdevice.Timeouts(4.5), Deaf: true}},
	}}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		_, c := clientOf(t, b, d, Options{Retries: 1, Cache: testrig.Patience})
		d.Check(t, func(address int) (int, error) { return readOne(t, c, address) })
	})
}

// The reply of function 16 names only the registers, so it fits any write to them.
func TestNoWriteIsAcknowledgedUnlessItHappened(t *testing.T) {
	late := testdevice.After(2, testdevice.Step{Takes: testdevice.Timeouts(2.5), Deaf: true})
	testdevice.Cases{
		"deaf while late":  {Protocol: modbus.RTU{}, Script: late},
		"refuses reads":    {Protocol: modbus.RTU{}, Script: late, Knows: testdevice.Writes, Refusal: modbus.IllegalFunction},
		"silent to reads":  {Protocol: modbus.RTU{}, Script: late, Knows: testdevice.Writes},
		"behind converter": {Protocol: modbus.TCP{}, Script: late},
	}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		_, c := clientOf(t, b, d, Options{Retries: 1})
		var value uint16
		d.Check(t, func(address int) (int, error) {
			value++
			request, err := modbus.AppendWriteRegisters(nil, 5, []uint16{value})
			require.NoError(t, err)
			if _, err := c.Raw(t.Context(), request, nil); err != nil {
				return 0, err
			}
			require.Equal(t, 1, d.TimesDone(request), "write %d was acknowledged", value)
			return address, nil
		})
	})
}

func TestAConvertersAnswerToAFenceIsPassedOn(t *testing.T) {
	for _, code := range []modbus.Exception{modbus.GatewayPathUnavailable, modbus.GatewayTargetFailed} {
		t.Run(code.Error(), func(t *testing.T) {
			testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
				d := testdevice.Start(t, testdevice.Options{
					Protocol: modbus.TCP{}, Script: []testdevice.Step{{Lost: true}, {Refusal: code}},
				})
				_, c := clientOf(t, b, d, Options{})
				_, err := readOne(t, c, 200)
				require.ErrorIs(t, err, modbus.GatewayTargetFailed)
				_, err = readOne(t, c, 400)
				require.ErrorIs(t, err, code)
				require.NotContains(t, d.Heard(), read(400))
			})
		})
	}
}

func TestAReadIsRetriedIfAConverterGivesUpOnItsFence(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		d := testdevice.Start(t, testdevice.Options{
			Protocol: modbus.TCP{}, Script: []testdevice.Step{{Lost: true}, {Refusal: modbus.GatewayTargetFailed}},
		})
		g, c := clientOf(t, b, d, Options{Retries: MaxRetries})
		value, err := readOne(t, c, 200)
		require.NoError(t, err)
		require.Equal(t, 200, value)
		require.GreaterOrEqual(t, g.Snapshot().Retries, uint64(2))
	})
}
