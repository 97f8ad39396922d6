package modbus

import (
	"cmp"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

const (
	defaultTurnaround = 100 * time.Millisecond

	// Above fastBaud the specification fixes the gap between frames.
	fastBaud = 19200
	fastGap  = 1750 * time.Microsecond

	// A pause ends a frame only if it is longer than those that the receiver
	// makes itself: a USB adapter delivers batches up to 30 ms apart, and a UART
	// keeps up to a FIFO of characters before it interrupts.
	minSilence   = 50 * time.Millisecond
	silenceChars = 16

	serialHint = "check the baud rate, the parity (Modbus's own default is even), the unit, the wiring, and whether the adapter echoes"
)

// TCP is Modbus TCP. Replies are matched by transaction id, so the window may
// be raised from its default of 1 for a device that takes several requests at
// once. Units 0 and 255 are ordinary.
//
// The zero value keeps to the standard. The settings are for devices that do not, and
// a reply that one of them accepts is delivered in its standard form.
type TCP struct {
	// RegisterSize is the size of a register in bytes, for a device that keeps 32 bits
	// or more at one address, as Enron and Daniel Modbus do. It is even, and at most
	// 250. Zero means 2.
	RegisterSize int

	// WideFrom is the first address to which RegisterSize applies. Registers below it
	// have 2 bytes, as Enron's do below 5000.
	WideFrom uint16

	// Lenient accepts a sound PDU in a faulty frame: one with padding, with a wrong
	// length or protocol in its header, or after stray bytes such as a heartbeat.
	Lenient bool

	// AnyByteCount accepts a reply with the right amount of data, whose byte count is
	// wrong or takes two bytes.
	AnyByteCount bool

	// AnyWriteReply accepts a reply to a write that repeats another address, count or
	// value than was sent.
	AnyWriteReply bool
}

// Traits implements [proto.Protocol].
func (p TCP) Traits(m proto.Medium) (proto.Traits, error) {
	t := traits(m, mbwire.MaxTCP, "check the unit, and that the device speaks Modbus TCP and not RTU over TCP")
	t.Match = proto.ByID
	return t, p.rules().widths.Check()
}

// Underlying implements [proto.Wrapper].
func (p TCP) Underlying() proto.Protocol { return p }

// Check implements [proto.Protocol].
func (p TCP) Check(c core.Command) (reply bool, err error) {
	if !c.NoReply && (mbwire.Widths{Size: p.RegisterSize}).RegisterRead(c.Payload) > 0 {
		return true, nil
	}
	return checkUnicast(p.rules().widths, c.Payload, c.NoReply)
}

// NewCodec implements [proto.Protocol].
func (p TCP) NewCodec() proto.Codec { return tcpFraming.newCodec(p.rules()) }

// Refusal implements [proto.Refuser].
func (TCP) Refusal(reply []byte) error { return ReplyError(reply) }

// IsPlainRead implements [proto.PlainReader].
func (TCP) IsPlainRead(pdu []byte) bool { return mbwire.IsPlainRead(pdu) }

func (p TCP) rules() rules {
	return rules{
		widths:  mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom},
		lenient: p.Lenient, anyByteCount: p.AnyByteCount, anyWriteReply: p.AnyWriteReply,
	}
}

// RTU is Modbus RTU, on a serial port or through a socket to a serial server.
// Unit 0 is a broadcast, which must be a write and has no reply.
type RTU struct {
	// Turnaround is the pause after a broadcast, in which the units act on it.
	// Zero means 100 ms.
	Turnaround time.Duration

	// These are as in [TCP].
	RegisterSize                int
	WideFrom                    uint16
	AnyByteCount, AnyWriteReply bool

	// Lenient accepts a sound PDU in a faulty frame: one with up to 16 bytes of
	// padding, or with the bytes of its CRC in either order.
	Lenient bool

	// SwapCRC sends and expects the CRC with its high byte first.
	SwapCRC bool
}

// Traits implements [proto.Protocol].
func (p RTU) Traits(m proto.Medium) (proto.Traits, error) {
	t, err := busTraits(m, mbwire.MaxRTU, p.Turnaround, p.rules().widths)
	t.Silence = silence(m)
	t.Gap = m.CharTime * 7 / 2
	if m.Baud > fastBaud {
		t.Gap = fastGap
	}
	return t, err
}

// Underlying implements [proto.Wrapper].
func (p RTU) Underlying() proto.Protocol { return p }

