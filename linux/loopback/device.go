//go:build linux

// Package loopback is a simulated device, for testing without hardware.
//
// It speaks any of the driver's protocols, or your own through a [Responder], on
// a Unix socket, a TCP or UDP port or a pty. It misbehaves by chance, with seeded
// [Faults], or by script, with a [Handler]. With neither it allocates nothing for
// a frame or Modbus request, so it can share a process with a measurement.
//
// Inside a bubble of testing/synctest its link is in memory, for the loops of that
// bubble alone, and its delays are on the bubble's clock. A request then takes 1 ms to
// reach it. UDP is refused there.
package loopback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

// Device is a running simulated device. Its methods are safe for concurrent use.
type Device struct {
	// Fixed once Start returns.
	dialect dialect
	handler Handler
	seed    uint64
	newTap  func() (received, sent func([]byte))
	lateBy  time.Duration
	address address.Address
	bubble  virtual.Bubble
	dir     string // the temporary directory, if there is one

	// Shared by the connections.
	faults   atomic.Pointer[Faults] // nil without any
	failure  atomic.Pointer[error]  // the first mistake of a responder
	bus      bus
	meters   meterBus
	settings settings
	running  sync.WaitGroup

	mu       sync.Mutex
	present  bool
	closed   bool
	listener net.Listener // nil on a pty, in a bubble, and while not present
	conns    map[*conn]struct{}
	adopted  uint64    // connections so far
	changed  sync.Cond // there is a new connection, or the device closed
}

// Start starts a device, which is ready for clients when it returns.
func Start(o Options) (*Device, error) {
	if o.LateBy < 0 {
		return nil, invalid("a late reply's delay of %v is negative", o.LateBy)
	}
	d := &Device{handler: o.Handler, seed: o.Seed, newTap: o.NewTap, lateBy: cmp.Or(o.LateBy, defaultLateBy), conns: map[*conn]struct{}{}}
	d.bubble = virtual.Current()
	d.changed.L = &d.mu
	d.bus.init(o.Units)

	var err error
	d.dialect, err = dialectOf(o.Protocol, o.NewResponder)
	if err != nil {
		return nil, err
	}
	if d.dialect.prepare != nil {
		if err = d.dialect.prepare(d, o.Units); err != nil {
			return nil, err
		}
	}
	if err = d.SetFaults(o.Faults); err != nil {
		return nil, err
	}
	if err = d.place(o.Link, o.Address); err == nil {
		err = d.Return()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Address returns the address that a client opens. It never changes.
func (d *Device) Address() string { return d.address.String() }

// SetFaults replaces the faults. Replies that are already late stay so.
func (d *Device) SetFaults(f Faults) error {
	if err := f.check(); err != nil {
		return err
	}
	if f == (Faults{}) {
		d.faults.Store(nil)
	} else {
		d.faults.Store(&f)
	}
	return nil
}

// Push sends every client unsolicited input: a frame's payload, a line, or with a
// [Responder] the very bytes. Modbus and M-Bus have none.
//
// A client may be connected before the device has noticed, so Push waits until
// there is one; a pty always counts as one. If ctx ends while a client is not
// reading, that client is dropped.
func (d *Device) Push(ctx context.Context, payload []byte) error {
	if err := d.bubble.CheckCaller("loopback device"); err != nil {
		return err
	}
	message, err := d.dialect.unsolicited(payload)
	if err != nil {
		return err
	}
	conns, err := d.awaitClients(ctx)
	for _, c := range conns {
		stop := context.AfterFunc(ctx, c.hangUp)
		c.write(message, 0)
		if !stop() {
			return ctx.Err()
		}
	}
	return err
}

func (d *Device) awaitClients(ctx context.Context) ([]*conn, error) {
	defer context.AfterFunc(ctx, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.changed.Broadcast()
	})()
	d.mu.Lock()
	defer d.mu.Unlock()
	for ; ctx.Err() == nil; d.changed.Wait() {
		if d.closed {
			return nil, core.ErrClosed
		}
		if len(d.conns) > 0 {
			return slices.Collect(maps.Keys(d.conns)), nil
		}
	}
	return nil, fmt.Errorf("waiting for a client: %w", ctx.Err())
}

// Vanish unplugs the device: its connections drop and its address leads
// nowhere. It keeps its Modbus tables, meters and SCPI settings.
func (d *Device) Vanish() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.disappear()
}

// Return brings a vanished device back at the same address. It fails if
// something else has taken that meanwhile.
func (d *Device) Return() error {
	if err := d.bubble.CheckCaller("loopback device"); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closed:
		return core.ErrClosed
	case d.present:
		return nil
	}
	return d.appear()
}

// Close stops the device, waits for its handlers, and removes the files that it
// made. It also reports a [Responder] that miscounted its input. It may be called
// twice.
func (d *Device) Close() error {
	d.mu.Lock()
	d.closed = true
	d.disappear()
	d.changed.Broadcast()
	d.mu.Unlock()

	d.running.Wait()
	err := os.RemoveAll(d.dir)
	if failure := d.failure.Load(); failure != nil {
		return errors.Join(*failure, err)
	}
	return err
}
