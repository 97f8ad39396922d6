package modbus

import (
	"math/bits"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// A line that nobody drives is often read as a byte of 0x00 or 0xFF, just
// before or after a frame. No reply comes from unit 0, but 255 is in use.
const idleByte = 0xFF

// rtuCodec finds frames in a stream that has no markers. It judges one start at
// a time, looking at no more than one frame's worth of bytes, so its time is
// linear in the input.
//
// Its methods that look for a frame return the size of the good one at in[0], or 1
// for a byte of noise, or 0 to wait.
type rtuCodec struct {
	verifier

	// damaged counts the bytes still to be passed of an owed reply that failed its
	// CRC. A frame that reaches their end may be the true reply, after a false
	// start. One that lies inside them is that reply's data.
	damaged int
}

func (c *rtuCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	out = mbwire.AppendRTU(dst, r.Unit, r.Payload)
	if crc := out[len(out)-2:]; c.swapCRC {
		crc[0], crc[1] = crc[1], crc[0]
	}
	return out, c.expect(r, mbwire.RTUOverhead, 1)
}

func (c *rtuCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	var request []byte
	if r := w.Owed(in[0]); r != nil {
		request = r.Payload
	}
	n, damaged := c.standardFrame(request, in, w)
	if n == 1 && c.mends() {
		var least int
		n, least = c.nonstandardFrame(request, in, w, damaged > 0)
		damaged = max(damaged, least)
	}
	if n == 1 {
		c.damaged = max(c.damaged, damaged)
	} else if n > 1 && n >= c.damaged {
		c.setReply(m, in[0], in[1:n-2])
	}
	c.damaged = max(0, c.damaged-n)
	return n
}

// goodCRC reports whether frame has a possible size and ends in its CRC.
func (c *rtuCodec) goodCRC(frame []byte) bool {
	if len(frame) < mbwire.MinRTU || len(frame) > mbwire.MaxRTU {
		return false
	}
	end := len(frame) - 2
	crc, highFirst := mbwire.CRC(frame[:end]), uint16(mbwire.Word(frame, end))
	return crc == bits.ReverseBytes16(highFirst) && (c.lenient || !c.swapCRC) || crc == highFirst && (c.lenient || c.swapCRC)
}

// standardFrame looks for a frame that keeps the rules. The request is the one owed
// by the unit at in[0], or nil. With noise, it gives the size of the damaged reply
// to that request which begins here, or 0.
func (c *rtuCodec) standardFrame(request, in []byte, w proto.Wire) (n, damaged int) {
	size := mbwire.Impossible
	if request != nil {
		size = c.owedSize(request, in[1:])
	}
	n = size + mbwire.RTUOverhead
	switch {
	case size == mbwire.Impossible:
		return c.strayFrame(in, w), 0
	case size == mbwire.Unknown:
		return c.silentFrame(in, w), 0
	case len(in) < n:
		// No pause ends a reply that is owed: the reply timeout and the hold do.
		return 0, 0
	case c.goodCRC(in[:n]):
		return n, 0
	}
	return 1, n
}

// strayFrame frames a reply that nobody waits for. Passing over it whole keeps
// its data from being searched for frames.
func (c *rtuCodec) strayFrame(in []byte, w proto.Wire) int {
	n, good := c.describedFrame(in)
	if good {
		return n
	}
	if n <= len(in) || w.Silent() {
		return 1
	}
	if in[0] == idleByte {
		if _, next := c.describedFrame(in[1:]); next {
			return 1
		}
	}
	return 0
}

// describedFrame returns the least size that a frame at in[0] has by its own
// account, or 0 if none begins there, and whether it is whole and good.
func (c *rtuCodec) describedFrame(in []byte) (n int, good bool) {
	if len(in) == 0 || in[0] == broadcast {
		return 0, false
	}
	size := c.widths.ReplySize(in[1:])
	if size < 0 {
		return 0, false
	}
	n = size + mbwire.RTUOverhead
	return n, n <= len(in) && c.goodCRC(in[:n])
}

// silentFrame frames an owed reply of unknown length: it ends at a silence
// before which the CRC is good.
func (c *rtuCodec) silentFrame(in []byte, w proto.Wire) int {
	if len(in) > mbwire.MaxRTU {
		return 1
	}
	if !w.Silent() {
		return 0
	}
	// Idle bytes at the end are noise, except those that the CRC needs.
	n := len(in)
	for n > 0 && in[n-1] == idleByte {
		n--
	}
	return c.shortestFrame(in, n, len(in))
}

// shortestFrame returns the first size from least to most at which in has a good
// CRC, or 0.
func (c *rtuCodec) shortestFrame(in []byte, least, most int) int {
	for n := least; n <= min(most, len(in)); n++ {
		if c.goodCRC(in[:n]) {
			return n
		}
	}
	return 0
}

// owedSize returns the least size of a standard reply to request that begins as
// start does. The size is exact once start is that long.
func (c *rtuCodec) owedSize(request, start []byte) int {
	switch s := c.widths.ShapeOf(request); {
	case len(start) == 0:
		return 1
	case start[0]&^mbwire.ExceptionBit != request[0]:
		return mbwire.Impossible
	case mbwire.IsException(start):
		return mbwire.ExceptionSize
	case !s.Known, s.Size == 0 && s.Counted && c.anyByteCount:
		return mbwire.Unknown
	case s.Size == 0:
		return max(c.widths.ReplySize(start), mbwire.Impossible)
	case s.Agrees(request, start):
		return s.Size
	}
	return mbwire.Impossible
}
