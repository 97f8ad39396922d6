//go:build linux

package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/internal/spacing"
)

var errNotGiven = errors.New("the source did not give the point")

// ErrUnacknowledged is from a [Writer] that has sent a write to a device which never says whether
// it got one. Unless the point reads back with the value, the outcome is [WriteUnknown]. For a
// write-only point or an unlock it counts as success, since no more can be known.
var ErrUnacknowledged = errors.New("the device does not acknowledge writes")

// NotSent marks the error of a [Writer] whose device has surely seen nothing of the write. Unlike
// [core.ErrInvalid], it leaves open that the same write may work later.
func NotSent(err error) error { return verdict{err, WriteNotSent} }

// Rejected marks the error of a [Writer] whose device answered that it would not take the value.
// The point is read back, and unless it has the value the outcome is [WriteRefused]. But if it has
// changed since its last reading, the device may have limited the value, and that is [WriteUnknown].
func Rejected(err error) error { return verdict{err, WriteRefused} }

// verdict is an error that says what came of a write.
type verdict struct {
	error
	outcome Outcome
}

func (v verdict) Unwrap() error { return v.error }

func hasVerdict(err error, outcome Outcome) bool {
	v, ok := errors.AsType[verdict](err)
	return ok && v.outcome == outcome
}

// writeSource is [Write] for a source, which it gives a poller of its own.
func writeSource(ctx context.Context, link *linux.Device, c Config, name string, v points.Value) (Result, error) {
	p := New(Options{Cycles: 1})
	defer p.Close()
	c.unpolled = true
	d, err := p.Add(link, c)
	if err != nil {
		return Result{}, err
	}
	return d.Write(ctx, name, v)
}

// sourceWrite is one write to a source. It calls the source on its caller's goroutine.
type sourceWrite struct {
	*sourceDevice
	sourceValue
	change  Change
	unlocks []sourceValue
	m       *points.Map
	writer  Writer
	sent    bool
	sentAt  time.Time
	readErr error              // why the point could not be read
	shown   context.CancelFunc // ends the read-back in progress
}

// sourceValue is a value for one of a source's points.
type sourceValue struct {
	pointWrite
	value points.Value // in the form that a reading of it has
}

func (d *sourceDevice) checkChange(c Config, change Change) error {
	_, err := d.newWrite(c, change)
	return invalid(err)
}

func (d *sourceDevice) writeChange(ctx context.Context, c Config, change Change) ([]Result, error) {
	w, err := d.newWrite(c, change)
	if err != nil {
		return nil, invalid(err)
	}
	if link := d.scheduler.link; link != nil && onOwner(link) {
		return nil, core.ErrOwnerContext
	}
	if err := w.inTurn(ctx, w.sendAndVerify); err != nil {
		return nil, err
	}
	if change.settle(ctx, w.sentAt.Add(settling), w.lags, func() error { return w.inTurn(ctx, w.verify) }) {
		w.giveUp()
	}
	return []Result{w.result}, w.err
}

// newWrite makes the checks that need nothing from the source.
func (d *sourceDevice) newWrite(c Config, change Change) (*sourceWrite, error) {
	writer, ok := c.Source.(Writer)
	switch {
	case !ok:
		return nil, errors.New("the source cannot be written to")
	case len(change.Set) > 1:
		return nil, errors.New("a source is written one point at a time")
	}
	w := &sourceWrite{sourceDevice: d, change: change, m: c.Map, writer: writer, unlocks: make([]sourceValue, len(change.Unlock))}
	if err := w.take(c.Map, change.Set[0], false); err != nil {
		return nil, err
	}
	for i, a := range change.Unlock {
		if err := w.unlocks[i].take(c.Map, a, true); err != nil {
			return nil, unlockError(a.Point, err)
		}
	}
	return w, nil
}

// take checks an assignment, and sets the value.
func (s *sourceValue) take(m *points.Map, a Assignment, secret bool) error {
	if err := s.choose(m, a, secret); err != nil {
		return err
	}
	return s.checkValues(func(v points.Value) error { return s.accept(m, v) })
}

func (s *sourceValue) accept(m *points.Map, v points.Value) (err error) {
	// Encoding takes away noise, and rounds. What it refuses, a point with no type may yet hold.
	if encoded, err := s.encodeValue(m, v, points.Block{}); err == nil && s.point.Type != points.String {
		v = encoded.Value
	}
	raw, err := s.point.Unscale(v)
	if err != nil {
		return err
	}
	s.value, _, err = s.point.Accept(raw)
	switch {
	case err != nil:
		return err
	case s.value.IsNone():
		return fmt.Errorf("%v is how the device says that it has no value", v)
	case s.value.Kind() == points.KindNumber && s.value.Rat().Cmp(v.Rat()) != 0:
		return fmt.Errorf("the point cannot hold %v exactly; the nearest that it can is %v", v, s.value)
	case s.point.HasQuery():
		_, err = s.point.Command(s.value)
	}
	return err
}

