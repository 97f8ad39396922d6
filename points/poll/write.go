//go:build linux

package poll

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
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

// Write sets a point to a value in engineering units, ahead of the link's ordinary commands,
// and reads it back. The write is never repeated, and does not wait for a link that is down.
// Writing some bits of a register leaves the others as they were.
//
// The error says why the outcome is not [WriteVerified]. It wraps [core.ErrInvalid] if the
// map does not allow the write. A write-only point cannot be read back: if the device
// accepts the write, the outcome is [WriteUnknown] and there is no error.
//
// Of the configuration it uses Unit, Map, Retries (for its reads) and WriteMultiple. For a
// device that is being polled, use [Device.Write].
func Write(ctx context.Context, link *linux.Device, c Config, name string, v points.Value) (Result, error) {
	if err := c.check(link.Protocol()); err != nil {
		return Result{}, err
	}
	w := writer{link: link, config: &c}
	return w.run(ctx, name, v)
}

// Write is the package's [Write], and also brings the device's readings up to date. A
// device that has been removed is not written to.
func (d *Device) Write(ctx context.Context, name string, v points.Value) (Result, error) {
	d.scheduler.mu.Lock()
	removed := d.stage == deviceRemoved
	d.scheduler.mu.Unlock()
	if removed {
		return Result{}, errRemoved
	}
	w := writer{link: d.scheduler.link, config: &d.config}
	result, err := w.run(ctx, name, v)
	if result.Outcome != WriteNotSent && result.Outcome != WriteRefused {
		d.written(&w)
	}
	return result, err
}

// written replaces the readings that a write has outdated, or drops them until the next read.
func (d *Device) written(w *writer) {
	s, m := d.scheduler, d.config.Map
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.stage == deviceRemoved {
		return
	}
	now, changed := time.Now(), m.Point(w.index).Range()
	// With several requests at once, a device may answer an earlier read after the write.
	if x := &d.exchange; s.window > 1 && !x.sentAt.After(w.endedAt) && overlap(x.asked, changed) {
		x.overtaken = true
	}
	for _, i := range d.polled {
		if !dependsOn(m, i, changed) {
			continue
		}
		switch d.readSoon(i, now); {
		case d.points[i].time.After(w.endedAt): // a poll has come since
		case w.readBack.Range().Contains(m.Span(i)):
			d.store(i, w.readBack, w.endedAt)
		default:
			d.fail(i, Unreachable, errWritten, now)
		}
	}
	d.announce()
	s.serve(now)
}

var errWritten = errors.New("it has not been read since it was written")

// dependsOn reports whether point i, or its scale factor, has an address in r.
func dependsOn(m *points.Map, i int, r points.Range) bool {
	p := m.Point(i)
	if overlap(p.Range(), r) {
		return true
	}
	if p.ScaleFactor == "" {
		return false
	}
	factor, err := m.Index(p.ScaleFactor)
	return err == nil && dependsOn(m, factor, r)
}

func overlap(a, b points.Range) bool {
	return a.Start.Table == b.Start.Table && int(a.Start.Offset) < b.End() && int(b.Start.Offset) < a.End()
}

// writer is one write in progress.
type writer struct {
	link   *linux.Device
	config *Config

	index    int
	encoded  points.Write
	sent     bool  // the device may have seen it
	reply    error // nil if the device surely accepted it
	readBack points.Block
	endedAt  time.Time
}

func (w *writer) run(ctx context.Context, name string, v points.Value) (_ Result, err error) {
	if w.index, err = w.config.Map.Index(name); err != nil {
		return Result{}, invalid(err)
	}
	p := w.config.Map.Point(w.index)
	if err := p.CheckWrite(v); err != nil {
		return Result{}, invalid(err)
	}
	switch {
	case onOwner(w.link):
		err = core.ErrOwnerContext
	case p.Partial() && !p.Access.Readable():
		err = invalid(errors.New("it is write-only, so the other bits of its register cannot be kept"))
	case p.Partial() || p.ScaleFactor != "":
		err = w.readAndWrite(ctx, v)
	default:
		err = w.write(ctx, direct{w.link}, v, points.Block{})
	}
	if !w.sent {
		return Result{}, err
	}
	defer func() { w.endedAt = time.Now() }()
	return w.verify(ctx)
}

// onOwner reports whether the caller is a callback of the link's loop, and so must not wait.
func onOwner(link *linux.Device) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return errors.Is(link.WaitReady(ctx), core.ErrOwnerContext)
}

// readAndWrite is for a point whose registers depend on what the device holds. No other
// command may come between the read and the write.
func (w *writer) readAndWrite(ctx context.Context, v points.Value) error {
	// The whole link waits during an exclusive sequence. So a read outside it first takes
	// the timeouts of a unit that is absent, held or in doubt.
	if _, err := w.read(ctx, direct{w.link}); err != nil {
		return fmt.Errorf("the read before the write: %w", err)
	}
	return w.link.Exclusive(ctx, func(sequence core.Doer) error {
		current, err := w.read(ctx, sequence)
		if err != nil {
			return fmt.Errorf("the read before the write: %w", err)
		}
		return w.write(ctx, sequence, v, current)
	})
}

