//go:build linux

package loopback

import (
	"encoding/binary"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// exception is a Modbus exception code, or zero for success.
type exception = byte

// standard is the size of the built-in registers. Only a handler can play wider ones.
var standard mbwire.Widths

// execute acts on a request PDU and appends the reply PDU.
func (u *unit) execute(dst, pdu []byte) []byte {
	var out []byte
	e := mbwire.ExceptionFor(standard.CheckRequest(pdu))
	if e == 0 {
		u.mu.Lock()
		out, e = u.call(dst, pdu)
		u.mu.Unlock()
	}
	if e != 0 {
		return append(dst, pdu[0]|mbwire.ExceptionBit, e)
	}
	return out
}

// call runs a request that has passed its check.
func (u *unit) call(dst, pdu []byte) ([]byte, exception) {
	switch args := pdu[1:]; pdu[0] {
	case mbwire.ReadCoils:
		return readBits(dst, &u.coils, pdu), 0
	case mbwire.ReadDiscrete:
		return readBits(dst, &u.discrete, pdu), 0
	case mbwire.ReadHolding:
		return readRegisters(dst, &u.holding, pdu), 0
	case mbwire.ReadInput:
		return readRegisters(dst, &u.input, pdu), 0
	case mbwire.ReadWrite:
		u.writeRegisters(args[4:])
		return readRegisters(dst, &u.holding, pdu), 0
	case mbwire.WriteCoil:
		value := mbwire.Word(args, 2)
		if value != 0 && value != mbwire.CoilOn {
			return nil, mbwire.IllegalValue
		}
		u.coils.set(mbwire.Word(args, 0), value != 0)
	case mbwire.WriteRegister:
		u.holding.set(mbwire.Word(args, 0), uint16(mbwire.Word(args, 2)))
	case mbwire.WriteCoils:
		u.writeCoils(args)
	case mbwire.WriteRegisters:
		u.writeRegisters(args)
	case mbwire.MaskWrite:
		address, and, or := mbwire.Word(args, 0), uint16(mbwire.Word(args, 2)), uint16(mbwire.Word(args, 4))
		u.holding.set(address, u.holding.get(address)&and|or&^and)
	default:
		if mbwire.IsDeviceID(pdu) {
			return identify(append(dst, pdu[0]), args[1], int(args[2]))
		}
		return nil, mbwire.IllegalFunction
	}
	return append(dst, standard.WriteEcho(pdu)...), 0
}

func readBits(dst []byte, t *Table[bool], pdu []byte) []byte {
	address, count := mbwire.Word(pdu, 1), mbwire.Word(pdu, 3)
	dst = append(dst, pdu[0], byte(mbwire.BitBytes(count)))
	for i := range count {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		if t.get(address + i) {
			dst[len(dst)-1] |= 1 << (i % 8)
		}
	}
	return dst
}

func readRegisters(dst []byte, t *Table[uint16], pdu []byte) []byte {
	address, count := mbwire.Word(pdu, 1), mbwire.Word(pdu, 3)
	dst = append(dst, pdu[0], byte(2*count))
	for i := range count {
		dst = binary.BigEndian.AppendUint16(dst, t.get(address+i))
	}
	return dst
}

// writeCoils takes an address, a count, a byte count and the data.
func (u *unit) writeCoils(args []byte) {
	address, data := mbwire.Word(args, 0), args[5:]
	for i := range mbwire.Word(args, 2) {
		u.coils.set(address+i, data[i/8]>>(i%8)&1 != 0)
	}
}

// writeRegisters takes the same as writeCoils.
func (u *unit) writeRegisters(args []byte) {
	address, data := mbwire.Word(args, 0), args[5:]
	for i := range mbwire.Word(args, 2) {
		u.holding.set(address+i, uint16(mbwire.Word(data, 2*i)))
	}
}

// identity is the basic objects: vendor, product code and revision.
var identity = [...]string{"devsdk", "loopback", "1.0"}

func identify(dst []byte, access byte, first int) ([]byte, exception) {
	const conformity = 0x81 // basic objects, as a stream or one by one
	end := len(identity)
	switch {
	case access == mbwire.OneObject && first >= end:
		return nil, mbwire.IllegalAddress
	case access == mbwire.OneObject:
		end = first + 1
	case first >= end:
		first = 0 // a stream from an unknown object starts over
	}
	dst = append(dst, mbwire.DeviceID, access, conformity, 0, 0, byte(end-first))
	for id := first; id < end; id++ {
		dst = append(append(dst, byte(id), byte(len(identity[id]))), identity[id]...)
	}
	return dst, 0
}
