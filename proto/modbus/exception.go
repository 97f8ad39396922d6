package modbus

import (
	"fmt"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Exception is the code with which a device refused a request. It is an error:
// use errors.Is to test for one, and errors.As to get any.
type Exception uint8

// The exceptions that the specification names. Devices use others too.
const (
	IllegalFunction        Exception = 1
	IllegalDataAddress     Exception = 2
	IllegalDataValue       Exception = 3
	ServerDeviceFailure    Exception = 4
	Acknowledge            Exception = 5
	ServerDeviceBusy       Exception = 6
	NegativeAcknowledge    Exception = 7
	MemoryParityError      Exception = 8
	GatewayPathUnavailable Exception = 10
	// GatewayTargetFailed is a converter's own timeout. It counts against the
	// unit as the driver's would.
	GatewayTargetFailed Exception = 11
)

var exceptionNames = [...]string{
	IllegalFunction:        "illegal function",
	IllegalDataAddress:     "illegal data address",
	IllegalDataValue:       "illegal data value",
	ServerDeviceFailure:    "server device failure",
	Acknowledge:            "acknowledge",
	ServerDeviceBusy:       "server device busy",
	NegativeAcknowledge:    "negative acknowledge",
	MemoryParityError:      "memory parity error",
	GatewayPathUnavailable: "gateway path unavailable",
	GatewayTargetFailed:    "gateway target device failed to respond",
}

// Error gives the code and, if it has one, its name.
func (e Exception) Error() string {
	if int(e) < len(exceptionNames) && exceptionNames[e] != "" {
		return fmt.Sprintf("modbus exception %d (%s)", uint8(e), exceptionNames[e])
	}
	return fmt.Sprintf("modbus exception %d", uint8(e))
}

// ReplyError returns the [Exception] that a reply PDU carries, or nil. That is
// all there is to ask of the reply to a write, whose echo the driver has
// verified. The empty reply of a broadcast gives nil.
func ReplyError(reply []byte) error {
	switch {
	case len(reply) == 0 || !mbwire.IsException(reply):
		return nil
	case len(reply) != mbwire.ExceptionSize:
		return errLength
	}
	return Exception(reply[1])
}
