package modbus

import (
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Table is one of a unit's four tables, each with addresses 0 to 65535.
type Table uint8

// The tables.
const (
	Holding  Table = iota // registers that can be written
	Input                 // registers that are only read
	Coil                  // bits that can be written
	Discrete              // bits that are only read
)

var tableNames = map[string]Table{
	"holding": Holding, "holdingregister": Holding, "hr": Holding,
	"input": Input, "inputregister": Input, "ir": Input,
	"coil": Coil, "co": Coil,
	"discrete": Discrete, "discreteinput": Discrete, "di": Discrete,
}

var nameSeparators = strings.NewReplacer("-", "", "_", "", "/", "")

// ParseTable returns the table with this name, or with one that manuals use, such as
// "Holding Registers" or "DI".
func ParseTable(name string) (Table, error) {
	word := nameSeparators.Replace(strings.ToLower(strings.Join(strings.Fields(name), "")))
	t, ok := tableNames[strings.TrimSuffix(word, "s")]
	if !ok {
		return 0, fmt.Errorf("table %.32q is not holding, input, coil or discrete", name)
	}
	return t, nil
}

// String returns "holding", "input", "coil" or "discrete".
func (t Table) String() string {
	if t > Discrete {
		return fmt.Sprintf("Table(%d)", uint8(t))
	}
	return [...]string{"holding", "input", "coil", "discrete"}[t]
}

// MarshalText returns the table's name.
func (t Table) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is [ParseTable].
func (t *Table) UnmarshalText(name []byte) (err error) {
	*t, err = ParseTable(string(name))
	return err
}

// HasBits reports whether the table holds bits, and not registers.
func (t Table) HasBits() bool { return t == Coil || t == Discrete }

// Writable reports whether Modbus has a function that writes to the table.
func (t Table) Writable() bool { return t == Holding || t == Coil }

// MaxRead returns how many bits or 16-bit registers one request can read.
func (t Table) MaxRead() int {
	if t.HasBits() {
		return mbwire.MaxReadBits
	}
	return mbwire.MaxReadRegisters
}

// AppendRead appends a request for count registers or bits, with the function that
// reads the table.
func AppendRead(dst []byte, from Address, count int) ([]byte, error) {
	switch from.Table {
	case Holding:
		return AppendReadHolding(dst, from.Offset, count)
	case Input:
		return AppendReadInput(dst, from.Offset, count)
	case Coil:
		return AppendReadCoils(dst, from.Offset, count)
	case Discrete:
		return AppendReadDiscrete(dst, from.Offset, count)
	}
	return dst, invalid("there is no %v", from.Table)
}
