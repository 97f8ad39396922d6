// Package mbuswire is the frames of wired M-Bus (EN 13757-2), which both a master and a
// meter need.
//
//	acknowledgement  E5
//	short frame      10 C A sum 16
//	long frame       68 L L 68 C A CI data sum 16
//
// L counts the bytes from C to the end of the data, which are called the fields here, and
// the sum is theirs.
package mbuswire

import "encoding/binary"

// The bytes that begin and end frames.
const (
	Ack        = 0xE5
	StartShort = 0x10
	StartLong  = 0x68
	Stop       = 0x16
)

// Sizes in bytes.
const (
	ShortSize = 5
	HeadSize  = 4 // of a long frame, before its fields
	MaxFields = 255
	MaxFrame  = HeadSize + MaxFields + 2
)

// The functions of a C field, as [Function] returns them.
const (
	Reset        = 0x40 // SND_NKE
	Send         = 0x43 // SND_UD
	RequestAlarm = 0x4A // REQ_UD1
	RequestData  = 0x4B // REQ_UD2
	Response     = 0x08 // RSP_UD
)

// The other bits of a master's C field.
const (
	FromMaster = 0x40
	FCB        = 0x20 // the frame count bit, which changes to ask for the next telegram
	FCV        = 0x10 // the frame count bit is valid
)

// CI fields.
const (
	CISelect   = 0x52
	CIAlarm    = 0x71
	CIVariable = 0x72
)

// Addresses.
const (
	MaxPrimary = 250
	Selected   = 253 // the meters that the latest selection matched
	Everyone   = 254 // all meters answer
	Broadcast  = 255 // none does
)

// Function returns a C field without the bits that vary from one frame to the next.
func Function(c byte) byte { return c &^ (FCB | FCV) }

// Append appends a frame. It is a short one if rest, which begins at the CI field, is empty.
func Append(dst []byte, c, address byte, rest []byte) []byte {
	if len(rest) == 0 {
		return append(dst, StartShort, c, address, c+address, Stop)
	}
	length := byte(2 + len(rest))
	dst = append(dst, StartLong, length, length, StartLong, c, address)
	dst = append(dst, rest...)
	return append(dst, c+address+sum(rest), Stop)
}

// Size returns the size of the short or long frame that in begins with, which may not all
// have come. It is 0 if in cannot begin one, and at least HeadSize while the head is incomplete.
func Size(in []byte) int {
	switch {
	case in[0] == StartShort:
		return ShortSize
	case in[0] != StartLong:
		return 0
	case len(in) < HeadSize:
		return HeadSize
	case in[1] != in[2] || in[1] < 3 || in[3] != StartLong:
		return 0
	}
	return HeadSize + int(in[1]) + 2
}

// Fields returns the fields of a frame of the length that Size gave, or nil if it is damaged.
func Fields(frame []byte) []byte {
	head, end := HeadSize, len(frame)-2
	if frame[0] == StartShort {
		head = 1
	}
	if frame[end] != sum(frame[head:end]) || frame[end+1] != Stop {
		return nil
	}
	return frame[head:end:end]
}

func sum(b []byte) (s byte) {
	for _, c := range b {
		s += c
	}
	return s
}

// Secondary is a secondary address, as its eight bytes go on the wire: the id with its last
// digits first, the manufacturer, the version and the medium. In a selection a digit F of
// the id, and a byte FF elsewhere, stands for any.
type Secondary [8]byte

// Anyone is the selection that every meter matches.
var Anyone = Secondary{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}

// IDDigits is the length of an id, and AnyDigit the wildcard among its digits.
const (
	IDDigits = 8
	AnyDigit = 0xF
)

// NewSecondary returns the address with the given parts.
func NewSecondary(id uint32, manufacturer uint16, version, medium uint8) (s Secondary) {
	binary.LittleEndian.PutUint32(s[:], id)
	binary.LittleEndian.PutUint16(s[4:], manufacturer)
	s[6], s[7] = version, medium
	return s
}

// ID returns the id, with a digit in every four bits.
func (s Secondary) ID() uint32 { return binary.LittleEndian.Uint32(s[:]) }

// Digit returns a digit of the id. Place 0 is the first as it is written.
func (s Secondary) Digit(place int) uint8 { return uint8(s.ID()>>shiftOf(place)) & 0xF }

// WithDigit returns s with another digit at a place of its id.
func (s Secondary) WithDigit(place int, digit uint8) Secondary {
	shift := shiftOf(place)
	binary.LittleEndian.PutUint32(s[:], s.ID()&^(0xF<<shift)|uint32(digit)<<shift)
	return s
}

func shiftOf(place int) int { return 4 * (IDDigits - 1 - place) }

// Matches reports whether the selection s selects a meter.
func (s Secondary) Matches(meter Secondary) bool {
	for place := range IDDigits {
		if digit := s.Digit(place); digit != AnyDigit && digit != meter.Digit(place) {
			return false
		}
	}
	for i := IDDigits / 2; i < len(s); i++ {
		if s[i] != 0xFF && s[i] != meter[i] {
			return false
		}
	}
	return true
}

// SelectionIn returns what a master's frame selects, given its C field and what follows its address.
func SelectionIn(c byte, rest []byte) (s Secondary, ok bool) {
	if Function(c) != Send || len(rest) != 1+len(s) || rest[0] != CISelect {
		return s, false
	}
	return Secondary(rest[1:]), true
}
