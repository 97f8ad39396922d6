//go:build linux

package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// sendBuffer is asked of the kernel for each client. It is the only place where
// replies wait, and would otherwise grow to megabytes.
const sendBuffer = 64 << 10

// dismissal is a reason for the gateway to end a connection.
type dismissal struct{ label, message string }

func (d *dismissal) Error() string { return d.message }

var (
	notAllowed = &dismissal{"not_allowed", "client refused: its address is not allowed"}
	tooMany    = &dismissal{"too_many", "client refused: the limit on clients is reached"}
	malformed  = &dismissal{"malformed", "client dropped: it does not speak Modbus TCP"}
	idle       = &dismissal{"idle", "client dropped: it was idle"}
	stalled    = &dismissal{"stalled", "client dropped: it does not read its replies"}

	dismissalLabels = []string{notAllowed.label, tooMany.label, malformed.label, idle.label, stalled.label}
)

// client is one connection. One goroutine reads its requests into the queue,
// and while that is not empty another answers them in order.
type client struct {
	gateway *Gateway
	conn    *net.TCPConn
	end     context.CancelCauseFunc
	worker  sync.WaitGroup

	mu       sync.Mutex // also keeps replies whole
	queue    []request  // unanswered; the first is being worked on
	finished bool       // it will send no more
	advanced int        // bytes of the first request's reply that are already sent
}

func (g *Gateway) serveClient(ctx context.Context, conn *net.TCPConn) {
	ctx, end := context.WithCancelCause(ctx)
	c := &client{gateway: g, conn: conn, end: end}
	context.AfterFunc(ctx, func() { conn.Close() })
	g.log.Debug("client connected", "client", conn.RemoteAddr().String())

	end(c.read(ctx))
	c.worker.Wait()
	conn.Close()

	g.unanswered.Add(-int64(len(c.queue)))
	g.clients.Add(-1)
	if d, ok := errors.AsType[*dismissal](context.Cause(ctx)); ok {
		g.report(conn, d)
	} else {
		g.log.Debug("client left", "client", conn.RemoteAddr().String(), "cause", context.Cause(ctx))
	}
}

// read takes requests until the connection is of no more use, and returns why.
func (c *client) read(ctx context.Context) error {
	if err := c.conn.SetWriteBuffer(sendBuffer); err != nil {
		return err
	}
	c.startIdling()
	for in := bufio.NewReader(c.conn); ctx.Err() == nil; {
		switch r, err := readRequest(in); {
		case err == nil:
			c.push(ctx, r)
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return c.finish()
		case errors.Is(err, os.ErrDeadlineExceeded):
			return idle
		default:
			return err
		}
	}
	return ctx.Err()
}

func readRequest(in io.Reader) (request, error) {
	var head [mbwire.MBAPSize]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return request{}, err
	}
	h, err := mbwire.ParseMBAP(head[:])
	if err != nil {
		return request{}, malformed
	}
	r := request{id: h.ID, unit: h.Unit, pdu: make([]byte, h.Size-mbwire.MBAPSize)}
	_, err = io.ReadFull(in, r.pdu)
	return r, err
}

// push queues r, or answers at once that the queue is full.
func (c *client) push(ctx context.Context, r request) {
	g := c.gateway
	g.requests.Add(1)
	r.deadline = time.Now().Add(g.config.Device.Deadline)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == g.config.MaxPipeline {
		c.write(mbwire.AppendMBAP(nil, r.id, r.unit, g.exception(r, modbus.ServerDeviceBusy)))
		return
	}
	g.unanswered.Add(1)
	if c.queue = append(c.queue, r); len(c.queue) == 1 {
		_ = c.conn.SetReadDeadline(time.Time{})
		c.worker.Go(func() { c.work(ctx, r) })
	}
}

// work answers the queue, which begins with r, until it is empty.
func (c *client) work(ctx context.Context, r request) {
	for more := true; more; {
		pdu := c.gateway.answer(ctx, r)
		if ctx.Err() != nil {
			return
		}
		r, more = c.pop(mbwire.AppendMBAP(nil, r.id, r.unit, pdu))
	}
}

// pop sends the first request's reply, and returns the request after it.
func (c *client) pop(reply []byte) (next request, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gateway.unanswered.Add(-1)
	c.write(reply[c.advanced:])
	c.queue, c.advanced = c.queue[1:], 0
	switch {
	case len(c.queue) > 0:
		return c.queue[0], true
	case c.finished:
		c.end(io.EOF)
	default:
		c.startIdling()
	}
	return request{}, false
}

// startIdling sets a time that only a whole request lifts, so that a trickle of
// bytes does not keep a place.
func (c *client) startIdling() {
	if limit := c.gateway.config.IdleTimeout; limit > 0 {
		_ = c.conn.SetReadDeadline(time.Now().Add(limit))
	}
}

func (c *client) write(b []byte) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(c.gateway.config.WriteTimeout))
	if _, err := c.conn.Write(b); errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.conn.SetLinger(0) // or the kernel would keep what it never read
		c.end(stalled)
		c.conn.Close() // now, so that no other reply follows a part of this one
	} else if err != nil {
		c.end(err)
	}
}
