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
// It works as [DecodeASCIIDigits] does.
func DecodeASCII(frame []byte) (unit uint8, pdu []byte, ok bool) {
	if len(frame) < ASCIIOverhead || frame[0] != ':' || !bytes.HasSuffix(frame, []byte("\r\n")) {
		return 0, nil, false
	}
	return DecodeASCIIDigits(frame[1 : len(frame)-2])
}

// DecodeASCIIDigits decodes what lies between a frame's delimiters. The PDU of a good
// frame has at least a function code, and overwrites the digits. A bad frame is left
// as it is, to be shown in an error.
func DecodeASCIIDigits(digits []byte) (unit uint8, pdu []byte, ok bool) {
	const unitAndLRC = 2
	var raw [unitAndLRC + MaxPDU]byte
	if len(digits) < 2*(unitAndLRC+1) || len(digits) > 2*len(raw) {
		return 0, nil, false
	}
	n, err := hex.Decode(raw[:], digits)
	if err != nil || LRC(raw[:n]) != 0 {
		return 0, nil, false
	}
	return raw[0], digits[:copy(digits, raw[1:n-1])], true
}
