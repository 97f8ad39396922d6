//go:build linux

package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/internal/spacing"
)

// Outcome is how a write ended.
type Outcome uint8

// The outcomes of a write.
const (
	WriteNotSent  Outcome = iota // the device saw nothing of it
	WriteVerified                // the point read back with the value
	WriteDiffers                 // the device accepted it, but the point read back otherwise
	WriteRefused                 // the device answered with an exception
	WriteUnknown                 // it may have taken effect, or may yet
)

// String returns "not_sent", "verified", "differs", "refused" or "unknown".
func (o Outcome) String() string {
	return name(o, "not_sent", "verified", "differs", "refused", "unknown")
}

// MarshalText returns what String does.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// Result is what came of a write.
type Result struct {
	Outcome Outcome

	// Value, and its Label if it has one, are what was read back, if anything was.
	Value points.Value
	Label string
}

// settling is how long a device may take to show a value that was written.
const settling = 3 * time.Second

// pointWrite is what a write has for each point, with what is known so far of its outcome.
type pointWrite struct {
	Assignment
	secret bool // no error may show its value

	index  int
	point  *points.Point
	reply  error // nil if the device surely accepted the write
	result Result
	err    error
}

// choose finds the point, and checks that it can be written as the assignment says.
func (w *pointWrite) choose(m *points.Map, a Assignment, secret bool) (err error) {
	w.Assignment, w.secret = a, secret
	w.index, err = m.Index(a.Point)
	if err != nil {
		return err
	}
	w.point = m.Point(w.index)
	if err := w.point.CheckWritable(); err != nil {
		return err
	}
	if a.IfChanged && !w.point.Access.Readable() {
		return errors.New("it is write-only, so it cannot be written only if it has changed")
	}
	return w.checkValues(w.point.CheckWrite)
}

// checkValues applies a check to the fallback, if there is one, and last to the value.
func (w *pointWrite) checkValues(check func(points.Value) error) error {
	if !w.Fallback.IsNone() {
		if err := check(w.Fallback); err != nil {
			return fmt.Errorf("its fallback: %w", err)
		}
	}
	err := check(w.Value)
	if err != nil && w.secret {
		return errSecretValue
	}
	return err
}

// encode needs the point's span only for a scale factor.
func (w *pointWrite) encode(m *points.Map, span points.Block) (encoded points.Write, err error) {
	err = w.checkValues(func(v points.Value) error {
		encoded, err = w.encodeValue(m, v, span)
		return err
	})
	return encoded, err
}

func (w *pointWrite) encodeValue(m *points.Map, v points.Value, span points.Block) (points.Write, error) {
	if w.Round {
		return m.EncodeNearest(w.index, v, span)
	}
	return m.Encode(w.index, v, span)
}

// onOwner reports whether the caller is a callback of the link's loop, and so must not wait.
func onOwner(link *linux.Device) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return errors.Is(link.WaitReady(ctx), core.ErrOwnerContext)
}

// unread is for a point that could not be read back.
func (w *pointWrite) unread(err error) {
	w.result = Result{Outcome: WriteUnknown}
	w.err = cmp.Or(w.reply, fmt.Errorf("the device accepted the write, but reading it back failed: %w", err))
}

// compare is for one that could. Even a write whose reply was lost or doubtful is verified
// if the point holds the value.
func (w *pointWrite) compare(value points.Value, label string, written points.Value) {
	w.result = Result{Outcome: WriteDiffers, Value: value, Label: label}
	switch {
	case value == written:
		w.result.Outcome, w.err = WriteVerified, nil
	case w.reply != nil:
		w.result.Outcome, w.err = WriteUnknown, w.reply
	case value.IsNone():
		w.err = errors.New("the device accepted the write, but the point reads back as invalid")
	default:
		w.err = fmt.Errorf("the device accepted the write, but the point reads back as %q", value)
	}
}

// lags reports whether the point may yet show the value.
func (w *pointWrite) lags() bool {
	open := w.result.Outcome == WriteDiffers || w.result.Outcome == WriteUnknown
	return open && w.point.Access.Readable() && !errors.Is(w.err, ErrMoved)
}

// giveUp is for a point that may still show the value, when nobody waits for that any more.
func (w *pointWrite) giveUp() {
	if w.result.Outcome == WriteDiffers {
		w.result.Outcome, w.err = WriteUnknown, fmt.Errorf("%w so far, and the next write could not wait", w.err)
	}
}

// settle calls verify, less and less often, while a point lags and it is not yet too late. It
// reports whether it gave way before that.
func (c *Change) settle(ctx context.Context, settled time.Time, lags func() bool, verify func() error) (gaveWay bool) {
	const firstWait = settling / 30
	for wait := firstWait; lags() && time.Now().Before(settled); wait += wait / 2 {
		for next := earlier(time.Now().Add(wait), settled); time.Now().Before(next); {
			if c.GiveWay != nil && c.GiveWay() {
				return true
			}
			if spacing.Sleep(ctx, min(firstWait, time.Until(next))) != nil {
				return false
			}
		}
		if verify() != nil {
			return false // with the outcome of the last read-back
		}
	}
	return false
}