// inTurn runs f as the link's next call of a source, unless the point may have moved or the
// link is down.
func (w *sourceWrite) inTurn(ctx context.Context, f func(context.Context)) error {
	s := w.scheduler
	select {
	case s.writeTurn <- struct{}{}:
		defer func() { <-s.writeTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.shareWrite(ctx, new(spacing.Spacing), func() error {
		var call context.Context
		var err error
		// This wait ends with ctx too, but only after it has let the polls go on.
		_ = s.await(context.Background(), func() bool {
			now, other := time.Now(), w.waitsFor()
			err = cmp.Or(ctx.Err(), w.checkMap(w.m), s.linkError())
			s.writeWaits = err == nil && other != nil
			switch {
			case err != nil:
				s.serve(now)
			case other == nil:
				call = w.beginCall(ctx, now)
			case other.talks || now.Sub(other.call.startedAt) >= other.grace:
				other.cancel()
			}
			return !s.writeWaits
		})
		if err == nil {
			defer w.endCall()
			f(call)
		}
		return err
	})
}

func (w *sourceWrite) sendAndVerify(ctx context.Context) {
	needed, err := w.prepare(ctx)
	if err != nil {
		w.result, w.err = Result{}, err
		return
	}
	if !needed {
		w.change.taken()
		return
	}
	w.reply = w.writer.Write(ctx, w.index, w.value)
	w.result, w.err = Result{}, w.reply
	if errors.Is(w.reply, core.ErrInvalid) || hasVerdict(w.reply, WriteNotSent) {
		return
	}
	w.change.taken()
	var before points.Value
	w.scheduler.locked(func() {
		before = w.points[w.index].value
		w.result.Outcome, w.sentAt = WriteUnknown, time.Now()
		w.sent = true
		w.writes++
		w.written[w.index] = w.writes
		w.restartTotal(w.point)
	})
	switch {
	case w.point.Access.Readable():
		w.verify(ctx)
	case errors.Is(w.reply, ErrUnacknowledged):
		w.err = nil
	}
	// A refused set-point starts no lease, so whatever it had changed would stay for ever.
	changed := !before.IsNone() && w.result.Value != before
	if w.result.Outcome != WriteVerified && !changed && hasVerdict(w.reply, WriteRefused) {
		w.result.Outcome = WriteRefused
	}
}

// prepare reports whether the write is needed, and if so unlocks the source.
func (w *sourceWrite) prepare(ctx context.Context) (needed bool, err error) {
	if w.IfChanged {
		w.sentAt = time.Now() // so that no older reading counts
		w.verify(ctx)
		switch w.result.Outcome {
		case WriteVerified:
			return false, w.change.allow()
		case WriteUnknown:
			return false, fmt.Errorf("the read before the write: %w", w.readErr)
		}
	}
	for _, unlock := range w.unlocks {
		if err := w.change.allow(); err != nil {
			return false, err
		}
		err := w.writer.Write(ctx, unlock.index, unlock.value) // whose words may have the value
		if err != nil && !errors.Is(err, ErrUnacknowledged) {
			return false, unlockError(unlock.point.Name, errors.New("the source did not take it"))
		}
	}
	return true, w.change.allow()
}

// verify reads the point back, and sets the result from the reading that it then has.
func (w *sourceWrite) verify(ctx context.Context) {
	w.scheduler.mu.Lock()
	defer w.scheduler.mu.Unlock()
	ctx, w.shown = context.WithTimeoutCause(ctx, max(settling, w.grace), errNotGiven)
	defer w.shown()
	to, err := w.read(ctx, []int{w.index}, 0, w)

	now, p := time.Now(), &w.points[w.index]
	if !to.given[w.index] && (err != nil || !p.time.After(w.sentAt)) {
		w.fail(w.index, Unreachable, cmp.Or(w.checkMap(w.m), context.Cause(ctx), err, errNotGiven), now)
	}
	if p.quality == Good || p.quality == Invalid {
		w.compare(p.value, p.label, w.value)
	} else {
		w.readErr = p.err
		w.unread(p.err)
	}
	if w.err != nil && w.reply != nil && p.quality == Good {
		w.err = fmt.Errorf("%w, and the point reads back as %q", w.reply, p.value)
	}
	w.readSoon(w.index, now)
	w.announce()
}

// saw takes a value that was read back, before it is stored.
func (w *sourceWrite) saw(v points.Value) {
	if w.sent {
		w.restartTotal(w.point) // a total may have shown its old level first
	}
	if v == w.value {
		w.shown()
	}
}
