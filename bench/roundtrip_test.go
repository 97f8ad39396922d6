//go:build linux

package bench

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
)

// timeout is every client's, and never passes.
const timeout = 5 * time.Second

// shape is a number of devices, and of commands outstanding on each.
type shape struct{ devices, depth int }

var shapes = []shape{{1, 1}, {256, 1}, {16, 16}, {1, 64}}

// A client connects, and returns a function that runs n commands in all and
// checks every reply.
type client func(tb testing.TB, address string, s shape) (run func(n int) (result, error))

type result struct {
	p50, p99 time.Duration
	childCPU time.Duration // spent outside this process
}

func resultOf(l *ledger.Ledger) result {
	return result{p50: l.Latency.Quantile(0.5), p99: l.Latency.Quantile(0.99)}
}

var clients = []struct {
	name    string
	connect client
}{
	{"devsdk", callbacks(linux.Uring)},
	{"devsdk-epoll", callbacks(linux.Epoll)},
	{"devsdk-do", blocking(linux.Uring)},
	{"devsdk-do-epoll", blocking(linux.Epoll)},
	{"stdlib", stdlib(afterAYield)},
	{"stdlib-plain", stdlib(whatIsQueued)},
	{"simonvetter", simonvetter},
	{"libmodbus", libmodbus},
	{"bare-ring", bareRing},
}

func BenchmarkRoundTrip(b *testing.B) {
	address := startResponder(b)
	for _, s := range shapes {
		for _, c := range clients {
			b.Run(fmt.Sprintf("shape=%dx%d/client=%s", s.devices, s.depth, c.name), func(b *testing.B) {
				measure(b, c.connect(b, address, s))
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "cmds/s")
			})
		}
	}
}

func measure(b *testing.B, run func(n int) (result, error)) {
	b.ReportAllocs()
	before := cpuTime()
	b.ResetTimer()
	r, err := run(b.N)
	b.StopTimer()
	cpu := cpuTime() - before + r.childCPU
	require.NoError(b, err)
	b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/op")
	b.ReportMetric(microseconds(r.p50), "p50-us")
	b.ReportMetric(microseconds(r.p99), "p99-us")
}

// cpuTime is what all threads of this process have used, in the kernel too.
func cpuTime() time.Duration {
	var u unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &u) // cannot fail for this process
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// share is worker i's part of n.
func share(n, workers, i int) int { return (n + workers - 1 - i) / workers }

// call does one command and waits for it.
type call func() error

// inParallel shares n commands among the calls, with a goroutine for each.
func inParallel(calls []call) func(n int) (result, error) {
	return paced(calls, func(int, int) {})
}

// paced is inParallel with a pause before each of a caller's commands.
func paced(calls []call, pause func(caller, round int)) func(n int) (result, error) {
	ledgers, errs := make([]ledger.Ledger, len(calls)), make([]error, len(calls))
	return func(n int) (result, error) {
		var wg sync.WaitGroup
		for i, do := range calls {
			wg.Go(func() {
				for round, epoch := 0, time.Now(); round < share(n, len(calls), i) && errs[i] == nil; round++ {
					pause(i, round)
					start := time.Since(epoch)
					if err := do(); err != nil {
						errs[i] = err
					}
					ledgers[i].Latency.Record(time.Since(epoch) - start)
				}
			})
		}
		wg.Wait()
		var all ledger.Ledger
		for i := range ledgers {
			all.Add(&ledgers[i])
		}
		return resultOf(&all), errors.Join(errs...)
	}
}

// The clients are checked at every run of the tests, though not for speed.
func TestEveryClientDoesTheWork(t *testing.T) {
	address := startResponder(t)
	for _, c := range clients {
		if c.name == "libmodbus" {
			continue // it needs a C library
		}
		for _, s := range []shape{{1, 1}, {3, 4}} {
			t.Run(c.name, func(t *testing.T) {
				r, err := c.connect(t, address, s)(101)
				require.NoError(t, err)
				require.Positive(t, r.p50)
			})
		}
	}
}
