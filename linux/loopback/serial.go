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
	pdu   [mbwire.MaxPDU]byte
}

// take makes a good frame the current request, and reports whether it is ours.
func (s *busSession) take(unit uint8, pdu []byte, r *Request) bool {
	s.bus.asked[unit].Store(true)
	s.unit, r.Unit, r.Payload = unit, unit, pdu[:len(pdu):len(pdu)]
	return unit == broadcast || s.bus.exists[unit]
}

func (s *busSession) answer(dst []byte, r *Request) []byte {
	if r.Unit != broadcast {
		return s.wrap(dst, s.bus.unit(r.Unit).execute(s.pdu[:0], r.Payload))
	}
	for id := 1; id < len(s.bus.exists); id++ {
		if s.bus.exists[id] {
			s.bus.unit(uint8(id)).execute(s.pdu[:0], r.Payload)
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

// rtuSession frames requests by their length and CRC, since a socket or a pty
// does not preserve silences.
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
	if len(in) < mbwire.MinRTU {
		return 0, false
	}
	size, known := s.size(in)
	switch {
	case size > mbwire.MaxRTU:
		return 1, false
	case size <= len(in) && mbwire.ValidRTU(in[:size]):
		return size, s.take(in[0], in[1:size-2], r)
	case known && size <= len(in), s.overtaken(in, known):
		return 1, false
	}
	return 0, false
}

// size returns the size of the request that in begins. That of an unknown
// function is taken to be all there is.
func (s *rtuSession) size(in []byte) (size int, known bool) {
	n := s.widths.RequestSize(in[1:])
	if n > 0 && mbwire.FunctionOf(in[1:]).Optional && !mbwire.ValidRTU(in[:min(len(in), mbwire.RTUOverhead+n)]) {
		n = mbwire.Unknown // a maker may have given the function another layout
	}
	if n > 0 {
		return mbwire.RTUOverhead + n, true
	}
	return len(in), false
}

// overtaken reports whether a good request further on shows the unfinished one
// at in[0] to be noise. Within a known function's data that takes more: a known
// function, which ends where the input does.
func (s *rtuSession) overtaken(in []byte, strict bool) bool {
	for rest := in[1:]; len(rest) >= mbwire.MinRTU; rest = rest[1:] {
		size, known := s.size(rest)
		if size <= len(rest) && (!strict || known && size == len(rest)) && mbwire.ValidRTU(rest[:size]) {
			return true
		}
	}
	return false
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
	end := 1 + bytes.IndexAny(in[1:], ":\n")
	switch {
	case end == 0 && len(in) < mbwire.MaxASCII:
		return 0, false
	case end == 0:
		return len(in), false
	case in[end] == ':':
		return end, false
	}
	unit, pdu, ok := mbwire.DecodeASCII(in[:end+1])
	return end + 1, ok && s.take(unit, pdu, r)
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
