//go:build linux

package gateway

import (
	"errors"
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

const replyTimeout = 300 * time.Millisecond

// startOnRTUOverTCP starts a device and a gateway with the default hold. The device
// answers in order, since it reads nothing while its handler runs, and each of its
// registers holds its own address.
func startOnRTUOverTCP(t *testing.T, b linux.Backend, h loopback.Handler, flags ...string) *daemon {
	bus := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.TCP, Handler: h})
	return start(t, append(flags, bus.Address(), "--proto", "modbus-rtu", "--metrics", "0", "--backend", string(b), "--timeout", replyTimeout.String())...)
}

func (d *daemon) awaitDoubt(want int) {
	testrig.Until(d.t, "the metrics show the doubt begin or end", func() bool {
		return d.metric("link_in_doubt") == want && d.metric(`unit_in_doubt{unit="1"}`) == want
	})
}

// readUntilServed reads addresses from first on, until 20 in a row have values.
func readUntilServed(t *testing.T, c modbus.Client, first uint16) {
	for address, inARow := first, 0; inARow < 20; address++ {
		value, err := readRegister(t, c, address)
		switch {
		case errors.Is(err, modbus.GatewayTargetFailed) && address-first < 100:
			inARow = 0
		case assert.NoError(t, err) && assert.Equal(t, address, value, "another request's value"):
			inARow++
		default:
			return
		}
	}
}

func TestOneSlowAnswerGivesNoClientAWrongValue(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		var requests atomic.Int64
		slow, doubtSeen := make(chan struct{}), make(chan struct{})
		d := startOnRTUOverTCP(t, b, func(loopback.Request) loopback.Response {
			if requests.Add(1) == 10 {
				close(slow)
				time.Sleep(replyTimeout * 5 / 2)
				<-doubtSeen // which makes it later still only on a loaded machine
			}
			return loopback.Response{}
		})
		var clients sync.WaitGroup
		defer clients.Wait()
		release := sync.OnceFunc(func() { close(doubtSeen) })
		defer release()
		for n := range uint16(3) {
			c := d.client()
			clients.Go(func() { readUntilServed(t, c, 10000*n) })
		}
		testrig.Next(t, slow)
		d.awaitDoubt(1)
		release()
		clients.Wait()

		d.awaitDoubt(0)
		require.Positive(t, d.metric("replies_caught_in_doubt_total"))
		require.Zero(t, d.metric("replies_doubtful_total"))
		require.Positive(t, d.metric(`gateway_exceptions_total{code="11"}`))
		d.stop()
		require.Regexp(t, `level=WARN msg="dropped a reply that came after its hold".* unit=1`, d.logs.String())
	})
}

func TestALostReplyIsSettledByAFence(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		var requests atomic.Int64
		d := startOnRTUOverTCP(t, b, func(loopback.Request) loopback.Response {
			return loopback.Response{Silent: requests.Add(1) == 1}
		})
		c := d.client()
		_, err := readRegister(t, c, 1)
		require.ErrorIs(t, err, modbus.GatewayTargetFailed)
		d.awaitDoubt(1)
		require.Zero(t, d.metric("replies_doubtful_total"))

		readUntilServed(t, c, 2)
		d.awaitDoubt(0)
		require.Positive(t, d.metric("fences_total"))
		require.Zero(t, d.metric("replies_doubtful_total"))
		require.Zero(t, d.metric("replies_forgiven_total"))
		d.stop()
	})
}
