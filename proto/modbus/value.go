package modbus

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Number is a type that devices keep in one, two or four registers.
type Number interface {
	uint16 | int16 | uint32 | int32 | float32 | uint64 | int64 | float64
}

// Width returns the number of registers that a T takes.
func Width[T Number]() int {
	switch any(T(0)).(type) {
	case uint16, int16:
		return 1
	case uint32, int32, float32:
		return 2
	}
	return 4
}

// Value returns the T at the start of registers. Like encoding/binary, it
// panics if there are too few.
func Value[T Number](registers []uint16, o Order) T {
	var raw uint64
	n := Width[T]()
	for i := range n {
		raw = raw<<16 | uint64(o.swap(registers[o.place(i, n)]))
	}
	switch any(T(0)).(type) {
	case float32:
		return T(math.Float32frombits(uint32(raw)))
	case float64:
		return T(math.Float64frombits(raw))
	}
	return T(raw)
}

// AppendValue appends the registers that hold v.
func AppendValue[T Number](dst []uint16, v T, o Order) []uint16 {
	var raw uint64
	switch f := any(v).(type) {
	case float32:
		raw = uint64(math.Float32bits(f))
	case float64:
		raw = math.Float64bits(f)
	default:
		raw = uint64(v)
	}
	n := Width[T]()
	for i := range n {
		dst = append(dst, o.swap(uint16(raw>>(16*(n-1-o.place(i, n))))))
	}
	return dst
}

// Text returns the string that registers hold, two bytes in each, up to its
// first NUL. The bytes are the device's: escape them before they are shown.
//
// The order applies as to one long number, so [CDAB] and [DCBA] begin at the
// last register. Most devices keep text as [ABCD] or [BADC], whatever they do
// with numbers.
func Text(registers []uint16, o Order) string {
	raw := make([]byte, 0, 2*mbwire.MaxReadRegisters)
	for i := range registers {
		raw = binary.BigEndian.AppendUint16(raw, o.swap(registers[o.place(i, len(registers))]))
	}
	text, _, _ := strings.Cut(string(raw), "\x00")
	return text
}

// PutText fills all of dst with s, padded with NULs, as [Text] reads it. If s
// does not fit, the error wraps core.ErrInvalid and dst is untouched.
func PutText(dst []uint16, s string, o Order) error {
	if len(s) > 2*len(dst) {
		return invalid("a text of %d bytes is over the limit of %d, two for each register", len(s), 2*len(dst))
	}
	for i := range dst {
		var pair [2]byte
		s = s[copy(pair[:], s):]
		dst[o.place(i, len(dst))] = o.swap(binary.BigEndian.Uint16(pair[:]))
	}
	return nil
}
