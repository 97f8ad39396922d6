//go:build linux

package poll

import (
	"cmp"
	"context"
	"errors"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/internal/spacing"
	"github.com/devsdk/devsdk/proto/modbus"
)

// unitReader makes the reads before and after a write. Its methods block.
type unitReader struct {
	link   *linux.Device
	config Config
	pause  spacing.Spacing

	changed *points.Landmark // one that was found not to stand, or nil

	answered bool // the unit has answered some request
	silences int  // requests that it has left unanswered since
}

// observe takes the error of a request, which is nil for a good reply.
func (u *unitReader) observe(err error) {
	u.config.Setup.Observe(err)
	switch classifyError(err) {
	case answered, rejected, busy:
		u.answered, u.silences = true, 0
	case silent, absent:
		u.silences++
	}
}

// readSpans sets the span of each part. Neighbours share a read, if the device allows that.
func (u *unitReader) readSpans(ctx context.Context, doer core.Doer, parts []*part) (err error) {
	if run, ok := u.sharedRead(parts); ok {
		block, err := u.read(ctx, doer, run)
		if !isRejection(err) {
			for _, p := range parts {
				p.span = block
			}
			return err
		}
	}
	for _, p := range parts {
		p.span, err = u.readSpan(ctx, doer, p.index)
		if err != nil {
			return err
		}
	}
	return nil
}

// sharedRead returns a range that holds the spans of several parts, and has no gap.
func (u *unitReader) sharedRead(parts []*part) (run points.Range, ok bool) {
	if len(parts) < 2 || u.config.Limits != nil {
		return run, false
	}
	var spans []points.Range
	for _, p := range parts {
		spans = append(spans, u.config.Map.Span(p.index))
	}
	run, ok = join(spans)
	return run, ok && run.Count <= run.Start.Table.MaxRead() && len(u.config.Map.Unlisted(run)) == 0
}

// readSpan returns the span of point i. If that has a gap, what is behind it is read again
// by itself, in case the device moves values across gaps.
func (u *unitReader) readSpan(ctx context.Context, doer core.Doer, i int) (points.Block, error) {
	m := u.config.Map
	span, err := u.read(ctx, doer, m.Span(i))
	far := farSideOf(m, i, m.Unlisted(m.Span(i)))
	if err != nil || far.Count == 0 {
		return span, err
	}
	alone, err := u.read(ctx, doer, far.Range)
	if err == nil && far.slipped(span, alone) {
		err = errSlips
	}
	return span, err
}

// confirm follows some reads, whose error it is given, and checks their landmarks. That they
// have changed is the better explanation for an exception, so it is looked for then too.
func (u *unitReader) confirm(ctx context.Context, doer core.Doer, landmarks []*points.Landmark, readErr error) error {
	if readErr != nil && !isRejection(readErr) {
		return readErr
	}
	for _, l := range landmarks {
		b, err := u.read(ctx, doer, l.Range())
		if isRejection(err) || err == nil && !l.Stands(b) {
			u.changed = l
			return movedError(l)
		}
		if err != nil {
			return err
		}
	}
	return readErr
}

func isRejection(err error) bool {
	code, ok := errors.AsType[modbus.Exception](err)
	return ok && classifyException(code) == rejected
}

func (u *unitReader) read(ctx context.Context, doer core.Doer, r points.Range) (b points.Block, err error) {
	request, err := modbus.AppendRead(nil, r.Start, r.Count)
	if err != nil {
		return b, err
	}
	c := core.Command{Payload: request, Unit: u.config.Unit, Urgent: true}
	once := func() error {
		if err := u.setUp(ctx, doer); err != nil {
			return err
		}
		reply, err := doer.Do(ctx, c, nil)
		u.observe(cmp.Or(err, modbus.ReplyError(reply)))
		if err != nil {
			return err
		}
		return parseBlock(&b, r, reply)
	}
	for retries := u.config.Retries; ; {
		switch err := u.pause.Read(ctx, once); {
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
