//go:build linux

package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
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
	switch word(s) {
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

// protoFlags choose a protocol and its settings.
type protoFlags struct {
	name       protoName
	terminator string
	echo       bool
	unprompted bool
	turnaround time.Duration

	unsolicited, finals []string
}

// addProto adds the flags that a device and its client must agree on.
func (p *protoFlags) addProto(cmd *cobra.Command) {
	p.name = protoFrame
	cmd.Flags().Var(parsed[protoName]{&p.name, "name", parseProto}, "proto", protoNames)
	cmd.Flags().Var(parsed[string]{&p.terminator, "text", parseTerminator}, "terminator",
		`line, scpi: what ends a line: lf, cr, crlf, or text such as '\x03' (default lf)`)
}

func parseTerminator(s string) (string, error) {
	if named, ok := map[string]string{"lf": "\n", "cr": "\r", "crlf": "\r\n"}[word(s)]; ok {
		return named, nil
	}
	if s == "" {
		return "", errors.New("it is empty")
	}
	if !strings.Contains(s, `\`) {
		return s, nil
	}
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(s, `"`, `\"`) + `"`)
	if err != nil {
		return "", errors.New(`want escapes such as \r, \n and \x03`)
	}
	return text, nil
}

func (p *protoFlags) protocol() (proto.Protocol, error) {
	if err := p.checkApplies(); err != nil {
		return nil, err
	}
	switch p.name {
	case protoModbusTCP:
		return modbus.TCP{}, nil
	case protoModbusRTU:
		return modbus.RTU{Turnaround: p.turnaround}, nil
	case protoModbusASCII:
		return modbus.ASCII{Turnaround: p.turnaround}, nil
	case protoLine:
		return line.Plain{
			Terminator: p.terminator, Echo: p.echo, Unsolicited: p.unsolicited, Finals: p.finals, Unprompted: p.unprompted,
		}, nil
	case protoSCPI:
		return line.SCPI{Terminator: p.terminator, Echo: p.echo, Unsolicited: p.unsolicited}, nil
	case protoAT:
		return line.AT{Unsolicited: p.unsolicited, Finals: p.finals}, nil
	}
	return frame.Protocol{}, nil
}

// checkApplies refuses a flag that would be ignored.
func (p *protoFlags) checkApplies() error {
	var flag string
	switch {
	case p.terminator != "" && p.name != protoLine && p.name != protoSCPI:
		flag = "--terminator is for --proto line or scpi"
	case p.finals != nil && p.name != protoLine && p.name != protoAT:
		flag = "--final is for --proto line or at"
	case p.unsolicited != nil && !p.name.isText():
		flag = "--unsolicited is for --proto line, scpi or at"
	case p.turnaround != 0 && p.name != protoModbusRTU && p.name != protoModbusASCII:
		flag = "--turnaround is for --proto modbus-rtu or modbus-ascii"
	default:
		return nil
	}
	return usagef("%s, not %s", flag, p.name)
}
