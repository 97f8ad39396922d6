//go:build linux

package main

import (
	"errors"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
)

// protoName is a value of --proto.
type protoName string

const (
	protoFrame       protoName = "frame"
	protoModbusTCP   protoName = "modbus-tcp"
	protoModbusRTU   protoName = "modbus-rtu"
	protoModbusASCII protoName = "modbus-ascii"
	protoLine        protoName = "line"
	protoSCPI        protoName = "scpi"
	protoAT          protoName = "at"

	modbusNames = "modbus-tcp, modbus-rtu or modbus-ascii"
	protoNames  = "frame, modbus-tcp, modbus-rtu, modbus-ascii, line, scpi or at"
)

func parseProto(s string) (protoName, error) {
	switch spelling.Word(s) {
	case "frame":
		return protoFrame, nil
	case "modbustcp", "tcp":
		return protoModbusTCP, nil
	case "modbusrtu", "rtu":
		return protoModbusRTU, nil
	case "modbusascii", "ascii":
		return protoModbusASCII, nil
	case "line", "lines":
		return protoLine, nil
	case "scpi":
		return protoSCPI, nil
	case "at":
		return protoAT, nil
	case "modbus":
		return "", errors.New("say which: " + modbusNames)
	}
	return "", errors.New("want " + protoNames)
}

func (n protoName) isModbus() bool { return strings.HasPrefix(string(n), "modbus") }
func (n protoName) isText() bool   { return n == protoLine || n == protoSCPI || n == protoAT }
