package mbus

import (
	"encoding/binary"
	"fmt"
)

// The fixed structure has an id, an access count, a status, two bytes that share the medium
// and two units between them, and two counters of four bytes.
const (
	fixedSize = 16

	fixedBinary = 0x01 // in the status: the counters are not BCD
	fixedStored = 0x02 // in the status: they are those of a past date

	fixedUnitMask = 0x3f
	fixedHistoric = 0x3e // as the second unit: an earlier value of the first counter
)

func parseFixed(body []byte) (Telegram, error) {
	if len(body) != fixedSize {
		return Telegram{}, fmt.Errorf("the telegram has %d bytes, but the fixed structure has %d", len(body), fixedSize)
	}
	status, units := body[5], body[6:8]
	t := Telegram{Access: body[4], Status: Status(status) &^ StatusApplication, Fixed: true}
	t.ID = ID(binary.LittleEndian.Uint32(body))
	t.Medium = Medium(units[0]>>6 | units[1]>>6<<2)
	if t.Medium >= 0x0a && t.Medium <= 0x0e {
		// Here these are not media of their own, but the common ones in the other byte order.
		return Telegram{}, errReversed
	}

	first := Record{Coding: BCD, VIF: []byte{units[0] & fixedUnitMask}, Data: body[8:12:12]}
	if status&fixedBinary != 0 {
		first.Coding = Integer
	}
	if status&fixedStored != 0 {
		first.Storage = 1
	}
	second := first
	second.Data = body[12:]
	if unit := units[1] & fixedUnitMask; unit == fixedHistoric {
		second.Storage++
	} else {
		second.VIF = []byte{unit}
	}
	t.Records = []Record{first, second}
	return t, nil
}
