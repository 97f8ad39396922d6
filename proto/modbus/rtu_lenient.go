package modbus

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// maxPadding is how many bytes a lenient codec allows between a PDU and its CRC.
// Each is one more chance for a damaged frame to pass.
const maxPadding = 16

// nonstandardFrame looks for a frame that only the lenient settings allow, where
// standardFrame has found none; owed says that it began like the reply to request.
// With noise, it gives the size of the damaged reply which begins here, or 0.
func (c *rtuCodec) nonstandardFrame(request, in []byte, w proto.Wire, owed bool) (n, damaged int) {
	size := c.nonstandardSize(request, in[1:])
	if size > 0 {
		owed = true
	} else if c.lenient && (request != nil || in[0] != broadcast && in[0] != idleByte) {
		size = c.widths.ReplySize(in[1:])
	}
	least := size + mbwire.RTUOverhead
	if size <= 0 || least > mbwire.MaxRTU {
		return 1, 0
	}
	// An adapter's echo of the request has a good CRC too, even with zeros after it.
	if echo := len(request) + mbwire.RTUOverhead; request != nil && bytes.HasPrefix(request, in[1:min(len(in), 1+len(request))]) {
		if len(in) < echo && !w.Silent() {
			return 0, 0
		}
		if len(in) >= echo && c.goodCRC(in[:echo]) {
			return 1, 0
		}
	}
	most := c.withPadding(least)
	n = c.shortestFrame(in, least, most)
	switch {
	case n > 0:
		return n, 0
	case len(in) < most && (!w.Silent() || owed && !c.overtaken(in, least)):
		return 0, 0
	case owed:
		return 1, least
	}
	return 1, 0
}

// nonstandardSize returns the size without padding of a PDU that begins as start does,
// if a setting lets that be the reply to request, which may be nil. Otherwise it is 0.
func (c *rtuCodec) nonstandardSize(request, start []byte) int {
	if request == nil || len(start) < mbwire.ReadHead {
		return 0
	}
	switch s := c.widths.ShapeOf(request); {
	case c.lenient && start[0] == mbwire.ExceptionBit:
		return mbwire.ExceptionSize
	case start[0] != request[0] || s.Size == 0:
	case c.anyByteCount && s.Counted && hasLongCount(start, s.Size-mbwire.ReadHead):
		return s.Size + 1
	case c.anyByteCount && s.Counted, c.anyWriteReply && s.Echo > 0:
		return s.Size
	case c.lenient && s.Counted && int(start[1]) == s.Size-mbwire.ReadHead+1: // it counts a byte of padding
		return s.Size
	}
	return 0
}

// withPadding returns the most that a frame of the given size may grow to.
func (c *rtuCodec) withPadding(size int) int {
	if !c.lenient {
		return size
	}
	return min(size+maxPadding, mbwire.MaxRTU)
}

// overtaken reports whether a good frame begins after in[0] and reaches end, which
// shows that the rest of the frame at in[0] is not coming.
func (c *rtuCodec) overtaken(in []byte, end int) bool {
	for at := 1; at < len(in); at++ {
		if least, _ := c.describedFrame(in[at:]); least > 0 {
			if n := c.shortestFrame(in[at:], least, c.withPadding(least)); n > 0 && at+n >= end {
				return true
			}
		}
	}
	return false
}
