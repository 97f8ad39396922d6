package modbus

import (
	"bytes"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// These are made ahead, so that a device cannot make the owner allocate.
var (
	errFunction = fmt.Errorf("%w: its function is not the request's", core.ErrBadReply)
	errLength   = fmt.Errorf("%w: its length or byte count does not fit the request", core.ErrBadReply)
	errEcho     = fmt.Errorf("%w: it does not repeat what was written", core.ErrBadReply)
	errHeader   = fmt.Errorf("%w: %w", core.ErrBadReply, mbwire.ErrMBAP)
)

// rules are a protocol's settings, and the part of a codec that does not depend on
// the framing.
type rules struct {
	widths                               mbwire.Widths
	lenient, anyByteCount, anyWriteReply bool
	swapCRC                              bool
}

// mends reports whether any reply that breaks the standard may be accepted.
func (r *rules) mends() bool { return r.lenient || r.anyByteCount || r.anyWriteReply }

// Verify rewrites a reply that only a lenient setting accepts in its standard form,
// so nothing that reads replies needs to know those settings.
func (r *rules) Verify(request *proto.Request, m *proto.Message) error {
	err := verify(r.widths, request.Payload, m.Payload)
	if err == nil || !r.mends() || len(m.Payload) == 0 {
		return err
	}
	// A link without ids has m.ID 0, or one that the device has changed.
	identified := m.ID != 0 && m.ID == request.ID
	mended := r.mend(request.Payload, m.Payload, identified)
	if mended == nil {
		return err
	}
	m.Payload = mended
	return nil
}

// verify says whether reply is a standard answer to request.
func verify(w mbwire.Widths, request, reply []byte) error {
	if len(reply) == 0 {
		return errLength
	}
	if reply[0]&^mbwire.ExceptionBit != request[0] {
		return errFunction
	}
	switch s := w.ShapeOf(request); {
	case mbwire.IsException(reply):
		return lengthIs(reply, mbwire.ExceptionSize)
	case !s.Known:
		return nil
	case mbwire.IsDeviceID(request):
		return verifyDeviceID(reply)
	case s.Size == 0:
		return lengthIs(reply, w.ReplySize(reply))
	case s.Agrees(request, reply):
		return lengthIs(reply, s.Size)
	case s.Echo > 0:
		return errEcho
	}
	return errLength
}

func lengthIs(reply []byte, size int) error {
	if len(reply) != size {
		return errLength
	}
	return nil
}

// mend returns the standard form of a reply that has failed verify, made in place,
// or nil with the reply untouched. What could be a sound reply to another request
// passes only if a transaction id has identified it as this request's.
func (r *rules) mend(request, reply []byte, identified bool) []byte {
	if mbwire.IsException(reply) {
		return r.mendException(request, reply, identified)
	}
	s, write := r.widths.ShapeOf(request), r.widths.WriteEcho(request)
	// An adapter's echo of the request must not pass for a padded reply. On RTU it
	// lacks its last byte if the CRC ends in zero.
	echoed := s.Echo != len(request) && len(request) > 1 && bytes.HasPrefix(reply, request[:max(len(request)-1, mbwire.ReadHead)])
	switch {
	case reply[0] != request[0]:
		return nil
	case r.anyWriteReply && write != nil && len(reply) >= len(write) && (identified || !echoed):
		return reply[:copy(reply, write)]
	case echoed:
		return nil
	}
	if r.lenient {
		if size := r.unpaddedSize(s, reply); size > 0 && size < len(reply) && verify(r.widths, request, reply[:size]) == nil {
			return reply[:size]
		}
	}
	if s.Counted && len(reply) > mbwire.ReadHead {
		return r.mendCount(s, reply, identified)
	}
	return nil
}

func (r *rules) mendException(request, reply []byte, identified bool) []byte {
	function := reply[0] &^ mbwire.ExceptionBit
	if !r.lenient || len(reply) < mbwire.ExceptionSize || function != request[0] && function != 0 && !identified {
		return nil
	}
	reply[0] = request[0] | mbwire.ExceptionBit
	return reply[:mbwire.ExceptionSize]
}

func (r *rules) unpaddedSize(s mbwire.Shape, reply []byte) int {
	if s.Size > 0 {
		return s.Size
	}
	return r.widths.ReplySize(reply)
}

// mendCount is mend for a reply whose byte count is not the one expected.
func (r *rules) mendCount(s mbwire.Shape, reply []byte, identified bool) []byte {
	count, data := int(reply[1]), reply[mbwire.ReadHead:]
	want := len(data)
	if s.Size > 0 {
		want = s.Size - mbwire.ReadHead
	}
	selfSize := r.widths.ReplySize(reply)
	switch {
	case r.anyByteCount && hasLongCount(reply, want) && len(data) == want+1:
		copy(data, data[1:])
	case r.anyByteCount && len(data) == want:
		if r.lenient && !identified && selfSize > 0 && selfSize < len(reply) {
			return nil // it may be a shorter reply with padding
		}
	case r.lenient && count > want && count <= len(data):
		// The count includes the padding. Were it a multiple of what was asked for, the
		// registers might be wide, and their first bytes would be a wrong value.
		wide := reply[0] > mbwire.ReadDiscrete && (2*count)%want == 0 && count >= 2*want
		if wide || !identified && selfSize != mbwire.Impossible {
			return nil
		}
	default:
		return nil
	}
	reply[1] = byte(want)
	return reply[:mbwire.ReadHead+want]
}

// hasLongCount reports whether a reply counts size bytes of data in 16 bits.
func hasLongCount(start []byte, size int) bool {
	return len(start) > mbwire.ReadHead && mbwire.Word(start, 1) == size
}

// frameSize returns the size on the wire of the reply to request, or 0 if that is
// unknown.
func (r *rules) frameSize(request []byte, overhead, perByte int) int {
	if size := r.widths.ShapeOf(request).Size; size > 0 {
		return overhead + perByte*size
	}
	return 0
}

func (r *rules) setReply(m *proto.Message, unit uint8, pdu []byte) {
	m.Kind, m.Unit, m.Payload = proto.Reply, unit, pdu
	whole := len(pdu) == mbwire.ExceptionSize || r.lenient && len(pdu) > mbwire.ExceptionSize
	if whole && mbwire.IsException(pdu) && Exception(pdu[1]) == GatewayTargetFailed {
		m.Kind = proto.Absent
	}
}
