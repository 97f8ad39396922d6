//go:build linux

package linux

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
)

// Do runs a command, waits for its ending and appends the reply to dst. The
// command's Receiver must be nil.
//
// The deadline is fixed on entry: the earlier of the context's and the
// command's own or default one. Cancelling the context cancels the command.
// Within that time Do waits for the device to be ready and to have room, in
// order of arrival and urgent callers first. It takes a new ticket if its own
// is rejected, or the link is lost before anything was sent. It never sends a
// command twice.
//
// A command that does not complete gives a [*core.Error], which matches
// [core.ErrDoubtful] if its reply may be an earlier command's. One that is refused
// gives an error as from [Device.Submit], or [core.ErrOwnerContext]. After a
// stop either kind matches [core.ErrClosed]. Do allocates only for an error, or
// to grow dst.
func (d *Device) Do(ctx context.Context, c core.Command, dst []byte) ([]byte, error) {
	if d.loop.onOwner() {
		return dst, core.ErrOwnerContext
	}
	return d.do(ctx, c, dst, nil)
}

// do runs a command by itself, or in an exclusive sequence.
func (d *Device) do(ctx context.Context, c core.Command, dst []byte, s *sequence) ([]byte, error) {
	if c.Receiver != nil {
		return dst, fmt.Errorf("%w: Do returns the ending itself, and takes no Receiver", core.ErrInvalid)
	}
	if err := d.rules.Prepare(&c); err != nil {
		return dst, err
	}
	w, err := d.newCall(ctx, c, dst)
	if err != nil {
		return dst, err
	}
	defer w.recycle()
	w.sequence = s
	d.callers.Add(1)
	defer d.callers.Add(-1)
	err = d.run(ctx, w)
	return w.reply, err
}

func (d *Device) newCall(ctx context.Context, c core.Command, dst []byte) (*call, error) {
	entered, deadline := d.deadlineOf(&c)
	// This comes before the pool, which may make a channel for the caller.
	if err := d.loop.checkCaller(entered); err != nil {
		return nil, err
	}
	w := d.loop.calls.Get().(*call)
	w.device, w.command, w.reply = d, c, dst
	w.command.Receiver = w
	w.entered, w.deadline = entered, deadline
	if at, ok := ctx.Deadline(); ok {
		_, limit := d.loop.clock.At(at)
		w.deadline = min(w.deadline, limit)
	}
	return w, nil
}

// call is one Do in progress.
type call struct {
	device            *Device
	command           core.Command
	entered, deadline core.Time
	sequence          *sequence // nil unless the command is part of one
	acquires          bool      // it has no command, and waits for its turn to begin a sequence

	// The owner's from Submit until it signals ended.
	reply  []byte
	ending core.Event

	ended chan struct{}
	place
}

// kernelCalls is shared by all loops that run on real time.
var kernelCalls = newCallPool()

func newCallPool() *sync.Pool {
	return &sync.Pool{New: func() any { return &call{ended: make(chan struct{}, 1)} }}
}

func (w *call) recycle() {
	calls := w.device.loop.calls
	w.device, w.command, w.reply, w.ending = nil, core.Command{}, nil, core.Event{}
	w.sequence, w.acquires = nil, false
	calls.Put(w)
}

// Receive runs on the owner. It does without core.LastOnly, whose wrapper would
// be one more allocation for each new call.
func (w *call) Receive(e core.Event) {
	if !e.Last() {
		return
	}
	w.reply, w.ending = append(w.reply, e.Payload...), e
	y := &w.device.loop.yielder
	y.wokeCaller, y.wokeSpinner = true, !y.singleProc && w.device.spinner.spinning.Load()
	w.ended <- struct{}{}
}

func (d *Device) run(ctx context.Context, w *call) error {
	for {
		t, err := d.submitInTurn(ctx, w)
		if err != nil {
			return err
		}
		d.await(ctx, w, t)
		switch e := &w.ending; {
		case e.Kind == core.Completed:
			return nil
		case e.Kind == core.Rejected && w.sequence != nil && w.sequence.started:
			// A sequence keeps its place of the quota for as long as the link stays up.
			w.sequence.broken = link.ErrSequenceBroken
		case e.Kind == core.Rejected:
		case e.Kind == core.Failed && !e.MaybeSent && errors.Is(e.Err, core.ErrLinkDown) && (w.sequence == nil || !w.sequence.started):
		default:
			return &core.Error{Ticket: t, Ending: e.Kind, MaybeSent: e.MaybeSent, Cause: e.Err}
		}
	}
}

func (d *Device) await(ctx context.Context, w *call, t core.Ticket) {
	if d.loop.maySpin.Load() && d.callers.Load() == 1 {
		d.spinner.spin(w.ended)
	}
	if done := ctx.Done(); done != nil {
		select {
		case <-w.ended:
			return
		case <-done:
			if !w.expired(ctx) { // a deadline is the owner's to judge
				d.owned.Cancel(t)
			}
		}
	}
	<-w.ended
}

func (w *call) expired(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.DeadlineExceeded) && w.device.loop.clock.Now().Add(time.Millisecond) >= w.deadline
}

// submitInTurn submits w once the device can take it and no caller is ahead.
func (d *Device) submitInTurn(ctx context.Context, w *call) (core.Ticket, error) {
	if d.waiting.empty() && ctx.Err() == nil {
		if t, done, err := d.trySubmit(w); done {
			return t, err
		}
	}
	if w.command.Urgent { // its place may be freed by an ordinary command's reply
		d.loop.owner.SuspendBudget()
		defer d.loop.owner.ResumeBudget()
	}
	d.waiting.join(w)
	defer d.waiting.leave(w)
	w.timer.Reset(time.Duration(w.deadline - d.loop.clock.Now()))
	for ctx.Err() == nil {
		if d.waiting.first.Load() == w {
			if t, done, err := d.trySubmit(w); done {
				return t, err
			}
		}
		select {
		case <-w.nudged:
		case <-ctx.Done():
		case <-w.timer.C:
			return core.Ticket{}, d.expiredUnsent()
		}
	}
	return core.Ticket{}, d.unsent(ctx)
}

// unsent returns the error for a call whose context ended before it had a ticket.
func (d *Device) unsent(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return d.expiredUnsent()
	}
	return &core.Error{Ending: core.Cancelled, Cause: ctx.Err()}
}

// trySubmit is done unless w should wait for the owner to change something.
func (d *Device) trySubmit(w *call) (t core.Ticket, done bool, err error) {
	switch c := d.owned.Condition(); {
	case finalError(c) != nil:
		return t, true, finalError(c)
	case c == owner.Down && d.failFast:
		return t, true, &core.Error{Ending: core.Failed, Cause: d.whyDown()}
	case w.sequence != nil:
		return w.sequence.submit(w, c == owner.Ready)
	case c != owner.Ready:
	case w.acquires:
		return t, d.sequences.running.CompareAndSwap(false, true), nil
	case d.owned.Room() && !d.sequences.running.Load():
		t, err = d.owned.Submit(&w.command, w.entered, w.deadline)
		return t, !mustWaitForRoom(err), err
	}
	return t, false, nil
}

// mustWaitForRoom reports whether an error from Submit will pass once the owner has
// emptied the ingress.
func mustWaitForRoom(err error) bool {
	return errors.Is(err, core.ErrFull) && !errors.Is(err, errNoMemory)
}

func (d *Device) expiredUnsent() error {
	cause := core.ErrExpired
	if d.owned.Condition() != owner.Ready {
		cause = fmt.Errorf("%w: %w", cause, d.whyDown())
	}
	return &core.Error{Ending: core.TimedOut, Cause: cause}
}
