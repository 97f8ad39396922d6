package modbus

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

type asciiCodec struct{ verifier }

func (c *asciiCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	return mbwire.AppendASCII(dst, r.Unit, r.Payload), c.expect(r, mbwire.ASCIIOverhead, 2)
}

// Decode leaves m zero, which is Noise, for all but a good frame.
func (c *asciiCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	run := in[:min(len(in), mbwire.MaxASCII)]
	// A colon begins a frame wherever it comes, and so ends whatever was before.
	if next := bytes.IndexByte(run[1:], ':'); next >= 0 {
		run = run[:1+next]
	}
	if c.lenient {
		return c.decodeLenient(run, len(run) < len(in), w, m)
	}
	if run[0] != ':' {
		return len(run)
	}
	if size := bytes.IndexByte(run, '\n') + 1; size > 0 {
		if unit, pdu, ok := mbwire.DecodeASCII(run[:size]); ok {
			c.setReply(m, unit, pdu)
		}
		return size
	}
	if len(run) < len(in) {
		return len(run)
	}
	return 0
}

// decodeLenient also takes '>' for the colon, and CR or LF alone for the end. The run
// has no colon after its start, and more says that other input follows it.
func (c *asciiCodec) decodeLenient(run []byte, more bool, w proto.Wire, m *proto.Message) int {
	if next := bytes.IndexByte(run[1:], '>'); next >= 0 {
		run, more = run[:1+next], true
	}
	if run[0] != ':' && run[0] != '>' {
		return len(run)
	}
	end := bytes.IndexAny(run, "\r\n")
	size := end + 1
	switch {
	case end < 0 && more:
		return len(run)
	case end < 0:
		return 0
	case bytes.HasPrefix(run[end:], []byte("\r\n")):
		size++
	case run[end] == '\r' && size == len(run) && !more && !w.Silent():
		return 0 // the next request must not collide with an LF
	}
	if unit, pdu, ok := mbwire.DecodeASCIIDigits(run[1:end]); ok {
		c.setReply(m, unit, pdu)
	}
	return size
}
