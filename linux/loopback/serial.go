//go:build linux

package loopback

import (
	"bytes"
	"math/rand/v2"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	broadcast = 0
	lastUnit  = 247 // the rest are reserved
)

// busSession is what Modbus RTU and ASCII share.
type busSession struct {
	plainSession
	bus   *bus
	frame func(dst []byte, unit uint8, pdu []byte) []byte
	unit  uint8
	executor
}

// take makes a good frame the current request, and reports whether it is ours.
func (s *busSession) take(unit uint8, pdu []byte, r *Request) bool {
	s.bus.asked[unit].Store(true)
	s.unit, r.Unit, r.Payload = unit, unit, pdu[:len(pdu):len(pdu)]
	return unit == broadcast || s.bus.exists[unit]
}

func (s *busSession) answer(dst []byte, r *Request) []byte {
	if r.Unit != broadcast {
		return s.wrap(dst, s.execute(s.bus.unit(r.Unit), r.Payload))
	}
	for id := 1; id < len(s.bus.exists); id++ {
		if s.bus.exists[id] {
			s.execute(s.bus.unit(uint8(id)), r.Payload)
		}
	}
	return dst
}

func (s *busSession) wrap(dst, pdu []byte) []byte {
	if s.unit == broadcast || !fitsPDU(pdu) {
		return dst
	}
	return s.frame(dst, s.unit, pdu)
}

// stranger appends a false reply from a unit that was never addressed. From any
// other it could pass for a late reply, and end a hold before the real one came.
func (s *busSession) stranger(dst, pdu []byte) []byte {
	for id := uint8(lastUnit); id != broadcast; id-- {
		if !s.bus.asked[id].Load() {
			return s.frame(dst, id, poisoned(pdu))
		}
	}
	return dst
}

// rtuSession speaks Modbus RTU. It takes the end of each read for a pause.
type rtuSession struct {
	busSession
	widths mbwire.Widths
}

func rtuDialect(p modbus.RTU) (dialect, error) {
	if p.SwapCRC {
		return dialect{}, invalid("the loopback device does not swap its CRC")
	}
	widths := mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	open := func(c *conn) session {
		return &rtuSession{busSession{bus: &c.device.bus, frame: mbwire.AppendRTU}, widths}
	}
	return dialect{open: open, unsolicited: unsolicitedModbus}, widths.Check()
}

func (s *rtuSession) next(in []byte, r *Request) (int, bool) {
	n, found := s.widths.NextRTURequest(in, true)
	return n, found && s.take(in[0], in[1:n-2], r)
}

func (s *rtuSession) stale(dst, reply []byte, _ *rand.Rand) []byte {
	return s.stranger(dst, reply[1:len(reply)-2])
}

// corrupt spares the bytes that give the length: only at the same length is the
// CRC certain to fail.
func (*rtuSession) corrupt(reply []byte, dice *rand.Rand) {
	if reply[1] == mbwire.Encapsulated {
		flipBit(reply[len(reply)-2:], dice)
	} else {
		flipBit(reply[3:], dice)
	}
}

// asciiSession speaks Modbus ASCII.
type asciiSession struct{ busSession }

func openASCII(c *conn) session {
	return &asciiSession{busSession{bus: &c.device.bus, frame: mbwire.AppendASCII}}
}

func (s *asciiSession) next(in []byte, r *Request) (int, bool) {
	n, unit, pdu := mbwire.NextASCII(in)
	return n, pdu != nil && s.take(unit, pdu, r)
}

func (s *asciiSession) stale(dst, reply []byte, _ *rand.Rand) []byte {
	_, pdu, _ := mbwire.DecodeASCII(bytes.Clone(reply))
	return s.stranger(dst, pdu)
}

// corrupt flips a digit's lowest bit. Another could make a colon, and the LRC of
// the frame which that begins would be right once in 256 times.
func (*asciiSession) corrupt(reply []byte, dice *rand.Rand) {
	digits := reply[1 : len(reply)-2]
	digits[dice.IntN(len(digits))] ^= 1
}
