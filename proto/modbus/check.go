package modbus

import (
	"encoding/binary"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

const broadcast = 0

// Sizes of the PDUs, or of their parts, that do not depend on a count.
const (
	pairSize      = 5  // a function, an address, and a count or a value
	maskWriteSize = 7  // a function, an address and two masks
	writeHead     = 6  // a pair and a byte count
	readWriteHead = 10 // a function, two ranges and a byte count
	deviceIDSize  = 4  // a function, its subfunction, a level and an object
	readHead      = 2  // of a reply: a function and a byte count
	exceptionSize = 2  // a function and a code
)

// A limit is how many items one request may name.
type limit struct {
	most  int
	items string
}

var (
	bitsRead         = limit{mbwire.MaxReadBits, "bits read"}
	registersRead    = limit{mbwire.MaxReadRegisters, "registers read"}
	bitsWritten      = limit{mbwire.MaxWriteBits, "bits written"}
	registersWritten = limit{mbwire.MaxWriteRegisters, "registers written"}
	registersSwapped = limit{mbwire.MaxReadWrite, "registers written by function 23"}
)

func (l *limit) check(address uint16, count int) error {
	switch {
	case count < 1 || count > l.most:
		return invalid("%d %s: one request takes from 1 to %d", count, l.items, l.most)
	case int(address)+count-1 > mbwire.MaxAddress:
		return invalid("%d %s from address %d run past the last address, %d", count, l.items, address, mbwire.MaxAddress)
	}
	return nil
}

func checkOnBus(unit uint8, pdu []byte, noReply bool) (reply bool, err error) {
	if unit != broadcast {
		return checkUnicast(pdu, noReply)
	}
	if err := checkPDU(pdu); err != nil {
		return false, err
	}
	if reads(pdu[0]) {
		return false, invalid("function %d reads, but unit 0 is a broadcast on a serial bus: use a unit from 1 to 255", pdu[0])
	}
	return false, nil
}

// checkUnicast refuses NoReply because the device would answer all the same,
// and on a bus that answer would be taken for the next command's.
func checkUnicast(pdu []byte, noReply bool) (reply bool, err error) {
	if noReply {
		return false, invalid("every Modbus request has a reply, except a broadcast to unit 0 over RTU or ASCII")
	}
	err = checkPDU(pdu)
	return err == nil, err
}

// reads reports whether the specification defines function as one that returns
// data. What a maker's own function does, only the caller knows.
func reads(function byte) bool {
	const status, eventCounter, eventLog, serverID, fileRecord, queue = 7, 11, 12, 17, 20, 24
	switch function {
	case mbwire.ReadCoils, mbwire.ReadDiscrete, mbwire.ReadHolding, mbwire.ReadInput, mbwire.ReadWrite,
		mbwire.Encapsulated, status, eventCounter, eventLog, serverID, fileRecord, queue:
		return true
	}
	return false
}

// checkPDU checks a request. The codecs index those that pass without checking
// their length again.
func checkPDU(pdu []byte) error {
	if len(pdu) < 1 || len(pdu) > mbwire.MaxPDU {
		return invalid("a PDU of %d bytes is not from 1 to %d", len(pdu), mbwire.MaxPDU)
	}
	switch function := pdu[0]; function {
	case mbwire.ReadCoils, mbwire.ReadDiscrete:
		return checkRead(pdu, &bitsRead)
	case mbwire.ReadHolding, mbwire.ReadInput:
		return checkRead(pdu, &registersRead)
	case mbwire.WriteCoil, mbwire.WriteRegister:
		return checkSize(pdu, pairSize)
	case mbwire.MaskWrite:
		return checkSize(pdu, maskWriteSize)
	case mbwire.WriteCoils:
		return checkWrite(pdu, writeHead, &bitsWritten, 1)
	case mbwire.WriteRegisters:
		return checkWrite(pdu, writeHead, &registersWritten, 16)
	case mbwire.ReadWrite:
		if err := checkWrite(pdu, readWriteHead, &registersSwapped, 16); err != nil {
			return err
		}
		return checkRead(pdu[:pairSize], &registersRead)
	case mbwire.Encapsulated:
		return checkEncapsulated(pdu)
	default:
		if function == 0 || function >= mbwire.ExceptionBit {
			return invalid("function %d is not from 1 to 127", function)
		}
		return nil
	}
}

func checkRead(pdu []byte, l *limit) error {
	if len(pdu) != pairSize {
		return checkSize(pdu, pairSize)
	}
	return l.check(word(pdu, 1), int(word(pdu, 3)))
}

// checkWrite checks a request whose head ends in an address, a count of items
// of so many bits, and a count of bytes.
func checkWrite(pdu []byte, head int, l *limit, bits int) error {
	if len(pdu) < head {
		return invalid("a PDU of %d bytes is too short for function %d, whose data follows byte %d", len(pdu), pdu[0], head)
	}
	count := int(word(pdu, head-3))
	if err := l.check(word(pdu, head-5), count); err != nil {
		return err
	}
	size := mbwire.BitBytes(count * bits)
	if int(pdu[head-1]) != size {
		return invalid("%d %s need a byte count of %d, not %d", count, l.items, size, pdu[head-1])
	}
	return checkSize(pdu, head+size)
}

func checkEncapsulated(pdu []byte) error {
	if !isDeviceID(pdu) {
		return nil
	}
	if err := checkSize(pdu, deviceIDSize); err != nil {
		return err
	}
	return IDLevel(pdu[2]).check()
}

func checkSize(pdu []byte, want int) error {
	if len(pdu) != want {
		return invalid("this request of function %d needs a PDU of %d bytes, not %d", pdu[0], want, len(pdu))
	}
	return nil
}

func word(pdu []byte, at int) uint16 { return binary.BigEndian.Uint16(pdu[at:]) }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}
