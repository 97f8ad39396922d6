//go:build linux

package loopback

import (
	"encoding/binary"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// exception is a Modbus exception code, or zero for success.
type exception byte

const (
	illegalFunction exception = 1 + iota
	illegalAddress
	illegalValue
)

// word returns the big-endian number at b[at:].
func word(b []byte, at int) int { return int(binary.BigEndian.Uint16(b[at:])) }

// requestSize returns the size of the request PDU that b begins. If b is too
// short to tell, the result is more than len(b). An unknown function gives 0.
func requestSize(b []byte) int {
	counted := func(head int) int {
		if len(b) < head {
			return head
		}
		return head + int(b[head-1])
	}
	switch b[0] {
	case mbwire.ReadCoils, mbwire.ReadDiscrete, mbwire.ReadHolding, mbwire.ReadInput, mbwire.WriteCoil, mbwire.WriteRegister:
		return 5
	case mbwire.WriteCoils, mbwire.WriteRegisters:
		return counted(6)
	case mbwire.MaskWrite:
		return 7
	case mbwire.ReadWrite:
		return counted(10)
	case mbwire.Encapsulated:
		if len(b) < 2 || b[1] == mbwire.DeviceID {
			return 4
		}
	}
	return 0
}

// execute acts on a request PDU and appends the reply PDU.
func (u *unit) execute(dst, pdu []byte) []byte {
	var out []byte
	var e exception
	switch requestSize(pdu) {
	case 0:
		e = illegalFunction
	case len(pdu):
		u.mu.Lock()
		out, e = u.call(append(dst, pdu[0]), pdu[0], pdu[1:])
		u.mu.Unlock()
	default:
		e = illegalValue
	}
	if e != 0 {
		return append(dst, pdu[0]|mbwire.ExceptionBit, byte(e))
	}
	return out
}

// call runs a known function on arguments of the right size.
func (u *unit) call(dst []byte, function byte, args []byte) ([]byte, exception) {
	switch function {
	case mbwire.ReadCoils:
		return readBits(dst, &u.coils, args)
	case mbwire.ReadDiscrete:
		return readBits(dst, &u.discrete, args)
	case mbwire.ReadHolding:
		return readRegisters(dst, &u.holding, args)
	case mbwire.ReadInput:
		return readRegisters(dst, &u.input, args)
	case mbwire.WriteCoil:
		return append(dst, args...), u.writeCoil(word(args, 0), word(args, 2))
	case mbwire.WriteRegister:
		u.holding.set(word(args, 0), uint16(word(args, 2)))
		return append(dst, args...), 0
	case mbwire.WriteCoils:
		return append(dst, args[:4]...), u.writeCoils(args)
	case mbwire.WriteRegisters:
		return append(dst, args[:4]...), u.writeRegisters(args, mbwire.MaxWriteRegisters)
	case mbwire.MaskWrite:
		address, and, or := word(args, 0), uint16(word(args, 2)), uint16(word(args, 4))
		u.holding.set(address, u.holding.get(address)&and|or&^and)
		return append(dst, args...), 0
	case mbwire.ReadWrite:
		return u.readWrite(dst, args)
	default:
		return identify(dst, args[1], int(args[2]))
	}
}

// span reads the address and the count that args begins with.
func span(args []byte, limit int) (address, count int, e exception) {
	address, count = word(args, 0), word(args, 2)
	switch {
	case count < 1 || count > limit:
		e = illegalValue
	case !inTable(address, count):
		e = illegalAddress
	}
	return address, count, e
}

func readBits(dst []byte, t *Table[bool], args []byte) ([]byte, exception) {
	address, count, e := span(args, mbwire.MaxReadBits)
	if e != 0 {
		return nil, e
	}
	dst = append(dst, byte(mbwire.BitBytes(count)))
	for i := range count {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		if t.get(address + i) {
			dst[len(dst)-1] |= 1 << (i % 8)
		}
	}
	return dst, 0
}

func readRegisters(dst []byte, t *Table[uint16], args []byte) ([]byte, exception) {
	address, count, e := span(args, mbwire.MaxReadRegisters)
	if e != 0 {
		return nil, e
	}
	dst = append(dst, byte(2*count))
	for i := range count {
		dst = binary.BigEndian.AppendUint16(dst, t.get(address+i))
	}
	return dst, 0
}

func (u *unit) writeCoil(address, value int) exception {
	if value != 0 && value != mbwire.CoilOn {
		return illegalValue
	}
	u.coils.set(address, value != 0)
	return 0
}

func (u *unit) writeCoils(args []byte) exception {
	address, count, e := span(args, mbwire.MaxWriteBits)
	data := args[5:]
	if len(data) != mbwire.BitBytes(count) {
		return illegalValue
	}
	if e != 0 {
		return e
	}
	for i := range count {
		u.coils.set(address+i, data[i/8]>>(i%8)&1 != 0)
	}
	return 0
}

func (u *unit) writeRegisters(args []byte, limit int) exception {
	address, count, e := span(args, limit)
	data := args[5:]
	if len(data) != 2*count {
		return illegalValue
	}
	if e != 0 {
		return e
	}
	for i := range count {
		u.holding.set(address+i, uint16(word(data, 2*i)))
	}
	return 0
}

// readWrite writes before it reads, but not if the read would be refused.
func (u *unit) readWrite(dst, args []byte) ([]byte, exception) {
	if _, _, e := span(args, mbwire.MaxReadRegisters); e != 0 {
		return nil, e
	}
	if e := u.writeRegisters(args[4:], mbwire.MaxReadWrite); e != 0 {
		return nil, e
	}
	return readRegisters(dst, &u.holding, args)
}

// identity is the basic objects: vendor, product code and revision.
var identity = [...]string{"devsdk", "loopback", "1.0"}

func identify(dst []byte, access byte, first int) ([]byte, exception) {
	const (
		oneObject  = 4    // the access codes below it ask for a stream
		conformity = 0x81 // basic objects, as a stream or one by one
	)
	end := len(identity)
	switch {
	case access < 1 || access > oneObject:
		return nil, illegalValue
	case access == oneObject && first >= end:
		return nil, illegalAddress
	case access == oneObject:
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
