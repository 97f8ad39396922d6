package modbus

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// lastKind is the bit of [proto.Shape.Kinds] that all higher functions share.
const lastKind = 31

// RequestShape implements [proto.Shaper].
func (p TCP) RequestShape(pdu []byte) proto.Shape { return p.rules().requestShape(pdu) }

// RequestShape implements [proto.Shaper].
func (p RTU) RequestShape(pdu []byte) proto.Shape { return p.rules().requestShape(pdu) }

// RequestShape implements [proto.Shaper].
func (p ASCII) RequestShape(pdu []byte) proto.Shape { return p.rules().requestShape(pdu) }

// ReplyShape implements [proto.Shaper].
func (p TCP) ReplyShape(pdu []byte) proto.Shape { return p.rules().replyShape(pdu) }

// ReplyShape implements [proto.Shaper].
func (p RTU) ReplyShape(pdu []byte) proto.Shape { return p.rules().replyShape(pdu) }

// ReplyShape implements [proto.Shaper].
func (p ASCII) ReplyShape(pdu []byte) proto.Shape { return p.rules().replyShape(pdu) }

// AppendFence implements [proto.Shaper].
func (TCP) AppendFence(dst, blocked []byte, n int) []byte { return appendFence(dst, blocked, n) }

// AppendFence implements [proto.Shaper].
func (RTU) AppendFence(dst, blocked []byte, n int) []byte { return appendFence(dst, blocked, n) }

// AppendFence implements [proto.Shaper].
func (ASCII) AppendFence(dst, blocked []byte, n int) []byte { return appendFence(dst, blocked, n) }

// requestShape is the function, and the length of a read's reply or the echo of a write.
func (r rules) requestShape(request []byte) proto.Shape {
	s := r.widths.ShapeOf(request)
	return r.shape(request[0], s.Size, request[:s.Echo])
}

func (r rules) replyShape(reply []byte) proto.Shape {
	switch {
	case len(reply) == 0:
		return proto.Shape{}
	case reply[0] == mbwire.ExceptionBit && r.lenient: // an exception that names no function
		return proto.Shape{Kinds: ^uint32(0)}
	case mbwire.IsException(reply):
		return proto.Shape{Kinds: kindOf(reply[0] &^ mbwire.ExceptionBit)}
	case mbwire.FunctionOf(reply).Read != nil && !r.lenient && !r.anyByteCount && r.widths.ReplySize(reply) != len(reply):
		return proto.Shape{} // no reply at all, but perhaps the late echo of a request
	}
	return r.shape(reply[0], len(reply), reply)
}

// shape leaves the form open where a lenient setting accepts several.
func (r rules) shape(function byte, size int, echo []byte) proto.Shape {
	s := proto.Shape{Kinds: kindOf(function)}
	switch function {
	case mbwire.ReadCoils, mbwire.ReadDiscrete, mbwire.ReadHolding, mbwire.ReadInput, mbwire.ReadWrite:
		if !r.lenient && !r.anyByteCount {
			s.Form = uint32(size)
		}
	case mbwire.WriteCoil, mbwire.WriteRegister, mbwire.WriteCoils, mbwire.WriteRegisters, mbwire.MaskWrite:
		if !r.lenient && !r.anyWriteReply {
			s.Form = crc32.ChecksumIEEE(echo)
		}
	}
	return s
}

func kindOf(function byte) uint32 { return 1 << min(function, lastKind) }

// The fences for a request that names a range, in order. A read can consume data, as
// from a FIFO, so those come first that stay within what the caller asked for.
const (
	twoItems = iota // many devices refuse to read half of a 32-bit value
	oneItem
	otherTable
	longerCount
)

// appendFence appends a read near the blocked request. The driver skips one that is
// not valid, or whose reply would look like an owed one.
func appendFence(dst, blocked []byte, n int) []byte {
	function, count, ok := rangeOf(blocked)
	if !ok {
		return appendReport(dst, n)
	}
	// Replies to reads of bits differ only in whole bytes.
	step := 1
	if function <= mbwire.ReadDiscrete {
		step = 8
	}
	switch {
	case n == twoItems && count > step:
		count = step + 1
	case n == oneItem:
		count = 1
	case n == otherTable:
		function = otherRead[function]
	case n == longerCount && count%2 == 0:
		count += max(step, 2)
	case n == longerCount:
		count += step
	default:
		return dst
	}
	if function <= mbwire.ReadDiscrete && mbwire.BitBytes(count) == 3 && blocked[1] == 3 {
		return dst // an adapter's echo of this would pass for its reply
	}
	dst = append(dst, function, blocked[1], blocked[2])
	return binary.BigEndian.AppendUint16(dst, uint16(count))
}

var otherRead = [...]byte{
	mbwire.ReadCoils: mbwire.ReadDiscrete, mbwire.ReadDiscrete: mbwire.ReadCoils,
	mbwire.ReadHolding: mbwire.ReadInput, mbwire.ReadInput: mbwire.ReadHolding,
}

// rangeOf returns the function that reads the range which a request names, and the
// count of that range. Its address follows the function code.
func rangeOf(request []byte) (read byte, count int, ok bool) {
	switch request[0] {
	case mbwire.ReadCoils, mbwire.ReadDiscrete, mbwire.ReadHolding, mbwire.ReadInput:
		return request[0], mbwire.Word(request, 3), true
	case mbwire.WriteCoil:
		return mbwire.ReadCoils, 1, true
	case mbwire.WriteCoils:
		return mbwire.ReadCoils, mbwire.Word(request, 3), true
	case mbwire.WriteRegister, mbwire.MaskWrite:
		return mbwire.ReadHolding, 1, true
	case mbwire.WriteRegisters, mbwire.ReadWrite:
		return mbwire.ReadHolding, mbwire.Word(request, 3), true
	}
	return 0, 0, false
}

// appendReport appends a request that names no address. An exception serves as well
// as the report.
func appendReport(dst []byte, n int) []byte {
	reports := [...]byte{mbwire.ServerID, mbwire.EventCounter}
	if n >= len(reports) {
		return dst
	}
	return append(dst, reports[n])
}
