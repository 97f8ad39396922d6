//go:build linux

package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/proto/modbus/server"
)

// leastPatience tells a client that has waited in vain from one that sends its
// requests in bursts.
const leastPatience = 90 * time.Millisecond

// patience warns of clients whose timeout is too short to outlast a lost reply. Such a
// client shows itself by leaving, or by asking again before it has been answered, and
// then takes each reply for that of its next request.
type patience struct {
	log *slog.Logger

	// Only the latest is kept, since a request that waited behind it comes at once.
	slow atomic.Pointer[slowRequest]
}

// slowRequest is one that took a reply timeout or more, or whose unit did not answer.
type slowRequest struct {
	client         net.Addr
	arrived, ended time.Time
	need           time.Duration // what a client should allow
}

// asked is called as the gateway takes up r.
func (p *patience) asked(r *server.Request) {
	s := p.slow.Load()
	if s != nil && nameOf(s.client) == nameOf(r.Client) && p.slow.CompareAndSwap(s, nil) && r.Arrived.Before(s.ended) {
		p.gaveUp(s, r.Arrived)
	}
}

// ended is called once r has its outcome, with the context that the server gave it.
func (p *patience) ended(ctx context.Context, r *server.Request, to target, retries int) {
	now, timeout := time.Now(), to.link.device.ReplyTimeout()
	if now.Sub(r.Arrived) < timeout && !to.link.turns.doubts(to.unit) {
		return
	}
	// A hold, a fence and the reply; and for each retry, one more timeout and its hold.
	s := &slowRequest{r.Client, r.Arrived, now, time.Duration(3+2*retries) * timeout}
	switch cause := context.Cause(ctx); {
	case cause == nil:
		p.slow.Store(s)
	case !errors.Is(cause, context.Canceled): // which is the server's stop
		p.gaveUp(s, now)
	}
}

func (p *patience) gaveUp(s *slowRequest, at time.Time) {
	if waited := at.Sub(s.arrived); waited >= leastPatience && waited < s.need {
		p.log.Warn("a client gave up too soon: lengthen its timeout, or shorten the gateway's",
			"client", nameOf(s.client), "waited", waited.Round(10*time.Millisecond), "needs", s.need)
	}
}

func nameOf(client net.Addr) string {
	if client == nil {
		return "serial"
	}
	return client.String()
}
