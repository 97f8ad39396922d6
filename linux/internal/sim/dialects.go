package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// dialect is a protocol as a device speaks it. Every command carries its own
// number, and so does its answer.
type dialect struct {
	name     string
	protocol proto.Protocol

	ids, units bool
	checked    bool   // damage can be detected
	mute       bool   // some commands have no reply
	bodies     bool   // some have a body
	findsEcho  bool   // an adapter's echo need not be declared
	noise      string // harmless between messages

	greeting      []string // the lines that a socket may begin with
	queries       []query
	optionalFence bool // the query is a fence only if the settings name it

	payload func(c *command) []byte
	answer  func(c *command) []byte
	refusal func(payload []byte) []byte // nil if the device refuses in silence

	// parse returns the request that in begins with, or a size of 0.
	parse func(in []byte) (r request, size int)
	wrap  func(r request, answer []byte) []byte
}

// request is a frame as the device sees it. Without a payload it is damaged.
type request struct {
	payload []byte
	ticket  core.Ticket
	id      uint16
	unit    uint8
}

const (
	ctrlZ  = "\x1a"
	escape = "\x1b"
	small  = 128 // a limit that keeps the buffers of line protocols cheap
)

var dialects = []*dialect{
	{
		name: "frame", protocol: frame.Protocol{}, ids: true, checked: true, mute: true, noise: "\xf5DE\x00",
		payload: text("ask %d", "tell %d"), answer: numbered("answer %d"), parse: parseFrame,
		wrap: func(r request, answer []byte) []byte { return framewire.Append(nil, 0, r.ticket, answer) },
	},
	{
		name: "modbus-tcp", protocol: modbus.TCP{}, ids: true, units: true,
		payload: pdu, answer: registers, refusal: exception, parse: parseMBAP,
		wrap: func(r request, answer []byte) []byte { return mbwire.AppendMBAP(nil, r.id, r.unit, answer) },
	},
	{
		name: "modbus-rtu", protocol: modbus.RTU{}, units: true, checked: true, mute: true, findsEcho: true, noise: "\x00",
		payload: pdu, answer: registers, refusal: exception, parse: parseRTU,
		wrap: func(r request, answer []byte) []byte { return mbwire.AppendRTU(nil, r.unit, answer) },
	},
	{
		name: "modbus-ascii", protocol: modbus.ASCII{}, units: true, checked: true, mute: true, findsEcho: true, noise: "\x00:0",
		payload: pdu, answer: registers, refusal: exception, parse: parseASCII,
		wrap: func(r request, answer []byte) []byte { return mbwire.AppendASCII(nil, r.unit, answer) },
	},
	{
		name: "line", protocol: line.Plain{Unsolicited: []string{"!"}, MaxCommand: small, MaxReply: small},
		mute: true, noise: "!alarm\n",
		greeting: []string{"--", "welcome", "--"}, queries: []query{{"name", "meter"}}, optionalFence: true,
		payload: text("get %d", "set %d"), answer: numbered("value %d"), parse: parseLine, wrap: wrapLine,
	},
	{
		name: "scpi", protocol: line.SCPI{MaxCommand: small, MaxReply: small}, mute: true, noise: "\r\n",
		greeting: []string{"--", "welcome", "--"}, queries: []query{{"*IDN?", "ACME,M1,0,1.0"}, {"SYST:VERS?", "1999.0"}},
		payload: text("MEAS? %d", "VOLT %d"), answer: numbered("%d,#13a\nb"), parse: parseLine, wrap: wrapLine,
	},
	{
		name: "at", protocol: line.AT{MaxCommand: small, MaxReply: small}, bodies: true, noise: "\r\nRING\r\n",
		greeting: []string{"OK", "welcome", "OK"}, queries: []query{{"ATS3?", "013\nOK"}, {"ATS4?", "010\nOK"}},
		refusal: func([]byte) []byte { return []byte("ERROR") },
		payload: text("AT+X=%d", ""), answer: numbered("+X: %d\nOK"), parse: parseAT, wrap: wrapAT,
	},
}

