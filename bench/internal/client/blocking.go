//go:build linux

package client

import (
	"cmp"
	"context"
	"fmt"

	peer "github.com/simonvetter/modbus"

	"github.com/devsdk/devsdk/bench/internal/work"
	"github.com/devsdk/devsdk/proto/modbus"
)

// A read waits for the ten registers, which are valid until it is called again.
type read func() ([]uint16, error)

// A call runs one command and checks its reply.
type call func() error

// reads returns a read for each goroutine of a client whose calls block.
func (j Job) reads() ([]read, error) {
	switch j.Kind {
	case Do:
		return j.doReads()
	case Simonvetter:
		return j.simonvetterReads()
	}
	return nil, fmt.Errorf("a client of kind %q cannot do this work", j.Kind)
}

func (j Job) doReads() (reads []read, err error) {
	devices, err := j.open()
	for _, d := range devices {
		for range j.Depth {
			c, registers := modbus.NewClient(d, work.Unit), make([]uint16, work.Registers)
			reads = append(reads, func() ([]uint16, error) {
				clear(registers)
				return registers, c.ReadHolding(context.Background(), 0, registers)
			})
		}
	}
	return reads, err
}

// simonvetterReads has one for each device, whatever the depth. The library cannot
// pipeline, so more callers on a connection would only queue for it.
func (j Job) simonvetterReads() (reads []read, err error) {
	for range j.Devices {
		c, err := peer.NewClient(&peer.ClientConfiguration{URL: "tcp://" + j.Address, Timeout: work.Timeout})
		if err != nil {
			return nil, err
		}
		if err := c.Open(); err != nil {
			return nil, err
		}
		reads = append(reads, func() ([]uint16, error) { return c.ReadRegisters(0, work.Registers, peer.HOLDING_REGISTER) })
	}
	return reads, nil
}

func checked(reads []read) (calls []call) {
	for _, read := range reads {
		calls = append(calls, func() error { return work.CheckRegisters(read()) })
	}
	return calls
}

// inParallel returns a function that shares n commands among the calls.
func inParallel(calls []call) func(n int) error {
	w := newWorkers(len(calls))
	return func(n int) error {
		w.start(func(i int) (err error) {
			for left := share(n, len(calls), i); left > 0 && err == nil; left-- {
				err = calls[i]()
			}
			return err
		})
		return w.wait()
	}
}

// workers are goroutines that last from turn to turn, as a real program's would. So
// their stacks have grown before anything is timed, and count as memory.
type workers struct {
	tasks   []chan func(worker int) error
	results chan error
}

func newWorkers(n int) *workers {
	w := &workers{results: make(chan error, n)}
	for i := range n {
		tasks := make(chan func(int) error, 1)
		w.tasks = append(w.tasks, tasks)
		go func() {
			for task := range tasks {
				w.results <- task(i)
			}
		}()
	}
	return w
}

func (w *workers) start(task func(worker int) error) {
	for _, tasks := range w.tasks {
		tasks <- task
	}
}

func (w *workers) wait() (first error) {
	for range w.tasks {
		first = cmp.Or(first, <-w.results)
	}
	return first
}
