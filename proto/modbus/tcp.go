package modbus

import (
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

type tcpCodec struct{ verifier }

func (c *tcpCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	if size := c.widths.RegisterRead(r.Payload); size > 0 {
		replySize = mbwire.MBAPSize + mbwire.ReadHead + size
	} else {
		replySize = c.expect(r, mbwire.MBAPSize, 1)
	}
	return mbwire.AppendMBAP(dst, r.ID, r.Unit, r.Payload), replySize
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
