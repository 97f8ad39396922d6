package modbus

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Address is the place of a register or a bit.
type Address struct {
	Table  Table
	Offset uint16 // as on the wire, where the first is 0
}

// String returns the form "holding:100".
func (a Address) String() string { return a.Table.String() + ":" + strconv.Itoa(int(a.Offset)) }

var errAddressForm = errors.New("want holding|input|coil|discrete:ADDRESS, or a reference of 5 or 6 digits such as 40101")

// ParseAddress reads a table and an offset in decimal or hex, such as "holding:100" or
// "ir:0x1f", or else a reference as [ParseReference] does.
func ParseAddress(s string) (Address, error) {
	name, number, hasOffset := strings.Cut(s, ":")
	table, err := ParseTable(name)
	switch {
	case !hasOffset:
		return ParseReference(s)
	case err != nil:
		return Address{}, err
	}
	offset, ok := parseOffset(number)
	if !ok {
		return Address{}, fmt.Errorf("the address %.32q is not a whole number from 0 to 65535", number)
	}
	return Address{table, offset}, nil
}

// ParseReference reads the five or six digits by which many manuals name a place. The
// first is the table: 0 for coils, 1 for discrete inputs, 3 for input registers and 4
// for holding registers. The rest count from 1, so 40101 and 400101 are holding:100.
func ParseReference(s string) (Address, error) {
	s = strings.TrimSpace(s)
	if len(s) < 5 || len(s) > 6 || strings.Trim(s, "0123456789") != "" {
		return Address{}, fmt.Errorf("%w%s", errAddressForm, offsetHint(Holding, s))
	}
	table, ok := map[byte]Table{'0': Coil, '1': Discrete, '3': Input, '4': Holding}[s[0]]
	if !ok {
		return Address{}, fmt.Errorf("a reference begins with 0 (coil), 1 (discrete), 3 (input) or 4 (holding)%s", offsetHint(Holding, s))
	}
	n, err := strconv.Atoi(s[1:])
	if err != nil || n < 1 || n > math.MaxUint16+1 {
		return Address{}, fmt.Errorf("references count from 1, and run from %c0001 to %[1]c65536%s", s[0], offsetHint(table, s))
	}
	return Address{table, uint16(n - 1)}, nil
}

// parseOffset does not take a leading zero for octal: manuals pad decimal numbers with it.
func parseOffset(s string) (offset uint16, ok bool) {
	s, base := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "+"), 10
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0b") {
		base = 0
	}
	n, err := strconv.ParseUint(s, base, 16)
	return uint16(n), err == nil
}

// offsetHint says how to write a number that is no reference, if it can be an offset.
func offsetHint(t Table, s string) string {
	offset, ok := parseOffset(s)
	if !ok {
		return ""
	}
	return fmt.Sprintf("; for address %d itself, write `%v`", offset, Address{t, offset})
}
