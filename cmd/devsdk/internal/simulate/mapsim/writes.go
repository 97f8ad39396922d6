//go:build linux

package mapsim

import (
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// written returns what a well-formed request would store, which is empty if it is no write.
func (d *device) written(unit uint8, pdu []byte) points.Block {
	word := func(i int) uint16 { return uint16(mbwire.Word(pdu, 1+2*i)) }
	switch pdu[0] {
	case mbwire.WriteCoil:
		return coilsAt(word(0), 1, pdu[3:]) // on is ff00
	case mbwire.WriteCoils:
		return coilsAt(word(0), int(word(1)), pdu[6:])
	case mbwire.WriteRegister:
		return registersAt(word(0), pdu[3:])
	case mbwire.WriteRegisters:
		return registersAt(word(0), pdu[6:])
	case mbwire.ReadWrite:
		return registersAt(word(2), pdu[10:])
	case mbwire.MaskWrite:
		value := d.Holding(unit).Get(word(0))&word(1) | word(2)&^word(1)
		return registersAt(word(0), []byte{byte(value >> 8), byte(value)})
	}
	return points.Block{}
}

func coilsAt(offset uint16, count int, data []byte) points.Block {
	b := points.Block{Start: modbus.Address{Table: modbus.Coil, Offset: offset}}
	for i := range count {
		b.Bits = append(b.Bits, data[i/8]>>(i%8)&1 != 0)
	}
	return b
}

func registersAt(offset uint16, data []byte) points.Block {
	b := points.Block{Start: modbus.Address{Table: modbus.Holding, Offset: offset}}
	for i := range len(data) / 2 {
		b.Registers = append(b.Registers, uint16(mbwire.Word(data, 2*i)))
	}
	return b
}

func (d *device) allowsWrite(unit uint8, b points.Block) bool {
	for i := range b.Range().Count {
		at := b.Start.Offset + uint16(i)
		r := d.rights[b.Start.Table][at]
		if !r.write || b.Registers != nil && (d.Holding(unit).Get(at)^b.Registers[i])&r.fixed != 0 {
			return false
		}
	}
	return true
}

// show copies what is written to a point's write address to where the point is read. A point is
// within its table, so Set cannot fail.
func (d *device) show(unit uint8, p *points.Point, written points.Block) {
	registers, bits := d.Holding(unit), d.Coils(unit)
	if !p.Address.Table.Writable() {
		registers, bits = d.Input(unit), d.Discrete(unit)
	}
	for i, own := range p.Mask() {
		from := int(p.WriteAddress.Offset) + i - int(written.Start.Offset)
		to := p.Address.Offset + uint16(i)
		switch {
		case p.WriteAddress.Table != written.Start.Table || from < 0 || from >= written.Range().Count:
		case p.Address.Table.HasBits():
			_ = bits.Set(to, written.Bits[from])
		default:
			_ = registers.Set(to, registers.Get(to)&^own|written.Registers[from]&own)
		}
	}
}
