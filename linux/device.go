//go:build linux

package linux

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/dialin"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
)

// Device is one link: a connection or a serial port, with the units behind it.
type Device struct {
	// Fixed.
	loop     *Loop
	owned    *owner.Device
	rules    *link.Rules
	address  string
	payloads mapping
	deadline time.Duration
	failFast bool
	done     chan struct{} // closed when it has closed

	changed   broadcast // of state
	reach     reach
	audience  audience
	waiting   waiting
	sequences sequences
	callers   atomic.Int32 // inside Do
	spinner   spinner
}

// Open makes a loop for one device and waits until the device is ready. If the
// first attempt to connect fails it returns that error; later failures are
// followed by reconnects. Closing the device closes the loop. The context
// bounds only the wait: an Open that fails leaves nothing behind, so it takes as
// long as a Close if a setup command's reply is still owed.
func Open(ctx context.Context, address string, o Options) (*Device, error) {
	loop, err := NewLoop(LoopOptions{Backend: o.Backend, Logger: o.Logger})
	if err != nil {
		return nil, err
	}
	loop.private = true
	first := make(chan error, 1)
	o.OnState = reportFirst(first, o.OnState)
	d, err := loop.Open(address, o)
	if err == nil {
		select {
		case err = <-first:
		case <-ctx.Done():
			err = fmt.Errorf("open %s: %w", d.rules.Name, ctx.Err())
		}
	}
	if err != nil {
		_ = loop.Close() // which fails only in a callback of its own
		return nil, err
	}
	return d, nil
}

// reportFirst wraps a state callback to learn how the first attempt went.
func reportFirst(first chan<- error, next func(*Device, core.State, error)) func(*Device, core.State, error) {
	return func(d *Device, state core.State, cause error) {
		if first != nil {
			defer func(to chan<- error) { to <- cause }(first)
			first = nil
		}
		if next != nil {
			next(d, state, cause)
		}
	}
}

func newDevice(l *Loop, where string, mailbox *dialin.Mailbox, o *Options) (*Device, error) {
	a, err := o.parseAddress(where)
	if err != nil {
		return nil, err
	}
	switch want, err := o.Backend.clean(); {
	case err != nil:
		return nil, err
	case want != Auto && want != l.backend:
		return nil, fmt.Errorf("%w: backend %s, but the loop runs on %s", core.ErrInvalid, want, l.backend)
	}
	d := &Device{loop: l, deadline: o.Deadline, failFast: o.FailFast, done: make(chan struct{})}
	settings := o.hostSettings()
	settings.Mailbox = mailbox
	logger := cmp.Or(o.Logger, l.logger)
	if logger != nil {
		logger = logger.With("device", cmp.Or(o.Name, a.String()))
	}
	settings.Logger = logger
	endpoint := l.host.Endpoint(a, settings)
	if l.virtual != nil {
		if err := l.redirect(&endpoint, a, o); err != nil {
			return nil, err
		}
	}
	d.rules, err = o.rules(endpoint)
	if err != nil {
		return nil, err
	}
	d.payloads.keepSpares(d.rules.Traits.MaxPayload)
	d.address = endpoint.Name
	d.reach.reported = core.StateStarting
	d.reach.begin()
	memory := link.Memory{Allocate: d.payloads.allocate, AllocateReceivers: l.receivers.take, LargePayloads: &d.payloads}
	d.owned, err = l.owner.NewDevice(endpoint, d.rules, memory, d.hooks(o, logger))
	return d, err
}

func (d *Device) hooks(o *Options, logger *slog.Logger) owner.Hooks {
	onState, onUnsolicited := o.OnState, o.OnUnsolicited
	h := owner.Hooks{
		Logger:    logger,
		Published: d.waiting.nudge,
		State: func(state core.State, cause error) {
			d.reach.changed(state, d.State())
			d.changed.wake()
			if onState != nil {
				onState(d, state, cause)
			}
		},
		Unsolicited: func(payload []byte) {
			d.audience.tell(payload, nil)
			if onUnsolicited != nil {
				onUnsolicited(d, payload)
			}
		},
		Damaged: func(cause error) { d.audience.tell(nil, cause) },
		Closed: func() {
			d.payloads.free()
			d.loop.retire(d)
			close(d.done)
		},
	}
	if tap := o.Tap; tap != nil {
		h.Tap = func(op backend.Op, data []byte) { tap(d, trafficOf[op], data) }
	}
	return h
}

// Address returns the device's address in full. Errors and logs give it too, unless
// the device has a name.
func (d *Device) Address() string { return d.address }

// State returns the state that a [Snapshot] would have, without the cost of one.
func (d *Device) State() core.State { return d.owned.State() }

// Generation returns the generation that a [Snapshot] would have, without the cost of one.
// It rises whenever the link is opened again.
func (d *Device) Generation() uint32 { return d.owned.Generation() }

