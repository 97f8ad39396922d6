//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/spelling"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

const maxLineSize = 512 << 20

// lineEscapes reads the line endings of a counted form, which a shell leaves as typed.
var lineEscapes = strings.NewReplacer(`\r`, "\r", `\n`, "\n")

// protoFlags choose a protocol and its settings.
type protoFlags struct {
	name    protoName
	changed func(flag string) bool
	scopes  []scope
	echo    bool

	// What the line protocols share is kept in plain.
	plain line.Plain
	scpi  line.SCPI
	at    line.AT

	// What the Modbus framings share is kept in rtu.
	rtu modbus.RTU
}

// scope is the protocols that a flag is for.
type scope struct {
	flag      string
	protocols []protoName
}

func (s scope) String() string {
	if slices.Equal(s.protocols, modbusProtocols) {
		return "modbus-*"
	}
	var names []string
	for _, name := range s.protocols {
		names = append(names, string(name))
	}
	return strings.Join(names, ", ")
}

// limit keeps flags to some protocols, and says so in their help.
func (p *protoFlags) limit(cmd *cobra.Command, protocols []protoName, flags ...string) {
	for _, name := range flags {
		s, flag := scope{name, protocols}, cmd.Flags().Lookup(name)
		p.scopes, flag.Usage = append(p.scopes, s), s.String()+": "+flag.Usage
	}
}

var (
	textProtocols   = []protoName{protoLine, protoSCPI, protoAT}
	modbusProtocols = []protoName{protoModbusTCP, protoModbusRTU, protoModbusASCII}
)

// addProto adds the flags that a device and its client must agree on.
func (p *protoFlags) addProto(cmd *cobra.Command) {
	f := cmd.Flags()
	p.name, p.changed = protoFrame, f.Changed
	f.Var(parsed[protoName]{&p.name, "name", parseProto}, "proto", protoNames)
	f.Var(parsed[string]{&p.plain.Terminator, "text", spelling.ParseTerminator}, "terminator",
		"what ends a line: "+spelling.TerminatorForms+" (default lf; for at, cr)")
	f.Var(parsed[string]{&p.plain.ReplyTerminator, "text", spelling.ParseTerminator}, "reply-terminator",
		"what ends the device's lines, if that differs")
	p.limit(cmd, textProtocols, "terminator", "reply-terminator")
}

// addLineSettings adds the flags with which a client reads the line protocols.
func (p *protoFlags) addLineSettings(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringArrayVar(&p.plain.Unsolicited, "unsolicited", nil, "the `prefix` of lines that are never a reply; repeatable")
	durationFlag(cmd, &p.plain.Silence, "silence", "the pause after which no more of a message is expected (default 100ms; for at, 250ms)")
	f.Var(parsed[time.Duration]{&p.plain.Greeting, "time", parseTimeOrOff}, "greeting",
		"how long a new socket must be quiet before the first command (default 100ms, and then a fence or a wait for a later greeting)")
	intFlag(cmd, &p.plain.MaxCommand, "max-command", 1, maxLineSize, "the most bytes in a command (default 4 KiB; scpi 1 MiB; at 8 KiB)")
	intFlag(cmd, &p.plain.MaxReply, "max-reply", 1, maxLineSize, "the most bytes in a reply (default 1 MiB; scpi 32 MiB)")
	p.limit(cmd, textProtocols, "unsolicited", "silence", "greeting", "max-command", "max-reply")

	f.StringArrayVar(&p.plain.Finals, "final", nil, "a `word` that begins the last line of a reply; repeatable")
	p.limit(cmd, []protoName{protoLine, protoAT}, "final")

	f.Var(parsed[string]{&p.plain.Prompt, "text", parsePrompt}, "prompt", "what the device sends when it is ready, or none (default learnt)")
	f.BoolVar(&p.plain.EmptyReplies, "empty-replies", false, "a blank line is a reply")
	p.limit(cmd, []protoName{protoLine, protoSCPI}, "prompt", "empty-replies")

	f.BoolVar(&p.scpi.TrustBlockLength, "trust-block-length", false, "accept a block that no line ending follows")
	f.BoolVar(&p.scpi.LittleEndianBlocks, "little-endian-blocks", false, "the length of a #A block has its low byte first")
	p.limit(cmd, []protoName{protoSCPI}, "trust-block-length", "little-endian-blocks")

	f.StringArrayVar(&p.at.Failures, "failure", nil, "a `word` that begins the last line of a refusal; repeatable")
	f.StringArrayVar(&p.at.TwoLine, "two-line", nil, "the `prefix` of unsolicited lines that a second one follows; repeatable")
	f.StringArrayVar(&p.at.NoFinal, "no-final", nil, "a `command`, such as +GETIP, whose reply may lack a final line; repeatable")
	f.StringArrayVar(&p.at.Counted, "counted", nil, "a `form` of counted data, such as '+RX,<len>:<data>' or 'AT+TX=<len>'; repeatable")
	p.limit(cmd, []protoName{protoAT}, "failure", "two-line", "no-final", "counted")
}

