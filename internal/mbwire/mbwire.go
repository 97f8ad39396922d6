// Package mbwire holds what both ends of a Modbus link must agree on: what each
// function's request and reply look like, checksums, and the three framings of a PDU.
package mbwire

// Function codes.
const (
	ReadCoils      = 1
	ReadDiscrete   = 2
	ReadHolding    = 3
	ReadInput      = 4
	WriteCoil      = 5
	WriteRegister  = 6
	ReadStatus     = 7
	Diagnostics    = 8
	EventCounter   = 11
	EventLog       = 12
	WriteCoils     = 15
	WriteRegisters = 16
	ServerID       = 17
	ReadFile       = 20
	WriteFile      = 21
	MaskWrite      = 22
	ReadWrite      = 23
	ReadQueue      = 24
	Encapsulated   = 43

	// DeviceID is the byte after Encapsulated that asks for identification.
	DeviceID = 14
	// OneObject is the highest access code of DeviceID. The others ask for a stream.
	OneObject = 4
	// ExceptionBit is set in the function code of an exception reply.
	ExceptionBit = 0x80
	// CoilOn is WriteCoil's value for on. Off is zero.
	CoilOn = 0xFF00
)

// The exceptions for a request that breaks the rules.
const (
	IllegalFunction = 1
	IllegalAddress  = 2
	IllegalValue    = 3
)

// Sizes of a register, in bytes.
const (
	StandardWidth = 2
	MaxWidth      = StandardWidth * MaxReadRegisters
)

// The protocol's limits on one request.
const (
	MaxPDU            = 253
	MaxReadBits       = 2000
	MaxReadRegisters  = 125
	MaxWriteBits      = 1968
	MaxWriteRegisters = 123
	MaxReadWrite      = 121 // registers written by ReadWrite
	MaxAddress        = 65535
)

// BitBytes returns the number of bytes that n packed bits take.
func BitBytes(n int) int { return (n + 7) / 8 }
