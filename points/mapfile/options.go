package mapfile

import (
	"cmp"
	"encoding"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Options say what a list leaves open. The canonical form needs none but Params.
type Options struct {
	// Addresses is how to read an address that is just a number. Empty means [Wire],
	// unless the list looks like something else, which is then an error.
	Addresses Addresses

	// Table, unless nil, is the table of the rows that name none.
	Table *modbus.Table

	// Scale is what to do with a column such as "gain" or "scale factor".
	Scale Scale

	// Order, unless nil, is the order of the numbers of several registers that state none.
	Order *modbus.Order

	// Columns gives the header or the letter of the column that holds a field, as in
	// {"name": "Signal"}. An empty one says that no column does.
	Columns map[string]string

	// Unused lists the columns, by header or letter, that have no bearing on a value. A
	// [Problem] offers that as the choice "unused=D" of the setting "column".
	Unused []string

	// Means says what some cells mean.
	Means []Meaning

	// Bounds is how to read the bounds of a point that is scaled.
	Bounds Bounds

	// Length is what a length counts, where the list does not say.
	Length Length

	// Sign is how to read a value that would have no sign, though its row allows negatives.
	Sign Sign

	// Pairs is how to read neighbouring rows that are named high and low.
	Pairs Pairs

	// DeviceID keeps the rows of one device, in a list with a column for that.
	DeviceID string

	// Sheet names the sheet of a workbook. Empty means the only one with a list.
	Sheet string

	// Encoding is the IANA name of a text's encoding. Empty means Unicode.
	Encoding string

	// SkipBadRows turns the rows that cannot be understood into warnings.
	SkipBadRows bool

	// Params gives numbers to names in formulas, so that devices which differ only in those
	// can share a list.
	Params map[string]points.Value

	// RegistersOnly leaves out the formulas, and the rows that have only a formula. It suits
	// a simulator, which then needs no Params.
	RegistersOnly bool
}

// Addresses is a way to number registers.
type Addresses string

// The ways to number registers.
const (
	Wire      Addresses = "wire"      // from 0, as they are sent
	OneBased  Addresses = "one-based" // from 1
	Reference Addresses = "reference" // 40001 is holding:0
	Hex       Addresses = "hex"       // from 0, and 0010 is sixteen
)

// UnmarshalText accepts a constant's text, in any case.
func (a *Addresses) UnmarshalText(text []byte) error {
	meant, ok := spellings(map[Addresses]string{
		Wire: "wire zerobased 0based", OneBased: "onebased 1based", Reference: "reference references", Hex: "hex",
	})[word(string(text))]
	if !ok {
		return fmt.Errorf("addresses %s is not wire, one-based, reference or hex", quote(string(text)))
	}
	*a = meant
	return nil
}

// Scale is what a factor does to a raw value.
type Scale string

// The things that a factor can do.
const (
	Multiply Scale = "multiply" // 0.1 makes tenths
	Divide   Scale = "divide"   // 10 makes tenths
	Power    Scale = "power"    // -1 makes tenths
)

// UnmarshalText accepts a constant's text, in any case.
func (s *Scale) UnmarshalText(text []byte) error {
	return setOneOf(s, "scale", text, Multiply, Divide, Power)
}

// Bounds is what the min and max of a scaled point are in.
type Bounds string

// The ways to read bounds.
const (
	RawBounds    Bounds = "raw"    // as in the registers
	ScaledBounds Bounds = "scaled" // in the point's units
	NoBounds     Bounds = "none"   // they only go to the description
)

// UnmarshalText accepts a constant's text, in any case.
func (b *Bounds) UnmarshalText(text []byte) error {
	return setOneOf(b, "bounds", text, RawBounds, ScaledBounds, NoBounds)
}

// Length is the unit of a length.
type Length string

// The units of a length.
const (
	Registers Length = "registers" // of 16 bits
	Bytes     Length = "bytes"     // two in a register
)

// UnmarshalText accepts a constant's text, in any case.
func (l *Length) UnmarshalText(text []byte) error {
	return setOneOf(l, "length", text, Registers, Bytes)
}

// Sign is whether a whole number can be negative.
type Sign string

// The ways to read a whole number.
const (
	Signed   Sign = "signed"   // in two's complement
	Unsigned Sign = "unsigned" // from 0
)

// UnmarshalText accepts a constant's text, in any case.
func (s *Sign) UnmarshalText(text []byte) error {
	return setOneOf(s, "sign", text, Signed, Unsigned)
}

// Pairs is what to make of two rows such as "Yield H" and "Yield L".
type Pairs string

// The ways to read such rows.
const (
	JoinPairs   Pairs = "join"    // they are the halves of one value
	PairsApart  Pairs = "apart"   // they are two values
	PairsByName Pairs = "by-name" // halves, unless they are named as limits or alarms
)

// UnmarshalText accepts a constant's text, in any case.
func (p *Pairs) UnmarshalText(text []byte) error {
	return setOneOf(p, "pairs", text, JoinPairs, PairsApart, PairsByName)
}

func setOneOf[T ~string](to *T, setting string, text []byte, all ...T) error {
	var names []string
	for _, value := range all {
		if word(string(value)) == word(string(text)) {
			*to = value
			return nil
		}
		names = append(names, string(value))
	}
	last := len(names) - 1
	return fmt.Errorf("%s %s is not %s or %s", setting, quote(string(text)), strings.Join(names[:last], ", "), names[last])
}

// normalise checks the options, and respells each as its constant.
func (o *Options) normalise() error {
	for _, m := range o.Means {
		if _, err := parseField(m.Field); err != nil {
			return mistake("means", "means: %v", err)
		}
	}
	for name := range o.Params {
		if err := points.CheckParam(name); err != nil {
			return mistake("params", "%v", err)
		}
	}
	return cmp.Or(respell(o.Addresses, &o.Addresses), respell(o.Scale, &o.Scale), respell(o.Bounds, &o.Bounds),
		respell(o.Length, &o.Length), respell(o.Sign, &o.Sign), respell(o.Pairs, &o.Pairs))
}

func respell[T ~string](value T, to encoding.TextUnmarshaler) error {
	if value == "" {
		return nil
	}
	if err := to.UnmarshalText([]byte(value)); err != nil {
		return refusal("%v", err)
	}
	return nil
}
