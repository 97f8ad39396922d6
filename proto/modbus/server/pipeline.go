package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// pipeline serves Modbus TCP for a handler that waits. One goroutine reads requests
// into the queue, and while that is not empty another answers them in order.
type pipeline struct {
	*conn

	mu        sync.Mutex   // also keeps replies whole
	queue     []tcpRequest // unanswered; the first is with the handler
	finished  bool         // the client will send no more
	sentAhead int          // bytes of the first request's reply
}

func servePipeline(ctx context.Context, c *conn) error {
	p := &pipeline{conn: c}
	c.startIdling()
	for in := bufio.NewReader(c.stream); ctx.Err() == nil; {
		switch r, err := c.readTCP(in); {
		case err == nil:
			p.push(ctx, r)
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return p.finish(ctx)
		default:
			return err
		}
	}
	return ctx.Err()
}

// push queues r, or answers at once that the queue is full.
func (p *pipeline) push(ctx context.Context, r tcpRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == p.server.MaxPipeline {
		p.write(mbwire.AppendMBAP(nil, r.ID, r.Unit, p.server.exception(nil, r.pdu[0], modbus.ServerDeviceBusy)))
		return
	}
	p.server.counts.unanswered.Add(1)
	r.pdu = bytes.Clone(r.pdu)
	p.queue = append(p.queue, r)
	if len(p.queue) == 1 {
		_ = p.deadlines.SetReadDeadline(time.Time{})
		p.helpers.Go(func() { p.work(ctx, r) })
	}
}

// work answers the queue, which begins with r, until it is empty. Once the connection
// has ended it only empties it.
func (p *pipeline) work(ctx context.Context, r tcpRequest) {
	for more := true; more; {
		var pdu []byte
		if ctx.Err() == nil {
			pdu = p.answerTCP(ctx, r)
		}
		r, more = p.pop(ctx, mbwire.AppendMBAP(nil, r.ID, r.Unit, pdu))
	}
}

// pop sends the first request's reply, and returns the request after it.
func (p *pipeline) pop(ctx context.Context, reply []byte) (next tcpRequest, more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server.counts.unanswered.Add(-1)
	if ctx.Err() == nil {
		p.write(reply[p.sentAhead:])
	}
	p.queue, p.sentAhead = p.queue[1:], 0
	switch {
	case len(p.queue) > 0:
		return p.queue[0], true
	case p.finished:
		p.endInOrder(io.EOF)
	default:
		p.startIdling()
	}
	return tcpRequest{}, false
}

// finish follows the end of a client's input, and returns once the client has had its
// replies or is known to have gone.
//
// A client that has gone and one that has only finished sending, as nc does, look the
// same until something is sent to them: the first answers with a reset. So the next
// reply's transaction id, which is known already, is sent ahead.
func (p *pipeline) finish(ctx context.Context) error {
	if !p.probe() {
		return io.EOF
	}
	if err := awaitReset(p.transport); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// probe reports whether any reply is owed.
func (p *pipeline) probe() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = true
	if len(p.queue) == 0 {
		return false
	}
	// A request with nothing to wait for is as good as done. Its reply is left in one
	// piece, for the scripts that read only once.
	if s, r := p.server, p.queue[0]; s.counts.unanswered.Load() > 1 || s.MayWait != nil && s.MayWait(r.Unit) {
		id := binary.BigEndian.AppendUint16(nil, r.ID)
		p.write(id)
		p.sentAhead = len(id)
	}
	return true
}
