package mbus

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/proto"
)

const (
	// usualCharTime is that of 2400 baud, with 11 bits to a byte.
	usualCharTime = 11 * time.Second / 2400

	// longestPause is how long a converter or a network may stall in the middle of a frame.
	longestPause = 500 * time.Millisecond
)

// Protocol is the master's side of wired M-Bus. Most meters talk at 2400 baud, with 8 data
// bits and even parity.
//
// A [Reader] is the way to get a meter's data. For a command of your own, the unit is the A field
// and the payload is the C field, followed in a long frame by the CI field and the data. The
// reply is the byte E5, or the C, A and CI fields and the data.
type Protocol struct{}

// Underlying implements [proto.Wrapper].
func (p Protocol) Underlying() proto.Protocol { return p }

// Traits implements [proto.Protocol].
func (Protocol) Traits(m proto.Medium) (proto.Traits, error) {
	charTime := cmp.Or(m.CharTime, usualCharTime)
	return proto.Traits{
		Units:           true,
		UnitlessReplies: true,
		SureFences:      true,
		LongReplies:     true,
		MaxPayload:      mbuswire.MaxFields - 1,
		MaxRequest:      mbuswire.MaxFrame,
		MaxMessage:      mbuswire.MaxFrame,
		CharTime:        usualCharTime,
		Gap:             3 * charTime, // a meter needs the time of one byte, and a second reply shows within that
		Turnaround:      longestPause,
		Silence:         longestPause + 4*charTime,
		Hint:            "check the meter's address, and that the line has its baud rate (usually 2400) and even parity",
	}, nil
}

// Check implements [proto.Protocol].
func (Protocol) Check(c core.Command) (reply bool, err error) {
	if len(c.Payload) == 0 {
		return false, invalid("an M-Bus payload begins with the C field")
	}
	control, long := c.Payload[0], len(c.Payload) > 1
	sends := mbuswire.Function(control) == mbuswire.Send
	switch {
	case !sends && !isShortRequest(control):
		return false, invalid("the C field %02X is not SND_NKE (40), SND_UD (53, 73), REQ_UD1 (5A, 7A) or REQ_UD2 (5B, 7B)", control)
	case sends && !long:
		return false, invalid("a CI field must follow the C field %02X", control)
	case !sends && long:
		return false, invalid("nothing may follow the C field %02X", control)
	}
	return c.Unit != mbuswire.Broadcast, nil
}

// isShortRequest reports whether a C field is one that a master sends in a short frame.
func isShortRequest(control byte) bool {
	function := mbuswire.Function(control)
	return control == mbuswire.Reset || function == mbuswire.RequestAlarm || function == mbuswire.RequestData
}

// NewCodec implements [proto.Protocol].
func (Protocol) NewCodec() proto.Codec { return &codec{suspects: suspects{}} }

// Selection implements [proto.Selector].
func (Protocol) Selection(payload []byte) (device uint64, ok bool) {
	s, ok := mbuswire.SelectionIn(payload[0], payload[1:])
	return binary.LittleEndian.Uint64(s[:]), ok
}

// Replies have two shapes. A request for data draws a telegram, and all else an acknowledgement.
var (
	ackShape      = proto.Shape{Kinds: 1, Form: 1}
	telegramShape = proto.Shape{Kinds: 2, Form: 1}
)

// RequestShape implements [proto.Shaper].
func (Protocol) RequestShape(payload []byte) proto.Shape {
	if asksForData(payload) {
		return telegramShape
	}
	return ackShape
}

// ReplyShape implements [proto.Shaper]. An alarm comes in place of an acknowledgement, and
// counts as one.
func (Protocol) ReplyShape(reply []byte) proto.Shape {
	if isAck(reply) || isAlarm(reply) {
		return ackShape
	}
	return telegramShape
}

// AppendFence implements [proto.Shaper]. No fence changes a selection or a frame count that
// the blocked command relies on.
func (p Protocol) AppendFence(dst, blocked []byte, n int) []byte {
	_, selects := p.Selection(blocked)
	switch {
	case n > 0:
		return dst
	case asksForData(blocked):
		return append(dst, mbuswire.RequestAlarm)
	case selects || mbuswire.Function(blocked[0]) == mbuswire.Reset:
		// These start the frame count again, so use the form that every meter knows.
		return append(dst, mbuswire.RequestData|mbuswire.FCV)
	}
	return append(dst, mbuswire.RequestData)
}

func asksForData(payload []byte) bool { return mbuswire.Function(payload[0]) == mbuswire.RequestData }

// The places of a reply's fields.
const (
	addressField = 1
	ciField      = 2
)

func isAck(reply []byte) bool { return len(reply) == 1 && reply[0] == mbuswire.Ack }

func isAlarm(reply []byte) bool { return len(reply) > ciField && reply[ciField] == mbuswire.CIAlarm }
