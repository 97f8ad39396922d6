package modbus

import (
	"fmt"
	"math/bits"
	"strings"
)

// Order is how a device lays a value's bytes out in registers. The names show
// the bytes of a 32-bit value as they travel, A being the most significant.
type Order uint8

// The four orders, and what each does to 64 bits.
const (
	ABCD Order = iota // AB CD EF GH: big-endian
	CDAB              // GH EF CD AB: the registers reversed
	BADC              // BA DC FE HG: the bytes of each register swapped
	DCBA              // HG FE DC BA: both, which is little-endian
)

// ParseOrder returns the order with this name, such as "cdab". Case, spaces,
// hyphens and underscores do not matter. It also takes the names for 16 and 64
// bits, such as "ba" and "ghefcdab".
func ParseOrder(name string) (Order, error) {
	letters := strings.NewReplacer("-", " ", "_", " ").Replace(strings.ToLower(name))
	switch strings.Join(strings.Fields(letters), "") {
	case "abcd", "ab", "abcdefgh", "big", "bigendian":
		return ABCD, nil
	case "cdab", "ghefcdab":
		return CDAB, nil
	case "badc", "ba", "badcfehg":
		return BADC, nil
	case "dcba", "hgfedcba":
		return DCBA, nil
	case "little", "littleendian":
		return 0, invalid("order %q is ambiguous: manuals use it for both cdab and dcba", name)
	}
	return 0, invalid("order %.32q is not abcd, cdab, badc or dcba", name)
}

// String returns the order's name in lower case.
func (o Order) String() string {
	if o > DCBA {
		return fmt.Sprintf("Order(%d)", uint8(o))
	}
	return [...]string{"abcd", "cdab", "badc", "dcba"}[o]
}

// place returns which of n registers holds the i-th most significant word.
func (o Order) place(i, n int) int {
	if o == CDAB || o == DCBA {
		return n - 1 - i
	}
	return i
}

// swap turns a register into a big-endian word, and back.
func (o Order) swap(register uint16) uint16 {
	if o == BADC || o == DCBA {
		return bits.ReverseBytes16(register)
	}
	return register
}