func numbered(format string) func(*command) []byte {
	return func(c *command) []byte { return fmt.Appendf(nil, format, c.number) }
}

func text(asking, telling string) func(*command) []byte {
	return func(c *command) []byte {
		if c.mute {
			return fmt.Appendf(nil, telling, c.number)
		}
		return fmt.Appendf(nil, asking, c.number)
	}
}

// pdu has the command's number for its address.
func pdu(c *command) []byte {
	high, low := byte(c.number>>8), byte(c.number)
	if c.mute || c.writes {
		return []byte{mbwire.WriteRegister, high, low, 0, 1}
	}
	return []byte{mbwire.ReadHolding, high, low, 0, byte(c.registers)}
}

// registers answers a read with the command's number in each, and a write with itself.
func registers(c *command) []byte {
	if c.writes {
		return pdu(c)
	}
	value := []byte{byte(c.number >> 8), byte(c.number)}
	return append([]byte{mbwire.ReadHolding, byte(2 * c.registers)}, bytes.Repeat(value, c.registers)...)
}

func exception(pdu []byte) []byte { return []byte{pdu[0] | mbwire.ExceptionBit, 2} }

// absent is a converter's answer for a unit that has given it none.
func absent(pdu []byte) []byte { return []byte{pdu[0] | mbwire.ExceptionBit, 11} }

// number returns the number in a payload, or -1.
func (d *dialect) number(payload []byte) int {
	if d.units && len(payload) > 2 {
		return int(binary.BigEndian.Uint16(payload[1:]))
	}
	n, err := strconv.Atoi(string(payload[bytes.LastIndexAny(payload, " =")+1:]))
	if err != nil {
		return -1
	}
	return n
}

func parseFrame(in []byte) (request, int) {
	n, ok := framewire.Next(in)
	if !ok {
		return request{}, n
	}
	f := framewire.Frame(in[:n])
	return request{payload: f.Payload(), ticket: f.Ticket()}, n
}

func parseMBAP(in []byte) (request, int) {
	const size = mbwire.MBAPSize + 5
	if len(in) < size {
		return request{}, 0
	}
	h, err := mbwire.ParseMBAP(in)
	if err != nil || h.Size != size {
		return request{}, size
	}
	return request{payload: in[mbwire.MBAPSize:size], id: h.ID, unit: h.Unit}, size
}

func parseRTU(in []byte) (request, int) {
	const size = mbwire.RTUOverhead + 5
	switch {
	case len(in) < size:
		return request{}, 0
	case !mbwire.ValidRTU(in[:size]):
		return request{}, size
	}
	return request{payload: in[1 : size-2], unit: in[0]}, size
}

func parseASCII(in []byte) (request, int) {
	size := bytes.IndexByte(in, '\n') + 1
	unit, payload, _ := mbwire.DecodeASCII(bytes.Clone(in[:size]))
	return request{payload: payload, unit: unit}, size
}

func parseLine(in []byte) (request, int) {
	end := bytes.IndexByte(in, '\n')
	return request{payload: in[:max(end, 0)]}, end + 1
}

func wrapLine(_ request, answer []byte) []byte { return append(bytes.Clone(answer), '\n') }

// parseAT leaves the Ctrl-Z or ESC on a body, which marks it as one.
func parseAT(in []byte) (request, int) {
	size := bytes.IndexAny(in, "\r"+ctrlZ+escape) + 1
	return request{payload: bytes.TrimSuffix(in[:size], []byte("\r"))}, size
}

func wrapAT(_ request, answer []byte) []byte {
	return fmt.Appendf(nil, "\r\n%s\r\n", bytes.ReplaceAll(answer, []byte("\n"), []byte("\r\n\r\n")))
}
