package modbus

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// lenientTCPCodec ends a frame where its PDU says, and skips what lies between
// frames. A frame begins with a sound header, or else with the id, the unit and the
// function of a request that awaits its reply.
type lenientTCPCodec struct {
	tcpCodec

	// sent holds the latest requests, by the low byte of their ids. The reply to one
	// that has been overwritten is still found if its header is sound.
	sent   [256]sentRequest
	latest byte // index into sent

	// padding counts the bytes that the last header announced beyond its PDU. They
	// may never come, so they cannot be skipped unseen, but a header among them is
	// believed only if it resembles a reply.
	padding int
}

type sentRequest struct {
	id        uint16 // 0 once it is answered
	unit      uint8
	start     [mbwire.PairSize]byte // of the PDU
	replySize int                   // of the frame, or 0
}

// resembles reports whether a frame has the request's unit and function.
func (s *sentRequest) resembles(frame []byte) bool {
	return frame[mbwire.MBAPSize-1] == s.unit && frame[mbwire.MBAPSize]&^mbwire.ExceptionBit == s.start[0]
}

// echoedBy reports whether a PDU is a read request that has come back, whose address
// must not be taken for a byte count.
func (s *sentRequest) echoedBy(pdu []byte) bool {
	return mbwire.FunctionOf(pdu).Read != nil && bytes.Equal(pdu, s.start[:])
}

func (c *lenientTCPCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	out, replySize = c.tcpCodec.Encode(dst, r)
	c.latest = byte(r.ID)
	c.sent[c.latest] = sentRequest{id: r.ID, unit: r.Unit, replySize: replySize}
	copy(c.sent[c.latest].start[:], r.Payload)
	return out, replySize
}

func (c *lenientTCPCodec) Decode(in []byte, _ proto.Wire, m *proto.Message) int {
	if len(in) <= mbwire.MBAPSize {
		return 0
	}
	id := uint16(mbwire.Word(in, 0))
	sent := &c.sent[byte(id)]
	// Id 0 is no evidence, since padding is mostly zeros.
	awaited := id != 0 && sent.id == id && sent.resembles(in)
	h, err := mbwire.ParseMBAP(in)
	sound := err == nil && in[mbwire.MBAPSize] != 0 && (c.padding == 0 || c.sent[c.latest].resembles(in))

	size := 0
	if awaited || sound {
		size = c.frameSize(in, h.Size, sent, awaited)
	}
	switch {
	case size == 0:
		c.padding = max(c.padding-1, 0)
		return 1
	case len(in) < size:
		return 0
	case awaited:
		sent.id = 0
	}
	m.ID = id
	c.padding = max(h.Size-size, 0)
	c.setReply(m, in[mbwire.MBAPSize-1], in[mbwire.MBAPSize:size])
	return size
}

// frameSize returns the least size of the frame at in[0], or 0 if nothing tells it.
// The size that its header announces is 0 if that is unsound.
func (c *lenientTCPCodec) frameSize(in []byte, announced int, sent *sentRequest, awaited bool) int {
	pdu := in[mbwire.MBAPSize:]
	switch {
	case mbwire.IsException(pdu):
		return mbwire.MBAPSize + mbwire.ExceptionSize
	case announced == 0:
	case awaited && announced == sent.replySize: // the header and the request outvote the byte count
		return announced
	case !awaited && c.anyByteCount, announced <= len(in) && sent.echoedBy(in[mbwire.MBAPSize:announced]):
		return announced
	}
	if size := c.widths.ReplySize(pdu); size > 0 {
		return mbwire.MBAPSize + size
	}
	return announced
}
