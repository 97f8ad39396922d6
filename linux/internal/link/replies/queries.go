package replies

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/proto"
)

// maxAnswer is the longest answer to a query that is learnt.
const maxAnswer = 4 << 10

// tally counts equal replies in a row, which may be the answer to the last fence. They
// strike nothing out until it is known whether they are.
type tally struct {
	reply    []byte
	shape    proto.Shape // their shape if they turn out not to be the fence's answer
	replies  uint64
	sendings int  // how many sendings of the fence were followed by one of them
	parted   bool // another line came between them, as between those that frame a banner
	fresh    bool // the fence has been sent since the latest
}

func (t *tally) has(reply []byte) bool { return t.replies > 0 && bytes.Equal(reply, t.reply) }

func (t *tally) reset() { t.replies, t.sendings, t.parted = 0, 0, false }

// textShape is shapeOf for a protocol whose replies all look alike.
func (a *Account) textShape(m *proto.Message, turn Turn, v Verifier) (s proto.Shape, mismatch error) {
	b := a.book
	if a.Latest().Payload != nil {
		mismatch = v.Verify(a.Latest(), m)
	}
	switch {
	case mismatch != nil && (a.previous().Payload == nil || v.Verify(a.previous(), m) != nil):
		return proto.Shape{}, mismatch
	case len(b.queries) > 0 && b.Refusal(m.Payload) != nil:
		return a.refusalShape(m), mismatch
	}
	s = a.doubt.fences.recognise(m.Payload)
	if b.ByUnit && !m.NoUnit {
		s.Form = uint32(m.Unit) + 1
	}
	if s == prose && turn == OutOfTurn { // the codec may have passed on only its last line
		return anyShape, mismatch
	}
	return s, mismatch
}

// applyText strikes out what a reply settles, and reports whether it is left over for the
// request on the wire.
func (a *Account) applyText(m *proto.Message, shape proto.Shape, turn Turn) (leftOver bool) {
	d := a.doubt
	t := &d.fences.tally
	switch {
	case a.role == fencing && a.mayLearn(m, shape):
		if !a.learn(m.Payload, shape) {
			return false
		}
		shape = d.fences.last.look.Own
		earlier := t.replies - 1
		t.reset()
		a.book.Counts.FencesUnanswered -= min(earlier, a.book.Counts.FencesUnanswered-1)
		for range earlier {
			a.strike(shape)
		}
	case shape == anyShape && turn == OutOfTurn && a.book.HasFences() && !a.Unfenceable():
		t.parted = t.parted || t.replies > 0 && !bytes.HasSuffix(t.reply, m.Payload)
		// It may be no reply at all, such as an alarm. Leaving it to a fence is safe.
		if r := d.earliest(anyShape); r != nil && r.Fence == 0 && !r.Endless && a.role != fencing {
			d.late++
		}
		return false
	default:
		a.flushTally()
		if known := d.fences.find(shape); known != nil && !d.empty() {
			d.Confirmed |= shape.Kinds
			d.tighten(known.look.Fence)
		}
	}
	if shape == anyShape && !d.empty() {
		// This may be no reply at all, so it does not count as the answer to a query.
		if d.earliest(anyShape).Fits.Fits(prose) {
			a.strike(anyShape)
		}
		return false
	}
	return !a.strike(shape)
}

// recognise returns the shape of a reply, by the answers that have been learnt. One that
// only holds the start of an answer may be two replies that have run together.
func (f *fences) recognise(reply []byte) proto.Shape {
	s := prose
	for _, k := range f.known {
		if bytes.Equal(reply, k.answer) {
			return k.look.Own
		}
		firstLine, _, _ := bytes.Cut(k.answer, []byte("\n"))
		if bytes.Contains(reply, firstLine) {
			s = union(s, k.look.Own)
		}
	}
	return s
}

// refusalShape returns the shape of a refusal, which any request may get. But a device
// that refuses a query every time still shows its place, if each refusal follows the echo.
func (a *Account) refusalShape(m *proto.Message) proto.Shape {
	if d := a.doubt; m.Echoed && a.role == fencing && !d.fences.lastKnown() {
		return a.book.loose(d.fences.last.look.Own)
	}
	return anyShape
}

// mayLearn reports whether a reply that no known answer explains may be the last fence's.
func (a *Account) mayLearn(m *proto.Message, shape proto.Shape) bool {
	unexplained := shape == prose || shape != anyShape && a.book.Refusal(m.Payload) != nil
	return unexplained && len(m.Payload) > 0 && len(m.Payload) <= maxAnswer
}

// learn adds a reply to the tally, and reports whether that shows it to be the answer
// to the last fence. The caller then strikes out the whole tally as that.
func (a *Account) learn(reply []byte, shape proto.Shape) bool {
	d := a.doubt
	t, last := &d.fences.tally, &d.fences.last
	if !t.has(reply) || shape != t.shape {
		a.flushTally()
		t.reply, t.shape = append(t.reply[:0], reply...), shape
	}
	t.replies++
	if t.fresh {
		t.sendings++
	}
	t.fresh = false
	needed := 2
	if t.parted {
		needed++
	}
	if t.sendings < needed || t.replies <= d.countOthers(last.look.Fence) {
		return false
	}
	a.confirmLast()
	if shape == prose { // a refusal is recognised only by the echo, which may be turned off
		last.answer = append(last.answer[:0], reply...)
		d.fences.keepLast()
	}
	return true
}

// flushTally strikes out the replies in the tally as ordinary ones.
func (a *Account) flushTally() {
	t := &a.doubt.fences.tally
	replies := t.replies
	t.reset()
	for range replies {
		a.strike(t.shape)
	}
}

// disown gives up any query whose answer has just come for a command that does not
// resemble it.
func (a *Account) disown(reply []byte) {
	f := &a.doubt.fences
	i := slices.IndexFunc(f.known, func(k fence) bool { return bytes.Equal(reply, k.answer) })
	if i >= 0 && !a.latestLook().Fits.Fits(f.known[i].look.Own) {
		f.disowned |= f.known[i].look.Own.Kinds
		f.known = slices.Delete(f.known, i, i+1)
	}
}
