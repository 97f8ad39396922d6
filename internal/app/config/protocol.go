//go:build linux

package config

import (
	"fmt"
	"math"
	"strings"

	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/mbus"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/p1"
)

const maxLineSize = 512 << 20

// lineEscapes reads the line endings of a counted form, which a shell leaves as typed.
var lineEscapes = strings.NewReplacer(`\r`, "\r", `\n`, "\n")

// Protocol is the settings that choose a protocol, and adjust it.
type Protocol struct {
	Table *Table // that has its fields

	Name  ProtoName
	Plain line.Plain // and what the other line protocols share with it
	RTU   modbus.RTU // and what the other Modbus framings share with it

	scpi line.SCPI
	at   line.AT
	echo bool
}

// AddFields adds the settings that a device and its client must agree on.
func (p *Protocol) AddFields(t *Table) {
	p.Name = Frame
	p.addName(t, AllProtocols.String())
	p.addTerminators(t)
}

func (p *Protocol) addName(t *Table, help string) {
	p.Table = t
	Add(t, &p.Name, "proto", "name", ParseProto, help)
}

func (p *Protocol) addTerminators(t *Table) {
	Add(t, &p.Plain.Terminator, "terminator", "text", spelling.ParseTerminator,
		"what ends a line: "+spelling.TerminatorForms+" (default lf; for at, cr)")
	Add(t, &p.Plain.ReplyTerminator, "reply-terminator", "text", spelling.ParseTerminator,
		"what ends the device's lines, if that differs")
	t.limit(TextProtocols, "terminator", "reply-terminator")
}

// addLineSettings adds the settings with which a client reads the line protocols.
func (p *Protocol) addLineSettings(t *Table) {
	t.Texts(&p.Plain.Unsolicited, "unsolicited", "the `prefix` of lines that are never a reply; repeatable")
	t.Duration(&p.Plain.Silence, "silence", "the pause after which no more of a message is expected (default 100ms; for at, 250ms)")
	Add(t, &p.Plain.Greeting, "greeting", "time", parseTimeOrOff,
		"how long a new socket must be quiet before the first command (default 100ms, and then a fence or a wait for a later greeting)")
	Int(t, &p.Plain.MaxCommand, "max-command", 1, maxLineSize, "the most bytes in a command (default 4 KiB; scpi 1 MiB; at 8 KiB)")
	Int(t, &p.Plain.MaxReply, "max-reply", 1, maxLineSize, "the most bytes in a reply (default 1 MiB; scpi 32 MiB)")
	t.limit(TextProtocols, "unsolicited", "silence", "greeting", "max-command", "max-reply")

	t.Texts(&p.Plain.Finals, "final", "a `word` that begins the last line of a reply; repeatable")
	t.limit(Protocols{Line, AT}, "final")

	Add(t, &p.Plain.Prompt, "prompt", "text", parsePrompt, "what the device sends when it is ready, or none (default learnt)")
	t.Switch(&p.Plain.EmptyReplies, "empty-replies", "a blank line is a reply")
	t.limit(Protocols{Line, SCPI}, "prompt", "empty-replies")

	t.Switch(&p.scpi.TrustBlockLength, "trust-block-length", "accept a block that no line ending follows")
	t.Switch(&p.scpi.LittleEndianBlocks, "little-endian-blocks", "the length of a #A block has its low byte first")
	t.limit(Protocols{SCPI}, "trust-block-length", "little-endian-blocks")

	t.Texts(&p.at.Failures, "failure", "a `word` that begins the last line of a refusal; repeatable")
	t.Texts(&p.at.TwoLine, "two-line", "the `prefix` of unsolicited lines that a second one follows; repeatable")
	t.Texts(&p.at.NoFinal, "no-final", "a `command`, such as +GETIP, whose reply may lack a final line; repeatable")
	t.Texts(&p.at.Counted, "counted", "a `form` of counted data, such as '+RX,<len>:<data>' or 'AT+TX=<len>'; repeatable")
	t.limit(Protocols{AT}, "failure", "two-line", "no-final", "counted")
}

func parsePrompt(s string) (string, error) {
	if spelling.Word(s) == "none" {
		return line.None, nil
	}
	return s, nil
}

