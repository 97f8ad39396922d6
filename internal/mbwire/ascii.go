package mbwire

import (
	"bytes"
	"encoding/hex"
)

// Sizes of an ASCII frame: a colon, then the unit, the PDU and the LRC in hex,
// then CR LF.
const (
	ASCIIOverhead = 7 // beside two digits for each byte of the PDU
	MaxASCII      = ASCIIOverhead + 2*MaxPDU
)

// LRC returns the byte that brings the sum of b to zero.
func LRC(b []byte) byte {
	var sum byte
	for _, c := range b {
		sum += c
	}
	return -sum
}

// AppendASCII appends an ASCII frame.
func AppendASCII(dst []byte, unit uint8, pdu []byte) []byte {
	dst = appendHex(append(dst, ':'), unit)
	for _, c := range pdu {
		dst = appendHex(dst, c)
	}
	return append(appendHex(dst, LRC(pdu)-unit), '\r', '\n')
}

// appendHex writes upper case, as the specification asks and package hex cannot.
func appendHex(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, digits[c>>4], digits[c&15])
}

// DecodeASCII decodes a whole frame, from its colon to its LF, in either case.
// It works in place: pdu is a slice of frame, which is overwritten even if it
// proves bad. The PDU of a good frame has at least a function code.
func DecodeASCII(frame []byte) (unit uint8, pdu []byte, ok bool) {
	if len(frame) < ASCIIOverhead+2 || len(frame) > MaxASCII ||
		frame[0] != ':' || !bytes.HasSuffix(frame, []byte("\r\n")) {
		return 0, nil, false
	}
	n, err := hex.Decode(frame, frame[1:len(frame)-2])
	if err != nil || LRC(frame[:n]) != 0 {
		return 0, nil, false
	}
	return frame[0], frame[1 : n-1], true
}
