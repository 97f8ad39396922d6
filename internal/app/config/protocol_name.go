//go:build linux

package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/app/spelling"
)

// ProtoName is a protocol, as a person calls it.
type ProtoName string

// The protocols.
const (
	Frame       ProtoName = "frame"
	ModbusTCP   ProtoName = "modbus-tcp"
	ModbusRTU   ProtoName = "modbus-rtu"
	ModbusASCII ProtoName = "modbus-ascii"
	MBus        ProtoName = "mbus"
	P1          ProtoName = "p1"
	Line        ProtoName = "line"
	SCPI        ProtoName = "scpi"
	AT          ProtoName = "at"
)

// Protocols is some of them, such as those that a command speaks.
type Protocols []ProtoName

// The lists that several commands and settings share.
var (
	ModbusProtocols = Protocols{ModbusTCP, ModbusRTU, ModbusASCII}
	TextProtocols   = Protocols{Line, SCPI, AT}
	BusProtocols    = slices.Concat(ModbusProtocols, Protocols{MBus}) // which have units
	PolledProtocols = slices.Concat(BusProtocols, Protocols{P1}, TextProtocols)
	AllProtocols    = slices.Concat(Protocols{Frame}, PolledProtocols)
)

// otherSpellings are by [spelling.Word].
var otherSpellings = map[string]ProtoName{
	"tcp": ModbusTCP, "rtu": ModbusRTU, "ascii": ModbusASCII, "meterbus": MBus, "dsmr": P1, "lines": Line,
}

// ParseProto reads the name of a protocol.
func ParseProto(s string) (ProtoName, error) {
	word := spelling.Word(s)
	for _, name := range AllProtocols {
		if word == spelling.Word(string(name)) || otherSpellings[word] == name {
			return name, nil
		}
	}
	if word == "modbus" {
		return "", errors.New("say which: " + ModbusProtocols.String())
	}
	return "", errors.New("want " + AllProtocols.String())
}

// IsModbus reports whether n is one of Modbus's framings.
func (n ProtoName) IsModbus() bool { return ModbusProtocols.Has(n) }

// IsText reports whether n is one of the line protocols.
func (n ProtoName) IsText() bool { return TextProtocols.Has(n) }

// HasUnits reports whether several devices can share a link. Its payloads are typed in hex.
func (n ProtoName) HasUnits() bool { return BusProtocols.Has(n) }

// Has reports whether n is in the list.
func (list Protocols) Has(n ProtoName) bool { return slices.Contains(list, n) }

// String returns a form such as "line, scpi or at".
func (list Protocols) String() string {
	last := len(list) - 1
	if last < 1 {
		return list.brief()
	}
	return strings.Join(list[:last].names(), ", ") + " or " + string(list[last])
}

// brief returns a form for the help of a flag, such as "modbus-*, mbus".
func (list Protocols) brief() string {
	all, modbus := strings.Join(list.names(), ", "), strings.Join(ModbusProtocols.names(), ", ")
	return strings.Replace(all, modbus, "modbus-*", 1)
}

func (list Protocols) names() (names []string) {
	for _, name := range list {
		names = append(names, string(name))
	}
	return names
}