// addModbusSettings adds the settings with which a client speaks Modbus.
func (p *Protocol) addModbusSettings(t *Table) {
	Add(t, &p.RTU.Turnaround, "turnaround", "time", parseWait, "the pause after a broadcast (default 100ms)")
	t.limit(Protocols{ModbusRTU, ModbusASCII}, "turnaround")

	Add(t, &p.RTU.RegisterSize, "register-size", "bytes", ParseRegisterSize, "the size of a register, for a device with wide ones (default 2)")
	Int(t, &p.RTU.WideFrom, "wide-from", 0, math.MaxUint16, "the first address whose registers are wide")
	t.Switch(&p.RTU.Lenient, "lenient", "accept a sound PDU in a faulty frame: padded, with a wrong length, or after stray bytes")
	t.Switch(&p.RTU.AnyByteCount, "any-byte-count", "accept the right amount of data under a wrong byte count")
	t.Switch(&p.RTU.AnyWriteReply, "any-write-reply", "accept a reply to a write that repeats it wrongly")
	t.limit(ModbusProtocols, "register-size", "wide-from", "lenient", "any-byte-count", "any-write-reply")

	t.Switch(&p.RTU.SwapCRC, "swap-crc", "send and expect the CRC with its high byte first")
	t.limit(Protocols{ModbusRTU}, "swap-crc")
}

// ParseRegisterSize reads a number of bytes.
func ParseRegisterSize(s string) (int, error) {
	n, err := ParseInt(s, 2, mbwire.MaxWidth)
	if err != nil || n%2 != 0 {
		return 0, fmt.Errorf("want an even number of bytes from 2 to %d, such as 4 for 32 bits", mbwire.MaxWidth)
	}
	return n, nil
}

// WordsAt returns how many 16-bit words the register at an address holds.
func (p *Protocol) WordsAt(address int) int {
	return p.Widths().At(address) / 2
}

// Build returns the protocol. It refuses a setting that would be ignored.
func (p *Protocol) Build() (proto.Protocol, error) {
	if err := p.Table.CheckFor(p.Name); err != nil {
		return nil, err
	}
	switch m := p.RTU; p.Name {
	case ModbusTCP:
		return modbus.TCP{
			RegisterSize: m.RegisterSize, WideFrom: m.WideFrom, Lenient: m.Lenient, AnyByteCount: m.AnyByteCount, AnyWriteReply: m.AnyWriteReply,
		}, nil
	case ModbusRTU:
		return m, nil
	case ModbusASCII:
		return modbus.ASCII{
			RegisterSize: m.RegisterSize, WideFrom: m.WideFrom, Lenient: m.Lenient, AnyByteCount: m.AnyByteCount, AnyWriteReply: m.AnyWriteReply,
			Turnaround: m.Turnaround,
		}, nil
	case MBus:
		return mbus.Protocol{}, nil
	case P1:
		return p1.Protocol{}, nil
	case Line:
		plain := p.Plain
		plain.Echo = p.echo
		return plain, nil
	case SCPI:
		return p.scpiProtocol(), nil
	case AT:
		return p.ATProtocol(), nil
	}
	return frame.Protocol{}, nil
}

func (p *Protocol) scpiProtocol() line.SCPI {
	s, shared := p.scpi, &p.Plain
	s.Terminator, s.ReplyTerminator, s.Prompt = shared.Terminator, shared.ReplyTerminator, shared.Prompt
	s.Unsolicited, s.Echo, s.EmptyReplies = shared.Unsolicited, p.echo, shared.EmptyReplies
	s.Silence, s.Greeting, s.MaxCommand, s.MaxReply = shared.Silence, shared.Greeting, shared.MaxCommand, shared.MaxReply
	return s
}

// ATProtocol is Build for a protocol that is known to be AT.
func (p *Protocol) ATProtocol() line.AT {
	a, shared := p.at, &p.Plain
	a.Terminator, a.ReplyTerminator = shared.Terminator, shared.ReplyTerminator
	a.Unsolicited, a.Finals = shared.Unsolicited, shared.Finals
	a.Counted = nil
	for _, form := range p.at.Counted {
		a.Counted = append(a.Counted, lineEscapes.Replace(form))
	}
	a.Silence, a.Greeting, a.MaxCommand, a.MaxReply = shared.Silence, shared.Greeting, shared.MaxCommand, shared.MaxReply
	return a
}

// Widths returns the sizes of the device's registers.
func (p *Protocol) Widths() mbwire.Widths {
	return mbwire.Widths{Size: p.RTU.RegisterSize, From: p.RTU.WideFrom}
}
