package mbus

// Record is one value of a telegram, with its header taken apart and its data as it was sent.
type Record struct {
	Function Function

	// Storage is 0 for a current value. Higher numbers are values that were kept at some date.
	Storage uint64

	Tariff uint32

	// Subunit tells the parts of one device apart, such as the pulse inputs of a heat meter.
	Subunit uint16

	// VIF is the value information field and then its extensions (VIFEs), which together say
	// what the value is. It has at least one byte, and all but the last have their high bit set.
	VIF []byte

	// Unit is the unit of a record that spells it out, in reading order and as UTF-8.
	Unit string

	Coding Coding

	// Data has its least significant byte, or its last character, first.
	Data []byte
}

// Text returns the data of a record whose coding is [Text], in reading order and as UTF-8.
// The characters are the meter's, so escape them before they are shown.
func (r *Record) Text() string { return readText(r.Data) }

// readText decodes Latin-1 that was sent from its last character to its first.
func readText(b []byte) string {
	text := make([]rune, len(b))
	for i, c := range b {
		text[len(b)-1-i] = rune(c)
	}
	return string(text)
}

// Function says which of a quantity's values a record has.
type Function uint8

// The functions.
const (
	Instantaneous Function = iota
	Maximum
	Minimum
	DuringError // what the meter holds while it has a fault, which is no measurement
)

// Coding is the form of a record's data.
type Coding uint8

// The codings.
const (
	NoData      Coding = iota
	Integer            // two's complement, unless the VIF says that it is a date, flags or the like
	Real               // an IEEE 754 number of 32 bits
	BCD                // a digit in every four bits; an F as the highest is a minus sign
	NegativeBCD        // the digits of a number below zero
	Text
)
