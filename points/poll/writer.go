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
	change Change
	device *modbusDevice // whose polls it takes turns with, or nil

	set     *writeRequest
	unlocks []*writeRequest

	sent  bool  // the device may have seen the request for set
	reply error // to that request

	suspect   bool // the unit left the request before the write unanswered, and has neighbours to spare
	overtakes bool // as in [claim]

	checkedAt time.Time // when the latest attempt to read it back ended
}

// run returns no results if nothing was sent.
func (w *writer) run(ctx context.Context) (_ []Result, err error) {
	w.set, w.unlocks, err = w.change.requests(w.config.Map)
	if err != nil {
		return nil, invalid(err)
	}
	if onOwner(w.link) {
		return nil, core.ErrOwnerContext
	}
	c := w.newClaim()
	err = w.sendAndVerify(ctx, c)
	close(c.sent)
	if err != nil {
		c.release()
		return nil, err
	}

	settled := time.Now().Add(settling)
	if !w.sleptThrough() {
		w.settle(ctx, settled)
	}
	c.verified.Store(!slices.ContainsFunc(w.set.parts, func(p *part) bool { return p.result.Outcome != WriteVerified }))
	if left := time.Until(settled); left > 0 && (w.lags() || w.sent && c.overtakes) {
		time.AfterFunc(left, c.release) // the value may yet show
	} else {
		c.release()
	}
	return w.results()
}

func (w *writer) settle(ctx context.Context, settled time.Time) {
	verify := func() error { return w.inTurn(ctx, func() { w.verify(ctx) }) }
	if w.change.settle(ctx, settled, w.lags, verify) {
		for _, p := range w.set.parts {
			p.giveUp()
		}
	}
}

// sleptThrough reports whether reading back would only cost the link another timeout.
func (w *writer) sleptThrough() bool { return w.suspect && isSilence(w.reply) }

// newClaim leaves out an unlock of whole registers, or else each write would wait for the last to show.
func (w *writer) newClaim() *claim {
	c := &claim{unit: unitOnLink{w.link, w.config.Unit}, registers: w.set.changes(), merges: w.set.merges()}
	for _, unlock := range w.unlocks {
		if unlock.merges() {
			c.registers = append(c.registers, unlock.changes()...)
			c.merges = true
		}
	}
	return c
}

func (w *writer) lags() bool { return slices.ContainsFunc(w.set.parts, (*part).lags) }

func (w *writer) results() (results []Result, first error) {
	for _, p := range w.set.parts {
		results = append(results, p.result)
		err := p.err
		if w.reply == nil { // which would be about them all
			err = aboutOneOf(len(w.set.parts), p.point.Name, err)
		}
		first = cmp.Or(first, err)
	}
	return results, first
}

// sendAndVerify returns an error only if nothing was sent.
func (w *writer) sendAndVerify(ctx context.Context, c *claim) error {
	if err := c.await(ctx); err != nil {
		return fmt.Errorf("waiting for an earlier write to the unit: %w", err)
	}
	w.overtakes = c.overtakes
	var unsent error
	noTurn := w.inTurn(ctx, func() {
		err := w.send(ctx)
		switch {
		case w.sent:
			w.verify(ctx)
		case err != nil:
			unsent = err
		default: // there was no need to
			w.change.taken()
			w.compare(w.set.parts)
			w.checkedAt = time.Now()
		}
	})
	return cmp.Or(noTurn, unsent)
}

// inTurn runs f, a burst of requests, as a visit within the share of the link that writes have.
func (w *writer) inTurn(ctx context.Context, f func()) error {
	d := w.device
	if d == nil {
		f()
		return nil
	}
	defer d.learnFrom(&w.unitReader)
	// A write must not queue behind a poll if the unit has a setup, which would be due if the poll got no reply.
	private := d.config.Setup != nil
	return d.scheduler.shareWrite(ctx, &d.visits.spacing, func() error { return d.visit(ctx, private, &w.pause, f) })
}

// send makes the write, unless it is needless. Its error matters only if nothing was sent.
func (w *writer) send(ctx context.Context) (err error) {
	if w.device != nil {
		w.suspect, err = w.device.admit(w.change.Insist)
		if err != nil {
			return err
		}
	}
	if !w.set.needsReads() && len(w.unlocks) == 0 {
		return w.write(ctx, direct{w.link})
	}
	// No other command may come between the reads, the unlocks and the write, and the whole
	// link waits meanwhile. So a read first takes the timeouts of a unit that is absent, held
	// or in doubt.
	generation := w.link.Generation()
	if err := w.probe(ctx); err != nil {
		return err
	}
	// A sequence would wait for a link that has dropped since.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.link.UntilDown(), func() { cancel(errDropped) })()
	err = w.link.Exclusive(ctx, func(sequence core.Doer) error {
		err := w.prepareAll(ctx, sequence)
		switch {
		case err != nil:
			return err
		case w.link.Generation() != generation && w.set.needsReads():
			return errDropped
		case w.set.needless():
			return w.change.allow()
		}
		if err := w.unlock(ctx, sequence); err != nil {
			return err
		}
		return w.write(ctx, sequence)
	})
	if err != nil && errors.Is(context.Cause(ctx), errDropped) {
		return errDropped
	}
	return err
}

var errDropped = fmt.Errorf("%w: it dropped just before the write", core.ErrLinkDown)

// probe makes the reads that the write needs, or else reads one of its points, if any can be read.
func (w *writer) probe(ctx context.Context) error {
	if w.set.needsReads() {
		return w.readCurrent(ctx, direct{w.link}, w.set)
	}
	readable := w.set.where((*part).readable)
	err := w.readSpans(ctx, direct{w.link}, readable[:min(1, len(readable))])
	if err != nil && !isRejection(err) { // a unit may refuse even reads while it is locked
		return fmt.Errorf("the read before the write: %w", err)
	}
	return nil
}

