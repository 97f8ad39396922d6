//go:build linux

package loopback

import (
	"bytes"
	"math/rand/v2"

	"github.com/devsdk/devsdk/internal/mbwire"
)

func unsolicitedModbus([]byte) ([]byte, error) {
	return nil, invalid("Modbus has no unsolicited input")
}

// poisoned returns a reply PDU of the same shape with other values.
func poisoned(pdu []byte) []byte {
	pdu = bytes.Clone(pdu)
	if len(pdu) > 2 && mbwire.FunctionOf(pdu).Read != nil {
		invert(pdu[2:])
	} else {
		invert(pdu[len(pdu)-1:])
	}
	return pdu
}

func fitsPDU(payload []byte) bool { return len(payload) > 0 && len(payload) <= mbwire.MaxPDU }

// mbapSession speaks Modbus TCP.
type mbapSession struct {
	plainSession
	conn             *conn
	header, previous mbapRequest
	executor
}

type mbapRequest struct {
	mbwire.MBAP
	answered bool
}

func openMBAP(c *conn) session { return &mbapSession{conn: c} }

func (s *mbapSession) next(in []byte, r *Request) (int, bool) {
	if len(in) < mbwire.MBAPSize {
		return 0, false
	}
	h, err := mbwire.ParseMBAP(in)
	if err != nil {
		s.conn.hangUpAfter(0) // nothing marks where the next request begins
		return 0, false
	}
	if len(in) < h.Size {
		return 0, false
	}
	s.previous, s.header = s.header, mbapRequest{MBAP: h}
	r.Unit, r.Payload = h.Unit, in[mbwire.MBAPSize:h.Size:h.Size]
	return h.Size, s.conn.device.bus.exists[h.Unit]
}

func (s *mbapSession) answer(dst []byte, r *Request) []byte {
	return s.wrap(dst, s.execute(s.conn.device.bus.unit(r.Unit), r.Payload))
}

func (s *mbapSession) wrap(dst, pdu []byte) []byte {
	if !fitsPDU(pdu) {
		return dst
	}
	return mbwire.AppendMBAP(dst, s.header.ID, s.header.Unit, pdu)
}

func (s *mbapSession) answered() { s.header.answered = true }

// stale borrows the id that was answered just before. Any other might belong to
// a request that is still on its way here, or whose reply is late.
func (s *mbapSession) stale(dst, reply []byte, _ *rand.Rand) []byte {
	if !s.previous.answered || s.previous.ID == s.header.ID {
		return dst
	}
	return mbwire.AppendMBAP(dst, s.previous.ID, s.header.Unit, poisoned(reply[mbwire.MBAPSize:]))
}
