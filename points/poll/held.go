//go:build linux

package poll

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
)

// held is the outcome of a step, while further reads confirm that its values are the points'
// own. Most steps need none. One is for the far side of a gap that is not proved, and one for
// each landmark that the step's own request did not take in.
type held struct {
	far       farSide
	landmarks []*points.Landmark // the last is read first

	reply  points.Block
	readAt time.Time

	refusal error // in place of a reply
	times   int   // as in [modbusJob.refused]
}

func (h *held) waiting() bool { return h.far.Count > 0 || len(h.landmarks) > 0 }

func (h *held) drop() { h.far, h.landmarks = farSide{}, h.landmarks[:0] }

// next returns what to read while h is waiting.
func (h *held) next() points.Range {
	if h.far.Count > 0 {
		return h.far.Range
	}
	return h.landmarks[len(h.landmarks)-1].Range()
}

// begin lists the landmarks of a step's points.
func (h *held) begin(m *points.Map, s *step) {
	h.refusal = nil
	for _, i := range s.Points {
		for _, l := range m.Point(i).Landmarks {
			if !slices.Contains(h.landmarks, l) {
				h.landmarks = append(h.landmarks, l)
			}
		}
	}
}

// strike takes the landmarks in b off the list, and returns one that has changed, or nil.
func (h *held) strike(b points.Block) (changed *points.Landmark) {
	h.landmarks = slices.DeleteFunc(h.landmarks, func(l *points.Landmark) bool {
		within := b.Range().Contains(l.Range())
		if within && !l.Stands(b) {
			changed = l
		}
		return within
	})
	return changed
}

// keep copies a reply, into memory that it reuses.
func (h *held) keep(b points.Block, now time.Time) {
	h.reply.Start, h.readAt = b.Start, now
	h.reply.Registers = append(h.reply.Registers[:0], b.Registers...)
	h.reply.Bits = append(h.reply.Bits[:0], b.Bits...)
}

// accept takes a reply that is not an exception. It ends the step, unless that is still to
// be confirmed.
func (d *modbusDevice) accept(reply []byte, now time.Time) {
	x, b := &d.exchange, &d.exchange.block
	h, s := &x.held, &x.job.step
	switch err := parseBlock(b, x.asked, reply); {
	case err != nil:
		x.endStep().failed(err, now)
		return
	case s.then != nil:
		x.endStep().succeeded(*b, now, now)
		return
	case h.waiting():
		d.confirm(*b, now)
		return
	}
	x.lastGood = d.config.Map.Span(s.Points[0])
	h.begin(d.config.Map, s)
	h.far = d.plans.farSideOf(s)
	switch changed := h.strike(*b); {
	case changed != nil:
		d.endMoved(changed, now)
	case h.waiting():
		h.keep(*b, now)
	default:
		x.endStep().succeeded(*b, now, now)
	}
}

// confirm takes the reply to a read that held asked for.
func (d *modbusDevice) confirm(b points.Block, now time.Time) {
	x := &d.exchange
	h, far := &x.held, x.held.far
	h.far = farSide{}
	switch changed := h.strike(b); {
	case changed != nil:
		d.endMoved(changed, now)
	case far.Count > 0 && far.slipped(h.reply, b):
		x.endStep().refused(errSlips, slipsToIsolate, now)
	case h.waiting():
	case h.refusal != nil:
		x.endStep().refused(h.refusal, h.times, now)
	default:
		x.endStep().succeeded(h.reply, h.readAt, now)
	}
}

// refuse takes a refusal. The likeliest cause of one is that the points have moved, if they
// can, so the landmarks are read before anything is learnt from it.
func (d *modbusDevice) refuse(err error, times int, now time.Time) {
	x := &d.exchange
	h, s := &x.held, &x.job.step
	switch {
	case s.then != nil || h.far.Count > 0:
	case h.waiting(): // the landmark's own registers are gone
		d.endMoved(h.landmarks[len(h.landmarks)-1], now)
		return
	case s.asked() != s.Range: // it is repeated without the landmark
		s.planned.widenings--
		s.narrow = true
		return
	default:
		h.begin(d.config.Map, s)
		h.refusal, h.times = err, times
		if h.waiting() {
			return
		}
	}
	x.endStep().refused(err, times, now)
}
