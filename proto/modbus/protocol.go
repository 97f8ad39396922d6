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
type TCP struct{}

// Traits implements [proto.Protocol].
func (TCP) Traits(m proto.Medium) (proto.Traits, error) {
	t := traits(m, mbwire.MaxTCP, "check the unit, and that the device speaks Modbus TCP and not RTU over TCP")
	t.Match = proto.ByID
	return t, nil
}

// Check implements [proto.Protocol].
func (TCP) Check(c core.Command) (reply bool, err error) {
	return checkUnicast(c.Payload, c.NoReply)
}

// NewCodec implements [proto.Protocol].
func (TCP) NewCodec() proto.Codec { return &tcpCodec{} }

// RTU is Modbus RTU, on a serial port or through a socket to a serial server.
// Unit 0 is a broadcast, which must be a write and has no reply.
type RTU struct {
	// Turnaround is the pause after a broadcast, in which the units act on it.
	// Zero means 100 ms.
	Turnaround time.Duration
}

// Traits implements [proto.Protocol].
func (p RTU) Traits(m proto.Medium) (proto.Traits, error) {
	t, err := busTraits(m, mbwire.MaxRTU, p.Turnaround)
	t.Silence = max(minSilence, silenceChars*m.CharTime)
	t.Gap = m.CharTime * 7 / 2
	if m.Baud > fastBaud {
		t.Gap = fastGap
	}
	return t, err
}

// Check implements [proto.Protocol].
func (RTU) Check(c core.Command) (reply bool, err error) {
	return checkOnBus(c.Unit, c.Payload, c.NoReply)
}

// NewCodec implements [proto.Protocol].
func (RTU) NewCodec() proto.Codec { return &rtuCodec{} }

// ASCII is Modbus ASCII, on a serial port or through a socket to a serial
// server. Unit 0 is a broadcast, which must be a write and has no reply.
type ASCII struct {
	// Turnaround is the pause after a broadcast, in which the units act on it.
	// Zero means 100 ms.
	Turnaround time.Duration
}

// Traits implements [proto.Protocol].
func (p ASCII) Traits(m proto.Medium) (proto.Traits, error) {
	return busTraits(m, mbwire.MaxASCII, p.Turnaround)
}

// Check implements [proto.Protocol].
func (ASCII) Check(c core.Command) (reply bool, err error) {
	return checkOnBus(c.Unit, c.Payload, c.NoReply)
}

// NewCodec implements [proto.Protocol].
func (ASCII) NewCodec() proto.Codec { return &asciiCodec{} }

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

func busTraits(m proto.Medium, maxFrame int, turnaround time.Duration) (proto.Traits, error) {
	if turnaround < 0 {
		return proto.Traits{}, invalid("the turnaround %v is negative", turnaround)
	}
	t := traits(m, maxFrame, "check the unit, the serial server's baud rate and parity, and that it does not expect Modbus TCP")
	t.Match = proto.ByOrder
	t.Turnaround = cmp.Or(turnaround, defaultTurnaround)
	return t, nil
}
