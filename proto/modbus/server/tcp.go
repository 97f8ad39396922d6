package server

import (
	"bufio"
	"context"
	"errors"
	"os"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// tcpRequest is one Modbus TCP frame from a client.
type tcpRequest struct {
	mbwire.MBAP
	pdu     []byte
	arrived time.Time
}

// serveTCP reads, answers and writes in turn, on one goroutine and with no allocation.
func serveTCP(ctx context.Context, c *conn) error {
	in, counts := bufio.NewReader(c.stream), &c.server.counts
	frame := make([]byte, 0, mbwire.MaxTCP)
	for ctx.Err() == nil {
		c.startIdling()
		r, err := c.readTCP(in)
		if err != nil {
			return err
		}
		counts.unanswered.Add(1)
		pdu := c.answerTCP(ctx, r)
		counts.unanswered.Add(-1)
		if ctx.Err() == nil {
			c.write(mbwire.AppendMBAP(frame, r.ID, r.Unit, pdu))
		}
	}
	return ctx.Err()
}

// readTCP returns the next request, whose PDU is valid until the next read.
func (c *conn) readTCP(in *bufio.Reader) (tcpRequest, error) {
	head, err := in.Peek(mbwire.MBAPSize)
	if err != nil {
		return tcpRequest{}, readFailure(err)
	}
	h, err := mbwire.ParseMBAP(head)
	if err != nil {
		return tcpRequest{}, malformed // nothing marks where the next request begins
	}
	frame, err := in.Peek(h.Size)
	if err != nil {
		return tcpRequest{}, readFailure(err)
	}
	_, _ = in.Discard(h.Size)
	c.server.counts.requests.Add(1)
	return tcpRequest{h, frame[mbwire.MBAPSize:h.Size:h.Size], time.Now()}, nil
}

func readFailure(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return idle
	}
	return err
}

func (c *conn) answerTCP(ctx context.Context, r tcpRequest) []byte {
	if s := c.server; !s.owns[r.Unit] && r.Unit != 0 && r.Unit != directly {
		return s.exception(c.replyPDU[:0], r.pdu[0], modbus.GatewayTargetFailed)
	}
	return c.answer(ctx, Request{Unit: r.Unit, PDU: r.pdu, Arrived: r.arrived})
}

// startIdling sets a time that only a whole request lifts, so that a trickle of bytes
// does not keep a place.
func (c *conn) startIdling() {
	if c.idleTimeout > 0 {
		_ = c.deadlines.SetReadDeadline(time.Now().Add(c.idleTimeout))
	}
}
