//go:build linux

package linux

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/proto"
)

var errSequenceOver = fmt.Errorf("%w: the Doer of Exclusive was used after its function returned", core.ErrInvalid)

// Exclusive calls f with a Doer whose commands no other caller's can come between,
// for sequences such as "select a meter, then read it". It returns f's error.
//
// It waits for its turn as [Device.Do] does. Commands that were queued earlier are
// written first. Later ones, urgent or not, wait until f returns or ctx ends, and
// spend their deadlines meanwhile. So f must use the Doer and not the device, and
// should not take long.
//
// If the link is reopened once a command of the sequence may have been sent, the
// device may have lost its state. Every further command then fails unsent, with
// [core.ErrLinkDown], and so does Exclusive even if f returns nil.
func (d *Device) Exclusive(ctx context.Context, f func(core.Doer) error) error {
	if d.loop.onOwner() {
		return core.ErrOwnerContext
	}
	w, err := d.newCall(ctx, core.Command{ReplyTimeout: d.rules.ReplyTimeout}, nil)
	if err != nil {
		return err
	}
	w.acquires = true
	_, err = d.submitInTurn(ctx, w)
	w.recycle()
	if err != nil {
		return err
	}

	s := &sequence{device: d, ctx: ctx, busy: make(chan struct{}, 1), number: d.sequences.last.Add(1)}
	end := sync.OnceFunc(s.end)
	defer end()
	defer context.AfterFunc(ctx, end)()
	if err := f(s); err != nil {
		return err
	}
	s.lock()
	defer s.unlock()
	return s.broken
}

// sequences lets a device run one exclusive sequence at a time.
type sequences struct {
	running atomic.Bool // callers of Do wait meanwhile, rather than fill the quota
	last    atomic.Uint64
}

// sequence is the Doer of one call of Exclusive.
type sequence struct {
	device *Device
	ctx    context.Context

	// busy is a lock for one command at a time. It is a channel because a wait for a
	// mutex stops virtual time, without which the command that holds it cannot end.
	busy    chan struct{}
	started bool // a command may have been sent
	broken  error

	// ending orders the end against taking a new number.
	ending sync.Mutex
	number uint64
	over   bool
}

func (s *sequence) lock()   { s.busy <- struct{}{} }
func (s *sequence) unlock() { <-s.busy }

// Do implements [core.Doer].
func (s *sequence) Do(ctx context.Context, c core.Command, dst []byte) ([]byte, error) {
	if s.device.loop.onOwner() {
		return dst, core.ErrOwnerContext
	}
	if ctx.Done() != s.ctx.Done() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
	}
	s.lock()
	defer s.unlock()
	reply, err := s.device.do(ctx, c, dst, s)
	failure, failed := errors.AsType[*core.Error](err)
	s.started = s.started || err == nil || failed && failure.MaybeSent
	if s.started && s.broken == nil && errors.Is(err, core.ErrLinkDown) {
		s.broken = err
	}
	return reply, err
}

// Protocol is the device's, from which a typed client takes its settings.
func (s *sequence) Protocol() proto.Protocol { return s.device.Protocol() }

// Fences is the device's, for a client that checks its writes within the sequence.
func (s *sequence) Fences() (unanswered uint64, due bool) { return s.device.Fences() }

// submit is trySubmit for a command of the sequence.
func (s *sequence) submit(w *call, ready bool) (t core.Ticket, done bool, err error) {
	s.ending.Lock()
	defer s.ending.Unlock()
	d := s.device
	switch {
	case s.ctx.Err() != nil:
		return t, true, d.unsent(s.ctx)
	case s.over:
		return t, true, errSequenceOver
	case s.started && (!ready || s.broken != nil):
		return t, true, &core.Error{Ending: core.Failed, Cause: link.ErrSequenceBroken}
	case !s.started && (!ready || !d.owned.Room()):
		return t, false, nil
	case !s.started:
		// As far as the device can tell the sequence begins only now, so it does not
		// matter if the link has been reopened.
		s.number = d.sequences.last.Add(1)
	}
	t, err = d.owned.SubmitIn(s.number, &w.command, w.entered, w.deadline)
	return t, !mustWaitForRoom(err), err
}

func (s *sequence) end() {
	s.ending.Lock()
	defer s.ending.Unlock()
	s.over = true
	s.device.owned.EndSequence(s.number)
	s.device.sequences.running.Store(false)
	s.device.waiting.nudge()
}
