package replies

import "github.com/devsdk/devsdk/proto"

// foretoldShape is shapeOf for a [proto.Shaper].
func (a *Account) foretoldShape(m *proto.Message, v Verifier) (s proto.Shape, mismatch error) {
	s = a.book.shaper.ReplyShape(m.Payload) // first, since Verify may rewrite the reply
	if a.Latest().Payload == nil {
		return s, nil
	}
	mismatch = v.Verify(a.Latest(), m)
	if latest := a.latestLook(); mismatch == nil && !s.Fits(latest.Fits) {
		s = union(s, latest.Own) // a lenient codec has taken it
	}
	return s, mismatch
}

// applyShaped strikes out what a reply settles, and reports whether it is left over for
// the request on the wire. A fence that has the reply which was foretold becomes known.
func (a *Account) applyShaped(shape proto.Shape) (leftOver bool) {
	d := a.doubt
	mayBeAnothers := d.any(func(r *run) bool { return r.Fence != d.look.Fence && r.Fits.Fits(shape) })
	if a.role == fencing && shape.Form != 0 && shape == d.look.Own && !mayBeAnothers {
		a.confirmLast()
		d.fences.keepLast()
	}
	return !a.strike(shape)
}
