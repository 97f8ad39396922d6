//go:build linux

package gateway

import (
	"encoding/binary"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The functions that the driver passes on without looking into them.
const (
	readStatus   = 7
	diagnostics  = 8
	eventCounter = 11
	eventLog     = 12
	serverID     = 17
	readFile     = 20
	writeFile    = 21
	readQueue    = 24
)

// refusal returns the exception for a request that must not be sent, or zero.
func (c *Config) refusal(pdu []byte, broadcast bool) modbus.Exception {
	switch {
	case broadcast && !c.Broadcast:
		return modbus.GatewayPathUnavailable
	case pdu[0] == 0, pdu[0] >= mbwire.ExceptionBit, c.ReadOnly && !onlyReads(pdu):
		return modbus.IllegalFunction
	case !valid(pdu) && valid(atAddressZero(pdu)):
		return modbus.IllegalDataAddress
	case !valid(pdu):
		return modbus.IllegalDataValue
	case broadcast && writeEcho(pdu) == nil:
		return modbus.GatewayPathUnavailable
	}
	return 0
}

// valid reports whether the driver takes pdu, which is the same in every framing.
func valid(pdu []byte) bool {
	_, err := modbus.TCP{}.Check(core.Command{Payload: pdu})
	return err == nil
}

// atAddressZero returns pdu with its ranges moved to address 0. If that mends a
// request, the address was all that was wrong with it.
func atAddressZero(pdu []byte) []byte {
	pdu = slices.Clone(pdu)
	if len(pdu) >= 3 && pdu[0] != mbwire.Encapsulated {
		clear(pdu[1:3])
	}
	if len(pdu) >= 7 && pdu[0] == mbwire.ReadWrite {
		clear(pdu[5:7])
	}
	return pdu
}

// onlyReads reports whether the specification says that pdu changes nothing.
// Lengths that the driver does not check are checked here: a unit that frames
// by length would take the surplus for a second request, which could be a write.
func onlyReads(pdu []byte) bool {
	switch pdu[0] {
	case mbwire.ReadCoils, mbwire.ReadDiscrete, mbwire.ReadHolding, mbwire.ReadInput:
		return true
	case readStatus, eventCounter, eventLog, serverID:
		return len(pdu) == 1
	case readQueue:
		return len(pdu) == 3
	case readFile:
		const subRequest = 7
		return len(pdu) > 2 && int(pdu[1]) == len(pdu)-2 && pdu[1]%subRequest == 0
	case diagnostics:
		return len(pdu) == 5 && onlyReports(binary.BigEndian.Uint16(pdu[1:]))
	case mbwire.Encapsulated:
		return len(pdu) > 1 && pdu[1] == mbwire.DeviceID
	}
	return false
}

// onlyReports tells the diagnostics that report from those that restart a unit,
// silence it or clear its counters.
func onlyReports(sub uint16) bool {
	const echo, register, firstCounter, lastCounter = 0, 2, 11, 18
	return sub == echo || sub == register || sub >= firstCounter && sub <= lastCounter
}

// writeEcho returns the reply that a unit gives to a valid write, or nil if pdu
// is anything else.
func writeEcho(pdu []byte) []byte {
	switch pdu[0] {
	case mbwire.WriteCoil, mbwire.WriteRegister, mbwire.MaskWrite, writeFile:
		return pdu
	case mbwire.WriteCoils, mbwire.WriteRegisters:
		return pdu[:5] // the function, the address and the count
	}
	return nil
}