// Write sets a point to a value in engineering units, ahead of the link's ordinary commands,
// and reads it back, for up to three seconds until it shows. The write is never repeated,
// and does not wait for a link that is down. Writing some bits of a register, or a point in
// a group, leaves the rest as it was. The point's landmarks are checked just before.
//
// The error says why the outcome is not [WriteVerified]. It wraps [core.ErrInvalid] if the
// map does not allow the write. A write-only point cannot be read back: if the device
// accepts the write, the outcome is [WriteUnknown] and there is no error.
//
// Of the configuration it uses Unit, Map, Setup, Retries (for its reads) and WriteMultiple, or
// Source. For a device that is being polled, use [Device.Write].
func Write(ctx context.Context, link *linux.Device, c Config, name string, v points.Value) (Result, error) {
	if c.Source != nil {
		return writeSource(ctx, link, c, name, v)
	}
	if err := cmp.Or(c.check(link.Protocol()), c.Setup.checkUnit(link, c.Unit)); err != nil {
		return Result{}, err
	}
	w := writer{unitReader: unitReader{link: link, config: c}, change: changeOf(name, v)}
	return only(w.run(ctx))
}

// Write is the package's [Write], and also brings the device's readings up to date. When
// writes come so fast that polls wait, they take about half of the link's time. Units that
// have stopped answering, beside one that has not, share one write in eight reply timeouts; the
// others fail with [core.ErrDeadUnit]. A device that has been removed is not written to. For a
// source, see [Writer].
func (d *Device) Write(ctx context.Context, name string, v points.Value) (Result, error) {
	return only(d.WriteChange(ctx, changeOf(name, v)))
}

func (d *Device) configToWrite() (Config, error) {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	return d.config, d.checkMap(d.config.Map)
}

// checkMap returns why the indexes of m no longer stand for the device's points, or nil.
func (d *Device) checkMap(m *points.Map) error {
	switch {
	case d.stage == deviceRemoved:
		return errRemoved
	case m != d.config.Map:
		return ErrMoved
	}
	return d.remap.outdated
}

func (*modbusDevice) checkChange(c Config, change Change) error { return change.Check(c.Map) }

func (d *modbusDevice) writeChange(ctx context.Context, c Config, change Change) ([]Result, error) {
	s := d.scheduler
	w := writer{unitReader: unitReader{link: s.link, config: c}, change: change, device: d}
	results, err := w.run(ctx)
	s.locked(func() {
		if d.stage == deviceRemoved {
			return
		}
		now := time.Now()
		if len(results) > 0 && results[0].Outcome != WriteRefused {
			d.written(&w, now)
		}
		if w.changed != nil && w.config.Map == d.config.Map {
			d.moved(w.changed, now)
		}
		d.announce()
		d.poller.updates.signal() // a write's update does not gather
		s.serve(now)
	})
	return results, err
}

// written replaces the readings that a write has outdated, or drops them until the next read.
func (d *modbusDevice) written(w *writer, now time.Time) {
	m, x, changed := d.config.Map, &d.exchange, w.set.changes()
	if w.sent {
		for _, p := range w.set.parts {
			d.restartTotal(p.point)
		}
	}
	// With several requests at once, a device may answer an earlier read after the write.
	if d.scheduler.window > 1 && !x.sentAt.After(w.checkedAt) && overlapsAny(x.asked, changed) {
		x.overtaken = true
	}
	if x.held.waiting() && !x.held.readAt.After(w.checkedAt) && overlapsAny(x.held.reply.Range(), changed) {
		x.overtaken = true
	}
	for _, i := range d.polled {
		if !dependsOn(m, i, changed) {
			continue
		}
		d.readSoon(i, now)
		block, readBack := w.readBack(m.Span(i))
		switch {
		case d.points[i].time.After(w.checkedAt): // a poll has come since
		case m == w.config.Map && readBack:
			d.decode(i, block, w.checkedAt)
		case w.sent:
			d.fail(i, Unreachable, errWritten, now)
		}
	}
}

var errWritten = errors.New("it has not been read since it was written")

// dependsOn reports whether point i, or its scale factor, has an address in one of the ranges.
func dependsOn(m *points.Map, i int, ranges []points.Range) bool {
	factor := factorOf(m, i)
	return overlapsAny(m.Point(i).Range(), ranges) || factor != nil && overlapsAny(factor.Range(), ranges)
}

func overlapsAny(r points.Range, others []points.Range) bool {
	return slices.ContainsFunc(others, func(other points.Range) bool { return overlap(r, other) })
}

// anyOverlap reports whether two lists of ranges share an address.
func anyOverlap(a, b []points.Range) bool {
	return slices.ContainsFunc(a, func(r points.Range) bool { return overlapsAny(r, b) })
}

func overlap(a, b points.Range) bool {
	return a.Start.Table == b.Start.Table && int(a.Start.Offset) < b.End() && int(b.Start.Offset) < a.End()
}
