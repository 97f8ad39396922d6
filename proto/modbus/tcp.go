package modbus

import (
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

type tcpCodec struct{ rules }

func newTCPCodec(r rules) proto.Codec {
	if r.lenient {
		return &lenientTCPCodec{tcpCodec: tcpCodec{r}}
	}
	return &tcpCodec{r}
}

func (c *tcpCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	return mbwire.AppendMBAP(dst, r.ID, r.Unit, r.Payload), c.frameSize(r.Payload, mbwire.MBAPSize, 1)
}

func (c *tcpCodec) Decode(in []byte, _ proto.Wire, m *proto.Message) int {
	if len(in) < mbwire.MBAPSize {
		return 0
	}
	h, err := mbwire.ParseMBAP(in)
	if err != nil {
		// With no marker and no checksum, the next frame cannot be found.
		m.Kind, m.Err = proto.Fatal, errHeader
		return len(in)
	}
	if len(in) < h.Size {
		return 0
	}
	m.ID = h.ID
	c.setReply(m, h.Unit, in[mbwire.MBAPSize:h.Size])
	return h.Size
}

// lenientTCPCodec ends a frame where its PDU says, and skips what lies between
// frames, padding included.
type lenientTCPCodec struct {
	tcpCodec

	// sent holds the latest unanswered requests, by the low byte of their ids. The
	// reply to one that has been overwritten is still found if its header is sound.
	sent [256]sentRequest
}

type sentRequest struct {
	id             uint16
	unit, function uint8
	replySize      int // of the frame, or 0
}

func (c *lenientTCPCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	out, replySize = c.tcpCodec.Encode(dst, r)
	c.sent[byte(r.ID)] = sentRequest{r.ID, r.Unit, r.Payload[0], replySize}
	return out, replySize
}

func (c *lenientTCPCodec) Decode(in []byte, _ proto.Wire, m *proto.Message) int {
	if len(in) <= mbwire.MBAPSize {
		return 0
	}
	id, unit := uint16(mbwire.Word(in, 0)), in[mbwire.MBAPSize-1]
	sent := &c.sent[byte(id)]
	function := in[mbwire.MBAPSize] &^ mbwire.ExceptionBit
	// Id 0 is no evidence, since padding is mostly zeros.
	awaited := id != 0 && sent.id == id && sent.unit == unit && sent.function == function

	size := c.frameEnd(in, sent, awaited)
	switch {
	case size < 0:
		return 1
	case len(in) < size:
		return 0
	case awaited:
		*sent = sentRequest{}
	}
	m.ID = id
	c.setReply(m, unit, in[mbwire.MBAPSize:size])
	return size
}

// frameEnd returns the least size of the frame at in[0], or a negative number if
// none begins there. A frame has a sound header, or else is awaited: it has the id,
// the unit and the function of a request.
func (c *lenientTCPCodec) frameEnd(in []byte, sent *sentRequest, awaited bool) int {
	pdu := in[mbwire.MBAPSize:]
	h, err := mbwire.ParseMBAP(in)
	if pdu[0] == 0 || err != nil && !awaited {
		return mbwire.Impossible
	}
	size := c.widths.ReplySize(pdu)
	switch {
	case pdu[0] == mbwire.ExceptionBit:
		size = mbwire.ExceptionSize
	case err != nil || mbwire.IsException(pdu):
	case awaited && h.Size == sent.replySize:
		return h.Size // the header and the request outvote the byte count
	case c.anyByteCount && !awaited:
		return h.Size
	}
	switch {
	case size > 0:
		return mbwire.MBAPSize + size
	case err == nil:
		return h.Size
	}
	return mbwire.Impossible
}
