package mapfile

import (
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// readWriteAddress reads where the point is written. A maker numbers that as the other addresses,
// and may give it for rows that the list does not let be written.
func (r *row) readWriteAddress() error {
	cell, p := r.get(writeAddressField), &r.point
	if cell == "" || !r.place.isCanonical && !p.Access.Writable() {
		return nil
	}
	other := row{list: r.list, cells: r.cells}
	other.point.Address.Table = modbus.Holding
	if p.Address.Table.HasBits() {
		other.point.Address.Table = modbus.Coil
	}
	style, c := r.conventions, r.column(writeAddressField)
	if c.says("hex", "dec") {
		style.hexDigits = c.says("hex")
	}
	if err := other.readAddressIn(writeAddressField, style); err != nil {
		return err
	}
	switch bits, count := other.place.bits, other.place.count; {
	case r.place.isCanonical && !strings.Contains(cell, ":"):
		return fmt.Errorf("%s names no table, as holding:100 does", quote(cell))
	case bits != points.Bits{} && bits != r.place.bits, count != 0 && count != p.Range().Count:
		return fmt.Errorf("%s has other bits or another length than the point", quote(cell))
	case r.place.isCanonical || other.point.Address != p.Address:
		p.WriteAddress = new(other.point.Address)
	}
	return nil
}

// notWriteAddresses are what a column such as "Write register" has if it holds ticks or functions.
var notWriteAddresses = vocabularyOf("0 1 5 6 05 06 15 16 0x05 0x06 0x0f 0x10 05h 06h 0fh 10h 15/16 5/6")

func mayBeWriteAddress(cell string, c column) bool {
	return isNumeral(cell) && (c.says("addr") || !notWriteAddresses[strings.ToLower(cell)])
}
