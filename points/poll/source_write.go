//go:build linux

package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/internal/spacing"
)

var errNotGiven = errors.New("the source did not give the point")

// sourceWrite is one write to a source.
type sourceWrite struct {
	*sourceDevice
	verdict
	m      *points.Map
	index  int
	value  points.Value
	sentAt time.Time

	// Of the read-back in progress, and guarded by the scheduler's lock.
	seen  Reading
	shown context.CancelCauseFunc
}

func (d *sourceDevice) write(ctx context.Context, c Config, name string, v points.Value) (Result, error) {
	writer, ok := c.Source.(Writer)
	if !ok {
		return Result{}, invalid(errors.New("the source cannot be written to"))
	}
	w := &sourceWrite{sourceDevice: d, m: c.Map}
	if err := w.choose(name, v); err != nil {
		return Result{}, invalid(err)
	}
	if link := d.scheduler.link; link != nil && onOwner(link) {
		return Result{}, core.ErrOwnerContext
	}
	if err := w.inTurn(ctx, func() { w.sendAndVerify(ctx, writer) }); err != nil {
		return Result{}, err
	}
	w.settle(ctx, w.sentAt.Add(settling), func() error { return w.inTurn(ctx, func() { w.verify(ctx) }) })
	return w.result, w.err
}

// choose finds the point, and checks the value against it.
func (w *sourceWrite) choose(name string, v points.Value) (err error) {
	w.index, err = w.m.Index(name)
	if err != nil {
		return err
	}
	w.point = w.m.Point(w.index)
	if err := w.point.CheckWrite(v); err != nil {
		return err
	}
	if w.point.Type == points.Bool { // which may be given as 1 or 0
		v = points.BoolValue(v.Bool())
	}
	w.value, _, err = w.point.Accept(v)
	if err == nil && w.value.IsNone() {
		return fmt.Errorf("%v is how the device says that it has no value", v)
	}
	return err
}

// inTurn calls f when no call of the source is in progress, and starts no poll meanwhile.
func (w *sourceWrite) inTurn(ctx context.Context, f func()) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s := w.scheduler
	return s.shareWrite(ctx, new(spacing.Spacing), func() error {
		defer s.locked(func() {
			w.wanted = false
			s.serve(time.Now())
		})
		err := s.await(ctx, func() bool {
			w.wanted = true
			if w.talks || time.Since(w.calledAt) >= w.grace {
				w.cancel()
			}
			return w.endCall == nil || w.stage == deviceRemoved
		})
		if err == nil {
			f()
		}
		return err
	})
}

// call starts f as goCall does, unless the point may have moved or the link is down. The
// channel is closed when the call has ended.
func (w *sourceWrite) call(ctx context.Context, f func(context.Context)) (<-chan struct{}, error) {
	w.scheduler.mu.Lock()
	defer w.scheduler.mu.Unlock()
	if err := cmp.Or(ctx.Err(), w.checkMap(w.m), w.scheduler.linkError()); err != nil {
		return nil, err
	}
	w.goCall(ctx, f)
	return w.callEnded, nil
}

func (w *sourceWrite) sendAndVerify(ctx context.Context, writer Writer) {
	ended, err := w.call(ctx, func(ctx context.Context) { w.reply = writer.Write(ctx, w.index, w.value) })
	if err != nil {
		w.err = err
		return
	}
	<-ended
	w.err = w.reply
	if errors.Is(w.reply, core.ErrInvalid) {
		return
	}
	w.result.Outcome, w.sentAt = WriteUnknown, time.Now()
	w.scheduler.locked(func() {
		w.writes++
		w.written[w.index] = w.writes
	})
	if w.point.Access.Readable() {
		w.verify(ctx)
	}
}

// verify reads the point back, and sets the result. It does not wait for a Read that hangs.
func (w *sourceWrite) verify(ctx context.Context) {
	s := w.scheduler
	ctx, stop := context.WithTimeoutCause(ctx, max(settling, w.grace), errNotGiven)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var to *Sink
	s.locked(func() { to, w.seen, w.shown = w.newSink(0, w), Reading{}, end })
	_, err := w.call(ctx, func(ctx context.Context) {
		end(cmp.Or(w.config.Source.Read(ctx, []int{w.index}, to), errNotGiven))
	})
	if err != nil {
		end(err)
	}
	<-ctx.Done()

	s.mu.Lock()
	defer s.mu.Unlock()
	to.write = nil
	if w.seen.Quality == Good || w.seen.Quality == Invalid {
		w.compare(w.seen.Value, w.seen.Label, w.value)
	} else {
		w.unread(cmp.Or(w.seen.Err, w.checkMap(w.m), context.Cause(ctx)))
	}
	if w.stage != deviceRemoved && w.m == w.config.Map && w.points[w.index].job != notPolled {
		now := time.Now()
		if !to.given[w.index] {
			delete(w.counters, w.point.Name)
			w.fail(w.index, Unreachable, errWritten, now)
		}
		w.readSoon(w.index, now)
		w.announce()
	}
}

// saw takes a reading of the point, before it is stored.
func (w *sourceWrite) saw(r Reading) {
	delete(w.counters, w.point.Name) // it was set on purpose
	w.seen = r
	if r.Value == w.value {
		w.shown(nil)
	}
}
