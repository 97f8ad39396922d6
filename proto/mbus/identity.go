package mbus

import (
	"encoding/binary"
	"fmt"
)

// Identity is what a meter calls itself in each telegram. It is also its secondary address.
// A telegram of the fixed structure has only ID and Medium.
type Identity struct {
	ID           ID
	Manufacturer Manufacturer
	Version      uint8
	Medium       Medium
}

// parseIdentity reads the first eight bytes of a header.
func parseIdentity(b []byte) Identity {
	return Identity{
		ID:           ID(binary.LittleEndian.Uint32(b)),
		Manufacturer: Manufacturer(binary.LittleEndian.Uint16(b[4:])),
		Version:      b[6],
		Medium:       Medium(b[7]),
	}
}

// String returns the form "12345678 (KAM, version 8, heat)".
func (i Identity) String() string {
	if i.Manufacturer == 0 && i.Version == 0 {
		return fmt.Sprintf("%v (%v)", i.ID, i.Medium)
	}
	return fmt.Sprintf("%v (%v, version %d, %v)", i.ID, i.Manufacturer, i.Version, i.Medium)
}

// ID is a meter's identification number, with a digit in every four bits: the meter
// 12345678 has the ID 0x12345678. A few meters also use the digits A to E.
type ID uint32

// String returns all eight digits.
func (id ID) String() string { return fmt.Sprintf("%08X", uint32(id)) }

// Manufacturer is a maker's three letters, in five bits each.
type Manufacturer uint16

// String returns the letters, such as "KAM", or the form "0x0000" if m does not hold letters.
func (m Manufacturer) String() string {
	letters := []byte{byte(m >> 10), byte(m >> 5 & 31), byte(m & 31)}
	for i, n := range letters {
		if n < 1 || n > 26 {
			return fmt.Sprintf("0x%04X", uint16(m))
		}
		letters[i] = 'A' + n - 1
	}
	return string(letters)
}

// Medium is what a meter measures, or what kind of device it is.
type Medium uint8

var mediumNames = [...]string{
	0x00: "other",
	0x01: "oil",
	0x02: "electricity",
	0x03: "gas",
	0x04: "heat",
	0x05: "steam",
	0x06: "warm water",
	0x07: "water",
	0x08: "heat cost allocator",
	0x09: "compressed air",
	0x0a: "cooling",
	0x0b: "cooling at the inlet",
	0x0c: "heat at the inlet",
	0x0d: "heat and cooling",
	0x0e: "bus component",
	0x0f: "unknown medium",
	0x14: "calorific value",
	0x15: "hot water",
	0x16: "cold water",
	0x17: "hot and cold water",
	0x18: "pressure",
	0x19: "A/D converter",
	0x1a: "smoke detector",
	0x1b: "room sensor",
	0x1c: "gas detector",
	0x20: "breaker",
	0x21: "valve",
	0x25: "display",
	0x28: "waste water",
	0x29: "garbage",
}

// String returns a name such as "heat" or "cold water", or the form "medium 0x3F".
func (m Medium) String() string {
	if int(m) < len(mediumNames) && mediumNames[m] != "" {
		return mediumNames[m]
	}
	return fmt.Sprintf("medium 0x%02X", uint8(m))
}
