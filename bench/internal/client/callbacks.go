//go:build linux

package client

import (
	"context"

	"github.com/devsdk/devsdk/bench/internal/work"
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

var request = []byte(work.Request)

// open opens the job's devices on one loop, which lasts as long as the process.
func (j Job) open() ([]*linux.Device, error) {
	loop, err := linux.NewLoop(j.Loop)
	if err != nil {
		return nil, err
	}
	options := linux.Options{Protocol: modbus.TCP{}, Window: j.Depth, Ingress: j.Queues, Quota: j.Queues, ReplyTimeout: work.Timeout}
	if j.RTU {
		options.Protocol = modbus.RTU{}
	}
	devices := make([]*linux.Device, j.Devices)
	for i := range devices {
		devices[i], err = loop.Open(j.Address, options)
		if err != nil {
			return nil, err
		}
		if err := waitReady(devices[i]); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

func waitReady(d *linux.Device) error {
	ctx, cancel := context.WithTimeout(context.Background(), work.Timeout)
	defer cancel()
	return d.WaitReady(ctx)
}

// A chain keeps a device's window full, by submitting from its callbacks.
type chain struct {
	device  *linux.Device
	depth   int
	command core.Command
	done    chan<- error

	// The owner's, once the first command has been submitted.
	unsent, outstanding int
	replies             int // since windowEnded was last called
	err                 error
}

// WindowMarker is the name of a function that the owner calls once for each window of
// replies, at which callgrind can be told to write its counts.
const WindowMarker = "*/client.windowEnded"

//go:noinline
func windowEnded() {}

type chains struct {
	all  []chain
	done chan error
}

func newChains(devices []*linux.Device, depth int) chains {
	cs := chains{make([]chain, len(devices)), make(chan error, len(devices))}
	for i, d := range devices {
		c := &cs.all[i]
		*c = chain{device: d, depth: depth, done: cs.done, command: core.Command{Payload: request, Unit: work.Unit, Receiver: c}}
	}
	return cs
}

// run submits one command to each device, whose callback then fills the window. Filled
// from here, it would leave in one write or in several, as the threads happened to run.
func (cs chains) run(n int) error {
	busy := cs.all[:min(n, len(cs.all))]
	for i := range busy {
		c := &busy[i]
		c.unsent, c.outstanding = share(n, len(cs.all), i)-1, 1
		if _, err := c.device.Submit(c.command); err != nil {
			return err
		}
	}
	for range busy {
		if err := <-cs.done; err != nil {
			return err
		}
	}
	return nil
}

// Receive implements [core.Receiver].
func (c *chain) Receive(e core.Event) {
	if e.Kind == core.Accepted || c.err != nil {
		return
	}
	c.err = e.Err
	if c.err == nil && string(e.Payload) != work.Reply {
		c.err = work.ErrWrongReply
	}
	c.outstanding--
	for c.outstanding < c.depth && c.unsent > 0 && c.err == nil {
		c.unsent--
		c.outstanding++
		_, c.err = c.device.SubmitFromCallback(c.command)
	}
	c.replies++
	if c.replies == c.depth {
		c.replies = 0
		windowEnded()
	}
	if c.outstanding == 0 || c.err != nil {
		c.done <- c.err
	}
}
