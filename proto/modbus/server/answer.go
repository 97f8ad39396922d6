package server

import (
	"encoding/binary"
	"slices"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Tables is a unit's data, for [Answer]. Each value is a 16-bit register, or a bit as
// 0 or 1. A range is never empty and never runs past address 65535. The methods must
// not keep their slices. For an address that does not exist, they return
// [modbus.IllegalDataAddress].
type Tables interface {
	// Read fills dst, which is all zeros, with the values from an address onwards.
	Read(from modbus.Address, dst []uint16) error
	// Write stores holding registers or coils from an address onwards.
	Write(to modbus.Address, values []uint16) error
}

// standard is the size of the registers in [Tables].
var standard mbwire.Widths

// Answer does a handler's work for the functions that read and write tables: 1 to 6,
// 15, 16, 22 and 23. Any other is [modbus.IllegalFunction]. It checks the request
// itself, and appends the reply to dst.
//
// Function 22 is a Read and a Write. Function 23 is a Read, so that a bad range is
// refused before anything changes, then a Write and the Read again. To make them
// atomic, hold a lock around Answer.
func Answer(dst []byte, r *Request, t Tables) ([]byte, error) {
	pdu := r.PDU
	if e := check(standard, pdu); e != 0 {
		return nil, e
	}
	switch pdu[0] {
	case mbwire.ReadCoils:
		return r.read(dst, t, modbus.Coil)
	case mbwire.ReadDiscrete:
		return r.read(dst, t, modbus.Discrete)
	case mbwire.ReadHolding:
		return r.read(dst, t, modbus.Holding)
	case mbwire.ReadInput:
		return r.read(dst, t, modbus.Input)
	case mbwire.ReadWrite:
		if _, err := r.read(dst, t, modbus.Holding); err != nil {
			return nil, err
		}
	}
	if err := r.write(t); err != nil {
		return nil, err
	}
	if pdu[0] == mbwire.ReadWrite {
		return r.read(dst, t, modbus.Holding)
	}
	return append(dst, standard.WriteEcho(pdu)...), nil
}

// read appends the reply for the range that follows the function code.
func (r *Request) read(dst []byte, t Tables, table modbus.Table) ([]byte, error) {
	values := r.scratch(mbwire.Word(r.PDU, 3))
	if err := t.Read(addressAt(table, r.PDU, 1), values); err != nil {
		return nil, err
	}
	if table.HasBits() {
		return appendBits(append(dst, r.PDU[0], byte(mbwire.BitBytes(len(values)))), values), nil
	}
	dst = append(dst, r.PDU[0], byte(mbwire.StandardWidth*len(values)))
	for _, v := range values {
		dst = binary.BigEndian.AppendUint16(dst, v)
	}
	return dst, nil
}

func appendBits(dst []byte, values []uint16) []byte {
	for i, v := range values {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		if v != 0 {
			dst[len(dst)-1] |= 1 << (i % 8)
		}
	}
	return dst
}

// write does the writing that the request asks for.
func (r *Request) write(t Tables) error {
	pdu := r.PDU
	to, count := written(pdu)
	values := r.scratch(count)
	switch pdu[0] {
	case mbwire.WriteCoil:
		value := mbwire.Word(pdu, 3)
		if value != 0 && value != mbwire.CoilOn {
			return modbus.IllegalDataValue
		}
		values[0] = uint16(value / mbwire.CoilOn)
	case mbwire.WriteCoils:
		data := pdu[len(pdu)-mbwire.BitBytes(count):]
		for i := range values {
			values[i] = uint16(data[i/8] >> (i % 8) & 1)
		}
	case mbwire.WriteRegister, mbwire.WriteRegisters, mbwire.ReadWrite:
		data := pdu[len(pdu)-mbwire.StandardWidth*count:]
		for i := range values {
			values[i] = uint16(mbwire.Word(data, mbwire.StandardWidth*i))
		}
	case mbwire.MaskWrite:
		if err := t.Read(to, values); err != nil {
			return err
		}
		and, or := uint16(mbwire.Word(pdu, 3)), uint16(mbwire.Word(pdu, 5))
		values[0] = values[0]&and | or&^and
	default:
		return modbus.IllegalFunction
	}
	return t.Write(to, values)
}

// written returns the range that a checked request writes. The count is 0 for none.
func written(pdu []byte) (to modbus.Address, count int) {
	switch pdu[0] {
	case mbwire.WriteCoil:
		return addressAt(modbus.Coil, pdu, 1), 1
	case mbwire.WriteCoils:
		return addressAt(modbus.Coil, pdu, 1), mbwire.Word(pdu, 3)
	case mbwire.WriteRegister, mbwire.MaskWrite:
		return addressAt(modbus.Holding, pdu, 1), 1
	case mbwire.WriteRegisters:
		return addressAt(modbus.Holding, pdu, 1), mbwire.Word(pdu, 3)
	case mbwire.ReadWrite:
		return addressAt(modbus.Holding, pdu, 5), mbwire.Word(pdu, 7)
	}
	return modbus.Address{}, 0
}

func addressAt(table modbus.Table, pdu []byte, at int) modbus.Address {
	return modbus.Address{Table: table, Offset: uint16(mbwire.Word(pdu, at))}
}

// scratch returns n zeros, which are valid until the next call.
func (r *Request) scratch(n int) []uint16 {
	r.values = slices.Grow(r.values[:0], max(n, mbwire.MaxReadRegisters))[:n]
	clear(r.values)
	return r.values
}
