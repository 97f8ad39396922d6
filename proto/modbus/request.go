package modbus

import (
	"encoding/binary"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// AppendReadCoils appends a request for 1 to 2000 coils (function 1). Like the
// other builders, it refuses a range that is over its limit or past address
// 65535 with an error that wraps core.ErrInvalid, and then returns dst as it was.
func AppendReadCoils(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadCoils, &bitsRead, address, count)
}

// AppendReadDiscrete appends a request for 1 to 2000 discrete inputs (function 2).
func AppendReadDiscrete(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadDiscrete, &bitsRead, address, count)
}

// AppendReadHolding appends a request for 1 to 125 holding registers (function 3).
func AppendReadHolding(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadHolding, &registersRead, address, count)
}

// AppendReadInput appends a request for 1 to 125 input registers (function 4).
func AppendReadInput(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadInput, &registersRead, address, count)
}

// AppendWriteCoil appends a request to write one coil (function 5).
func AppendWriteCoil(dst []byte, address uint16, on bool) []byte {
	var value uint16
	if on {
		value = mbwire.CoilOn
	}
	return appendPair(dst, mbwire.WriteCoil, address, value)
}

// AppendWriteRegister appends a request to write one holding register (function 6).
func AppendWriteRegister(dst []byte, address, value uint16) []byte {
	return appendPair(dst, mbwire.WriteRegister, address, value)
}

// AppendWriteCoils appends a request to write 1 to 1968 coils (function 15).
func AppendWriteCoils(dst []byte, address uint16, values []bool) ([]byte, error) {
	dst, err := appendRange(dst, mbwire.WriteCoils, &bitsWritten, address, len(values))
	if err != nil {
		return dst, err
	}
	dst = append(dst, byte(mbwire.BitBytes(len(values))))
	for i, on := range values {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		if on {
			dst[len(dst)-1] |= 1 << (i % 8)
		}
	}
	return dst, nil
}

// AppendWriteRegisters appends a request to write 1 to 123 holding registers
// (function 16).
func AppendWriteRegisters(dst []byte, address uint16, values []uint16) ([]byte, error) {
	dst, err := appendRange(dst, mbwire.WriteRegisters, &registersWritten, address, len(values))
	if err != nil {
		return dst, err
	}
	return appendRegisters(dst, values), nil
}

// AppendMaskWrite appends a request to set a holding register to
// register&and | or&^and (function 22).
func AppendMaskWrite(dst []byte, address, and, or uint16) []byte {
	return binary.BigEndian.AppendUint16(appendPair(dst, mbwire.MaskWrite, address, and), or)
}

// AppendReadWrite appends a request to write 1 to 121 holding registers and
// then read 1 to 125 (function 23).
func AppendReadWrite(dst []byte, readAddress uint16, count int, writeAddress uint16, values []uint16) ([]byte, error) {
	if err := registersSwapped.check(writeAddress, len(values)); err != nil {
		return dst, err
	}
	dst, err := appendRange(dst, mbwire.ReadWrite, &registersRead, readAddress, count)
	if err != nil {
		return dst, err
	}
	dst = binary.BigEndian.AppendUint16(dst, writeAddress)
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(values)))
	return appendRegisters(dst, values), nil
}

func appendRange(dst []byte, function byte, l *limit, address uint16, count int) ([]byte, error) {
	if err := l.check(address, count); err != nil {
		return dst, err
	}
	return appendPair(dst, function, address, uint16(count)), nil
}

func appendPair(dst []byte, function byte, a, b uint16) []byte {
	return append(dst, function, byte(a>>8), byte(a), byte(b>>8), byte(b))
}

func appendRegisters(dst []byte, values []uint16) []byte {
	dst = append(dst, byte(2*len(values)))
	for _, v := range values {
		dst = binary.BigEndian.AppendUint16(dst, v)
	}
	return dst
}
