//go:build linux

package host

import (
	"context"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/tty"
	"github.com/devsdk/devsdk/proto"
)

// ttyPort is a [tty.Port], or in a test one that blocks.
type ttyPort interface {
	FD() int
	Close()
}

// serial is the transport for a tty. Opening and closing one can block in its
// driver, so both run off the owner.
type serial struct {
	openTTY  func(context.Context) (ttyPort, error)
	charTime time.Duration
	current  ttyPort // the owner's
	gate     gate
}

func newSerial(a address.Address, _ Settings) kind {
	s := &serial{
		openTTY:  func(ctx context.Context) (ttyPort, error) { return tty.Open(ctx, a.Path, a.Line) },
		charTime: a.Line.CharTime(),
		gate:     newGate(),
	}
	medium := proto.Medium{Baud: a.Line.Baud, CharTime: s.charTime, Parity: a.Line.Parity != address.None}
	return kind{Endpoint: backend.Endpoint{Medium: medium, LocalPort: true}, transport: s}
}

func (s *serial) open(p *port, deadline core.Time) {
	open := func(ctx context.Context) (ttyPort, error) { return openThrough(ctx, s.gate, s.openTTY, ttyPort.Close) }
	openOffOwner(p, time.Duration(deadline-Now()), open, func(t ttyPort, err error) {
		if err == nil {
			s.current = t
			err = p.adopt(t.FD())
		}
		p.opened(err)
	})
}

func (s *serial) close(fd int, drain bool) func() {
	t := s.current
	s.current = nil
	return func() {
		if drain {
			awaitSent(fd, Now().Add(drainLimit+time.Duration(unsent(fd))*s.charTime))
		}
		s.gate.close(t.Close)
	}
}
