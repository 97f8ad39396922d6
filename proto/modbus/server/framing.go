package server

import (
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// framing is how RTU or ASCII carries a PDU.
type framing interface {
	// next looks at what begins at in[0]. It returns the bytes used, or 0 to see the
	// same again with more, and a PDU if they may be a request. Quiet says that the
	// input has paused.
	next(in []byte, quiet bool) (n int, unit uint8, pdu []byte)
	// mayOutgrow reports whether the good frame in[:size] is, or may yet prove to be,
	// only the start of a longer request.
	mayOutgrow(in []byte, size int, quiet bool) bool
	append(dst []byte, unit uint8, pdu []byte) []byte
	// silence is the pause that ends a frame.
	silence(proto.Traits) time.Duration
}

// asciiFraming need not know replies, since no data can look like a frame's start.
type asciiFraming struct{}

func (asciiFraming) next(in []byte, _ bool) (int, uint8, []byte) { return mbwire.NextASCII(in) }

func (asciiFraming) mayOutgrow([]byte, int, bool) bool { return false }

func (asciiFraming) append(dst []byte, unit uint8, pdu []byte) []byte {
	return mbwire.AppendASCII(dst, unit, pdu)
}

// silence is longer than the second that the specification allows between characters.
func (asciiFraming) silence(proto.Traits) time.Duration { return 2 * time.Second }

// rtuFraming also frames other units' replies, so that their data is never searched
// for requests.
type rtuFraming struct {
	*settings
	asked []byte // the last request's unit and PDU, while another unit owes the reply
}

func (*rtuFraming) append(dst []byte, unit uint8, pdu []byte) []byte {
	return mbwire.AppendRTU(dst, unit, pdu)
}

func (*rtuFraming) silence(t proto.Traits) time.Duration { return t.Silence }

func (f *rtuFraming) next(in []byte, quiet bool) (n int, unit uint8, pdu []byte) {
	if len(in) < mbwire.MinRTU {
		return 0, 0, nil
	}
	n, found := f.widths.NextRTURequest(in, quiet)
	if size, is := f.reply(in, found, quiet); is {
		if size > 0 {
			f.asked = f.asked[:0]
		}
		return size, 0, nil
	}
	if !found {
		return n, 0, nil
	}
	unit, pdu = in[0], in[1:n-2]
	f.asked = f.asked[:0]
	if f.isOther(unit) && check(f.widths, pdu) == 0 {
		f.asked = append(f.asked, in[:n-2]...)
	}
	return n, unit, pdu
}

// mayOutgrow allows for a write of many registers, whose byte count and first data byte
// can happen to be its reply's CRC. One more byte does not count, since any good frame is
// still good with a stray zero after it.
func (f *rtuFraming) mayOutgrow(in []byte, size int, quiet bool) bool {
	n, found := f.widths.NextRTURequest(in, quiet)
	if found {
		return n > size+1
	}
	return n == 0 && !quiet
}

// reply reports whether in is to be taken for another unit's reply, and returns its
// size, or 0 if it is unfinished. The same bytes may also be a good request.
func (f *rtuFraming) reply(in []byte, isRequest, quiet bool) (size int, is bool) {
	start := 0
	if isIdleByte(in[0]) && f.isOwed(in[1:]) {
		start = 1
	}
	frame := in[start:]
	owed, pduSize := f.isOwed(frame), f.widths.ReplySize(frame[1:])
	if !f.isOther(frame[0]) || pduSize < 0 || isRequest && !owed {
		return 0, false
	}
	size = pduSize + mbwire.RTUOverhead
	switch {
	case size <= len(frame) && mbwire.ValidRTU(frame[:size]):
		return start + size, true
	case size > len(frame) && !quiet:
		return 0, true
	case owed && !isRequest:
		return start + min(size, len(frame)), true // damaged, or cut short
	}
	return 0, false
}

// isOwed reports whether frame, which has at least three bytes, begins as the reply to
// the last request must.
func (f *rtuFraming) isOwed(frame []byte) bool {
	if len(f.asked) == 0 || frame[0] != f.asked[0] || frame[1] != f.asked[1] {
		return false
	}
	request := f.asked[1:]
	shape := f.widths.ShapeOf(request)
	return shape.Size == 0 || shape.Agrees(request, frame[1:])
}

func (f *rtuFraming) isOther(unit uint8) bool { return unit != broadcast && !f.owns[unit] }

// isIdleByte reports whether b is what a line that nobody drives is often read as.
func isIdleByte(b byte) bool { return b == 0x00 || b == 0xFF }
