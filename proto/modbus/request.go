package modbus

import (
	"encoding/binary"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// AppendReadCoils appends a request for 1 to 2000 coils (function 1). Like the
// other builders, it refuses a range that is over its limit or past address
// 65535 with an error that wraps core.ErrInvalid, and then returns dst as it was.
func AppendReadCoils(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadCoils, &mbwire.BitsRead, address, count)
}

// AppendReadDiscrete appends a request for 1 to 2000 discrete inputs (function 2).
func AppendReadDiscrete(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadDiscrete, &mbwire.BitsRead, address, count)
}

// AppendReadHolding appends a request for 1 to 125 holding registers (function 3).
func AppendReadHolding(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadHolding, &mbwire.RegistersRead, address, count)
}

// AppendReadInput appends a request for 1 to 125 input registers (function 4).
func AppendReadInput(dst []byte, address uint16, count int) ([]byte, error) {
	return appendRange(dst, mbwire.ReadInput, &mbwire.RegistersRead, address, count)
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
	dst, err := appendRange(dst, mbwire.WriteCoils, &mbwire.BitsWritten, address, len(values))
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
	return appendWriteRegisters(dst, mbwire.Widths{}, address, values)
}

// AppendWriteWideRegister appends a request to write one holding register that is as
// wide as words (function 6). See [TCP.RegisterSize].
func AppendWriteWideRegister(dst []byte, address uint16, words []uint16) ([]byte, error) {
	if len(words) < 1 || len(words) > mbwire.MaxWidth/2 {
		return dst, invalid("a register of %d words is not from 1 to %d", len(words), mbwire.MaxWidth/2)
	}
	return appendWords(binary.BigEndian.AppendUint16(append(dst, mbwire.WriteRegister), address), words), nil
}

// AppendWriteWideRegisters appends a request to write holding registers of
// registerSize bytes each (function 16). The words, at most 123, must fill them.
func AppendWriteWideRegisters(dst []byte, address uint16, registerSize int, words []uint16) ([]byte, error) {
	return appendWriteRegisters(dst, mbwire.Widths{Size: registerSize}, address, words)
}

func appendWriteRegisters(dst []byte, w mbwire.Widths, address uint16, words []uint16) ([]byte, error) {
	count, err := countRegisters(w, &mbwire.RegistersWritten, address, len(words))
	if err != nil {
		return dst, err
	}
	return appendCounted(appendPair(dst, mbwire.WriteRegisters, address, count), words), nil
}

// AppendMaskWrite appends a request to set a holding register to
// register&and | or&^and (function 22).
func AppendMaskWrite(dst []byte, address, and, or uint16) []byte {
	return binary.BigEndian.AppendUint16(appendPair(dst, mbwire.MaskWrite, address, and), or)
}

// AppendReadWrite appends a request to write 1 to 121 holding registers and
// then read 1 to 125 (function 23).
func AppendReadWrite(dst []byte, readAddress uint16, count int, writeAddress uint16, values []uint16) ([]byte, error) {
	return appendReadWrite(dst, mbwire.Widths{}, readAddress, count, writeAddress, values)
}

func appendReadWrite(dst []byte, w mbwire.Widths, readAddress uint16, readWords int, writeAddress uint16, words []uint16) ([]byte, error) {
	count, err := countRegisters(w, &mbwire.RegistersExchanged, writeAddress, len(words))
	if err != nil {
		return dst, err
	}
	dst, err = appendReadWords(dst, w, mbwire.ReadWrite, readAddress, readWords)
	if err != nil {
		return dst, err
	}
	return appendCounted(appendWords(dst, []uint16{writeAddress, count}), words), nil
}

// appendReadWords appends a request for the registers that hold so many 16-bit words.
func appendReadWords(dst []byte, w mbwire.Widths, function byte, address uint16, words int) ([]byte, error) {
	count, err := countRegisters(w, &mbwire.RegistersRead, address, words)
	if err != nil {
		return dst, err
	}
	return appendPair(dst, function, address, count), nil
}

// countRegisters returns how many registers from address on hold so many 16-bit words.
func countRegisters(w mbwire.Widths, l *mbwire.Limit, address uint16, words int) (uint16, error) {
	count := words
	if w != (mbwire.Widths{}) {
		if err := w.Check(); err != nil {
			return 0, err
		}
		size := w.At(int(address))
		count = 2 * words / size
		if count*size != 2*words {
			return 0, invalid("%d words of 16 bits do not fill whole registers of %d bytes", words, size)
		}
	}
	return uint16(count), l.Check(w, int(address), count)
}

func appendRange(dst []byte, function byte, l *mbwire.Limit, address uint16, count int) ([]byte, error) {
	if err := l.Check(mbwire.Widths{}, int(address), count); err != nil {
		return dst, err
	}
	return appendPair(dst, function, address, uint16(count)), nil
}

func appendPair(dst []byte, function byte, a, b uint16) []byte {
	return append(dst, function, byte(a>>8), byte(a), byte(b>>8), byte(b))
}

func appendCounted(dst []byte, words []uint16) []byte {
	return appendWords(append(dst, byte(2*len(words))), words)
}

func appendWords(dst []byte, words []uint16) []byte {
	for _, v := range words {
		dst = binary.BigEndian.AppendUint16(dst, v)
	}
	return dst
}
