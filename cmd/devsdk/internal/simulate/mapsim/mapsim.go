//go:build linux

// Package mapsim makes a loopback device that has just the registers of a map.
package mapsim

import (
	"slices"
	"sync"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	tableCount = modbus.Discrete + 1
	tableSize  = mbwire.MaxAddress + 1
)

// rights are what a client may do with an address.
type rights struct {
	read, write bool
	fixed       uint16 // the bits of a writable register that belong to read-only points
}

type device struct {
	m      *points.Map
	rights [tableCount][tableSize]rights
	values contents

	started chan struct{} // closed once loopback is set
	*loopback.Device
	filled [256]sync.Once // a unit gets its values when it is first asked
}

// Start starts a Modbus device on which each point holds a plausible value. It answers
// exception 2 to a read or a write of an address that the map does not allow it for.
func Start(m *points.Map, o loopback.Options) (_ *loopback.Device, err error) {
	d := &device{m: m, values: plausibleContents(m), started: make(chan struct{})}
	defer close(d.started)
	d.grant()
	o.Handler = d.handle
	d.Device, err = loopback.Start(o)
	return d.Device, err
}

func (d *device) grant() {
	for _, p := range d.m.All() {
		for at := int(p.Address.Offset); p.Access != points.Reserved && at < p.Range().End(); at++ {
			r := &d.rights[p.Address.Table][at]
			r.read, r.write = r.read || p.Access.Readable(), r.write || p.Access.Writable()
			if p.Access == points.ReadOnly && p.Partial() {
				r.fixed |= mask(p)[at-int(p.Address.Offset)]
			}
		}
	}
	for _, p := range d.m.All() {
		if p.Access.Writable() && p.Partial() {
			for i, bits := range mask(p) {
				d.rights[p.Address.Table][int(p.Address.Offset)+i].fixed &^= bits
			}
		}
	}
}

// mask returns a partial point's registers with just its own bits set.
func mask(p *points.Point) []uint16 {
	bits := p.Bits
	if bits.Count == 0 {
		bits.Count = 8 // a byte
	}
	ones := (uint64(1)<<bits.Count - 1) << bits.First
	switch p.Type.Registers() {
	case 1:
		return modbus.AppendValue(nil, uint16(ones), p.Order)
	case 2:
		return modbus.AppendValue(nil, uint32(ones), p.Order)
	}
	return modbus.AppendValue(nil, ones, p.Order)
}

func (d *device) handle(r loopback.Request) loopback.Response {
	<-d.started
	d.filled[r.Unit].Do(func() { d.fill(r.Unit) })
	// A malformed request is left to the device, which has the right exception for it.
	if (mbwire.Widths{}).CheckRequest(r.Payload) != nil || d.allows(r.Unit, r.Payload) {
		return loopback.Response{}
	}
	return loopback.Response{Payload: []byte{r.Payload[0] | mbwire.ExceptionBit, mbwire.IllegalAddress}}
}

func (d *device) fill(unit uint8) {
	for _, p := range d.m.All() {
		if p.Access == points.Reserved {
			continue
		}
		from, to := p.Address.Offset, p.Range().End()
		// A point is within its table, so Set cannot fail.
		switch b := d.values[p.Address.Table]; p.Address.Table {
		case modbus.Holding:
			_ = d.Holding(unit).Set(from, b.Registers[from:to]...)
		case modbus.Input:
			_ = d.Input(unit).Set(from, b.Registers[from:to]...)
		case modbus.Coil:
			_ = d.Coils(unit).Set(from, b.Bits[from:to]...)
		case modbus.Discrete:
			_ = d.Discrete(unit).Set(from, b.Bits[from:to]...)
		}
	}
}

var readTables = map[byte]modbus.Table{
	mbwire.ReadHolding: modbus.Holding, mbwire.ReadWrite: modbus.Holding,
	mbwire.ReadInput: modbus.Input, mbwire.ReadCoils: modbus.Coil, mbwire.ReadDiscrete: modbus.Discrete,
}

func (d *device) allows(unit uint8, pdu []byte) bool {
	word := func(i int) int { return mbwire.Word(pdu, 1+2*i) }
	named := func(t modbus.Table) []rights { return d.rights[t][word(0):][:word(1)] }
	if t, reads := readTables[pdu[0]]; reads && slices.ContainsFunc(named(t), func(r rights) bool { return !r.read }) {
		return false
	}
	switch pdu[0] {
	case mbwire.WriteCoil:
		return d.rights[modbus.Coil][word(0)].write
	case mbwire.WriteCoils:
		return !slices.ContainsFunc(named(modbus.Coil), func(r rights) bool { return !r.write })
	case mbwire.WriteRegister:
		return d.allowsWrite(unit, word(0), pdu[3:])
	case mbwire.WriteRegisters:
		return d.allowsWrite(unit, word(0), pdu[6:])
	case mbwire.ReadWrite:
		return d.allowsWrite(unit, word(2), pdu[10:])
	case mbwire.MaskWrite:
		value := int(d.Holding(unit).Get(uint16(word(0))))&word(1) | word(2)&^word(1)
		return d.allowsWrite(unit, word(0), []byte{byte(value >> 8), byte(value)})
	}
	return true
}

func (d *device) allowsWrite(unit uint8, from int, data []byte) bool {
	for i := range len(data) / 2 {
		changed := d.Holding(unit).Get(uint16(from+i)) ^ uint16(mbwire.Word(data, 2*i))
		if r := d.rights[modbus.Holding][from+i]; !r.write || changed&r.fixed != 0 {
			return false
		}
	}
	return true
}
