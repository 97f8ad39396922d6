//go:build linux

package linux

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

// useVirtualTime sets up a loop that is made inside a synctest bubble.
func (l *Loop) useVirtualTime(want Backend) error {
	if want != Auto {
		return virtual.Refuse("backend " + string(want))
	}
	l.backend = Virtual
	l.clock = host.InBubble
	l.calls = newCallPool() // a channel or a timer must stay in the bubble that made it
	l.virtual = l.bubble.NewBackend(l.clock.Now)
	l.owner = owner.NewLoop(l.virtual)
	l.wake = l.virtual.Wake
	return nil
}

// redirect makes an endpoint lead to the bubble's network. The rest of it stays, so a
// serial address keeps the timing of its line.
func (l *Loop) redirect(e *backend.Endpoint, a address.Address, o *Options) error {
	if o.Dial != nil {
		return virtual.Refuse("the Dial option")
	}
	e.NewPort = func(id int) backend.Port { return l.virtual.NewPort(id, a) }
	return virtual.Check(a)
}

// checkCaller returns an error if a command comes from across the edge of a bubble. It
// is given the caller's reading of the loop's clock. A bubble's time begins in the year
// 2000, so there a real clock reads below zero, and only then does a real loop look further.
func (l *Loop) checkCaller(now core.Time) error {
	if now >= 0 && l.virtual == nil {
		return nil
	}
	return l.bubble.CheckCaller("device")
}
