//go:build linux

package bench

import (
	"math"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

// openMute opens a device whose connection is never even accepted.
func openMute(b *testing.B, loop *linux.Loop, replyTimeout time.Duration) *linux.Device {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	dev, err := loop.Open(listener.Addr().String(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: replyTimeout, ReopenAfter: -1})
	require.NoError(b, err)
	require.NoError(b, dev.WaitReady(b.Context()))
	return dev
}

// BenchmarkFairness measures a device that shares its loop with one that is
// saturated and one that is mute.
func BenchmarkFairness(b *testing.B) {
	address, loop := startResponder(b), newLoop(b, linux.Uring)
	startChain(openAll(b, loop, address, shape{1, 64}), 64, math.MaxInt)
	startChain([]*linux.Device{openMute(b, loop, 10*time.Millisecond)}, 1, math.MaxInt)
	third := openAll(b, loop, address, shape{1, 1})
	measure(b, func(n int) (result, error) { return startChain(third, 1, n).wait(third, n) })
}

// BenchmarkDeadline measures how long after its deadline a command's callback
// runs, on a loop that is otherwise idle.
func BenchmarkDeadline(b *testing.B) {
	for _, backend := range []linux.Backend{linux.Uring, linux.Epoll} {
		b.Run("backend="+string(backend), func(b *testing.B) {
			dev := openMute(b, newLoop(b, backend), time.Hour)
			var lateness ledger.Ledger
			ended := make(chan time.Time, 1)
			c := core.Command{Payload: readPDU, Unit: 1, Receiver: core.LastOnly(core.ReceiverFunc(func(core.Event) { ended <- time.Now() }))}
			for i := 0; b.Loop(); i++ {
				c.Deadline = time.Now().Add(time.Millisecond + time.Duration(i%10)*100*time.Microsecond)
				_, err := dev.Submit(c)
				require.NoError(b, err)
				lateness.Latency.Record((<-ended).Sub(c.Deadline))
			}
			b.ReportMetric(microseconds(resultOf(&lateness).p50), "p50-us")
			b.ReportMetric(microseconds(resultOf(&lateness).p99), "p99-us")
		})
	}
}
