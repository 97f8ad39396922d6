//go:build linux

package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// link is a device, and what the gateway keeps for it.
type link struct {
	device *linux.Device
	widths mbwire.Widths
	onBus  bool          // the protocol is a serial one, where unit 0 is a broadcast
	budget time.Duration // of a request
	turns  *turns
	cache  *cache // nil without one
}

func newLink(d *linux.Device, o *Options) (*link, error) {
	if d == nil {
		return nil, invalid("a route has no Device")
	}
	l := &link{
		device: d,
		budget: cmp.Or(o.Deadline, queueAllowance+time.Duration(1+2*o.Retries)*d.ReplyTimeout()),
		// One more than fits on the wire, so that the next is always at hand.
		turns: &turns{depth: d.Capabilities().Window + 1},
	}
	switch p := proto.Underlying(d.Protocol()).(type) {
	case modbus.TCP:
		l.widths = mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}
	case modbus.RTU:
		l.widths, l.onBus = mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}, true
	case modbus.ASCII:
		l.widths, l.onBus = mbwire.Widths{Size: p.RegisterSize, From: p.WideFrom}, true
	default:
		return nil, invalid("the gateway's device must speak modbus-tcp, modbus-rtu or modbus-ascii")
	}
	if o.Cache > 0 {
		l.cache = newCache(o.Cache, d.Changes)
	}
	return l, nil
}

// bound returns a context that ends at a deadline, or as soon as the link is down.
func (l *link) bound(parent context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithDeadline(parent, deadline)
	up := l.device.UntilDown()
	if up.Err() != nil {
		cancel() // now, which AfterFunc would not do
	}
	stop := context.AfterFunc(up, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// send runs c in its client's turn.
func (l *link) send(ctx context.Context, c core.Command) ([]byte, error) {
	if err := l.turns.enter(ctx, c.Unit); err != nil {
		return nil, err
	}
	reply, err := l.device.Do(ctx, c, nil)
	l.turns.leave(c.Unit, err == nil && !isAbsent(reply))
	return reply, err
}

// isAbsent reports whether a reply is a converter's word that its unit did not answer.
func isAbsent(reply []byte) bool {
	return errors.Is(modbus.ReplyError(reply), modbus.GatewayTargetFailed)
}