func parsePrompt(s string) (string, error) {
	if spelling.Word(s) == "none" {
		return line.None, nil
	}
	return s, nil
}

// addModbusSettings adds the flags with which a client speaks Modbus.
func (p *protoFlags) addModbusSettings(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(parsed[time.Duration]{&p.rtu.Turnaround, "time", parseWait}, "turnaround", "the pause after a broadcast (default 100ms)")
	p.limit(cmd, []protoName{protoModbusRTU, protoModbusASCII}, "turnaround")

	f.Var(parsed[int]{&p.rtu.RegisterSize, "bytes", parseRegisterSize}, "register-size", "the size of a register, for a device with wide ones (default 2)")
	intFlag(cmd, &p.rtu.WideFrom, "wide-from", 0, math.MaxUint16, "the first address that has --register-size")
	f.BoolVar(&p.rtu.Lenient, "lenient", false, "accept a sound PDU in a faulty frame: padded, with a wrong length, or after stray bytes")
	f.BoolVar(&p.rtu.AnyByteCount, "any-byte-count", false, "accept the right amount of data under a wrong byte count")
	f.BoolVar(&p.rtu.AnyWriteReply, "any-write-reply", false, "accept a reply to a write that repeats it wrongly")
	p.limit(cmd, modbusProtocols, "register-size", "wide-from", "lenient", "any-byte-count", "any-write-reply")

	f.BoolVar(&p.rtu.SwapCRC, "swap-crc", false, "send and expect the CRC with its high byte first")
	p.limit(cmd, []protoName{protoModbusRTU}, "swap-crc")
}

func parseRegisterSize(s string) (int, error) {
	n, err := parseInt(s, 2, mbwire.MaxWidth)
	if err != nil || n%2 != 0 {
		return 0, fmt.Errorf("want an even number of bytes from 2 to %d, such as 4 for 32 bits", mbwire.MaxWidth)
	}
	return n, nil
}

// wordsAt returns how many 16-bit words the register at an address holds.
func (p *protoFlags) wordsAt(address int) int {
	return p.widths().At(address) / 2
}

// protocol refuses a flag that would be ignored.
func (p *protoFlags) protocol() (proto.Protocol, error) {
	for _, s := range p.scopes {
		if p.changed(s.flag) && !slices.Contains(s.protocols, p.name) {
			return nil, usagef("--%s is for --proto %v, not %s", s.flag, s, p.name)
		}
	}
	switch m := p.rtu; p.name {
	case protoModbusTCP:
		return modbus.TCP{
			RegisterSize: m.RegisterSize, WideFrom: m.WideFrom, Lenient: m.Lenient, AnyByteCount: m.AnyByteCount, AnyWriteReply: m.AnyWriteReply,
		}, nil
	case protoModbusRTU:
		return m, nil
	case protoModbusASCII:
		return modbus.ASCII{
			RegisterSize: m.RegisterSize, WideFrom: m.WideFrom, Lenient: m.Lenient, AnyByteCount: m.AnyByteCount, AnyWriteReply: m.AnyWriteReply,
			Turnaround: m.Turnaround,
		}, nil
	case protoLine:
		plain := p.plain
		plain.Echo = p.echo
		return plain, nil
	case protoSCPI:
		return p.scpiProtocol(), nil
	case protoAT:
		return p.atProtocol(), nil
	}
	return frame.Protocol{}, nil
}

func (p *protoFlags) scpiProtocol() line.SCPI {
	s, shared := p.scpi, &p.plain
	s.Terminator, s.ReplyTerminator, s.Prompt = shared.Terminator, shared.ReplyTerminator, shared.Prompt
	s.Unsolicited, s.Echo, s.EmptyReplies = shared.Unsolicited, p.echo, shared.EmptyReplies
	s.Silence, s.Greeting, s.MaxCommand, s.MaxReply = shared.Silence, shared.Greeting, shared.MaxCommand, shared.MaxReply
	return s
}

func (p *protoFlags) atProtocol() line.AT {
	a, shared := p.at, &p.plain
	a.Terminator, a.ReplyTerminator = shared.Terminator, shared.ReplyTerminator
	a.Unsolicited, a.Finals = shared.Unsolicited, shared.Finals
	a.Counted = nil
	for _, form := range p.at.Counted {
		a.Counted = append(a.Counted, lineEscapes.Replace(form))
	}
	a.Silence, a.Greeting, a.MaxCommand, a.MaxReply = shared.Silence, shared.Greeting, shared.MaxCommand, shared.MaxReply
	return a
}

func (p *protoFlags) widths() mbwire.Widths {
	return mbwire.Widths{Size: p.rtu.RegisterSize, From: p.rtu.WideFrom}
}
