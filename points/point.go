package points

import (
	"fmt"
	"time"

	"github.com/devsdk/devsdk/proto/modbus"
)

// Point is a named value in a device. Only Name and Address are needed, or Name and Query.
//
// Its raw value is the number that its type gives. Its value, in engineering units, is
// raw × Multiplier × 10^ScaleFactor + Offset, or what its Formula gives.
type Point struct {
	Name    string
	Address modbus.Address

	// WriteAddress, unless nil, is where the point is written, for a device that shows a
	// setting at one address and takes it at another.
	WriteAddress *modbus.Address

	// Query, unless empty, is the command that an instrument answers with the raw value, such
	// as "MEAS:VOLT?". It takes the place of Address, and the Type is as in [NewPlainMap].
	Query string

	// Field is the part of that answer to take, from 1. Zero means all of it.
	Field int

	// Set is the command that writes such a point, with a [Placeholder] for the raw value, as
	// in "VOLT {}". A write-only point needs no Query.
	Set string

	// Type is Bool in a table of bits, where [NewMap] takes the zero Type to mean that.
	Type Type

	// Length is the number of registers in a string, or of addresses in a reserved range.
	// For a MAC address it may be 4, as in SunSpec: the address is then the low 48 bits.
	Length int

	// Bits narrows an integer, a BCD number or a bool to some of its bits.
	Bits Bits

	// Order is that of the bytes. It applies to a string as it does in [modbus.Text], so
	// a string on a device whose numbers are CDAB is most likely ABCD.
	Order modbus.Order

	// OrderStated says that an Order of ABCD is known, and not just the default. Without
	// it a number of several registers is not written: a wrong order would read back as
	// right. Any other Order counts as stated.
	OrderStated bool

	// Multiplier is 1, and Offset 0, if it has no value.
	Multiplier, Offset Value

	// ScaleFactor names a point that holds a power of ten, as in SunSpec. The two are
	// read in one request. If it is not from -10 to 10, this point has no value. A formula
	// that is a constant may take the place of what it holds.
	ScaleFactor string

	// Formula, unless nil, gives the point's value. Min, Max and Counter are then about the
	// result, and the point cannot be written.
	Formula *Formula

	// NoAddress says that the point has only a formula. Its raw value is the result, and its
	// Type is Bool or else stands for any number.
	NoAddress bool

	Unit   string
	Access Access

	// Every is how often to read the point. Zero leaves that to the poller.
	Every time.Duration

	// Labels name raw values.
	Labels []Label

	// Invalid lists the raw values by which the device says that it has no reading. Among
	// those of a float, the zero Value stands for NaN.
	Invalid []Value

	// InvalidRanges lists whole ranges of such raw values.
	InvalidRanges []RawRange

	// Min and Max, if they have values, bound what may be written, in engineering units.
	// A poller also holds readings against them, by [Point.Plausible].
	Min, Max Value

	// Counter marks a total that only rises, such as energy. A poller does not take a
	// fall or a wild jump for a good value.
	Counter bool

	// Step, if it has a value, is the least by which a counter rises, in engineering units. It
	// is for one whose Type and Multiplier do not show that.
	Step Value

	// Group, unless empty, is a range around the point that the device takes only as a
	// whole, as it does a sync group in SunSpec. A write to the point covers all of it.
	Group Range

	// Landmarks must all stand for the point to be at its address. A poller checks them
	// with each read, and just before each write. Points may share them.
	Landmarks []*Landmark

	// Origin, unless empty, names the meter that the point comes from, such as by its serial
	// number. Totals of different origins are never subtracted from each other.
	Origin string

	Description string
}

// Label is the name of a raw value.
type Label struct {
	Raw  Value
	Text string
}

// RawRange is the raw values from Low to High, both included.
type RawRange struct{ Low, High Value }

// Access is what may be done with a point.
type Access uint8

// The kinds of access. Reading can have side effects, so no read touches a write-only or
// reserved address, unless a readable point is at that address too.
const (
	ReadOnly Access = iota
	ReadWrite
	WriteOnly
	Reserved // not a value, but addresses to keep away from; it needs no name
	Hidden   // read-only, and for formulas alone: a poller gives no reading of it
)

// String returns "r", "rw", "w", "reserved" or "hidden".
func (a Access) String() string {
	if a > Hidden {
		return fmt.Sprintf("Access(%d)", uint8(a))
	}
	return [...]string{"r", "rw", "w", "reserved", "hidden"}[a]
}

// Readable reports whether a is ReadOnly, ReadWrite or Hidden.
func (a Access) Readable() bool { return a == ReadOnly || a == ReadWrite || a == Hidden }

// Writable reports whether a is ReadWrite or WriteOnly.
func (a Access) Writable() bool { return a == ReadWrite || a == WriteOnly }

// Range returns the registers or the bit that hold the point. It is empty if there is no address.
func (p *Point) Range() Range {
	switch {
	case p.NoAddress, p.HasQuery():
		return Range{}
	case p.Length > 0:
		return Range{p.Address, p.Length}
	}
	return Range{p.Address, p.Type.Registers()}
}

// WriteRange returns the registers or the bit that a write to the point sets.
func (p *Point) WriteRange() Range {
	r := p.Range()
	if p.WriteAddress != nil {
		r.Start = *p.WriteAddress
	}
	return r
}

// Partial reports whether the point takes only some of the bits in its registers.
func (p *Point) Partial() bool {
	return p.Type != String && int(p.field().Count) < 16*p.Type.Registers()
}

// field returns the bits that hold the raw value.
func (p *Point) field() Bits {
	if p.Bits.Count == 0 {
		return Bits{0, types[p.Type].bits}
	}
	return p.Bits
}
