//go:build linux

package loopback

import (
	"bytes"
	"math/rand/v2"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/framewire"
)

// frameSession echoes frames.
type frameSession struct {
	plainSession
	request framewire.Frame
}

func openFrame(*conn) session { return new(frameSession) }

func unsolicitedFrame(payload []byte) ([]byte, error) {
	if len(payload) > framewire.MaxPayload {
		return nil, invalid("a payload of %d bytes is over the limit of %d", len(payload), framewire.MaxPayload)
	}
	return framewire.Append(nil, framewire.Unsolicited, core.Ticket{}, payload), nil
}

func (s *frameSession) next(in []byte, r *Request) (int, bool) {
	n, ok := framewire.Next(in)
	if ok {
		s.request = in[:n]
		r.Payload = s.request.Payload()
	}
	return n, ok
}

func (s *frameSession) answer(dst []byte, _ *Request) []byte {
	if s.request.Flags() != 0 {
		return dst
	}
	return append(dst, s.request...)
}

func (s *frameSession) wrap(dst, payload []byte) []byte {
	if s.request.Flags() != 0 || len(payload) > framewire.MaxPayload {
		return dst
	}
	return framewire.Append(dst, 0, s.request.Ticket(), payload)
}

func (s *frameSession) stale(dst, reply []byte, dice *rand.Rand) []byte {
	t := s.request.Ticket()
	if dice.IntN(2) == 0 {
		t.Generation--
	} else {
		t.Instance = ^t.Instance
	}
	poison := bytes.Clone(framewire.Frame(reply).Payload())
	invert(poison)
	return framewire.Append(dst, 0, t, poison)
}

func (*frameSession) corrupt(reply []byte, dice *rand.Rand) { flipBit(reply, dice) }