// prepareAll makes every check that is left, before anything is written.
func (w *writer) prepareAll(ctx context.Context, doer core.Doer) error {
	for _, unlock := range w.unlocks {
		if err := w.prepare(ctx, doer, unlock); err != nil {
			return unlockError(unlock.parts[0].point.Name, err)
		}
	}
	return w.prepare(ctx, doer, w.set)
}

func (w *writer) prepare(ctx context.Context, doer core.Doer, r *writeRequest) error {
	if err := w.readCurrent(ctx, doer, r); err != nil {
		return err
	}
	return invalid(r.encode())
}

// readCurrent ends with the landmarks, so that they are checked last before the write.
func (w *writer) readCurrent(ctx context.Context, doer core.Doer, r *writeRequest) error {
	err := w.readSpans(ctx, doer, r.where((*part).needsSpan))
	if err == nil {
		err = w.readGroups(ctx, doer, r)
	}
	err = w.confirm(ctx, doer, r.landmarks(), err)
	if err != nil {
		return fmt.Errorf("the read before the write: %w", err)
	}
	return nil
}

func (w *writer) readGroups(ctx context.Context, doer core.Doer, r *writeRequest) error {
	r.groups = nil
	for _, p := range r.where((*part).inGroup) {
		if slices.ContainsFunc(r.groups, func(b points.Block) bool { return b.Range() == p.covers() }) {
			continue
		}
		group, err := w.read(ctx, doer, p.covers())
		if err != nil {
			return err
		}
		r.groups = append(r.groups, group)
	}
	return nil
}

// unlock writes the unlocks. A later request that keeps part of the same registers is
// prepared again, or else it would undo one.
func (w *writer) unlock(ctx context.Context, doer core.Doer) error {
	for i, unlock := range w.unlocks {
		reply, err := w.transmit(ctx, doer, unlock)
		if err := cmp.Or(err, reply); err != nil {
			return unlockError(unlock.parts[0].point.Name, withoutBytes(err))
		}
		for _, later := range append(slices.Clone(w.unlocks[i+1:]), w.set) {
			if !later.merges() || !anyOverlap(later.changes(), unlock.changes()) {
				continue
			}
			if err := w.prepare(ctx, doer, later); err != nil {
				return err
			}
		}
	}
	return nil
}

// write returns an error only if nothing was sent.
func (w *writer) write(ctx context.Context, doer core.Doer) (err error) {
	w.reply, err = w.transmit(ctx, doer, w.set)
	w.sent = err == nil
	if w.sent && !w.refused() {
		w.change.taken()
	}
	return err
}

// transmit sends a request once. The reply is nil if the device surely accepted it.
func (w *writer) transmit(ctx context.Context, doer core.Doer, r *writeRequest) (reply, unsent error) {
	pdu, err := r.pdu(w.config.WriteMultiple)
	if err := cmp.Or(err, w.setUp(ctx, doer), w.pause.WaitToWrite(ctx), w.change.allow()); err != nil {
		return nil, err
	}
	answer, err := doer.Do(ctx, core.Command{Payload: pdu, Unit: w.config.Unit, Urgent: true}, nil)
	w.pause.Used(time.Now())
	switch failure, ok := errors.AsType[*core.Error](err); {
	case err != nil && (!ok || !failure.MaybeSent):
		return nil, err
	case err != nil:
		reply = err
	default:
		reply = modbus.ReplyError(answer)
	}
	w.observe(reply)
	single := pdu[0] == mbwire.WriteRegister || pdu[0] == mbwire.WriteCoil
	if single && errors.Is(reply, modbus.IllegalFunction) {
		reply = &core.Diagnosis{Err: reply, Advice: []core.Advice{{Option: "WriteMultiple", Value: "true"}}}
	}
	return reply, nil
}

func (w *writer) refused() bool {
	code, ok := errors.AsType[modbus.Exception](w.reply)
	return ok && code != modbus.Acknowledge && code != modbus.GatewayTargetFailed
}

// verify reads back a write that was sent, and sets the results.
func (w *writer) verify(ctx context.Context) {
	defer func() { w.checkedAt = time.Now() }()
	outcome := WriteUnknown
	if w.refused() {
		outcome = WriteRefused
	}
	for _, p := range w.set.parts {
		p.result, p.reply, p.err, p.span = Result{Outcome: outcome}, w.reply, w.reply, points.Block{}
	}
	readable := w.set.where((*part).readable)
	if outcome == WriteRefused || len(readable) == 0 || w.sleptThrough() {
		return
	}
	err := w.readSpans(ctx, direct{w.link}, readable)
	err = w.confirm(ctx, direct{w.link}, w.set.landmarks(), err)
	if err == nil {
		w.compare(readable)
		return
	}
	for _, p := range readable {
		p.span = points.Block{}
		p.unread(err)
		if errors.Is(err, ErrMoved) {
			p.err = fmt.Errorf("the write may have reached another register: %w", err)
		}
	}
}

// compare sets the results of some parts from their spans.
func (w *writer) compare(parts []*part) {
	for _, p := range parts {
		value, label := w.config.Map.Decode(p.index, p.span, points.Value{})
		p.compare(value, label, p.encoded.Value)
		if w.overtakes && w.reply != nil { // the value may be from before both, and this write lost
			p.result.Outcome, p.err = WriteUnknown, w.reply
		}
	}
}

// readBack returns a block from the latest read-back that contains a range, if there is one.
func (w *writer) readBack(r points.Range) (points.Block, bool) {
	for _, p := range w.set.parts {
		if p.span.Range().Contains(r) {
			return p.span, true
		}
	}
	return points.Block{}, false
}
