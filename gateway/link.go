//go:build linux

package gateway

import (
	"context"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
)

// link judges whether the device can be reached. Losing a connection does not
// say that it cannot, since devices close idle ones: requests wait for the next
// attempt to connect, and only its failure makes the link down. That is later
// than linux.Options.FailFast would give up.
type link struct {
	// Shared.
	spell atomic.Pointer[spell]
	up    atomic.Bool // it has been ready, and has not failed an attempt or backed off since

	// The owner's.
	state core.State
}

// spell is a time in which requests are worth trying. It ends with the link down.
type spell struct {
	ctx context.Context
	end context.CancelFunc
}

func newLink() *link {
	l := &link{state: core.StateStarting}
	l.begin()
	return l
}

func (l *link) begin() {
	ctx, end := context.WithCancel(context.Background())
	l.spell.Store(&spell{ctx, end})
}

// changed is the device's state callback.
func (l *link) changed(d *linux.Device, state core.State, _ error) {
	switch s := l.spell.Load(); {
	case state == core.StateReady:
		if s.ctx.Err() != nil {
			l.begin()
		}
		l.up.Store(true)
	case state == core.StateFailed && l.state == core.StateStarting:
		l.up.Store(false)
		s.end()
	case state == core.StateFailed && d.Snapshot().State == core.StateFailed:
		l.up.Store(false) // it is backing off, as from a device that hangs up at once
	}
	l.state = state
}

// whileUp returns a context that is cancelled as soon as the link is down.
func (l *link) whileUp(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	s := l.spell.Load()
	if s.ctx.Err() != nil {
		cancel()
		return ctx, cancel
	}
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}