// Submit queues a command and returns its ticket. The command's receiver then
// hears one Rejected, or one Accepted and later one ending; the first of these
// may come before Submit returns. After an error nothing follows: the errors
// are [core.ErrInvalid], [core.ErrFull], [core.ErrClosed] and
// [core.ErrExhausted].
//
// Submit never blocks or allocates, and copies the payload.
func (d *Device) Submit(c core.Command) (core.Ticket, error) {
	if err := d.rules.Prepare(&c); err != nil {
		return core.Ticket{}, err
	}
	now, deadline := d.deadlineOf(&c)
	if err := d.loop.checkCaller(now); err != nil {
		return core.Ticket{}, err
	}
	return d.owned.Submit(&c, now, deadline)
}

// SubmitFromCallback is [Device.Submit] for a callback of the device's own loop. A command
// that follows up one of the same device then skips the ingress, which saves the owner a
// visit. The events are the same.
//
// A call from any other goroutine is a data race, even while a callback waits for that
// goroutine. It is refused with [core.ErrInvalid] if no callback is running just then.
func (d *Device) SubmitFromCallback(c core.Command) (core.Ticket, error) {
	if !d.loop.owner.InCallback() {
		return core.Ticket{}, errNoCallback
	}
	if err := d.rules.Prepare(&c); err != nil {
		return core.Ticket{}, err
	}
	now, deadline := d.deadlineOf(&c)
	return d.owned.SubmitFromCallback(&c, now, deadline)
}

var errNoCallback = fmt.Errorf("%w: SubmitFromCallback was not called by a callback of the device's loop; use Submit", core.ErrInvalid)

func (d *Device) deadlineOf(c *core.Command) (now, deadline core.Time) {
	if !c.Deadline.IsZero() {
		return d.loop.clock.At(c.Deadline)
	}
	allowed := d.deadline
	if allowed == 0 {
		allowed = queueAllowance + min(c.ReplyTimeout, math.MaxInt64-queueAllowance)
	}
	now = d.loop.clock.Now()
	return now, now.Add(allowed)
}

// Cancel ends the wait for a command, unless its ending comes first. The device
// is not told, and may still act on it: see [core.Event.MaybeSent]. A ticket
// that has ended, or is not this device's, is ignored. Cancel never blocks, and
// its only error is [core.ErrClosed].
func (d *Device) Cancel(t core.Ticket) error {
	if isClosed(d.done) {
		return core.ErrClosed
	}
	d.owned.Cancel(t)
	return nil
}

// Recover asks for the link to be opened afresh in a new generation, which
// fails every live command. It does nothing to a device that is starting, and
// never blocks; follow it with [Device.WaitReady].
func (d *Device) Recover() error {
	if err := finalError(d.owned.Condition()); err != nil {
		return err
	}
	d.owned.Recover()
	return nil
}

// Clear is the caller's word that the device has been reset, and will answer nothing
// that it was asked before. It reopens the link as Recover does, forgets all holds,
// doubts and dead units, and waits until the device is ready. If ctx ends first the
// link is still cleared, and the error is as from [Device.WaitReady].
//
// If the device does answer an earlier command after all, that reply can be taken
// for a later command's.
func (d *Device) Clear(ctx context.Context) error {
	if d.loop.onOwner() {
		return core.ErrOwnerContext
	}
	if err := finalError(d.owned.Condition()); err != nil {
		return err
	}
	d.owned.Clear()
	return d.WaitReady(ctx)
}

// finalError returns why a device in condition c will never be ready, or nil.
func finalError(c owner.Condition) error {
	switch c {
	case owner.Stopped:
		return core.ErrClosed
	case owner.Exhausted:
		return core.ErrExhausted
	}
	return nil
}

// WaitReady waits until the device is ready, through any number of reconnects.
// If ctx ends first, the error also wraps the reason that the link is down.
func (d *Device) WaitReady(ctx context.Context) error {
	if d.loop.onOwner() {
		return core.ErrOwnerContext
	}
	var changed <-chan struct{}
	for {
		c := d.owned.Condition()
		if err := finalError(c); err != nil || c == owner.Ready {
			return err
		}
		if changed == nil { // join, and then look again, so that no change is missed
			changed = d.changed.join()
			continue
		}
		select {
		case <-changed:
			changed = nil
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), d.whyDown())
		}
	}
}

func (d *Device) whyDown() error {
	if err := d.owned.LastError(); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s: still connecting", core.ErrLinkDown, d.rules.Name)
}

// PostStop closes the ingress at once and never blocks. What is queued is then
// rejected, and what is live is cancelled.
func (d *Device) PostStop() { d.owned.Stop() }

// StopWait posts a stop and waits until every ticket has ended and the port is
// released. Where replies carry no id, that includes up to two seconds for a
// reply that is still owed. If ctx ends first it says so; the stop goes on, and
// StopWait may be called again. Once it has returned nil no callback runs.
func (d *Device) StopWait(ctx context.Context) error {
	if d.loop.private {
		return d.loop.StopWait(ctx)
	}
	return d.loop.stopWait(ctx, d.PostStop, d.done)
}

// Close is StopWait with no limit. It may be called more than once.
func (d *Device) Close() error { return d.StopWait(context.Background()) }
