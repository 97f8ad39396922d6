//go:build linux

package field

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// point is something to read. All have replies of one length, and no two the same.
type point struct {
	unit uint8 // ignored where there are no units
	n    uint16
}

var pointA, pointB, pointC = point{1, 100}, point{1, 200}, point{1, 300}

// dialect is a protocol on a kind of link, as the device sees it.
type dialect struct {
	name     string
	protocol proto.Protocol
	serial   bool
	place    func(*bench) // makes the far end, unless that is a TCP server or a pty
	units    bool
	carry    func(*bench) // sets up a carrier, unless nil
	idSize   int          // the bytes that begin a request and that its reply repeats

	fence         string // for Options.Fence
	lacksFences   bool
	namesCommands bool // a reply says whose it is, so none is ever fenced
	echoes        bool // a device that plays by itself repeats each request as it takes that up

	question, answer func(point) string                                 // payloads
	request, reply   func(id string, unit uint8, payload string) string // on the wire
}

var (
	mbTCP    = modbusDialect("tcp", modbus.TCP{}, 2, mbap)
	rtuTCP   = modbusDialect("rtu", modbus.RTU{}, 0, rtuFrame)
	asciiTCP = modbusDialect("ascii", modbus.ASCII{}, 0, asciiFrame)
	plainTCP = withoutFences(lineDialect("plain", line.Plain{MaxReply: 1 << 12}, "get %d", "\n", "", "is %05d", "\n"))
	scpiTCP  = lineDialect("scpi", line.SCPI{MaxCommand: 1 << 17, MaxReply: 1 << 17}, "MEAS:VOLT? (@%d)", "\n", "", "+%05d.0", "\r\n")
	atTCP    = lineDialect("at", line.AT{MaxReply: 1 << 12}, "AT+CPBR=%d", "\r", "\r\n", "+CPBR: %05d\nOK", "\r\n")

	rtu, ascii, scpi, at = onPty(rtuTCP), onPty(asciiTCP), onPty(scpiTCP), onPty(atTCP)

	buses      = []dialect{rtu, ascii, rtuTCP, asciiTCP}
	allModbus  = []dialect{mbTCP, rtu, ascii, rtuTCP, asciiTCP}
	withoutIDs = []dialect{rtu, ascii, rtuTCP, asciiTCP, onPty(plainTCP), scpiTCP, at}
	servers    = []dialect{rtuTCP, asciiTCP, plainTCP, scpiTCP, atTCP}
	ports      = []dialect{rtu, ascii, scpi, at}
)

func onPty(d dialect) dialect {
	d.name, d.serial = d.name+"-pty", true
	return d
}

// plainFence is a query with a constant answer, for plain lines.
const plainFence = "name"

func withoutFences(d dialect) dialect {
	d.lacksFences = true
	return d
}

func withPlainFence(d dialect) dialect {
	d.name, d.fence, d.lacksFences = d.name+"-fence", plainFence, false
	return d
}

func withEcho(d dialect) dialect {
	d.name, d.echoes = d.name+"-echo", true
	return d
}

// fencedDespiteIDs reports whether d is Modbus TCP, whose ids a converter may falsify.
func (d dialect) fencedDespiteIDs() bool { return d.idSize > 0 && !d.namesCommands }

func (d dialect) unitOf(p point) uint8 {
	if d.units {
		return p.unit
	}
	return 0
}

func lineDialect(name string, p proto.Protocol, question, end, before, answer, after string) dialect {
	return dialect{
		name: name, protocol: p,
		question: func(p point) string { return fmt.Sprintf(question, p.n) },
		answer:   func(p point) string { return fmt.Sprintf(answer, p.n) },
		request:  func(_ string, _ uint8, payload string) string { return payload + end },
		reply: func(_ string, _ uint8, payload string) string {
			return before + strings.ReplaceAll(payload, "\n", after+before) + after
		},
	}
}

func modbusDialect(name string, p proto.Protocol, idSize int, wrap func(string, uint8, string) string) dialect {
	return dialect{
		name: name, protocol: p, units: true, idSize: idSize, request: wrap, reply: wrap,
		question: func(p point) string { return "\x03" + words(p.n, 2) },
		answer:   func(p point) string { return "\x03\x04" + words(uint16(p.unit), p.n) },
	}
}

func words(values ...uint16) string {
	var out []byte
	for _, v := range values {
		out = binary.BigEndian.AppendUint16(out, v)
	}
	return string(out)
}

func mbap(id string, unit uint8, pdu string) string {
	return id + words(0, uint16(1+len(pdu))) + string([]byte{unit}) + pdu
}

func rtuFrame(_ string, unit uint8, pdu string) string {
	out := append([]byte{unit}, pdu...)
	crc := uint16(0xFFFF)
	for _, c := range out {
		crc ^= uint16(c)
		for range 8 {
			crc = crc>>1 ^ crc&1*0xA001
		}
	}
	return string(binary.LittleEndian.AppendUint16(out, crc))
}

func asciiFrame(_ string, unit uint8, pdu string) string {
	sum := unit
	for _, c := range []byte(pdu) {
		sum += c
	}
	return fmt.Sprintf(":%02X%X%02X\r\n", unit, pdu, -sum)
}
