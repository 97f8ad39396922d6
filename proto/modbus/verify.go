package modbus

import (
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

// rules are the settings that the three protocols share, and SwapCRC.
type rules struct {
	widths                               mbwire.Widths
	lenient, anyByteCount, anyWriteReply bool
	swapCRC                              bool
}

// mends reports whether any reply that breaks the standard may be accepted.
func (r *rules) mends() bool { return r.lenient || r.anyByteCount || r.anyWriteReply }

// verifier is the part of a codec that does not depend on the framing.
type verifier struct{ rules }

// Verify rewrites a reply that only a lenient setting accepts in its standard form,
// so nothing that reads replies needs to know those settings.
func (v *verifier) Verify(r *proto.Request, m *proto.Message) error {
	if size, reply := v.widths.RegisterRead(r.Payload), m.Payload; size > 0 && len(reply) == mbwire.ReadHead+size &&
		reply[0] == r.Payload[0] && int(reply[1]) == size {
		return nil
	}
	err := verify(v.widths, r.Payload, m.Payload)
	if err == nil || !v.mends() || len(m.Payload) == 0 {
		return err
	}
	// A link without ids has m.ID 0, or one that the device has changed.
	identified := m.ID != 0 && m.ID == r.ID
	mended := v.mend(r.Payload, m.Payload, identified)
	if mended == nil {
		return err
	}
	m.Payload = mended
	return nil
}

// expect returns the size on the wire of the reply to r, or 0 if that is unknown.
func (v *verifier) expect(r *proto.Request, overhead, perByte int) int {
	if size := v.widths.RegisterRead(r.Payload); size > 0 {
		return overhead + perByte*(mbwire.ReadHead+size)
	}
	s := v.widths.ShapeOf(r.Payload)
	if s.Size == 0 {
		return 0
	}
	return overhead + perByte*s.Size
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

func (r *rules) setReply(m *proto.Message, unit uint8, pdu []byte) {
	m.Kind, m.Unit, m.Payload = proto.Reply, unit, pdu
	whole := len(pdu) == mbwire.ExceptionSize || r.lenient && len(pdu) > mbwire.ExceptionSize
	if !whole || !mbwire.IsException(pdu) {
		return
	}
	switch Exception(pdu[1]) {
	case GatewayTargetFailed:
		m.Kind = proto.Absent
	case Acknowledge, GatewayPathUnavailable:
		m.Interim = true
	}
}
