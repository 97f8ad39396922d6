//go:build linux && interop

package gateway

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// A late reply is well past the timeout, and far within the hold.
const (
	timeout = 100 * time.Millisecond
	lateBy  = 250 * time.Millisecond
	hold    = 2 * time.Second
)

// serveBus starts RTU units on a pty.
func serveBus(t *testing.T, handler loopback.Handler) *loopback.Device {
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY, Handler: handler})
	for unit := uint8(1); unit <= units; unit++ {
		values := make([]uint16, 1<<16)
		for address := range values {
			values[address] = stored(unit, uint16(address))
		}
		require.NoError(t, bus.Holding(unit).Set(0, values...))
	}
	return bus
}

func TestMbpollAndPymodbusOnAFaultyBus(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) { pollFaultyBus(t, b, 2, 2, 40) })
}

func TestFiftyClientsOnAFaultyBus(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) { pollFaultyBus(t, b, 5, 50, 5) })
}

func pollFaultyBus(t *testing.T, b linux.Backend, mbpolls, pythons, reads int) {
	var requests atomic.Int64
	bus := serveBus(t, func(loopback.Request) loopback.Response {
		n := requests.Add(1)
		if n%23 == 0 {
			return loopback.Response{Delay: lateBy}
		}
		return loopback.Response{Silent: n%79 == 0}
	})
	// A dead unit would fail its reads unsent, and leave nothing to judge.
	d := start(t, bus.Address(), "--metrics", "127.0.0.1:0", "--backend", string(b),
		"--timeout", timeout.String(), "--hold", hold.String(), "--deadline", "30s", "--dead-after", "never")

	all := pollAtOnce(t, d, mbpolls, pythons, reads)
	good := 0
	for _, r := range all {
		if r.exception == 0 {
			require.True(t, r.right(), "a wrong value: %+v", r)
			good++
		} else {
			require.Equal(t, modbus.GatewayTargetFailed, r.exception)
		}
	}
	t.Logf("%d of %d reads gave values", good, len(all))
	require.Greater(t, good, len(all)/2)
	require.Less(t, good, len(all))
	// A read whose fence gets no reply is not sent at all.
	require.LessOrEqual(t, int(requests.Load())-d.metric("fences_total"), len(all), "none is sent twice")
	require.Equal(t, good, d.metric(`commands_ended_total{ending="completed"}`), "each proved reply is passed on")
	require.Positive(t, d.metric(`replies_dropped_total{kind="late"}`))
	d.stop()
	require.Less(t, strings.Count(d.logs.String(), "\n"), 12+6*units, "two kinds of line for a unit, three times each")
}

// pollAtOnce runs mbpoll again and again while pymodbus is connected, since
// Python is slow to start.
func pollAtOnce(t *testing.T, d *daemon, mbpolls, pythons, reads int) (all []reading) {
	var mu sync.Mutex
	keep := func(err error, readings ...reading) bool {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, readings...)
		return assert.NoError(t, err)
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	var finished atomic.Bool
	clients.Go(func() {
		defer finished.Store(true)
		readings, err := pymodbus(testrig.Context(t), d.port, 0, pythons, reads)
		keep(err, readings...)
		assert.Len(t, readings, pythons*reads)
	})
	testrig.Until(t, "pymodbus polls", func() bool { return finished.Load() || d.metric("gateway_requests_total") > 0 })
	for n := range mbpolls {
		clients.Go(func() {
			for i := 0; i == 0 || i < reads && !finished.Load(); i++ {
				r, err := mbpoll(testrig.Context(t), d.port, uint8(1+n%units), uint16(55000+n*1000+i*4))
				if !keep(err, r) {
					return
				}
			}
		})
	}
	clients.Wait()
	return all
}

func TestTheDeviceVanishesAndReturns(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		bus := serveBus(t, nil)
		bus.Vanish()
		d := start(t, bus.Address(), "--metrics", "0", "--backend", string(b), "--timeout", "20s")
		bothGet := func(want modbus.Exception) {
			all, err := pymodbus(testrig.Context(t), d.port, 3, 1, 2)
			require.NoError(t, err)
			r, err := mbpoll(testrig.Context(t), d.port, 2, 100)
			require.NoError(t, err)
			require.Len(t, all, 2)
			for _, r := range append(all, r) {
				require.Equal(t, want, r.exception)
				require.Equal(t, want == 0, r.right(), r)
			}
		}
		for range 2 {
			d.awaitHealth(http.StatusServiceUnavailable)
			bothGet(modbus.GatewayPathUnavailable)
			require.NoError(t, bus.Return())
			d.awaitHealth(http.StatusOK)
			bothGet(0)
			bus.Vanish()
		}
		require.Positive(t, d.metric("link_reconnects_total"))
		d.stop()
	})
}

func TestFlagsReachTheGateway(t *testing.T) {
	t.Parallel()
	d := start(t, serveBus(t, nil).Address(), "--read-only", "--allow", "192.0.2.0/24, 127.0.0.1", "--idle-timeout", "0", "--json")
	require.Equal(t, "off", d.metrics)
	_, err := run(testrig.Context(t), "mbpoll", "-o", "10", "-p", d.port, "127.0.0.1", "7")
	require.ErrorContains(t, err, "Illegal function")
	d.stop()
	require.Contains(t, d.logs.String(), `"msg":"listening"`)
}
