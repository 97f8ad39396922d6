//go:build linux

package gateway

import (
	"context"
	"errors"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

var errUnitZero = setting.Errorf("see %s and %s", setting.Name("Route.Map"), setting.Name("Broadcast"))

// answer is the server's handler. It never repeats a request that writes.
func (g *Gateway) answer(ctx context.Context, _ []byte, r *server.Request) ([]byte, error) {
	if g.unlisted[r.Unit] && !r.Broadcast {
		return nil, modbus.GatewayTargetFailed
	}
	to := g.routes[r.Unit]
	if to.link == nil {
		g.log.Warn("refused a unit that has no route", "unit", r.Unit)
		return nil, modbus.GatewayPathUnavailable
	}
	if to.isBroadcast() && !g.options.Broadcast {
		g.log.Warn("refused unit 0, which is a broadcast here", "remedy", errUnitZero)
		return nil, modbus.GatewayPathUnavailable
	}
	if e := g.refusal(r, to); e != 0 {
		return nil, e
	}
	g.patience.asked(r)
	reply, err := g.forward(ctx, to, r)
	g.patience.ended(ctx, r, to, g.options.Retries)
	switch {
	case err != nil:
		return nil, exceptionFor(err)
	case to.isBroadcast():
		return to.link.widths.WriteEcho(r.PDU), nil
	}
	return reply, nil
}

// refusal returns the exception for a request that must not be sent, or zero.
func (g *Gateway) refusal(r *server.Request, to target) modbus.Exception {
	switch err := to.link.widths.CheckRequest(r.PDU); {
	case !mbwire.OnlyReads(r.PDU) && !g.mayWrite(r):
		return modbus.IllegalFunction // which Modbus/TCP Security demands for a role
	case err != nil:
		return modbus.Exception(mbwire.ExceptionFor(err))
	case to.isBroadcast() && to.link.widths.WriteEcho(r.PDU) == nil:
		return modbus.GatewayPathUnavailable
	}
	return 0
}

// forward gets the device's reply to r.
func (g *Gateway) forward(ctx context.Context, to target, r *server.Request) ([]byte, error) {
	l := to.link
	c := core.Command{Unit: to.unit, Payload: r.PDU, Deadline: r.Arrived.Add(l.budget)}
	ctx, release := l.bound(ctx, c.Deadline)
	defer release()
	if prepare := g.options.Prepare; prepare != nil {
		if err := prepare(ctx, l.device, to.unit); err != nil {
			return nil, err
		}
	}
	switch {
	case !mbwire.IsPlainRead(r.PDU):
		return l.send(ctx, c)
	case l.cache == nil:
		return g.read(ctx, l, c)
	}
	reply, shared, err := l.cache.get(ctx, c, func() ([]byte, error) { return g.read(ctx, l, c) })
	if shared {
		g.shared.Add(1)
	}
	return reply, err
}

// read sends a plain read, and retries it. Each try waits for a turn of its own.
func (g *Gateway) read(ctx context.Context, l *link, c core.Command) ([]byte, error) {
	reply, err := l.send(ctx, c)
	for left := g.options.Retries; left > 0 && ctx.Err() == nil && isLost(reply, err); left-- {
		g.retries.Add(1)
		again, againErr := l.send(ctx, c)
		if againErr != nil && exceptionFor(againErr) == modbus.ServerDeviceBusy {
			break // which would tell the client that the device had not seen it
		}
		reply, err = again, againErr
	}
	return reply, err
}

// isLost reports whether a request, or the fence before it, went without a usable reply.
// It might fare better another time.
func isLost(reply []byte, err error) bool {
	if e, ok := errors.AsType[*core.Error](err); ok && errors.Is(err, core.ErrLinkDown) {
		return e.MaybeSent
	}
	if err == nil {
		return isAbsent(reply)
	}
	return errors.Is(err, core.ErrNoReply) || errors.Is(err, core.ErrBadReply) || errors.Is(err, modbus.GatewayTargetFailed)
}

// exceptionFor returns what a client is told of a command that did not complete.
func exceptionFor(err error) modbus.Exception {
	switch {
	case errors.Is(err, core.ErrLinkDown), // whatever the reason for that
		errors.Is(err, modbus.GatewayPathUnavailable): // a converter's answer to a fence
		return modbus.GatewayPathUnavailable
	case errors.Is(err, modbus.GatewayTargetFailed), errors.Is(err, core.ErrNoReply), errors.Is(err, core.ErrDeadUnit), errors.Is(err, core.ErrBadReply):
		return modbus.GatewayTargetFailed
	case errors.Is(err, context.DeadlineExceeded): // unsent, or it would be ErrNoReply
		return modbus.ServerDeviceBusy
	}
	return modbus.GatewayPathUnavailable
}
