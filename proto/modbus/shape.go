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

// shape is what a request says of its reply, unless that is an exception.
type shape struct {
	size int  // of the PDU; 0 if the request does not tell
	echo bool // it repeats the request's start; otherwise it has a byte count
}

// shapeOf takes a request that has passed checkPDU.
func shapeOf(request []byte) shape {
	switch request[0] {
	case mbwire.ReadHolding, mbwire.ReadInput, mbwire.ReadWrite:
		return shape{size: readHead + 2*int(word(request, 3))}
	case mbwire.ReadCoils, mbwire.ReadDiscrete:
		return shape{size: readHead + mbwire.BitBytes(int(word(request, 3)))}
	case mbwire.WriteCoil, mbwire.WriteRegister, mbwire.WriteCoils, mbwire.WriteRegisters:
		return shape{pairSize, true}
	case mbwire.MaskWrite:
		return shape{maskWriteSize, true}
	}
	return shape{}
}

// agrees reports whether a reply with the right function and a known size may
// begin as start does, which may stop short of its end or run past it.
func (s shape) agrees(request, start []byte) bool {
	if s.echo {
		return bytes.HasPrefix(request, start[:min(len(start), s.size)])
	}
	return len(start) < readHead || int(start[1]) == s.size-readHead
}

// onWire returns the size of the reply's frame, or 0 if that is unknown.
func (s shape) onWire(overhead, perByte int) int {
	if s.size == 0 {
		return 0
	}
	return overhead + perByte*s.size
}

// verify says whether reply can be the answer to request.
func verify(request, reply []byte) error {
	if len(reply) == 0 {
		return errLength
	}
	if reply[0]&^mbwire.ExceptionBit != request[0] {
		return errFunction
	}
	switch s := shapeOf(request); {
	case isException(reply):
		return lengthIs(reply, exceptionSize)
	case isDeviceID(request):
		return verifyDeviceID(reply)
	case s.size == 0:
		return nil
	case s.agrees(request, reply):
		return lengthIs(reply, s.size)
	case s.echo:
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

// verifier is the part of a codec that does not depend on the framing.
type verifier struct{}

func (*verifier) Verify(r *proto.Request, m *proto.Message) error {
	return verify(r.Payload, m.Payload)
}

func setReply(m *proto.Message, unit uint8, pdu []byte) {
	m.Kind, m.Unit, m.Payload = proto.Reply, unit, pdu
	if len(pdu) == exceptionSize && isException(pdu) && Exception(pdu[1]) == GatewayTargetFailed {
		m.Kind = proto.Absent
	}
}
