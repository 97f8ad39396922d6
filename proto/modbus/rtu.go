package modbus

import (
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// A line that nobody drives is often read as a byte of 0x00 or 0xFF, just
// before or after a frame. No reply comes from unit 0, but 255 is in use.
const idleByte = 0xFF

// What a PDU's size is taken for when its start does not give a number.
const (
	misfit    = -1 // no such reply begins this way
	unbounded = -2 // only silence will tell where it ends
)

// rtuCodec finds frames in a stream that has no markers. It judges one start at
// a time, looking at no more than one frame's worth of bytes, so its time is
// linear in the input.
type rtuCodec struct {
	verifier

	// damaged counts the bytes still to be passed of an owed reply that failed its
	// CRC. A frame that reaches their end may be the true reply, after a false
	// start. One that lies inside them is that reply's data.
	damaged int
}

func (*rtuCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	return mbwire.AppendRTU(dst, r.Unit, r.Payload), shapeOf(r.Payload).onWire(mbwire.RTUOverhead, 1)
}

func (c *rtuCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	n, good := c.frame(in, w)
	if good && n >= c.damaged {
		setReply(m, in[0], in[1:n-2])
	}
	c.damaged = max(0, c.damaged-n)
	return n
}

// frame returns the size of the good frame at in[0], or 1 for a byte of noise,
// or 0 to wait.
func (c *rtuCodec) frame(in []byte, w proto.Wire) (n int, good bool) {
	size := misfit
	if r := w.Owed(in[0]); r != nil {
		size = owedSize(r.Payload, in[1:])
	}
	switch n = size + mbwire.RTUOverhead; {
	case size == misfit:
		return strayFrame(in, w)
	case size == unbounded:
		return silentFrame(in, w)
	case len(in) < n:
		// No pause ends a reply that is owed: the reply timeout and the hold do.
		return 0, false
	case mbwire.ValidRTU(in[:n]):
		return n, true
	}
	c.damaged = max(c.damaged, n)
	return 1, false
}

// strayFrame frames a reply that nobody waits for. Passing over it whole keeps
// its data from being searched for frames.
func strayFrame(in []byte, w proto.Wire) (n int, good bool) {
	n, good = describedFrame(in)
	if n <= len(in) {
		if good {
			return n, true
		}
		return 1, false
	}
	if in[0] == idleByte {
		if _, next := describedFrame(in[1:]); next {
			return 1, false
		}
	}
	if w.Silent() {
		return 1, false
	}
	return 0, false
}

// describedFrame returns the least size that a frame at in[0] has by its own
// account, or 0 if none begins there, and whether it is whole and good.
func describedFrame(in []byte) (n int, good bool) {
	if len(in) == 0 || in[0] == broadcast {
		return 0, false
	}
	size := describedSize(in[1:])
	if size == misfit {
		return 0, false
	}
	n = size + mbwire.RTUOverhead
	return n, n <= len(in) && mbwire.ValidRTU(in[:n])
}

// silentFrame frames an owed reply of unknown length: it ends at a silence
// before which the CRC is good.
func silentFrame(in []byte, w proto.Wire) (n int, good bool) {
	if len(in) > mbwire.MaxRTU {
		return 1, false
	}
	if !w.Silent() {
		return 0, false
	}
	// Idle bytes at the end are noise, except those that the CRC needs.
	for n = len(in); n > 0 && in[n-1] == idleByte; {
		n--
	}
	for crc := mbwire.CRC(in[:n]); crc != 0 || n < mbwire.MinRTU; n++ {
		if n == len(in) {
			return 0, false
		}
		crc = mbwire.UpdateCRC(crc, in[n:n+1])
	}
	return n, true
}

// owedSize returns the least size of a reply to request that begins as start
// does. The size is exact once start is that long.
func owedSize(request, start []byte) int {
	switch s := shapeOf(request); {
	case len(start) == 0:
		return 1
	case start[0]&^mbwire.ExceptionBit != request[0]:
		return misfit
	case isException(start):
		return exceptionSize
	case isDeviceID(request):
		return deviceIDReplySize(start)
	case s.size == 0:
		return unbounded
	case s.agrees(request, start):
		return s.size
	}
	return misfit
}

// describedSize is owedSize for a reply to an unknown request.
func describedSize(start []byte) int {
	if len(start) == 0 {
		return 1
	}
	switch start[0] {
	case mbwire.ReadCoils, mbwire.ReadDiscrete:
		return countedSize(start, 1)
	case mbwire.ReadHolding, mbwire.ReadInput, mbwire.ReadWrite:
		return countedSize(start, 2)
	case mbwire.WriteCoil, mbwire.WriteRegister, mbwire.WriteCoils, mbwire.WriteRegisters:
		return pairSize
	case mbwire.MaskWrite:
		return maskWriteSize
	case mbwire.Encapsulated:
		return deviceIDReplySize(start)
	}
	if start[0] > mbwire.ExceptionBit {
		return exceptionSize
	}
	return misfit
}

// countedSize sizes a reply whose byte count is a multiple of step.
func countedSize(start []byte, step int) int {
	if len(start) < readHead {
		return readHead
	}
	count := int(start[1])
	if count == 0 || count > 2*mbwire.MaxReadRegisters || count%step != 0 {
		return misfit
	}
	return readHead + count
}