// write returns an error only if nothing was sent.
func (w *writer) write(ctx context.Context, doer core.Doer, v points.Value, current points.Block) (err error) {
	if w.encoded, err = w.config.Map.Encode(w.index, v, current); err != nil {
		return invalid(err)
	}
	request, err := w.request(current)
	if err != nil {
		return err
	}
	reply, err := doer.Do(ctx, core.Command{Payload: request, Unit: w.config.Unit, Urgent: true}, nil)
	switch failure, ok := errors.AsType[*core.Error](err); {
	case err != nil && (!ok || !failure.MaybeSent):
		return err
	case err != nil:
		w.reply = err
	default:
		w.reply = modbus.ReplyError(reply)
	}
	w.sent = true
	return nil
}

func (w *writer) request(current points.Block) ([]byte, error) {
	e, multiple := &w.encoded, w.config.WriteMultiple
	switch at := e.Start.Offset; {
	case e.Start.Table.HasBits() && multiple:
		return modbus.AppendWriteCoils(nil, at, e.Bits)
	case e.Start.Table.HasBits():
		return modbus.AppendWriteCoil(nil, at, e.Bits[0]), nil
	case len(e.Registers) == 1 && !multiple:
		return modbus.AppendWriteRegister(nil, at, e.Merge(current)[0]), nil
	default:
		return modbus.AppendWriteRegisters(nil, at, e.Merge(current))
	}
}

// verify decides the outcome of a write that was sent. Even one whose reply was lost or
// doubtful is verified if the point holds the value.
func (w *writer) verify(ctx context.Context) (Result, error) {
	m := w.config.Map
	if code, ok := errors.AsType[modbus.Exception](w.reply); ok && code != modbus.Acknowledge && code != modbus.GatewayTargetFailed {
		return Result{Outcome: WriteRefused}, w.reply
	}
	result := Result{Outcome: WriteUnknown}
	if !m.Point(w.index).Access.Readable() {
		return result, w.reply
	}
	block, err := w.read(ctx, direct{w.link})
	switch {
	case err != nil && w.reply != nil:
		return result, w.reply
	case err != nil:
		return result, fmt.Errorf("the device accepted the write, but reading it back failed: %w", err)
	}
	w.readBack = block
	switch result.Value, result.Label = m.Decode(w.index, block, points.Value{}); {
	case result.Value == w.encoded.Value:
		result.Outcome = WriteVerified
		return result, nil
	case w.reply != nil:
		return result, w.reply
	}
	result.Outcome = WriteDiffers
	if result.Value.IsNone() {
		return result, errors.New("the device accepted the write, but the point reads back as invalid")
	}
	return result, fmt.Errorf("the device accepted the write, but the point reads back as %q", result.Value)
}

// read returns the point's span.
func (w *writer) read(ctx context.Context, doer core.Doer) (b points.Block, err error) {
	span := w.config.Map.Span(w.index)
	request, err := modbus.AppendRead(nil, span.Start, span.Count)
	if err != nil {
		return b, err
	}
	c := core.Command{Payload: request, Unit: w.config.Unit, Urgent: true}
	for retries := w.config.Retries; ; {
		reply, err := doer.Do(ctx, c, nil)
		if err == nil {
			err = parseBlock(&b, span, reply)
		}
		switch {
		case c.Urgent && errors.Is(err, core.ErrDoubtful):
			// An urgent command waits for no fence. An ordinary one does, so its reply is proved.
			c.Urgent = false
		case err == nil || retries == 0:
			return b, err
		default:
			retries--
		}
	}
}

// direct runs commands as [linux.Device.Do] does, but never waits for the link to come
// up or to have room: a set-point that is applied late can do more harm than none.
type direct struct{ link *linux.Device }

func (d direct) Do(ctx context.Context, c core.Command, dst []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return dst, err
	}
	ended := make(chan core.Event, 1)
	c.Receiver = core.LastOnly(core.ReceiverFunc(func(e core.Event) {
		e.Payload = append(dst, e.Payload...) // the event's own is valid only in this call
		ended <- e
	}))
	ticket, err := d.link.Submit(c)
	if err != nil {
		return dst, err
	}
	defer context.AfterFunc(ctx, func() { _ = d.link.Cancel(ticket) })() // which fails only once the ticket has ended
	e := <-ended
	if e.Kind != core.Completed {
		return dst, &core.Error{Ticket: ticket, Ending: e.Kind, MaybeSent: e.MaybeSent, Cause: e.Err}
	}
	return e.Payload, nil
}
