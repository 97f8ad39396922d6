//go:build linux

package bench

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

const (
	period = 100 * time.Millisecond
	tick   = time.Millisecond // of the one pacing goroutine
)

// day is many devices that are each polled once a period.
type day struct {
	devices int
	pace    string // even, or together
}

// due is when a device's poll of the given round falls, from the start.
func (d day) due(device, round int) time.Duration {
	at := time.Duration(round) * period
	if d.pace == "even" {
		at += period * time.Duration(device) / time.Duration(d.devices)
	}
	return at
}

func BenchmarkGatewayDay(b *testing.B) {
	address := startResponder(b)
	for _, d := range []day{{2000, "even"}, {2000, "together"}, {200, "even"}} {
		run := func(client string, connect func(*testing.B) func(int) (result, error)) {
			b.Run(fmt.Sprintf("devices=%d/pace=%s/client=%s", d.devices, d.pace, client), func(b *testing.B) {
				before := resident(b)
				polls := connect(b)
				_, err := polls(d.devices) // a day is long, so first uses do not count
				require.NoError(b, err)
				measure(b, polls)
				b.ReportMetric(float64(resident(b)-before)/1024/float64(d.devices), "KiB/device")
			})
		}
		run("devsdk", func(b *testing.B) func(int) (result, error) {
			return d.onePacer(openAll(b, newLoop(b, linux.Uring), address, shape{d.devices, 1}))
		})
		run("devsdk-do", func(b *testing.B) func(int) (result, error) {
			return d.goroutineEach(blockingCalls(b, linux.Uring, address, shape{d.devices, 1}))
		})
		run("simonvetter", func(b *testing.B) func(int) (result, error) {
			return d.goroutineEach(simonvetterCalls(b, address, d.devices))
		})
	}
}

func (d day) onePacer(devices []*linux.Device) func(int) (result, error) {
	var total int
	return func(n int) (result, error) {
		t := newTally(n)
		total += n
		c := core.Command{Payload: readPDU, Unit: 1, Receiver: core.LastOnly(t)}
		for i, start := 0, time.Now(); i < n; i++ {
			if wait := d.due(i%d.devices, i/d.devices) - time.Since(start); wait > 0 {
				time.Sleep(max(wait, tick))
			}
			if _, err := devices[i%d.devices].Submit(c); err != nil {
				return result{}, err
			}
		}
		return t.wait(devices, total)
	}
}

func (d day) goroutineEach(calls []call) func(int) (result, error) {
	var start time.Time
	run := paced(calls, func(device, round int) { time.Sleep(d.due(device, round) - time.Since(start)) })
	return func(n int) (result, error) {
		start = time.Now()
		return run(n)
	}
}

// resident is the process's memory in bytes, without its garbage.
func resident(b *testing.B) int {
	debug.FreeOSMemory()
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(b, err)
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	require.NoError(b, err)
	return pages * os.Getpagesize()
}