// Check implements [proto.Protocol].
func (p RTU) Check(c core.Command) (reply bool, err error) {
	return checkOnBus(p.rules().widths, c.Unit, c.Payload, c.NoReply)
}

// NewCodec implements [proto.Protocol].
func (p RTU) NewCodec() proto.Codec { return rtuFraming.newCodec(p.rules()) }

// Refusal implements [proto.Refuser].
func (RTU) Refusal(reply []byte) error { return ReplyError(reply) }

// IsPlainRead implements [proto.PlainReader].
func (RTU) IsPlainRead(pdu []byte) bool { return mbwire.IsPlainRead(pdu) }

func (p RTU) rules() rules {
	return rules{
		widths:  mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom},
		lenient: p.Lenient, anyByteCount: p.AnyByteCount, anyWriteReply: p.AnyWriteReply, swapCRC: p.SwapCRC,
	}
}

// ASCII is Modbus ASCII, on a serial port or through a socket to a serial
// server. Unit 0 is a broadcast, which must be a write and has no reply.
type ASCII struct {
	// Turnaround is the pause after a broadcast, in which the units act on it.
	// Zero means 100 ms.
	Turnaround time.Duration

	// These are as in [TCP].
	RegisterSize                int
	WideFrom                    uint16
	AnyByteCount, AnyWriteReply bool

	// Lenient accepts a sound PDU in a faulty frame: one with padding, one that begins
	// with '>', or one that ends in CR or LF alone.
	Lenient bool
}

// Traits implements [proto.Protocol].
func (p ASCII) Traits(m proto.Medium) (proto.Traits, error) {
	t, err := busTraits(m, mbwire.MaxASCII, p.Turnaround, p.rules().widths)
	if p.Lenient {
		t.Silence = silence(m)
	}
	return t, err
}

// Underlying implements [proto.Wrapper].
func (p ASCII) Underlying() proto.Protocol { return p }

// Check implements [proto.Protocol].
func (p ASCII) Check(c core.Command) (reply bool, err error) {
	return checkOnBus(p.rules().widths, c.Unit, c.Payload, c.NoReply)
}

// NewCodec implements [proto.Protocol].
func (p ASCII) NewCodec() proto.Codec { return asciiFraming.newCodec(p.rules()) }

// Refusal implements [proto.Refuser].
func (ASCII) Refusal(reply []byte) error { return ReplyError(reply) }

// IsPlainRead implements [proto.PlainReader].
func (ASCII) IsPlainRead(pdu []byte) bool { return mbwire.IsPlainRead(pdu) }

func (p ASCII) rules() rules {
	return rules{
		widths:  mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom},
		lenient: p.Lenient, anyByteCount: p.AnyByteCount, anyWriteReply: p.AnyWriteReply,
	}
}

// framing is one of the three protocols, named as advice gives it.
type framing string

const (
	tcpFraming   framing = "modbus.TCP{}"
	rtuFraming   framing = "modbus.RTU{}"
	asciiFraming framing = "modbus.ASCII{}"
)

func (f framing) newCodec(r rules) proto.Codec {
	switch v := (verifier{rules: r}); {
	case f == rtuFraming:
		return &rtuCodec{verifier: v}
	case f == asciiFraming:
		return &asciiCodec{v}
	case r.lenient:
		return &lenientTCPCodec{tcpCodec: tcpCodec{v}}
	default:
		return &tcpCodec{v}
	}
}

func traits(m proto.Medium, maxFrame int, socketHint string) proto.Traits {
	t := proto.Traits{
		Window:     1,
		Units:      true,
		MaxPayload: mbwire.MaxPDU,
		MaxRequest: maxFrame,
		MaxMessage: maxFrame,
		Hint:       serialHint,
	}
	if m == (proto.Medium{}) {
		t.Hint = socketHint
	}
	return t
}

func silence(m proto.Medium) time.Duration { return max(minSilence, silenceChars*m.CharTime) }

func busTraits(m proto.Medium, maxFrame int, turnaround time.Duration, w mbwire.Widths) (proto.Traits, error) {
	if turnaround < 0 {
		return proto.Traits{}, invalid("the turnaround %v is negative", turnaround)
	}
	t := traits(m, maxFrame, "check the unit, the serial server's baud rate and parity, and that it does not expect Modbus TCP")
	t.Match = proto.ByOrder
	t.Turnaround = cmp.Or(turnaround, defaultTurnaround)
	return t, w.Check()
}
