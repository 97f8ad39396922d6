//go:build linux

package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

var readPDU = requestFrame[7:]

func newLoop(tb testing.TB, backend linux.Backend) *linux.Loop {
	loop, err := linux.NewLoop(linux.LoopOptions{Backend: backend})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, loop.Close()) })
	return loop
}

func openAll(tb testing.TB, loop *linux.Loop, address string, s shape) []*linux.Device {
	devices := make([]*linux.Device, s.devices)
	for i := range devices {
		dev, err := loop.Open(address, linux.Options{Protocol: modbus.TCP{}, Window: s.depth, ReplyTimeout: timeout})
		require.NoError(tb, err)
		require.NoError(tb, dev.WaitReady(tb.Context()))
		devices[i] = dev
	}
	return devices
}

// tally hears the endings of a number of commands, on the owner.
type tally struct {
	left   int
	err    error
	done   chan struct{}
	values [registers]uint16
}

func newTally(n int) *tally { return &tally{left: n, done: make(chan struct{})} }

func (t *tally) Receive(e core.Event) {
	err := e.Err
	if err == nil {
		if err = modbus.ParseRegisters(e.Payload, t.values[:]); t.values[registers-1] != registers-1 {
			err = errWrongReply
		}
	}
	t.values[registers-1] = 0
	if err != nil {
		t.err = cmp.Or(t.err, err)
	}
	if t.left--; t.left == 0 {
		close(t.done)
	}
}

// wait returns the latencies from the devices' own ledgers.
func (t *tally) wait(devices []*linux.Device, n int) (result, error) {
	<-t.done
	var all ledger.Ledger
	for _, dev := range devices {
		s := dev.Snapshot()
		all.Add(&s.Ledger)
	}
	if t.err == nil && all.Completed != uint64(n) {
		t.err = fmt.Errorf("the books have %d completed, not %d", all.Completed, n)
	}
	return resultOf(&all), cmp.Or(t.err, all.Check())
}

// chain follows each ending with the next command to the same device.
type chain struct {
	*tally
	devices  []*linux.Device
	receiver core.Receiver
	unsent   atomic.Int64
}

func (c *chain) Receive(e core.Event) {
	c.tally.Receive(e)
	c.next(e.Tag)
}

func (c *chain) next(device uint64) {
	if c.unsent.Add(-1) < 0 {
		return
	}
	_, err := c.devices[device].Submit(core.Command{Payload: readPDU, Unit: 1, Tag: device, Receiver: c.receiver})
	if err != nil && !errors.Is(err, core.ErrClosed) {
		panic(err) // there is room for the depth
	}
}

func startChain(devices []*linux.Device, depth, n int) *chain {
	c := &chain{tally: newTally(n), devices: devices}
	c.receiver = core.LastOnly(c)
	c.unsent.Store(int64(n))
	for i := range len(devices) * depth {
		c.next(uint64(i % len(devices)))
	}
	return c
}

func callbacks(backend linux.Backend) client {
	return func(tb testing.TB, address string, s shape) func(int) (result, error) {
		devices := openAll(tb, newLoop(tb, backend), address, s)
		return func(n int) (result, error) { return startChain(devices, s.depth, n).wait(devices, n) }
	}
}

func blocking(backend linux.Backend) client {
	return func(tb testing.TB, address string, s shape) func(int) (result, error) {
		return inParallel(blockingCalls(tb, backend, address, s))
	}
}

func blockingCalls(tb testing.TB, backend linux.Backend, address string, s shape) (calls []call) {
	for _, dev := range openAll(tb, newLoop(tb, backend), address, s) {
		for range s.depth {
			meter, values := modbus.NewClient(dev, 1), make([]uint16, registers)
			calls = append(calls, func() error {
				values[registers-1] = 0
				return checked(values, meter.ReadHolding(context.Background(), 0, values))
			})
		}
	}
	return calls
}

func checked(values []uint16, err error) error {
	if err == nil && values[registers-1] != registers-1 {
		return errWrongReply
	}
	return err
}
