// Package mbwire holds what both ends of a Modbus link must agree on: function
// codes, limits, checksums and the three framings of a PDU.
package mbwire

// Function codes.
const (
	ReadCoils      = 1
	ReadDiscrete   = 2
	ReadHolding    = 3
	ReadInput      = 4
	WriteCoil      = 5
	WriteRegister  = 6
	WriteCoils     = 15
	WriteRegisters = 16
	MaskWrite      = 22
	ReadWrite      = 23
	Encapsulated   = 43

	// DeviceID is the byte after Encapsulated that asks for identification.
	DeviceID = 14
	// ExceptionBit is set in the function code of an exception reply.
	ExceptionBit = 0x80
	// CoilOn is WriteCoil's value for on. Off is zero.
	CoilOn = 0xFF00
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
