//go:build linux

package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// request is one frame from a client.
type request struct {
	id       uint16
	unit     uint8 // as the client gave it
	pdu      []byte
	deadline time.Time
}

// answer returns the PDU that answers r. It never repeats a request that writes.
func (g *Gateway) answer(ctx context.Context, r request) []byte {
	c := core.Command{Unit: g.target(r.unit), Payload: r.pdu}
	broadcast := c.Unit == 0 && g.config.onBus()
	if broadcast && !g.config.Broadcast {
		g.log.Warn("refused unit 0, which is a broadcast here; see --unit-zero-as and --broadcast")
	}
	if e := g.config.refusal(r.pdu, broadcast); e != 0 {
		return g.exception(r, e)
	}
	reply, err := g.forward(ctx, c, r.deadline)
	switch {
	case ctx.Err() != nil:
		return nil // the client has gone
	case err != nil:
		return g.exception(r, exceptionFor(err))
	case broadcast:
		return g.config.widths().WriteEcho(r.pdu)
	}
	return reply
}

func (g *Gateway) target(unit uint8) uint8 {
	if unit == 0 {
		return g.config.UnitZeroAs
	}
	return unit
}

// forward runs c in its client's turn.
func (g *Gateway) forward(ctx context.Context, c core.Command, deadline time.Time) ([]byte, error) {
	ctx, release := g.link.whileUp(ctx)
	defer release()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := g.turns.enter(ctx, c.Unit); err != nil {
		return nil, err
	}
	reply, err := g.do(ctx, c)
	g.turns.leave(c.Unit, err == nil && !errors.Is(modbus.ReplyError(reply), modbus.GatewayTargetFailed))
	return reply, err
}

var errDoubtful = fmt.Errorf("%w: it may be an earlier request's", core.ErrBadReply)

// do runs c. Modbus cannot mark a doubtful reply, so no client is given one unless
// it repeats what was written. A plain read is asked once more.
func (g *Gateway) do(ctx context.Context, c core.Command) ([]byte, error) {
	reply, doubtful, err := g.device.DoMarked(ctx, c, nil)
	if doubtful && c.Payload[0] <= mbwire.ReadInput {
		reply, doubtful, err = g.device.DoMarked(ctx, c, reply[:0])
	}
	if doubtful && !bytes.Equal(reply, g.config.widths().WriteEcho(c.Payload)) {
		return nil, errDoubtful
	}
	return reply, err
}

// exceptionFor returns what a client is told of a command that did not complete.
func exceptionFor(err error) modbus.Exception {
	switch {
	case errors.Is(err, core.ErrLinkDown): // whatever the reason for that
		return modbus.GatewayPathUnavailable
	case errors.Is(err, core.ErrNoReply), errors.Is(err, core.ErrDeadUnit), errors.Is(err, core.ErrBadReply):
		return modbus.GatewayTargetFailed
	case errors.Is(err, context.DeadlineExceeded): // unsent, or it would be ErrNoReply
		return modbus.ServerDeviceBusy
	}
	return modbus.GatewayPathUnavailable
}

// ownExceptions are all that the gateway makes itself.
var ownExceptions = []modbus.Exception{
	modbus.IllegalFunction, modbus.IllegalDataAddress, modbus.IllegalDataValue,
	modbus.ServerDeviceBusy, modbus.GatewayPathUnavailable, modbus.GatewayTargetFailed,
}

// exception counts e, which is one of ownExceptions, and returns it as r's reply.
func (g *Gateway) exception(r request, e modbus.Exception) []byte {
	g.exceptions[e].Add(1)
	return []byte{r.pdu[0] | mbwire.ExceptionBit, byte(e)}
}
