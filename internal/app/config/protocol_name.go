//go:build linux

package config

import (
	"errors"
	"strings"

	"github.com/devsdk/devsdk/internal/app/spelling"
)

// ProtoName is a protocol, as a person calls it.
type ProtoName string

// The protocols, and lists of them for a message.
const (
	Frame       ProtoName = "frame"
	ModbusTCP   ProtoName = "modbus-tcp"
	ModbusRTU   ProtoName = "modbus-rtu"
	ModbusASCII ProtoName = "modbus-ascii"
	Line        ProtoName = "line"
	SCPI        ProtoName = "scpi"
	AT          ProtoName = "at"

	ModbusNames = "modbus-tcp, modbus-rtu or modbus-ascii"
	protoNames  = "frame, modbus-tcp, modbus-rtu, modbus-ascii, line, scpi or at"
)

// ParseProto reads the name of a protocol.
func ParseProto(s string) (ProtoName, error) {
	switch spelling.Word(s) {
	case "frame":
		return Frame, nil
	case "modbustcp", "tcp":
		return ModbusTCP, nil
	case "modbusrtu", "rtu":
		return ModbusRTU, nil
	case "modbusascii", "ascii":
		return ModbusASCII, nil
	case "line", "lines":
		return Line, nil
	case "scpi":
		return SCPI, nil
	case "at":
		return AT, nil
	case "modbus":
		return "", errors.New("say which: " + ModbusNames)
	}
	return "", errors.New("want " + protoNames)
}

// IsModbus reports whether n is one of Modbus's framings.
func (n ProtoName) IsModbus() bool { return strings.HasPrefix(string(n), "modbus") }

// IsText reports whether n is one of the line protocols.
func (n ProtoName) IsText() bool { return n == Line || n == SCPI || n == AT }
