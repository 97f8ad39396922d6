package busframe

import (
	"bytes"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Exchange is a request and its reply. Either may be missing, and then it may be noise.
type Exchange struct {
	Unit           uint8
	Request, Reply []byte // PDUs
	Noise          []byte
	Doubtful       bool          // the reply may be that of an earlier request; see [Owed]
	At             time.Time     // when the first of them ended
	Took           time.Duration // from the request's end to the reply's
}

// Pairer pairs the frames of a bus that has one master. It gives a reply only to the
// request just before it, if that has its unit, its function and its shape, and no
// damaged frame came between them.
type Pairer struct {
	Widths mbwire.Widths
	Paired func(Exchange)

	waiting Exchange // a request, if it has one
	owed    Owed
}

// Expected is for [Splitter.Expected].
func (p *Pairer) Expected(unit, function uint8) Role {
	if p.waiting.Request != nil && p.waiting.Unit == unit && p.waiting.Request[0] == function {
		return Reply
	}
	return Request
}

// Add takes the next frame, which ended at the given time, and reports whether it
// is a request.
func (p *Pairer) Add(f Frame, at time.Time) (request bool) {
	switch {
	case f.Role == 0:
		if f.MayHideRequest() {
			p.GiveUp()
		}
		p.Paired(Exchange{Noise: bytes.Clone(f.Wire), At: at})
	case f.Role&Reply != 0 && p.answers(f):
		p.waiting.Reply, p.waiting.Took = bytes.Clone(f.PDU), at.Sub(p.waiting.At)
		p.waiting.Doubtful = p.owed.Replied(f.Unit, f.PDU)
		p.GiveUp()
	case f.Role&Request == 0:
		p.owed.Replied(f.Unit, f.PDU)
		p.Paired(Exchange{Unit: f.Unit, Reply: bytes.Clone(f.PDU), At: at})
	default:
		p.GiveUp()
		p.owed.Asked(f.Unit, f.PDU)
		p.waiting = Exchange{Unit: f.Unit, Request: bytes.Clone(f.PDU), At: at}
		if f.Unit == 0 {
			p.GiveUp() // a broadcast has no reply
		}
		return true
	}
	return false
}

// WaitingSince returns when the request ended that has no reply yet, if there is one.
func (p *Pairer) WaitingSince() (time.Time, bool) { return p.waiting.At, p.waiting.Request != nil }

// GiveUp passes on the request that is waiting, if there is one.
func (p *Pairer) GiveUp() {
	if p.waiting.Request != nil {
		p.Paired(p.waiting)
		p.waiting = Exchange{}
	}
}

func (p *Pairer) answers(f Frame) bool {
	request := p.waiting.Request
	switch {
	case p.Expected(f.Unit, f.PDU[0]&^mbwire.ExceptionBit) != Reply:
		return false
	case mbwire.IsPlainRead(request) && bytes.Equal(f.PDU, request):
		return false // a retry, though some requests for bits have their reply's shape
	case mbwire.IsException(f.PDU) || p.Widths.CheckRequest(request) != nil:
		return true
	}
	shape := p.Widths.ShapeOf(request)
	return shape.Size == 0 || len(f.PDU) == shape.Size && shape.Agrees(request, f.PDU)
}
