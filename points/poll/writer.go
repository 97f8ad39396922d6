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
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// writer is one write to a Modbus unit.
type writer struct {
	unitReader
	pointWrite

	device *modbusDevice // whose polls it takes turns with, or nil

	encoded points.Write
	sent    bool // the device may have seen it

	// These come from the latest attempt to read it back.
	readBack  points.Block
	checkedAt time.Time
}

func (w *writer) run(ctx context.Context, name string, v points.Value) (Result, error) {
	switch err := w.choose(w.link, w.config.Map, name, v); {
	case err != nil:
		return Result{}, err
	case w.point.Partial() && !w.point.Access.Readable():
		return Result{}, invalid(errors.New("it is write-only, so the other bits of its register cannot be kept"))
	case w.inGroup() && !w.point.Access.Readable():
		return Result{}, invalid(errors.New("it is write-only, so the rest of its group cannot be kept"))
	}
	c := &claim{unit: unitOnLink{w.link, w.config.Unit}, registers: w.registers()}
	c.merges = w.point.Partial() || w.inGroup()
	if err := c.await(ctx); err != nil {
		w.err = fmt.Errorf("waiting for an earlier write to the unit: %w", err)
	} else if err := w.inTurn(ctx, func() { w.sendAndVerify(ctx, v) }); err != nil {
		w.err = err
	}
	close(c.sent)

	settled := time.Now().Add(settling)
	w.settle(ctx, settled, func() error { return w.inTurn(ctx, func() { w.verify(ctx) }) })
	c.verified.Store(w.result.Outcome == WriteVerified)
	if left := time.Until(settled); left > 0 && (w.lags() || w.sent && c.overtakes) {
		time.AfterFunc(left, c.release) // the value may yet show
	} else {
		c.release()
	}
	return w.result, w.err
}

func (w *writer) sendAndVerify(ctx context.Context, v points.Value) {
	w.err = w.send(ctx, v)
	if w.sent {
		w.verify(ctx)
	}
}

// inTurn runs f, a burst of requests, as a visit within the share of the link that writes have.
func (w *writer) inTurn(ctx context.Context, f func()) error {
	d := w.device
	if d == nil {
		f()
		return nil
	}
	return d.scheduler.shareWrite(ctx, &d.visits.spacing, func() error { return d.visit(ctx, &w.pause, f) })
}

// registers returns what the request covers.
func (w *writer) registers() points.Range { return cmp.Or(w.point.Group, w.point.Range()) }

// inGroup reports whether the request covers more than the point's own registers.
func (w *writer) inGroup() bool { return w.registers() != w.point.Range() }

// current is what a write needs to know of the device.
type current struct {
	span  points.Block // for the point's other bits, or its scale factor
	group points.Block
}

// send makes the write. Its error matters only if nothing was sent.
func (w *writer) send(ctx context.Context, v points.Value) error {
	p := w.point
	if !p.Partial() && p.ScaleFactor == "" && !w.inGroup() && len(p.Landmarks) == 0 {
		return w.write(ctx, direct{w.link}, v, current{})
	}
	// No other command may come between the reads and the write, and the whole link waits
	// meanwhile. So the same reads first take the timeouts of a unit that is absent, held or
	// in doubt.
	generation := w.link.Generation()
	if _, err := w.readCurrent(ctx, direct{w.link}); err != nil {
		return err
	}
	// A sequence would wait for a link that has dropped since.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.link.UntilDown(), func() { cancel(errDropped) })()
	err := w.link.Exclusive(ctx, func(sequence core.Doer) error {
		now, err := w.readCurrent(ctx, sequence)
		switch {
		case err != nil:
			return err
		case w.link.Generation() != generation:
			return errDropped
		}
		return w.write(ctx, sequence, v, now)
	})
	if err != nil && errors.Is(context.Cause(ctx), errDropped) {
		return errDropped
	}
	return err
}

var errDropped = fmt.Errorf("%w: it dropped just before the write", core.ErrLinkDown)

// readCurrent ends with the landmarks, so that they are checked last before the write.
func (w *writer) readCurrent(ctx context.Context, doer core.Doer) (c current, err error) {
	if w.point.Partial() || w.point.ScaleFactor != "" {
		c.span, err = w.readSpan(ctx, doer, w.index)
	}
	if err == nil && w.inGroup() {
		c.group, err = w.read(ctx, doer, w.registers())
	}
	err = w.confirm(ctx, doer, w.point, err)
	if err != nil {
		return c, fmt.Errorf("the read before the write: %w", err)
	}
	return c, nil
}

// write returns an error only if nothing was sent.
func (w *writer) write(ctx context.Context, doer core.Doer, v points.Value, now current) (err error) {
	w.encoded, err = w.config.Map.Encode(w.index, v, now.span)
	if err != nil {
		return invalid(err)
	}
	request, err := w.request(now)
	if err := cmp.Or(err, w.pause.WaitToWrite(ctx)); err != nil {
		return err
	}
	reply, err := doer.Do(ctx, core.Command{Payload: request, Unit: w.config.Unit, Urgent: true}, nil)
	w.pause.Used(time.Now())
	switch failure, ok := errors.AsType[*core.Error](err); {
	case err != nil && (!ok || !failure.MaybeSent):
		return err
	case err != nil:
		w.reply = err
	default:
		w.reply = modbus.ReplyError(reply)
	}
	single := request[0] == mbwire.WriteRegister || request[0] == mbwire.WriteCoil
	if single && errors.Is(w.reply, modbus.IllegalFunction) {
		w.reply = &core.Diagnosis{Err: w.reply, Advice: []core.Advice{{Option: "WriteMultiple", Value: "true"}}}
	}
	w.sent = true
	return nil
}

func (w *writer) request(now current) ([]byte, error) {
	e, multiple, at := &w.encoded, w.config.WriteMultiple, w.registers().Start.Offset
	switch {
	case e.Start.Table.HasBits() && multiple:
		return modbus.AppendWriteCoils(nil, at, e.Bits)
	case e.Start.Table.HasBits():
		return modbus.AppendWriteCoil(nil, at, e.Bits[0]), nil
	}
	registers := e.Merge(now.span)
	if group := slices.Clone(now.group.Registers); group != nil {
		copy(group[e.Start.Offset-at:], registers)
		registers = group
	}
	if len(registers) == 1 && !multiple {
		return modbus.AppendWriteRegister(nil, at, registers[0]), nil
	}
	return modbus.AppendWriteRegisters(nil, at, registers)
}

// verify reads back a write that was sent, and sets the result.
func (w *writer) verify(ctx context.Context) {
	defer func() { w.checkedAt = time.Now() }()
	w.result, w.err, w.readBack = Result{Outcome: WriteUnknown}, w.reply, points.Block{}
	if code, ok := errors.AsType[modbus.Exception](w.reply); ok && code != modbus.Acknowledge && code != modbus.GatewayTargetFailed {
		w.result.Outcome = WriteRefused
		return
	}
	if !w.point.Access.Readable() {
		return
	}
	block, err := w.readSpan(ctx, direct{w.link}, w.index)
	err = w.confirm(ctx, direct{w.link}, w.point, err)
	switch {
	case errors.Is(err, ErrMoved):
		w.err = fmt.Errorf("the write may have reached another register: %w", err)
	case err != nil:
		w.unread(err)
	default:
		w.readBack = block
		value, label := w.config.Map.Decode(w.index, block, points.Value{})
		w.compare(value, label, w.encoded.Value)
	}
}
