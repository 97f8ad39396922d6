//go:build linux

package loopback_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
)

// Both sides of wired M-Bus (EN 13757-2), written on the public API alone. A
// payload is a frame's C field and what follows its address.
const (
	mbusAck   = 0xE5 // a whole reply
	mbusShort = 0x10 // then C, A, the sum and the stop
	mbusLong  = 0x68 // then L, L, 68, C, A, CI, data, the sum and the stop
	mbusStop  = 0x16

	sndNKE, sndUD, reqUD2, rspUD = 0x40, 0x53, 0x5B, 0x08 // C fields
	ciSelect, ciData             = 0x52, 0x72

	mbusSelected = 0xFD // the address of the meter that was selected last
	mbusMaxFrame = 255 + 6
)

var errMBusKind = fmt.Errorf("%w: an acknowledgement for data, or data for an acknowledgement", core.ErrBadReply)

func mbusSum(b []byte) (sum byte) {
	for _, c := range b {
		sum += c
	}
	return sum
}

func appendMBus(dst []byte, address uint8, payload []byte) []byte {
	if size := byte(len(payload) + 1); size == 2 {
		dst = append(dst, mbusShort)
	} else {
		dst = append(dst, mbusLong, size, size, mbusLong)
	}
	dst = append(append(dst, payload[0], address), payload[1:]...)
	return append(dst, address+mbusSum(payload), mbusStop)
}

// nextMBus returns the size of the frame at in[0] and its fields from C on. The
// size is 0 if more must come, and the fields are nil for noise.
func nextMBus(in []byte) (n int, fields []byte) {
	head, size := 1, 2
	switch {
	case in[0] == mbusShort:
	case in[0] != mbusLong:
		return 1, nil
	case len(in) < 4:
		return 0, nil
	case in[1] != in[2] || in[1] < 3 || in[3] != mbusLong:
		return 1, nil
	default:
		head, size = 4, int(in[1])
	}
	end := head + size
	if len(in) < end+2 {
		return 0, nil
	}
	if in[end] != mbusSum(in[head:end]) || in[end+1] != mbusStop {
		return end + 2, nil // all of it, or an E5 in its data would be an acknowledgement
	}
	return end + 2, in[head:end]
}

// mbusPayload drops the address from a frame's fields, in place.
func mbusPayload(fields []byte) (address uint8, payload []byte) {
	address, fields[1] = fields[1], fields[0]
	return address, fields[1:]
}

// mbus is the master.
type mbus struct{}

func (mbus) Traits(m proto.Medium) (proto.Traits, error) {
	return proto.Traits{
		Units: true, UnitlessReplies: true,
		MaxPayload: 254, MaxRequest: mbusMaxFrame, MaxMessage: mbusMaxFrame,
		Silence: time.Second + 4*m.CharTime,
	}, nil
}

func (mbus) Check(c core.Command) (bool, error) {
	if len(c.Payload) == 0 {
		return false, fmt.Errorf("%w: a payload begins with the C field", core.ErrInvalid)
	}
	return c.Unit != 0xFF, nil
}

func (p mbus) NewCodec() proto.Codec { return p }

func (mbus) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	return appendMBus(dst, r.Unit, r.Payload), 0
}

func (mbus) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if in[0] == mbusAck {
		m.Kind, m.NoUnit, m.Payload = proto.Reply, true, in[:1]
		return 1
	}
	n, fields := nextMBus(in)
	if n == 0 && w.Silent() {
		return len(in)
	}
	if fields != nil {
		m.Kind = proto.Reply
		m.Unit, m.Payload = mbusPayload(fields)
		// A selected meter answers under its primary address, which the request lacks.
		r := w.Owed(mbusSelected)
		m.NoUnit = r != nil && r.Unit == mbusSelected
	}
	return n
}

func (mbus) Verify(r *proto.Request, m *proto.Message) error {
	if (r.Payload[0] == reqUD2) == (m.Payload[0] == mbusAck) {
		return errMBusKind
	}
	return nil
}

// meterID is the secondary address of the meter with a primary one. It holds an
// E5, which a master must not take for an acknowledgement.
func meterID(meter uint8) []byte { return []byte{meter, 0x56, 0x34, 0x12, mbusAck, 0x2C, 1, 7} }

func meterData(meter uint8) []byte { return append([]byte{rspUD, ciData}, meterID(meter)...) }

// mbusMeters is a bus with meters 1 to 3.
type mbusMeters struct{ selected uint8 }

func newMeters() loopback.Responder { return new(mbusMeters) }

func isMeter(address uint8) bool { return 1 <= address && address <= 3 }

func (*mbusMeters) Next(in []byte, r *loopback.Request) (int, bool) {
	n, fields := nextMBus(in)
	if fields == nil {
		return n, false
	}
	r.Unit, r.Payload = mbusPayload(fields)
	return n, isMeter(r.Unit) || r.Unit == mbusSelected
}

func (b *mbusMeters) Answer(dst []byte, r loopback.Request, payload []byte) []byte {
	if id, ok := bytes.CutPrefix(r.Payload, []byte{sndUD, ciSelect}); ok && payload == nil {
		if b.selected = 0; len(id) > 0 && bytes.Equal(id, meterID(id[0])) {
			b.selected = id[0]
		}
	}
	meter := r.Unit
	if meter == mbusSelected {
		meter = b.selected
	}
	switch {
	case !isMeter(meter):
		return dst
	case payload != nil:
		return appendMBus(dst, meter, payload)
	case r.Payload[0] == reqUD2:
		return appendMBus(dst, meter, meterData(meter))
	}
	return append(dst, mbusAck)
}

// Corrupt flips a bit of the checksum, or of an acknowledgement.
func (*mbusMeters) Corrupt(reply []byte, dice *rand.Rand) {
	reply[max(0, len(reply)-2)] ^= 1 << dice.IntN(8)
}

// Forge sends the data of a meter that nobody asks for. That could pass for the
// answer of a selected one.
func (b *mbusMeters) Forge(dst, _ []byte, _ *rand.Rand) []byte {
	if b.selected != 0 {
		return dst
	}
	return appendMBus(dst, 99, meterData(99))
}
