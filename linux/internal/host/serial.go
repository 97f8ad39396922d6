//go:build linux

package host

import (
	"context"
	"errors"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/tty"
	"github.com/devsdk/devsdk/proto"
)

// driverLimit is how long a call that should have returned is left in a port's
// driver before the link goes on without it. A USB adapter that has stopped
// answering can hold one for many seconds, and nothing interrupts that.
const driverLimit = time.Second

var errDriverStuck = errors.New("open timed out: the port's driver does not respond")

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

	// inUse holds a token from the start of an open until it fails or its close
	// returns. So however often a stuck port is tried, it blocks only one thread.
	inUse chan struct{}
}

func newSerial(a address.Address, _ Settings) kind {
	s := &serial{
		openTTY:  func(ctx context.Context) (ttyPort, error) { return tty.Open(ctx, a.Path, a.Line) },
		charTime: a.Line.CharTime(),
		inUse:    make(chan struct{}, 1),
	}
	medium := proto.Medium{Baud: a.Line.Baud, CharTime: s.charTime, Parity: a.Line.Parity != address.None}
	return kind{Endpoint: backend.Endpoint{Medium: medium, LocalPort: true}, transport: s}
}

func (s *serial) open(p *port, deadline core.Time) {
	openOffOwner(p, time.Duration(deadline-Now()), s.openOrAbandon, func(t ttyPort, err error) {
		if err == nil {
			s.current = t
			err = p.adopt(t.FD())
		}
		p.opened(err)
	})
}

// openOrAbandon returns at most driverLimit after ctx has ended. If the open
// succeeds later than that, the port is closed again.
func (s *serial) openOrAbandon(ctx context.Context) (ttyPort, error) {
	select {
	case s.inUse <- struct{}{}:
	case <-ctx.Done():
		return nil, errDriverStuck
	}
	open := func() (ttyPort, error) {
		t, err := s.openTTY(ctx)
		if err != nil {
			<-s.inUse
		}
		return t, err
	}
	extended, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(driverLimit, giveUp) })
	defer stop()
	return orAbandon(extended, errDriverStuck, open, s.release)
}

func (s *serial) close(fd int, drain bool) func() {
	t := s.current
	s.current = nil
	return func() {
		if drain {
			awaitSent(fd, Now().Add(drainLimit+time.Duration(unsent(fd))*s.charTime))
		}
		callDriver(func() { s.release(t) })
	}
}

func (s *serial) release(t ttyPort) {
	t.Close()
	<-s.inUse
}

// callDriver runs call, and waits at most driverLimit for it to return.
func callDriver(call func()) {
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		call()
	}()
	select {
	case <-returned:
	case <-time.After(driverLimit):
	}
}
