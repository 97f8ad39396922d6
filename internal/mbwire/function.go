package mbwire

import "encoding/binary"

// Sizes of PDUs, or of their parts, that do not depend on a count.
const (
	PairSize      = 5 // a function, an address, and a count or a value
	ReadHead      = 2 // of a reply: a function and a byte count
	ExceptionSize = 2 // a function and a code

	addressEnd  = 3 // a function and an address, or a subfunction
	fileRequest = 7 // a reference type, a file, a record and a count of registers
)

// Access is what a function does to a device.
type Access uint8

// The zero Access is for a function of which nothing is known.
const (
	Reads  Access = 1 << iota // its purpose is the data in its reply
	Writes                    // it may change something
)

// Function describes the request and the reply of one function code.
type Function struct {
	Access Access

	// Read is the range that follows the function code, whose items the reply holds.
	// Write is the range that ends the request's head, whose items follow it.
	Read, Write *Limit

	// Optional says that makers also use the code for requests of their own. One
	// that does not have the standard layout is passed on unchecked.
	Optional bool

	request, reply layout
	echo           int // bytes of the request that the reply begins with, or wholeRequest
}

const wholeRequest = -1

// layout is the size of a PDU.
type layout struct {
	head  int // bytes that it always has; 0 if the size is unknown
	count int // bytes at the end of the head that count the bytes after it
}

var (
	bare    = layout{head: 1}
	pair    = layout{head: PairSize}
	counted = layout{head: ReadHead, count: 1}
)

// functions follows the Modbus Application Protocol Specification, V1.1b3.
var functions = [256]Function{
	ReadCoils:      {Access: Reads, Read: &BitsRead, request: pair, reply: counted},
	ReadDiscrete:   {Access: Reads, Read: &BitsRead, request: pair, reply: counted},
	ReadHolding:    {Access: Reads, Read: &RegistersRead, request: pair, reply: counted},
	ReadInput:      {Access: Reads, Read: &RegistersRead, request: pair, reply: counted},
	WriteCoil:      {Access: Writes, request: pair, reply: pair, echo: wholeRequest},
	WriteRegister:  {Access: Writes, request: pair, reply: pair, echo: wholeRequest},
	WriteCoils:     {Access: Writes, Write: &BitsWritten, request: layout{6, 1}, reply: pair, echo: PairSize},
	WriteRegisters: {Access: Writes, Write: &RegistersWritten, request: layout{6, 1}, reply: pair, echo: PairSize},
	MaskWrite:      {Access: Writes, request: layout{head: 7}, reply: layout{head: 7}, echo: wholeRequest},
	ReadWrite:      {Access: Reads | Writes, Read: &RegistersRead, Write: &RegistersExchanged, request: layout{10, 1}, reply: counted},

	ReadStatus:   {Access: Reads, Optional: true, request: bare, reply: layout{head: 2}},
	EventCounter: {Access: Reads, Optional: true, request: bare, reply: pair},
	EventLog:     {Access: Reads, Optional: true, request: bare, reply: counted},
	ServerID:     {Access: Reads, Optional: true, request: bare, reply: counted},
	ReadFile:     {Access: Reads, Optional: true, request: counted, reply: counted},
	WriteFile:    {Access: Writes, Optional: true, request: counted, reply: counted, echo: wholeRequest},
	ReadQueue:    {Access: Reads, Optional: true, request: layout{head: 3}, reply: layout{3, 2}},

	// Of these two, only the subfunctions below are known.
	Diagnostics:  {},
	Encapsulated: {Access: Reads | Writes},
}

var (
	returnQuery       = Function{Access: Reads, Optional: true, echo: wholeRequest} // of any length
	diagnosticReport  = Function{Access: Reads, Optional: true, request: pair, reply: pair, echo: addressEnd}
	diagnosticCommand = Function{Access: Writes, Optional: true, request: pair, reply: pair, echo: wholeRequest}
	readDeviceID      = Function{Access: Reads, request: layout{head: 4}, reply: layout{head: DeviceIDHead}}

	diagnostics = [...]*Function{
		0: &returnQuery,
		1: &diagnosticCommand, 3: &diagnosticCommand, 10: &diagnosticCommand, 20: &diagnosticCommand,
		2: &diagnosticReport, 11: &diagnosticReport, 12: &diagnosticReport, 13: &diagnosticReport, 14: &diagnosticReport,
		15: &diagnosticReport, 16: &diagnosticReport, 17: &diagnosticReport, 18: &diagnosticReport,
	}
)

// FunctionOf describes the function, or subfunction, of a request or a reply that
// begins as pdu does, which is not empty. The result must not be changed.
func FunctionOf(pdu []byte) *Function {
	switch {
	case pdu[0] == Diagnostics && len(pdu) >= addressEnd:
		if sub := Word(pdu, 1); sub < len(diagnostics) && diagnostics[sub] != nil {
			return diagnostics[sub]
		}
	case IsDeviceID(pdu):
		return &readDeviceID
	}
	return &functions[pdu[0]]
}

// IsDeviceID reports whether pdu belongs to function 43/14.
func IsDeviceID(pdu []byte) bool {
	return len(pdu) >= 2 && pdu[0] == Encapsulated && pdu[1] == DeviceID
}

// IsException reports whether a reply, which is not empty, is an exception.
func IsException(reply []byte) bool { return reply[0]&ExceptionBit != 0 }

// ReturnsData reports whether the specification defines a function code as one
// that returns data, which makes it useless as a broadcast.
func ReturnsData(code byte) bool { return functions[code].Access&Reads != 0 }

// OnlyReads reports whether the specification says that a request changes nothing.
// It must have the standard length, since a unit that frames by length would take a
// surplus for a second request, which could be a write.
func OnlyReads(request []byte) bool {
	switch f := FunctionOf(request); {
	case f == &returnQuery:
		return len(request) == PairSize // the only length that every unit expects
	case f.Optional:
		return f.Access == Reads && f.isStandard(request)
	default:
		return f.Access == Reads
	}
}

// isStandard reports whether a request of an optional function has its layout.
func (f *Function) isStandard(request []byte) bool {
	if f == &returnQuery {
		return true
	}
	if request[0] == ReadFile && (len(request) <= ReadHead || request[1]%fileRequest != 0) {
		return false
	}
	return f.request.size(request) == len(request)
}

// size returns the least size of a PDU that begins as start does.
func (l layout) size(start []byte) int {
	switch {
	case l.count == 0 || len(start) < l.head:
		return l.head
	case l.count == 1:
		return l.head + int(start[l.head-1])
	}
	return l.head + Word(start, l.head-2)
}

// Word returns the big-endian 16-bit number at b[at:].
func Word(b []byte, at int) int { return int(binary.BigEndian.Uint16(b[at:])) }

// IsPlainRead reports whether a request is one of functions 1 to 4, which may be
// repeated, and whose replies may be shared.
func IsPlainRead(request []byte) bool {
	return len(request) == PairSize && request[0] >= ReadCoils && request[0] <= ReadInput
}
