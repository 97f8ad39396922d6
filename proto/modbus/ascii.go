package modbus

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

type asciiCodec struct{ verifier }

func (*asciiCodec) Encode(dst []byte, r *proto.Request) (out []byte, replySize int) {
	return mbwire.AppendASCII(dst, r.Unit, r.Payload), shapeOf(r.Payload).onWire(mbwire.ASCIIOverhead, 2)
}

// Decode leaves m zero, which is Noise, for all but a good frame.
func (*asciiCodec) Decode(in []byte, _ proto.Wire, m *proto.Message) int {
	run := in[:min(len(in), mbwire.MaxASCII)]
	// A colon begins a frame wherever it comes, and so ends whatever was before.
	if next := bytes.IndexByte(run[1:], ':'); next >= 0 {
		run = run[:1+next]
	}
	if run[0] != ':' {
		return len(run)
	}
	if size := bytes.IndexByte(run, '\n') + 1; size > 0 {
		if unit, pdu, ok := mbwire.DecodeASCII(run[:size]); ok {
			setReply(m, unit, pdu)
		}
		return size
	}
	if len(run) < len(in) {
		return len(run)
	}
	return 0
}
