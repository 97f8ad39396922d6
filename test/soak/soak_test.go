//go:build linux && soak

// Package soak runs many faulty devices for a long time, and checks that
// nothing is mismatched and nothing grows.
package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

var duration = flag.Duration("soak", 10*time.Minute, "how long to run")

const (
	devices = 200
	samples = 20

	// A late reply stays within the bound even if the machine stalls for a second.
	replyTimeout = 100 * time.Millisecond
	lateBy       = 140 * time.Millisecond
	hold         = 1500 * time.Millisecond
)

var faults = loopback.Faults{Drop: 0.005, Late: 0.01, Duplicate: 0.01, Corrupt: 0.005, Stale: 0.01, Split: 0.1, Disconnect: 0.001}

// An exchange is the nth command, and what only its reply contains.
type exchange func(n uint64) (c core.Command, want []byte)

func text(format string) exchange {
	return func(n uint64) (core.Command, []byte) {
		return core.Command{Payload: fmt.Appendf(nil, format, n)}, fmt.Appendf(nil, "<%d>", n)
	}
}

// register relies on register N holding N.
func register(n uint64) (core.Command, []byte) {
	pdu, _ := modbus.AppendReadHolding(nil, uint16(n), 1)
	return core.Command{Payload: pdu, Unit: uint8(1 + n%3)}, binary.BigEndian.AppendUint16([]byte{3, 2}, uint16(n))
}

var kinds = []struct {
	protocol proto.Protocol
	window   int
	exchange exchange
}{
	{frame.Protocol{}, 4, text("<%d>")},
	{modbus.TCP{}, 4, register},
	{modbus.RTU{}, 1, register},
	{modbus.ASCII{}, 1, register},
	{line.Plain{}, 1, text("<%d>")},
	{line.SCPI{}, 1, text("X? <%d>")},
	{line.AT{}, 1, text("AT+ECHO=<%d>")},
}

// subject is a device with its callers' own counts.
type subject struct {
	*linux.Device
	exchange                  exchange
	serial, right, mismatched atomic.Uint64
}

// call runs commands until ctx ends, abandoning some and recovering now and then.
func (s *subject) call(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		c, want := s.exchange(s.serial.Add(1))
		one, cancel := context.WithCancel(ctx)
		switch luck := random.IntN(2000); {
		case luck == 0:
			_ = s.Recover()
		case luck < 20:
			time.AfterFunc(time.Duration(luck)*20*time.Microsecond, cancel)
		case luck < 40:
			c.Deadline = time.Now().Add(time.Duration(luck) * 10 * time.Microsecond)
		}
		switch reply, err := s.Do(one, c, nil); {
		case err != nil:
		case bytes.Contains(reply, want) && bytes.Count(reply, []byte("<")) == bytes.Count(want, []byte("<")):
			s.right.Add(1)
		default:
			s.mismatched.Add(1)
		}
		cancel()
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
	}
}

func TestSoak(t *testing.T) {
	var loops []*linux.Loop
	for _, b := range testrig.Backends {
		loop, err := linux.NewLoop(linux.LoopOptions{Backend: b})
		require.NoError(t, err)
		loops = append(loops, loop)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var callers sync.WaitGroup
	subjects := make([]subject, devices)
	for i := range subjects { // 7, 3 and 2 share no factor, so every combination comes up
		kind, link, s := kinds[i%len(kinds)], testrig.Links[i%len(testrig.Links)], &subjects[i]
		address := testrig.Serve(t, loopback.Options{Protocol: kind.protocol, Link: link, Faults: faults, Seed: uint64(i), LateBy: lateBy}).Address()
		if link == loopback.PTY {
			address += "?baud=115200"
		}
		var err error
		s.exchange = kind.exchange
		s.Device, err = loops[i%len(loops)].Open(address, linux.Options{Protocol: kind.protocol, Window: kind.window, ReplyTimeout: replyTimeout, Hold: hold})
		require.NoError(t, err)
		for caller := range max(kind.window, 2) {
			callers.Go(func() { s.call(ctx, rand.New(rand.NewPCG(uint64(i), uint64(caller)))) })
		}
	}

	var heap, descriptors, threads []int
	progress := make([]uint64, devices)
	for sample := range samples {
		time.Sleep(*duration / samples)
		heap, descriptors, threads = append(heap, heapKiB()), append(descriptors, count(t, "fd")), append(threads, count(t, "task"))
		t.Logf("heap %d KiB, %d descriptors, %d threads", heap[sample], descriptors[sample], threads[sample])
		for i := 0; sample%5 == 4 && i < devices; i++ {
			require.Greater(t, subjects[i].right.Load(), progress[i], "device %d has stopped", i)
			progress[i] = subjects[i].right.Load()
		}
	}
	stop()
	callers.Wait()
	for _, loop := range loops {
		require.NoError(t, loop.Close())
	}

	audit(t, subjects)
	requireFlat(t, "heap", heap, 512)
	requireFlat(t, "descriptors", descriptors, 10)
	requireFlat(t, "threads", threads, 10)
}

func audit(t *testing.T, subjects []subject) {
	var all ledger.Ledger
	for i := range subjects {
		s, books := &subjects[i], subjects[i].Snapshot()
		require.Zero(t, s.mismatched.Load(), "mismatched on device %d, %T", i, kinds[i%len(kinds)].protocol)
		require.Equal(t, s.right.Load(), books.Completed)
		require.NoError(t, books.Check())
		require.Zero(t, books.Pending+books.Live)
		all.Add(&books.Ledger)
	}
	t.Logf("%+v %+v", all.Books, all.Strays)
	require.NotZero(t, min(all.TimedOut, all.Cancelled, all.Failed, all.Late, all.Duplicate, all.Stale), "every fault took effect")
}

// requireFlat compares the last quarter of the samples with the second.
func requireFlat(t *testing.T, what string, values []int, slack int) {
	early, late := values[samples/4:samples/2], values[samples*3/4:]
	require.LessOrEqual(t, slices.Min(late), slices.Max(early)+slack, "%s grew: %v", what, values)
}

func heapKiB() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc >> 10)
}

func count(t *testing.T, what string) int {
	entries, err := os.ReadDir("/proc/self/" + what)
	require.NoError(t, err)
	return len(entries)
}
