package mbwire

import (
	"encoding/binary"
	"errors"
)

// Sizes of a Modbus TCP frame.
const (
	MBAPSize = 7 // the header: id, protocol, length and unit
	MaxTCP   = MBAPSize + MaxPDU
)

// ErrMBAP is a header that no Modbus TCP frame can have.
var ErrMBAP = errors.New("not a Modbus TCP header, which has protocol 0 and a length from 2 to 254")

// MBAP is the header of a Modbus TCP frame.
type MBAP struct {
	ID   uint16
	Unit uint8
	Size int // of the whole frame; the PDU is frame[MBAPSize:Size]
}

// AppendMBAP appends a Modbus TCP frame.
func AppendMBAP(dst []byte, id uint16, unit uint8, pdu []byte) []byte {
	length := 1 + len(pdu)
	dst = append(dst, byte(id>>8), byte(id), 0, 0, byte(length>>8), byte(length), unit)
	return append(dst, pdu...)
}

// ParseMBAP parses the first MBAPSize bytes of b, which must have them. The PDU
// of a good header has at least a function code. The only error is [ErrMBAP].
func ParseMBAP(b []byte) (MBAP, error) {
	// Read as one number, a protocol other than 0 is a length that is too great.
	length := binary.BigEndian.Uint32(b[2:MBAPSize])
	if length < 2 || length > 1+MaxPDU {
		return MBAP{}, ErrMBAP
	}
	return MBAP{binary.BigEndian.Uint16(b), b[6], MBAPSize - 1 + int(length)}, nil
}
